"""The papers' analyses, for your own labels and models. Each prints its figures as JSON, and can draw a plot."""

from __future__ import annotations

import argparse
import json
import math
import sys
from collections.abc import Sequence
from typing import Any

from ship_detector.engine.console import Console, Parser, add_imagery_options, numbers_option, run_command
from ship_detector.engine.errors import ModelError, OptionError
from ship_detector.engine.protocol import DEVICES, Note, Settings
from ship_detector.engine.training_jobs import ScalesJob
from ship_detector.training.options import add_label_options, labelled_from
from ship_detector.training.saving import saving

SIDES_PX = range(64, 2049, 32)


def _scales(given: argparse.Namespace) -> Any:
    from ship_detector.training.analysis.labels import analyse_labels

    return analyse_labels(ScalesJob(labelled_from(given), given.plot), Console(sys.stderr))


def _receptive_field(given: argparse.Namespace) -> Any:
    from ship_detector.training.analysis.receptive_field import plot_fields, receptive_fields
    from ship_detector.training.base import Base
    from ship_detector.training.trainer import choose_device

    if given.samples < 1:
        raise OptionError("--samples must be at least 1.")
    base = Base.find(given.model)
    if not base.card:
        Console()(Note("These weights are untrained, and training changes the effective field.", warning=True))
    fields = receptive_fields(base.trained_network(), given.side, given.samples, choose_device(given.device))
    if any(field.effective_px > 0.9 * given.side for field in fields):
        Console()(Note("The effective field nearly fills the picture. Measure again with a larger --side.", True))
    if given.plot:
        with saving(given.plot) as path:
            plot_fields(fields).savefig(path, dpi=130)
    return [
        {
            "stride": field.stride,
            "theoretical_px": None if math.isinf(field.theoretical_px) else round(field.theoretical_px),
            "effective_px": round(field.effective_px, 1),
        }
        for field in fields
    ]


def _saliency(given: argparse.Namespace) -> Any:
    from ship_detector.training.analysis.saliency import picture_at, plot_saliency, saliency
    from ship_detector.training.base import Base

    bases = [Base.find(name) for name in given.model]
    if not (card := bases[0].card) or not all(base.card for base in bases):
        raise ModelError("An untrained architecture responds to nothing. Give trained models.")
    settings = Settings(bands=given.bands, stretch=given.stretch, pixel_size_m=given.pixel_size_m)
    pixels = picture_at(given.raster, settings, card, given.at, given.side)
    rows = [saliency(base.architecture, base.trained_network(), pixels) for base in bases]
    if len(bases) == 1 and (network := bases[0].trained_network()).connection:
        rows.insert(0, saliency("The same, its connection bypassed", network, pixels, bypass_connection=True))
    with saving(given.plot) as path:
        plot_saliency(pixels, rows).savefig(path, dpi=130)
    return [
        {"model": row.name, "strides": row.strides, "highest_scores": [round(float(s.max()), 3) for s in row.scores]}
        for row in rows
    ]


def _side(text: str) -> int:
    if not text.isdecimal() or int(text) not in SIDES_PX:
        raise argparse.ArgumentTypeError(f"give a multiple of {SIDES_PX.step}, from {SIDES_PX[0]} to {SIDES_PX[-1]}")
    return int(text)


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="python -m ship_detector.training.analysis", description=__doc__)
    commands = parser.add_subparsers(required=True, dest="analysis")

    scales = commands.add_parser("scales", help="the sizes of labelled ships, and the pyramid levels that they need")
    add_label_options(scales)
    scales.add_argument("--plot", metavar="PNG")
    scales.set_defaults(run=_scales)

    field = commands.add_parser("receptive-field", help="the effective and theoretical field of each level")
    field.add_argument("--model", required=True, help="a model or an architecture")
    field.add_argument("--side", type=_side, default=1024, metavar="PX", help="of the pictures (default: 1024)")
    field.add_argument("--samples", type=int, default=100, help="pictures to average over (default: 100)")
    field.add_argument("--device", choices=DEVICES, default="auto")
    field.add_argument("--plot", metavar="PNG")
    field.set_defaults(run=_receptive_field)

    maps = commands.add_parser("saliency", help="where each level responds, with and without a connection")
    maps.add_argument("raster", metavar="RASTER")
    maps.add_argument("--model", action="append", required=True, help="a trained model; repeat it to compare")
    maps.add_argument("--at", **numbers_option(float, "a place", "COLUMN,ROW"), help="default: the middle")
    maps.add_argument("--side", type=_side, default=512, metavar="PX", help="of the picture (default: 512)")
    add_imagery_options(maps)
    maps.add_argument("--plot", required=True, metavar="PNG")
    maps.set_defaults(run=_saliency)

    given = parser.read(argv)
    print(json.dumps(given.run(given), indent=2))
    return 0


if __name__ == "__main__":
    sys.exit(run_command(main))
