"""Worker processes. One that has finished its job is kept warm for the next, until it exits by itself."""

from __future__ import annotations

import contextlib
import queue
import subprocess
import tempfile
import threading
import time
from typing import IO, cast

from ..engine.processes import NO_WINDOW
from ..engine.protocol import IDLE_SECONDS, Event, Failure, WorkerJob, decode_event
from .branding import ROOT, tr
from .interpreter import child_variables, find_python

IDLE_MARGIN_SECONDS = 10  # so that a job is never sent to a worker that is about to exit


class Worker:
    def __init__(self, python: str, module: str) -> None:
        self.python, self.idle_since = python, 0.0
        self.events: queue.SimpleQueue[Event] = queue.SimpleQueue()
        self.ended = False
        self._log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115 (closed when the process ends)
        self._process = subprocess.Popen(
            [python, "-m", module],
            cwd=ROOT,
            env=child_variables(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            creationflags=NO_WINDOW,
        )
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def send(self, line: str) -> None:
        pipe = cast(IO[bytes], self._process.stdin)
        with contextlib.suppress(OSError, ValueError):  # it has ended, and its events say why
            pipe.write(line.encode() + b"\n")
            pipe.flush()

    def kill(self) -> None:
        self._process.kill()
        self._listener.join(5)  # until its output closes: on Windows, what was killed may be only a launcher

    def _listen(self) -> None:
        with self._log:
            with contextlib.suppress(OSError), self._process:
                for line in cast(IO[bytes], self._process.stdout):
                    if line.endswith(b"\n"):
                        self.events.put(decode_event(line.decode()))
            self._log.seek(0)
            last_words = "".join(self._log.read().strip().splitlines()[-1:])
        message = tr("The detector stopped unexpectedly (exit status {0}). {1} Run again to carry on.")
        self.events.put(Failure(message.format(self._process.wait(), last_words)))
        self.ended = True


_warm: list[Worker] = []
_lock = threading.Lock()


def take_worker(job: WorkerJob) -> Worker:
    python = find_python()
    with _lock:
        worker = _warm.pop() if _warm and job.warm else None
    if worker:
        fresh = time.monotonic() - worker.idle_since < IDLE_SECONDS - IDLE_MARGIN_SECONDS
        if fresh and worker.python == python and worker.events.empty():
            return worker
        worker.kill()
    return Worker(python, job.worker)


def give_back(worker: Worker) -> None:
    worker.idle_since = time.monotonic()
    with _lock:
        if not _warm:
            _warm.append(worker)
            return
    worker.kill()


def stop_workers() -> None:
    with _lock:
        while _warm:
            _warm.pop().kill()
