"""Score a model, or a result layer, against labels. Prints the scores as JSON."""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence

from ship_detector.engine.console import Console, Parser, run_command
from ship_detector.engine.protocol import DEVICES
from ship_detector.engine.training_jobs import EvaluateJob
from ship_detector.training.options import add_label_options, labelled_from


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="python -m ship_detector.training.evaluate", description=__doc__)
    add_label_options(parser)
    add = parser.add_argument
    add("--model", help="a bundled model's name, a model folder or an ONNX file (default: the bundled one)")
    add("--result", metavar="LAYER", help="score these detections instead: a layer, or a folder with one an image")
    add("--confidence", type=float, help="for precision and recall (default: the model's own, or all of a layer)")
    add("--shortest", type=float, default=0, metavar="PX", help="count only boxes this long")
    add("--device", choices=DEVICES, default="auto")
    add("--report", metavar="HTML", help="also write a report, with curves and pictures")
    given = parser.read(argv)
    job = EvaluateJob(
        labelled_from(given), given.model, given.result, given.confidence, given.shortest, given.device, given.report
    )
    from ship_detector.training.evaluation import evaluate

    print(json.dumps(evaluate(job, Console(sys.stderr)), indent=2))
    return 0


if __name__ == "__main__":
    sys.exit(run_command(main))
