"""Score a model on labelled images, through the same pipeline that users run."""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from ship_detector.engine.cards import DEFAULT_CONFIDENCE, locate_model
from ship_detector.engine.cli import Parser, run_command
from ship_detector.engine.metrics import score
from ship_detector.training.datasets.dota import list_images
from ship_detector.training.validation import compare


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="python -m training.evaluate", description=__doc__)
    parser.add_argument("--dataset", type=Path, required=True, metavar="DIR", help="a DOTA folder")
    parser.add_argument("--images", default="*", metavar="PATTERN", help="only the images whose names match")
    parser.add_argument("--model", help="a bundled model's name, a model folder or an ONNX file")
    parser.add_argument("--confidence", type=float, help="for precision and recall (default: the model's own)")
    parser.add_argument("--shortest", type=float, default=0, metavar="PX", help="count only boxes this long")
    arguments = parser.parse_args(argv)

    card = locate_model(arguments.model)[1]
    confidence = arguments.confidence or (card.confidence if card else DEFAULT_CONFIDENCE)
    comparisons = compare(list_images(arguments.dataset, arguments.images), arguments.model)
    print(
        json.dumps({"confidence": confidence, **asdict(score(comparisons, confidence, arguments.shortest))}, indent=2)
    )
    return 0


if __name__ == "__main__":
    sys.exit(run_command(main))
