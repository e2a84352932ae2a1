"""Running a job: each raster through its survey and journal to its output."""

from __future__ import annotations

import contextlib
import hashlib
import shutil
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePath

from .detectors.onnx import OnnxDetector
from .errors import OutputError, RasterError, ShipDetectorError
from .gdal_session import configure_gdal
from .imagery import NO_DATA
from .journal import Journal
from .output import Output, Result
from .protocol import Failure, Job, Note, Progress, Report, Written
from .raster import raster_name
from .survey import Survey

SAVE_SECONDS = 1.0


def run_job(job: Job, report: Report) -> bool:
    """Whether every raster succeeded. Failures are reported, not raised."""
    configure_gdal()
    try:
        outputs = _plan_outputs(job)
        detector = OnnxDetector(job.settings.model, job.device)
    except ShipDetectorError as error:
        report(Failure(str(error)))
        return False
    report(Note(f"Model {detector.card.name}, on {detector.device}"))
    run = _Run(job, detector, report)
    for output, sources in outputs:
        try:
            run.make(output, sources)
        except ShipDetectorError as error:
            run.failed += [source for source in sources if source not in run.failed]
            report(Failure(str(error)))
    if len(run.names) > 1:
        summary = f"{len(run.names) - len(run.failed)} of {len(run.names)} rasters done"
        failed = ", ".join(run.names[source] for source in run.failed)
        report(Note(f"{summary}; failed: {failed}" if failed else summary, warning=bool(failed)))
    return not run.failed


def _plan_outputs(job: Job) -> list[tuple[Output, list[str]]]:
    path, sources = Path(job.output), list(dict.fromkeys(job.rasters))
    if path.suffix and not path.is_dir() and not job.output.endswith(("/", "\\")):
        return [(Output(path), sources)]
    stems = [PurePath(raster_name(source)).stem for source in sources]
    stem, uses = Counter(stem.casefold() for stem in stems).most_common(1)[0]
    if uses > 1:
        raise OutputError(f"{uses} rasters would be written to {stem}.gpkg. Run them apart, or give one output file.")
    return [(Output(path / f"{stem}.gpkg"), [source]) for stem, source in zip(stems, sources)]


class _Run:
    def __init__(self, job: Job, detector: OnnxDetector, report: Report) -> None:
        self.job, self.detector, self.report = job, detector, report
        uses = Counter(map(raster_name, set(job.rasters)))
        self.names = {path: raster_name(path) if uses[raster_name(path)] == 1 else path for path in job.rasters}
        self.failed: list[str] = []
        self._place = {source: index for index, source in enumerate(self.names)}
        self._started, self._worked, self._ships = time.monotonic(), 0.0, 0

    def make(self, output: Output, sources: Sequence[str]) -> None:
        if output.exists() and self.job.resume and self._is_finished(output, sources):
            self.report(Written(str(output.path), None))
            return
        if output.exists() and not self.job.overwrite:
            other = ", and was made from other rasters or settings" if self.job.resume else ""
            raise OutputError(f"{output.path} already exists{other}. Choose another output, or allow overwriting.")
        output.check_replaceable()

        results: list[Result] = []
        for source in sources:
            try:
                results.append(self._search(source, output, results))
            except ShipDetectorError as error:
                self.failed.append(source)
                self.report(Failure(f"{self.names[source]}: {error}"))
        failed = [self.names[source] for source in sources if source in self.failed]
        if results and failed and output.exists():
            raise OutputError(f"{output.path} is unchanged, because not every raster succeeded. Mend or omit those.")
        if results:
            output.write(results, failed)
            self.report(Written(str(output.path), sum(result.journal.ships for result in results)))
        if not failed:
            shutil.rmtree(output.workspace, ignore_errors=True)
        with contextlib.suppress(OSError):
            output.workspace.rmdir()

    def _survey(self, source: str) -> Survey:
        return Survey(source, self.names[source], self.job.settings, self.detector)

    def _is_finished(self, output: Output, sources: Sequence[str]) -> bool:
        with contextlib.suppress(ShipDetectorError):
            return output.fingerprints() == [self._survey(source).provenance["fingerprint"] for source in sources]
        return False

    def _search(self, source: str, output: Output, earlier: Sequence[Result]) -> Result:
        survey = self._survey(source)
        output.check_fits(survey.raster.georef.crs, earlier)
        self._describe(survey)
        name = f"{PurePath(raster_name(source)).stem[:60]}-{hashlib.sha256(survey.name.encode()).hexdigest()[:8]}.gpkg"
        journal = Journal(output.workspace / name, survey.raster.georef.crs, survey.provenance)
        # Carrying on gives the same result as starting again, so finished work is never thrown away.
        if state := journal.load():
            self.report(Note(f"Carrying on from {survey.search.fraction_done(state):.0%}"))
        elif journal.path.exists() and self.job.resume and not self.job.overwrite:
            raise OutputError(
                f"The unfinished run in {output.workspace} had other imagery or settings. Repeat those to resume it, "
                "or allow overwriting to start again."
            )
        state = state or journal.start()

        saved_at, done = time.monotonic(), survey.search.fraction_done(state)
        try:
            for ships in survey.search.run(state):
                finished = state.steps_done == len(survey.search.steps)
                if len(ships) or finished or time.monotonic() - saved_at > SAVE_SECONDS:
                    journal.save(state, survey.ship_rows(ships))
                    saved_at = time.monotonic()
                before, done = done, survey.search.fraction_done(state)
                self._worked += done - before
                self._report_progress(self._place[source] + done, journal.ships)
            footprint = survey.footprint(state.searched)
            if footprint.is_empty:
                raise RasterError(NO_DATA)
        except RasterError:
            if not journal.ships:
                journal.path.unlink()
            raise
        self._ships += journal.ships
        return Result(journal, footprint)

    def _describe(self, survey: Survey) -> None:
        chosen = survey.provenance
        size = f"{chosen['pixel_size_m']} m" if chosen["pixel_size_m"] else "unknown size"
        settings = "; ".join(f"{key} {chosen[key]}" for key in ("bands", "stretch", "scales", "confidence"))
        self.report(Note(f"{survey.name}: {survey.raster.columns} x {survey.raster.rows} pixels of {size}; {settings}"))
        for warning in survey.warnings:
            self.report(Note(f"{survey.name}: {warning}", warning=True))

    def _report_progress(self, rasters_done: float, ships: int) -> None:
        seconds, left = time.monotonic() - self._started, len(self.names) - rasters_done
        seconds_left = seconds * left / self._worked if seconds > 1 and self._worked else None
        self.report(Progress(rasters_done / len(self.names), self._ships + ships, seconds_left))
