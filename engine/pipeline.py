"""Running a job: which rasters go to which output, and what a failure of one means for the rest."""

from __future__ import annotations

import contextlib
import os
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePath

from .detectors.onnx import OnnxDetector
from .errors import OutputError, OutsideAreaError, ShipDetectorError
from .gdal_session import configure_gdal
from .journal import Journal
from .output import Output, Result
from .protocol import Failure, Job, Note, Progress, Report, Written
from .raster import raster_name
from .resumable import run_survey
from .survey import Survey


def run_job(job: Job, report: Report) -> bool:
    """Whether every raster succeeded. Failures are reported, not raised."""
    configure_gdal()
    sources = list({os.path.realpath(source): source for source in job.rasters}.values())
    try:
        outputs = _plan_outputs(sources, job.output)
        detector = OnnxDetector(job.settings.model, job.device)
    except (ShipDetectorError, OSError) as error:
        report(Failure(_explain(error)))
        return False
    report(Note(f"Model {detector.card.name}, on {detector.device}"))
    return _Batch(job, sources, detector, report).run(outputs)


def _plan_outputs(sources: list[str], output: str) -> list[tuple[Output, list[str]]]:
    path = Path(output)
    if path.suffix and not path.is_dir() and not output.endswith(("/", "\\")):
        return [(Output(path), sources)]
    stems = [PurePath(raster_name(source)).stem for source in sources]
    stem, uses = Counter(stem.casefold() for stem in stems).most_common(1)[0]
    if uses > 1:
        raise OutputError(f"{uses} rasters would be written to {stem}.gpkg. Run them apart, or give one output file.")
    return [(Output(path / f"{stem}.gpkg"), [source]) for stem, source in zip(stems, sources)]


def _explain(error: Exception) -> str:
    if isinstance(error, ShipDetectorError):
        return str(error)
    return " ".join(f"{type(error).__name__}: {error}. Check the files named; if they are sound, report this.".split())


class _Batch:
    def __init__(self, job: Job, sources: list[str], detector: OnnxDetector, report: Report) -> None:
        self.job, self.detector, self.report = job, detector, report
        uses = Counter(map(raster_name, sources))
        self.names = {path: raster_name(path) if uses[raster_name(path)] == 1 else path for path in sources}
        self.failed: list[str] = []
        self.outside: list[str] = []
        self._place = {source: index for index, source in enumerate(sources)}
        self._started, self._worked, self._ships = time.monotonic(), 0.0, 0

    def run(self, outputs: Sequence[tuple[Output, list[str]]]) -> bool:
        for output, sources in outputs:
            try:
                self._make(output, sources)
            except ShipDetectorError as error:
                self.failed += [source for source in sources if source not in self.failed]
                self.report(Failure(str(error)))
        total = len(self.names)
        if len(self.outside) == total:
            self.report(Failure("The area to search does not overlap any raster. Check the area and its CRS."))
            return False
        if total > 1:
            summary = f"{total - len({*self.failed, *self.outside})} of {total} rasters done"
            summary += f"; {len(self.outside)} outside the area" if self.outside else ""
            summary += f"; failed: {', '.join(map(self.names.__getitem__, self.failed))}" if self.failed else ""
            self.report(Note(summary, warning=bool(self.failed)))
        return not self.failed

    def _make(self, output: Output, sources: Sequence[str]) -> None:
        if output.exists() and self.job.resume and self._is_finished(output, sources):
            self.report(Written(str(output.path), None))
            return
        if output.exists() and not self.job.overwrite:
            other = ", and lacks some of these rasters or had other settings" if self.job.resume else ""
            raise OutputError(f"{output.path} already exists{other}. Choose another output, or allow overwriting.")
        output.check_replaceable()

        results: list[Result] = []
        for source in sources:
            try:
                results.append(self._search(source, output, results))
            except OutsideAreaError:
                self.outside.append(source)
            except Exception as error:  # whatever one raster does, the rest go on
                self.failed.append(source)
                self.report(Failure(f"{self.names[source]}: {_explain(error)}"))
        failed = [self.names[source] for source in sources if source in self.failed]
        if results and failed and output.exists():
            raise OutputError(f"{output.path} is unchanged, because not every raster succeeded. Mend or omit those.")
        if results:
            output.write(results, failed)
            self.report(Written(str(output.path), sum(result.journal.ships for result in results)))
        with contextlib.suppress(OSError):
            for journal, _ in () if failed else results:
                for path in (journal.path, *(journal.rivals() if self.job.overwrite else ())):
                    path.unlink()
            output.workspace.rmdir()

    def _survey(self, source: str) -> Survey:
        return Survey(source, self.names[source], self.job.settings, self.detector)

    def _is_finished(self, output: Output, sources: Sequence[str]) -> bool:
        with contextlib.suppress(ShipDetectorError):
            wanted = []
            for source in sources:
                with contextlib.suppress(OutsideAreaError):
                    wanted.append(self._survey(source).provenance["fingerprint"])
            return bool(wanted) and output.fingerprints() == wanted
        return False

    def _search(self, source: str, output: Output, earlier: Sequence[Result]) -> Result:
        survey = self._survey(source)
        output.check_fits(survey.raster.georef.crs, earlier)
        self.report(Note(f"{survey.name}: {survey.describe()}"))
        for warning in survey.warnings:
            self.report(Note(f"{survey.name}: {warning}", warning=True))
        journal = Journal(output.workspace, survey.raster.georef.crs, survey.provenance)
        # Carrying on gives the same result as starting again, so it needs no asking.
        if state := journal.load():
            self.report(Note(f"Carrying on from {survey.search.fraction_done(state):.0%}"))
        elif self.job.resume and not self.job.overwrite and journal.rivals():
            raise OutputError(
                f"The unfinished run in {output.workspace} had other imagery or settings. Repeat those to resume it, "
                "or allow overwriting to start again."
            )

        def report_progress(done: float, step: float) -> None:
            self._worked += step
            seconds, rasters_done = time.monotonic() - self._started, self._place[source] + done
            seconds_left = seconds * (len(self.names) - rasters_done) / self._worked if seconds > 1 else None
            self.report(Progress(rasters_done / len(self.names), self._ships + journal.ships, seconds_left))

        footprint = run_survey(survey, journal, state or journal.start(), report_progress)
        self._ships += journal.ships
        return Result(journal, footprint)
