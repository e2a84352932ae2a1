"""One job in a child process: a line of JSON in, and a line of JSON out for each event.

Closing its standard input stops it at once, which the journal makes safe at any moment.
"""

from __future__ import annotations

import os
import sys
import threading

from .protocol import Event, Failure, Job, encode_event

STOPPED = 130


def main() -> int:
    # Libraries print to descriptor 1, so the events move to a copy of it.
    events = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)

    def report(event: Event) -> None:
        print(encode_event(event), file=events)

    job = Job.from_json(sys.stdin.readline())
    try:
        # Before the watcher: on Windows, loading some libraries blocks while a thread reads standard input.
        from .pipeline import run_job
    except ImportError as error:
        report(Failure(f"{sys.executable} cannot run detection: {error}. Install that package, or set another Python."))
        return 1
    threading.Thread(target=_exit_when_abandoned, daemon=True).start()
    return 0 if run_job(job, report) else 1


def _exit_when_abandoned() -> None:
    while os.read(0, 1024):
        pass
    os._exit(STOPPED)


if __name__ == "__main__":
    sys.exit(main())
