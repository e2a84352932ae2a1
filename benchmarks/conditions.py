"""How a model holds up on a coarser sensor: held-out images at half size, then darkened, hazed or stretched hard."""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2

from ship_detector.engine.boxes import Array
from ship_detector.engine.training_jobs import Labelled
from ship_detector.training.datasets import read_labelled
from ship_detector.training.datasets.folders import VALIDATION

from .commands import run_module
from .sensor import write_simulated

REDUCTION = 0.5
TONES: dict[str, Callable[[Array], Array]] = {
    "plain": lambda image: image,
    "dark": lambda image: 0.4 * image,
    "hazy": lambda image: 0.45 * image + (90, 105, 120),
    "stretched": lambda image: 2.2 * (image - 20),
}


def seen(tone: Callable[[Array], Array], pixels: Array) -> Array:
    reduced = cv2.resize(pixels, None, fx=REDUCTION, fy=REDUCTION, interpolation=cv2.INTER_AREA)
    return tone(reduced.astype(float)).clip(1, 255).astype("uint8")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.conditions", description=__doc__)
    parser.add_argument("dataset", help="a DOTA folder with val/")
    parser.add_argument("--images", action="append", default=[], metavar="PATTERN")
    parser.add_argument("--model")
    parser.add_argument("--work", type=Path, default=Path("runs/conditions"))
    given = parser.parse_args()
    scenes = read_labelled(Labelled(dataset=given.dataset, images=given.images), None, VALIDATION).scenes
    model = ["--model", given.model] if given.model else []
    print("| Tone | Ships | AP50 | AP50-95 |\n|---|---|---|---|")
    for name, tone in TONES.items():
        write_simulated(scenes, given.work / name, partial(seen, tone), REDUCTION)
        scores = json.loads(run_module("training.evaluate", "--dataset", given.work / name, *model))
        print(f"| {name} | {scores['ships']} | {scores['ap50']:.3f} | {scores['ap50_95']:.3f} |", flush=True)


if __name__ == "__main__":
    main()
