"""Train a gate for a model: a tiny network that lets a search on the CPU skip what holds no ship."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from ship_detector.engine.console import Console, Parser, run_command
from ship_detector.engine.training_jobs import DEFAULT_MINUTES
from ship_detector.training.options import add_training_options, training_job


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="python -m ship_detector.training.gate", description=__doc__)
    add_training_options(parser)
    parser.add_argument("--base", required=True, help="the model")
    parser.add_argument("--minutes", type=float, help=f"of training (default: {DEFAULT_MINUTES})")
    parser.add_argument("--seed", type=int, default=0)
    job = training_job(parser.read(argv))
    if job.recipe or job.magnification:
        parser.error("A gate has one recipe, and works at its model's magnification")
    from ship_detector.training.gate_training import add_gate  # late, so that help and mistakes answer at once

    add_gate(job, Console())
    return 0


if __name__ == "__main__":
    sys.exit(run_command(main, "Stopped. The same command carries on from the last checkpoint."))
