"""Search for the strength n of an n21C connection on your own labels, over a grid or at random. It resumes."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ship_detector.engine.cards import DEFAULT_MODEL
from ship_detector.engine.console import Console, Parser, numbers_option, run_command
from ship_detector.training.options import add_training_options, training_job

MOST_TRIALS = 200


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="python -m ship_detector.training.search", description=__doc__)
    add_training_options(parser)
    add = parser.add_argument
    method = parser.add_mutually_exclusive_group(required=True).add_argument
    method("--grid", **numbers_option(float, "values of n", "N,..."), help="the values to try")
    method("--random", type=int, metavar="COUNT", help="try this many values at random")
    add("--between", **{**numbers_option(float, "a range", "LOW,HIGH"), "default": (3, 7)}, help="default: 3,7")
    add("--form", default="e{n}-21c", help="the connection, with {n} in it (default: e{n}-21c)")
    add("--base", help="a model, or an architecture to train from scratch (default: the default model)")
    add("--from-scratch", action="store_true", help="take only the architecture of --base, not its weights")
    add("--steps", type=int, default=500, help="for each value (default: 500)")
    add("--seed", type=int, default=0)
    given = parser.read(argv)
    job = training_job(given)
    if len(given.between) != 2 or not 0 < given.between[1] - given.between[0] < math.inf or "{n}" not in given.form:
        parser.error("--between takes two rising numbers, and --form needs {n} in it")
    if not 1 <= (len(given.grid) or given.random or 0) <= MOST_TRIALS:
        parser.error(f"Ask for 1 to {MOST_TRIALS} values of n")
    low, high = given.between
    drawn = np.random.default_rng(job.seed).uniform(low, high, int(given.random or 0))
    values = sorted(set(given.grid or drawn.round(2).tolist()))
    from ship_detector.training.ablation import Variant, compare_variants
    from ship_detector.training.course import Course

    console = Console(sys.stderr)
    course = Course(replace(job, base=job.base or DEFAULT_MODEL), console)
    bases = [course.base, *(course.base.connected(given.form.replace("{n}", f"{n:g}")) for n in values)]
    cards, table = compare_variants(course, [Variant(base, job.seed) for base in bases], console)
    plain, *scores = (card.scores["after"]["ap50_95"] for card in cards)
    best = int(np.argmax(scores))
    print(table)
    print(
        f"Best: n = {values[best]:g}, with AP50-95 {scores[best]:.3f} against {plain:.3f} with no connection. "
        "The best of several runs is partly luck: repeat it with another --seed before you rely on it."
    )
    return 0


if __name__ == "__main__":
    sys.exit(run_command(main, "Stopped. The same command carries on."))
