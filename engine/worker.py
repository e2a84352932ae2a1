"""Jobs in a child process: a line of JSON in for each, and a line of JSON out for each event, the last being Done.

Closing its standard input stops it at once, which journals and checkpoints make safe at any moment.
"""

from __future__ import annotations

import gc
import os
import queue
import sys
import threading
from collections.abc import Callable
from importlib import import_module
from typing import BinaryIO

from .doctor import remedy_for
from .errors import ShipDetectorError
from .jobs import Work, work_for
from .protocol import FINISH_EARLY, IDLE_SECONDS, STOPPED, Done, Event, Failure, decode_job, encode_event


def serve(load: Callable[[str, threading.Event], Work], idle_seconds: float = 0) -> int:
    """`load` imports what the job in a line of JSON needs, and returns its work. The event asks it to finish early."""
    # Libraries print to descriptor 1, so the events move to a copy of it.
    events = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    lines, finish, jobs = os.fdopen(0, "rb", buffering=0), threading.Event(), queue.SimpleQueue[str]()

    def report(event: Event) -> None:
        print(encode_event(event), file=events)

    try:
        # Before the listener: on Windows, loading some libraries blocks while a thread reads standard input.
        work = load(lines.readline().decode(), finish)
    except ImportError as error:
        report(Failure(f"{sys.executable} cannot run this job: {error}. {remedy_for(error)}"))
        return 1
    threading.Thread(target=_listen, args=(lines, jobs, finish), daemon=True).start()
    while True:
        try:
            work(report)
        except ShipDetectorError as error:
            report(Failure(str(error)))
        report(Done())
        gc.collect()  # closes the imagery, which Windows would keep locked
        try:
            work = load(jobs.get(timeout=idle_seconds), finish)
        except queue.Empty:
            return 0


def _listen(lines: BinaryIO, jobs: queue.SimpleQueue[str], finish: threading.Event) -> None:
    for line in map(bytes.decode, lines):
        if line.strip() == FINISH_EARLY:
            finish.set()
        else:
            jobs.put(line)
    os._exit(STOPPED)


def _load(line: str, _: threading.Event) -> Work:
    job = decode_job(line)
    if job.warm:
        # All that a warm worker may be asked for, while it is still safe to import.
        for kind in ("export", "pipeline", "preview"):
            import_module(f"{__package__}.{kind}")
    return work_for(job)


if __name__ == "__main__":
    sys.exit(serve(_load, IDLE_SECONDS))
