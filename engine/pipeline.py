"""Running a job: which rasters go to which output, and what a failure of one means for the rest."""

from __future__ import annotations

import contextlib
import os
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

from .boxes import Array
from .cluster import Cluster
from .detections import no_detections
from .detectors.loaded import Detectors
from .errors import OptionError, OutputError, OutsideAreaError, ShipDetectorError
from .filling import Result, fill, shared_crs
from .gdal_session import configure_gdal
from .identity import IMAGERY_ID, file_identity
from .journal import Journal
from .output import Output
from .protocol import Answer, Failure, Found, Job, Note, Progress, Report, Written, raster_name
from .raster import Raster
from .resumable import run_survey
from .summary import check_summary, searched_scenes, write_summary
from .survey import Survey


def run_job(job: Job, report: Report, detectors: Detectors | None = None) -> bool:
    """Whether every raster succeeded. Failures are reported, not raised."""
    configure_gdal()
    sources = list({os.path.realpath(source): source for source in job.rasters}.values())
    detectors = detectors or Detectors()
    try:
        outputs = _plan_outputs(sources, job.output)
        if (job.update or job.settings.candidates) and outputs[0][0].driver != "GPKG":
            raise OptionError("Only a GeoPackage can be updated, or hold candidates. End the output's name in .gpkg.")
        if job.summary:
            check_summary(Path(job.summary), dict(outputs), job.overwrite or job.resume or job.update)
        if not job.scheduler:
            report(Note(f"Running on {detectors.get(job.settings.model, job.device).device}"))
            return _Batch(job, sources, detectors, report).run(outputs)
        report(Note(f"Running on the cluster at {job.scheduler}"))
        with contextlib.closing(Cluster(job)) as cluster:
            # This computer only plans and writes, so it needs no GPU.
            return _Batch(replace(job, device="cpu"), sources, detectors, report, cluster).run(outputs)
    except (ShipDetectorError, OSError) as error:
        report(Failure(_explain(error)))
        return False


def _plan_outputs(sources: list[str], output: str) -> list[tuple[Output, list[str]]]:
    path = Path(output)
    if path.suffix and not path.is_dir() and not output.endswith(("/", "\\")):
        return [(Output(path), sources)]
    stems = [PurePath(raster_name(source)).stem for source in sources]
    stem, uses = Counter(stem.casefold() for stem in stems).most_common(1)[0]
    if uses > 1:
        raise OutputError(f"{uses} rasters would be written to {stem}.gpkg. Run them apart, or give one output file.")
    return [(Output(path / f"{stem}.gpkg"), [source]) for stem, source in zip(stems, sources)]


def _has_crs(source: str) -> bool:
    with contextlib.suppress(Exception):  # its search will report it
        return bool(Raster(source).georef.crs)
    return False


def _explain(error: Exception) -> str:
    if isinstance(error, ShipDetectorError):
        return str(error)
    return " ".join(f"{type(error).__name__}: {error}. Check the files named; if they are sound, report this.".split())


