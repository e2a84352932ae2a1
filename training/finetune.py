"""Tune a model on your own labelled imagery, and show whether it helped. Run it again to carry on after a stop."""

from __future__ import annotations

import sys
import time
from collections.abc import Sequence

from ship_detector.engine.console import Console, Parser, run_command
from ship_detector.engine.training_jobs import DEFAULT_MINUTES
from ship_detector.training.options import add_training_options, training_job


def main(argv: Sequence[str] | None = None) -> int:
    started = time.monotonic()
    parser = Parser(prog="python -m ship_detector.training.finetune", description=__doc__)
    add_training_options(parser)
    add = parser.add_argument
    add("--minutes", type=float, help=f"for the whole job, scoring included (default: {DEFAULT_MINUTES})")
    add("--steps", type=int, help="train for this many steps, not by the clock")
    add("--base", help="a model, or an architecture to train from scratch (default: the bundled model that suits)")
    add("--from-scratch", action="store_true", help="take only the architecture of --base, not its weights")
    add("--connection", metavar="SUFFIX", help="a renormalized connection to add to the base, such as e421c")
    add("--teacher", metavar="MODEL", help="a larger model to distil: its answers are learnt beside the labels")
    add("--card", help="a card whose data, licence, limits and pixel sizes apply to this model too")
    add("--seed", type=int, default=0)
    job = training_job(parser.read(argv))
    from ship_detector.training.tuning import finetune  # late, so that help and mistakes answer at once

    finetune(job, Console(), started)
    return 0


if __name__ == "__main__":
    sys.exit(run_command(main, "Stopped. The same command carries on from the last checkpoint."))
