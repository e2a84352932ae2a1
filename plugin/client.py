"""Running a job in a worker process, so that QGIS never loads a runtime and outlives its crash."""

from __future__ import annotations

import queue
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from qgis.core import QgsProcessingException, QgsProcessingFeedback

from ..engine.protocol import (
    FINISH_EARLY,
    Answer,
    Done,
    Event,
    Failure,
    Learning,
    Note,
    Progress,
    WorkerJob,
    Working,
    Written,
)
from .branding import tr
from .workers import give_back, take_worker

POLL_SECONDS = 0.05
STATUS_SECONDS = 2


class Follower(QgsProcessingFeedback):
    """Feedback that also gets the job's own events, on the job's thread."""

    finish_early = False

    def follow(self, event: Event) -> None:
        raise NotImplementedError


class Outcome(NamedTuple):
    written: list[str]
    answer: dict[str, Any]


def run_in_worker(job: WorkerJob, feedback: QgsProcessingFeedback, partly: bool = False) -> Outcome:
    """Relay the job's events to `feedback`. Raises if it is cancelled or fails; with `partly`, only if it all does."""
    outcome, failures, next_status = Outcome([], {}), [], 0.0
    for event in _events(job, feedback):
        if isinstance(feedback, Follower):
            feedback.follow(event)
        if isinstance(event, (Progress, Learning)):
            feedback.setProgress(100 * event.fraction)
            if event.seconds_left is not None and time.monotonic() > next_status:  # each is a line in the log
                feedback.setProgressText(str(event))
                next_status = time.monotonic() + STATUS_SECONDS
        elif isinstance(event, Working):
            feedback.setProgress(100 * event.fraction)
        elif isinstance(event, Failure):
            failures.append(event.text)
            if partly:
                feedback.reportError(event.text)
        elif isinstance(event, Note):
            (feedback.pushWarning if event.warning else feedback.pushInfo)(event.text)
        elif isinstance(event, Answer):
            outcome.answer.update(event.values)
        elif isinstance(event, Written):
            feedback.pushInfo(str(event))
            outcome.written.append(event.path)
    if failures and not (partly and outcome.written and outcome.answer):
        raise QgsProcessingException(failures[-1 if partly else 0])
    return outcome


def _events(job: WorkerJob, feedback: QgsProcessingFeedback) -> Iterator[Event]:
    worker, free = take_worker(job), False
    try:
        worker.send(job.to_json())
        while not (worker.ended and worker.events.empty()):
            if feedback.isCanceled():
                raise QgsProcessingException(tr("Cancelled. Run again with the same settings and output to carry on."))
            if isinstance(feedback, Follower) and feedback.finish_early:
                feedback.finish_early = False
                worker.send(FINISH_EARLY)
            try:
                event = worker.events.get(timeout=POLL_SECONDS)
            except queue.Empty:
                continue
            if free := isinstance(event, Done):
                return
            yield event
    finally:
        give_back(worker) if free and job.warm else worker.kill()
