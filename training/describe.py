"""The size and cost of an architecture, in its inference form, for one class and a 640 px picture."""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence

from ship_detector.engine.console import Parser, run_command


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="python -m ship_detector.training.describe", description=__doc__)
    parser.add_argument("--model", metavar="NAME", help="an architecture or a model folder (default: list them all)")
    parser.add_argument("--json", action="store_true")
    given = parser.read(argv)
    from ship_detector.training.base import Base
    from ship_detector.training.networks.cost import measure_cost
    from ship_detector.training.networks.registry import ARCHITECTURES, build_network

    found = {}
    for name in [Base.find(given.model).architecture] if given.model else ARCHITECTURES:
        network = build_network(name)
        cost, strides = measure_cost(network), network.head.strides
        found[name] = {"architecture": name, **cost._asdict(), "strides": strides}
        if not given.json:
            print(f"{name:<18} {cost.parameters:>11,} parameters {cost.gflops:7.1f} GFLOPs   strides {strides}")
    if given.json:
        print(json.dumps(found[name] if given.model else found))
    return 0


if __name__ == "__main__":
    sys.exit(run_command(main))
