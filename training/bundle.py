"""Copy a model at about half its size, to ship it. Its report, and what its card says of your files, stay behind."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path

from ship_detector.engine.console import Parser, run_command
from ship_detector.training.saving import check_output, writing_in


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="python -m ship_detector.training.bundle", description=__doc__)
    parser.add_argument("model", help="a model folder")
    parser.add_argument("--output", type=Path, required=True, metavar="DIR")
    parser.add_argument("--one-precision", action="store_true", help="leave out the half-precision form for a GPU")
    given = parser.read(argv)
    check_output(given.output, overwrite=False)
    from ship_detector.training.bundling import bundle_model

    with writing_in(given.output):
        bundle_model(given.model, given.output, not given.one_precision)
    print(f"Model in {given.output}")
    return 0


if __name__ == "__main__":
    sys.exit(run_command(main))
