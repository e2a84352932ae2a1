"""Convert an Ultralytics oriented model (.pt) into a model folder, without running any code from the file."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path

from ship_detector.engine.console import Parser, run_command
from ship_detector.training.saving import check_output, writing_in


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="python -m ship_detector.training.convert", description=__doc__)
    parser.add_argument("model", type=Path, metavar="PT")
    parser.add_argument("--output", type=Path, required=True, metavar="DIR")
    parser.add_argument("--overwrite", action="store_true")
    given = parser.read(argv)
    check_output(given.output, given.overwrite)
    from ship_detector.training.conversion import convert_model

    with writing_in(given.output):
        card = convert_model(given.model, given.output)
    print(f"A {card.architecture} for {', '.join(card.classes)}, in {given.output}")
    return 0


if __name__ == "__main__":
    sys.exit(run_command(main))
