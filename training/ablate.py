"""Train architectures from scratch for the same number of steps, and compare them in one table. It resumes."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from ship_detector.engine.console import Console, Parser, numbers_option, run_command
from ship_detector.training.options import add_training_options, training_job

REFERENCE = "lim-yolo-n"
PAPERS_IDEAS = (
    "lim-yolo-n-p345",
    "lim-yolo-n-nogn",
    REFERENCE,
    "lim-yolo-n-rb",
    "lim-yolo-n+e421c",
    "lim-yolo-n+e521c",
    "yolo11n",
    "yolo11n+e421c",
    "single-n",
    "kdn-n",
)


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="python -m ship_detector.training.ablate", description=__doc__)
    add_training_options(parser)
    add = parser.add_argument
    add("variants", nargs="*", metavar="ARCHITECTURE", help="default: each idea of the two papers, at nano scale")
    add("--steps", type=int, default=2000, help="for each variant (default: 2000)")
    add("--seed", type=int, default=0)
    add("--repeat", metavar="ARCHITECTURE", help="train this one with further seeds too, to show the noise")
    add("--repeat-seeds", **{**numbers_option(int, "seeds", "1,2"), "default": (1, 2)})
    given = parser.read(argv)
    # One architecture plans the working scale for all, so that they see the same pixels.
    job = training_job(given, base=REFERENCE, from_scratch=True)
    for seed in given.repeat_seeds:
        training_job(given, seed=seed)
    from ship_detector.training.ablation import Variant, compare_variants
    from ship_detector.training.base import Base
    from ship_detector.training.course import Course

    runs = [(name, job.seed) for name in given.variants or PAPERS_IDEAS]
    runs += [(given.repeat, seed) for seed in (job.seed, *given.repeat_seeds) if given.repeat]
    variants = list(dict.fromkeys(Variant(Base.find(name, from_scratch=True), seed) for name, seed in runs))
    console = Console(sys.stderr)
    print(compare_variants(Course(job, console), variants, console)[1], end="")
    return 0


if __name__ == "__main__":
    sys.exit(run_command(main, "Stopped. The same command carries on."))
