"""Average the weights of a model with those of one that it was trained from. Calibrate it on training labels."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path

from ship_detector.engine.console import Console, Parser, run_command
from ship_detector.training.options import add_label_options, labelled_from
from ship_detector.training.saving import check_output, writing_in


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="python -m ship_detector.training.average", description=__doc__)
    parser.add_argument("model", help="the later model, which also gives the card and the gate")
    parser.add_argument("earlier", help="a model that it was trained from")
    parser.add_argument("--share", type=float, default=0.5, help="of the later model (default: 0.5)")
    parser.add_argument("--output", type=Path, required=True, metavar="DIR")
    add_label_options(parser)
    given = parser.read(argv)
    if not 0 < given.share < 1:
        parser.error("--share must lie between 0 and 1")
    labelled = labelled_from(given)
    check_output(given.output, overwrite=False)
    from ship_detector.training.averaging import average_models

    with writing_in(given.output):
        average_models(given.model, given.earlier, given.share, labelled, given.output, Console())
    print(f"Model in {given.output}. It has no scores yet: see python -m ship_detector.training.evaluate")
    return 0


if __name__ == "__main__":
    sys.exit(run_command(main))
