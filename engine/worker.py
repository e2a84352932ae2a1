"""One job in a child process: a line of JSON in, and a line of JSON out for each event.

Closing its standard input stops it at once, which journals and checkpoints make safe at any moment.
"""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable
from functools import partial

from .errors import ShipDetectorError
from .protocol import Event, Failure, Job, Report, encode_event

STOPPED = 130


def serve(load: Callable[[str], Callable[[Report], object]]) -> int:
    """`load` imports what the job in a line of JSON needs, and returns its function, which raises or returns False."""
    # Libraries print to descriptor 1, so the events move to a copy of it.
    events = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)

    def report(event: Event) -> None:
        print(encode_event(event), file=events)

    try:
        # Before the watcher: on Windows, loading some libraries blocks while a thread reads standard input.
        run = load(sys.stdin.readline())
    except ImportError as error:
        report(Failure(f"{sys.executable} cannot run this job: {error}. Install that package, or set another Python."))
        return 1
    threading.Thread(target=_exit_when_abandoned, daemon=True).start()
    try:
        return int(run(report) is False)
    except ShipDetectorError as error:
        report(Failure(str(error)))
        return 1


def _load_detection(line: str) -> Callable[[Report], bool]:
    from .pipeline import run_job

    return partial(run_job, Job.from_json(line))


def _exit_when_abandoned() -> None:
    while os.read(0, 1024):
        pass
    os._exit(STOPPED)


if __name__ == "__main__":
    sys.exit(serve(_load_detection))
