"""Running a job in the worker process, so that QGIS never loads a runtime and outlives its crash."""

from __future__ import annotations

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import IO, Any, NamedTuple, cast

from qgis.core import QgsProcessingException, QgsProcessingFeedback

from ..engine.protocol import Answer, Event, Failure, Job, Learning, Note, Progress, decode_event
from ..engine.training_jobs import LabelledJob
from .branding import ROOT, tr
from .interpreter import find_python

CANCEL_POLL_SECONDS = 0.05
STATUS_SECONDS = 2


class Outcome(NamedTuple):
    written: list[str]
    answer: dict[str, Any]


def run_in_worker(job: Job | LabelledJob, feedback: QgsProcessingFeedback) -> Outcome:
    """Relay the job's events to `feedback`. Raises if it fails or is cancelled."""
    outcome, failures, next_status = Outcome([], {}), [], 0.0
    for event in _events(job, feedback):
        if isinstance(event, (Progress, Learning)):
            feedback.setProgress(100 * event.fraction)
            if event.seconds_left is not None and time.monotonic() > next_status:  # each is a line in the log
                feedback.setProgressText(str(event))
                next_status = time.monotonic() + STATUS_SECONDS
        elif isinstance(event, Failure):
            failures.append(event.text)
        elif isinstance(event, Note):
            (feedback.pushWarning if event.warning else feedback.pushInfo)(event.text)
        elif isinstance(event, Answer):
            outcome.answer.update(event.values)
        else:
            feedback.pushInfo(str(event))
            outcome.written.append(event.path)
    if failures:
        raise QgsProcessingException(failures[0])
    return outcome


def _events(job: Job | LabelledJob, feedback: QgsProcessingFeedback) -> Iterator[Event]:
    # QGIS's PYTHONPATH would let its packages shadow those of another interpreter.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    with tempfile.TemporaryFile("w+", errors="replace") as log, ThreadPoolExecutor(1) as reader:
        with subprocess.Popen(
            [find_python(), "-m", job.worker],
            cwd=ROOT,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            bufsize=0,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        ) as worker:
            jobs, events = cast(IO[bytes], worker.stdin), cast(IO[bytes], worker.stdout)
            with contextlib.suppress(BrokenPipeError):  # its log says why it ended
                jobs.write(job.to_json().encode() + b"\n")
            while True:
                line = reader.submit(events.readline)
                while not feedback.isCanceled() and not wait([line], CANCEL_POLL_SECONDS).done:
                    pass
                if feedback.isCanceled():
                    worker.kill()
                    yield Failure(tr("Cancelled. Run again with the same settings and output to carry on."))
                    return
                if not line.result().endswith(b"\n"):
                    break
                yield decode_event(line.result().decode())
            status = worker.wait()
        if status:
            log.seek(0)
            last_words = "".join(log.read().strip().splitlines()[-1:])
            message = tr("The detector stopped unexpectedly (exit status {0}). {1} Run again to carry on.")
            yield Failure(message.format(status, last_words))
