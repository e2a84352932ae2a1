"""The work of each kind of job. Its libraries are imported only when it is asked for."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from .protocol import ExportJob, Job, MatchJob, PreviewJob, Report, ReportJob, WorkerJob

Work = Callable[[Report], object]


def work_for(job: WorkerJob) -> Work:
    if isinstance(job, Job):
        from .detectors.loaded import shared_detectors
        from .pipeline import run_job

        return partial(run_job, job, detectors=shared_detectors())
    if isinstance(job, PreviewJob):
        from .detectors.loaded import shared_detectors
        from .preview import preview

        return partial(preview, job, detectors=shared_detectors())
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