class _Batch:
    def __init__(
        self, job: Job, sources: list[str], detectors: Detectors, report: Report, cluster: Cluster | None = None
    ) -> None:
        self.job, self.detectors, self.report, self.cluster = job, detectors, report, cluster
        self._finished: dict[Output, bool] = {}
        uses = Counter(map(raster_name, sources))
        self.names = {path: raster_name(path) if uses[raster_name(path)] == 1 else path for path in sources}
        self.failed: dict[str, str] = {}  # with the reason
        self.outside: list[str] = []
        self._place = {source: index for index, source in enumerate(sources)}
        self._started, self._worked, self._ships = time.monotonic(), 0.0, 0

    def run(self, outputs: Sequence[tuple[Output, list[str]]]) -> bool:
        if self.cluster:
            self._send(self.cluster, outputs)
        for output, sources in outputs:
            try:
                self._make(output, sources)
            except ShipDetectorError as error:
                self.failed = {**dict.fromkeys(sources, str(error)), **self.failed}
                self.report(Failure(str(error)))
        if self.job.summary:
            write_summary(Path(self.job.summary), self._scenes(outputs))
        total = len(self.names)
        self.report(Answer({"failed": len(self.failed), "searched": total - len({*self.failed, *self.outside})}))
        if len(self.outside) == total:
            self.report(Failure("The area to search does not overlap any raster. Check the area and its CRS."))
            return False
        if total > 1:
            summary = f"{total - len({*self.failed, *self.outside})} of {total} rasters done"
            summary += f"; {len(self.outside)} outside the area" if self.outside else ""
            summary += f"; failed: {', '.join(map(self.names.__getitem__, self.failed))}" if self.failed else ""
            self.report(Note(summary, warning=bool(self.failed)))
        return not self.failed

    def _scenes(self, outputs: Sequence[tuple[Output, list[str]]]) -> Iterator[dict[str, Any]]:
        for output, sources in outputs:
            written = {*sources} - {*self.failed, *self.outside}
            scenes = {scene["source"]: scene for scene in searched_scenes(output)} if written else {}
            for source in sources:
                outcome = "failed" if source in self.failed else "outside the area"
                unsearched = {"source": self.names[source], "outcome": outcome, "message": self.failed.get(source)}
                yield scenes.get(self.names[source], unsearched) if source in written else unsearched

    def _send(self, cluster: Cluster, outputs: Sequence[tuple[Output, list[str]]]) -> None:
        for output, sources in outputs:
            with contextlib.suppress(ShipDetectorError):  # making the output will report it
                writable = self.job.overwrite or self.job.update or not output.exists()
                for source in sources if writable and not self._is_skipped(output, sources) else ():
                    if not self._is_searched(source, output):
                        cluster.send(source, self.names[source], output.workspace)

    def _is_searched(self, source: str, output: Output) -> bool:
        """By an earlier run, which did not get as far as writing the output."""
        with contextlib.suppress(ShipDetectorError):
            if output.workspace.exists():
                survey = self._survey(source)
                state = Journal(output.workspace, survey.raster.georef.crs, survey.provenance).load()
                return state is not None and state.steps_done == len(survey.search.steps)
        return False

    def _is_skipped(self, output: Output, sources: Sequence[str]) -> bool:
        if output not in self._finished:
            self._finished[output] = self.job.resume and output.exists() and self._is_finished(output, sources)
        return self._finished[output]

    def _make(self, output: Output, sources: Sequence[str]) -> None:
        if self._is_skipped(output, sources):
            self.report(Written(str(output.path), None))
            return
        if output.exists() and not (self.job.overwrite or self.job.update):
            other = ", and lacks some of these rasters or had other settings" if self.job.resume else ""
            raise OutputError(f"{output.path} already exists{other}. Choose another output, or allow overwriting.")
        if self.job.identity and self.job.update:  # its layer may have been renamed since
            earlier = (name for name, identity in output.identities.items() if identity == self.job.identity)
            self.names[sources[0]] = next(earlier, self.names[sources[0]])
        output.check_replaceable(None if self.job.update else [self.names[source] for source in sources])

        results: list[Result] = []
        needs_crs = len(sources) > 1 and any(map(_has_crs, sources))
        for source in sources:
            try:
                results.append(self._search(source, output, needs_crs, is_first=not results))
            except OutsideAreaError:
                self.outside.append(source)
            except Exception as error:  # whatever one raster does, the rest go on
                self.failed[source] = _explain(error)
                self.report(Failure(f"{self.names[source]}: {_explain(error)}"))
        failed = [self.names[source] for source in sources if source in self.failed]
        if results and failed and output.exists() and not self.job.update:
            raise OutputError(f"{output.path} is unchanged, because not every raster succeeded. Mend or omit those.")
        if results:
            output.check_fits(shared_crs(results))
            ships, noted = output.write(lambda dataset: fill(dataset, results, failed, self.job.update))
            if noted:
                text = f"{noted:,} earlier boxes were kept as they were, since a field that you added has values there."
                self.report(Note(f"{text} Clear or delete it to have them replaced.", warning=True))
            self.report(Written(str(output.path), ships))
        with contextlib.suppress(OSError):
            for journal, _ in () if failed else results:
                for path in (journal.path, *(journal.rivals() if self.job.overwrite else ())):
                    path.unlink()
        output.tidy()

    def _survey(self, source: str) -> Survey:
        survey = Survey(source, self.names[source], self.job.settings, self.detectors, self.job.device)
        survey.provenance[IMAGERY_ID] = self.job.identity or file_identity(source)
        return survey

    def _is_finished(self, output: Output, sources: Sequence[str]) -> bool:
        with contextlib.suppress(ShipDetectorError):
            wanted = []
            for source in sources:
                with contextlib.suppress(OutsideAreaError):
                    wanted.append(self._survey(source).provenance["fingerprint"])
            held = output.fingerprints()
            return bool(wanted) and ({*wanted} <= {*held} if self.job.update else wanted == held)
        return False

    def _search(self, source: str, output: Output, needs_crs: bool, is_first: bool) -> Result:
        survey = self._survey(source)
        if needs_crs and not survey.raster.georef.crs:
            raise OutputError("It has no CRS, so it cannot share a layer with the others. Omit it, or search it alone.")
        if is_first:
            output.check_fits(survey.raster.georef.crs)
        output.check_same_imagery(survey.name, survey.provenance[IMAGERY_ID], self.job.update)
        self.report(Note(f"{survey.name}: {survey.describe()}"))
        for warning in survey.warnings:
            self.report(Note(f"{survey.name}: {warning}", warning=True))
        journal = Journal(output.workspace, survey.raster.georef.crs, survey.provenance)
        if self.cluster and source in self.cluster.sources:
            survey.provenance["device"], state = self.cluster.receive(source, journal), journal.load()
        # Carrying on gives the same result as starting again, so it needs no asking.
        elif state := journal.load():
            self.report(Note(f"Carrying on from {survey.search.fraction_done(state):.0%}"))
        elif self.job.resume and not self.job.overwrite and journal.rivals():
            raise OutputError(
                f"The unfinished run in {output.workspace} had other imagery or settings. Repeat those to resume it, "
                "or allow overwriting to start again."
            )

        state = state or journal.start()

        def report_progress(done: float, step: float, likely: Array) -> None:
            if self.job.live and len(likely) and done < 1:
                self.report(Found([ship.shape.wkb_hex for ship in survey.ship_rows(likely) if ship.shape]))
            unsettled = int((~state.pending["cut"] & (state.pending["score"] >= survey.confidence)).sum())
            self._worked += step
            seconds, rasters_done = time.monotonic() - self._started, self._place[source] + done
            seconds_left = seconds * (len(self.names) - rasters_done) / self._worked if seconds > 1 else None
            self.report(Progress(rasters_done / len(self.names), self._ships + journal.ships + unsettled, seconds_left))

        footprint = run_survey(survey, journal, state, report_progress)
        if self.cluster:
            report_progress(1, 1, no_detections())
        self._ships += journal.ships
        return Result(journal, footprint)
