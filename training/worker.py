"""One job on labelled imagery in a child process, as `engine.worker` is for detection."""

from __future__ import annotations

import sys
import threading
import time
from functools import partial

from ship_detector.engine.jobs import Work
from ship_detector.engine.training_jobs import EvaluateJob, FinetuneJob, LabelledJob, ScalesJob
from ship_detector.engine.worker import serve


def load(line: str, finish: threading.Event) -> Work:
    """Each job imports only what it needs: scoring and the scale analysis run without torch."""
    job, started = LabelledJob.from_json(line), time.monotonic()
    if isinstance(job, FinetuneJob):
        from ship_detector.training.tuning import finetune

        return partial(finetune, job, started=started, finish=finish)
    if isinstance(job, EvaluateJob):
        from ship_detector.training.evaluation import evaluate

        return partial(evaluate, job)
    if isinstance(job, ScalesJob):
        from ship_detector.training.analysis.labels import analyse_labels

        return partial(analyse_labels, job)
    raise TypeError(job)


if __name__ == "__main__":
    sys.exit(serve(load))
