"""Searching a batch's rasters on a Dask cluster. Each comes back as a finished journal, which is written out here."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, cast

from .cards import bundled_models
from .detectors.loaded import shared_detectors
from .errors import OptionError, ShipDetectorError
from .gdal_session import configure_gdal
from .journal import Journal
from .protocol import Job, decode_job
from .resumable import run_survey
from .survey import Survey

WAIT_SECONDS = 15  # for the scheduler, and then for a first worker


class Cluster:
    def __init__(self, job: Job) -> None:
        try:
            import distributed
        except ImportError as cause:
            raise OptionError("A scheduler needs Dask. Install the extra [dask], or leave that option out.") from cause
        try:
            with ExitStack() as on_failure:
                self._client = distributed.Client(job.scheduler, timeout=WAIT_SECONDS, set_as_default=False)
                on_failure.callback(self.close)
                self._client.wait_for_workers(1, WAIT_SECONDS)
                on_failure.pop_all()
        except (OSError, ValueError, distributed.TimeoutError) as cause:
            raise OptionError(
                f"Cannot use the Dask cluster at {job.scheduler}: {str(cause).rstrip('.')}. "
                "Check the address, and that it has a worker."
            ) from cause
        model, aoi, land = job.settings.model, job.settings.aoi, job.settings.land
        model = model if model in bundled_models() else _absolute(model)
        self._job = replace(job, settings=replace(job.settings, model=model, aoi=_absolute(aoi), land=_absolute(land)))
        self._arrivals = distributed.as_completed(loop=self._client.loop)
        self._sent: dict[str, tuple[str, Path]] = {}  # by a task's key, its source and the folder for its journal
        self.sources: set[str] = set()  # that were sent
        self._devices: dict[str, str] = {}
        self._failures: dict[str, str] = {}

    def send(self, source: str, name: str, folder: Path) -> None:
        package = __package__

        # Sent by value, with text for arguments: a worker may know this package by another name than we do.
        def search(job: str, name: str) -> Any:
            found = "ship_detector.engine" if find_spec("ship_detector") else package
            return import_module(f"{found}.cluster").search_here(job, name)

        job = replace(self._job, rasters=[_absolute(source) or ""]).to_json()
        task = self._client.submit(search, job, name, pure=False)
        self._sent[task.key] = source, folder
        self.sources.add(source)
        self._arrivals.add(task)

    def receive(self, source: str, journal: Journal) -> str:
        """Wait until the journal is on this disk, keeping others as they come. Returns the device that made it."""
        while source not in self._devices and source not in self._failures:
            self._keep(next(self._arrivals))
        if source in self._failures:
            raise ShipDetectorError(f"On the cluster: {self._failures[source]}")
        if not journal.path.exists():
            raise ShipDetectorError(
                "A worker has another version, model or copy of the raster than this computer. "
                "Install the same version everywhere, and keep the files on storage that all share."
            )
        return self._devices[source]

    def close(self) -> None:
        self._client.close()

    def _keep(self, task: Any) -> None:
        source, folder = self._sent.pop(task.key)
        try:
            answer = task.result()
        except Exception as error:  # whatever befalls one raster, the rest go on
            answer = {"failure": f"{type(error).__name__}: {error}. Check the workers, then resume."}
        if "failure" in answer:
            self._failures[source] = answer["failure"]
            return
        folder.mkdir(parents=True, exist_ok=True)
        (partial := folder / "arriving").write_bytes(answer["journal"])
        partial.replace(folder / Path(answer["name"]).name)
        self._devices[source] = answer["device"]


def search_here(text: str, name: str) -> Mapping[str, Any]:
    """What a worker runs."""
    configure_gdal()
    job = cast(Job, decode_job(text))
    try:
        with tempfile.TemporaryDirectory() as folder:
            survey = Survey(job.rasters[0], name, job.settings, shared_detectors(), job.device)
            journal = Journal(Path(folder), survey.raster.georef.crs, survey.provenance)
            run_survey(survey, journal, journal.start(), lambda *_: None)
            return {"name": journal.path.name, "journal": journal.path.read_bytes(), "device": survey.detector.device}
    except ShipDetectorError as error:
        return {"failure": str(error)}


def _absolute(source: str | None) -> str | None:
    path, bar, options = (source or "").partition("|")
    return f"{Path(path).absolute()}{bar}{options}" if path and Path(path).exists() else source
