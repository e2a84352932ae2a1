"""The work of each kind of job. Its libraries are imported only when it is asked for."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING

from .protocol import ExportJob, Job, MatchJob, PreviewJob, Report, ReportJob, WorkerJob

if TYPE_CHECKING:
    from .detectors.loaded import Detectors

Work = Callable[[Report], object]


def work_for(job: WorkerJob) -> Work:
    if isinstance(job, Job):
        from .pipeline import run_job

        return partial(run_job, job, detectors=_detectors())
    if isinstance(job, PreviewJob):
        from .preview import preview

        return partial(preview, job, detectors=_detectors())
    if isinstance(job, ExportJob):
        from .export import export_ships

        return partial(export_ships, job)
    if isinstance(job, MatchJob):
        from .ais.matching import match_ais

        return partial(match_ais, job)
    if isinstance(job, ReportJob):
        from .reporting.contacts import write_report

        return partial(write_report, job)
    raise TypeError(f"{type(job).__name__} is not a job of the engine")


@cache
def _detectors() -> Detectors:
    from .detectors.loaded import Detectors

    return Detectors()
