"""Does tuning on few labels help on another sensor? One is simulated, and scored on images that tuning never saw."""

from __future__ import annotations

import argparse
import json
import shutil
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from ship_detector.engine.boxes import Array, corners
from ship_detector.engine.cards import CARD_FILE, read_card
from ship_detector.engine.training_jobs import Labelled
from ship_detector.engine.windows import Window
from ship_detector.training.datasets import read_labelled
from ship_detector.training.datasets.folders import TRAINING, VALIDATION
from ship_detector.training.scenes import Scene

from .commands import run_module

SHIPS = 150
REDUCTION = 0.45


def degrade(pixels: Array, rng: np.random.Generator) -> Array:
    """Coarser and hazier, with colour blurred and edges ringing as in a pan-sharpened product."""
    image = cv2.resize(pixels, None, fx=REDUCTION, fy=REDUCTION, interpolation=cv2.INTER_AREA).astype(np.float32)
    grey = image.mean(2, keepdims=True)
    colour = cv2.GaussianBlur(image - grey, (0, 0), 2.5)
    soft = cv2.GaussianBlur(grey, (0, 0), 0.9) + rng.normal(0, 3, grey.shape[:2])
    sharpened = soft + 1.2 * (soft - cv2.GaussianBlur(soft, (0, 0), 1.5))
    hazy: Array = (sharpened[..., None] + colour) * rng.uniform(0.5, 0.8) + rng.uniform(0.4, 1.4) * np.array(
        [15, 35, 45]
    )
    return hazy.clip(1, 255).astype(np.uint8)


def write_simulated(scenes: Sequence[Scene], folder: Path, sensor: Callable[[Array], Array], reduction: float) -> None:
    for part in ("images", "labelTxt"):
        shutil.rmtree(folder / part, ignore_errors=True)
        (folder / part).mkdir(parents=True)
    for scene in scenes:
        pixels = sensor(scene.source.read(Window(0, 0, scene.grid.columns, scene.grid.rows)))
        cv2.imwrite(str(folder / "images" / scene.name), pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 75])
        rows = np.column_stack([corners(scene.boxes).reshape(-1, 8) * reduction, scene.difficult])
        np.savetxt(folder / "labelTxt" / f"{Path(scene.name).stem}.txt", rows, "%.2f " * 8 + "ship %d")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sensor", description=__doc__)
    parser.add_argument("dataset", help="a DOTA folder with train/ and val/")
    parser.add_argument("--images", action="append", default=[], metavar="PATTERN")
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--work", type=Path, default=Path("runs/sensor"))
    given = parser.parse_args()
    work, labelled = given.work, Labelled(dataset=given.dataset, images=given.images)
    scenes = read_labelled(labelled, None, TRAINING).scenes
    scenes = [scenes[index] for index in np.random.default_rng(0).permutation(len(scenes))]
    few = scenes[: np.searchsorted(np.cumsum([scene.ships for scene in scenes]), SHIPS) + 1]
    for name, part in (("few", few), ("test", read_labelled(labelled, None, VALIDATION).scenes)):
        write_simulated(part, work / name, partial(degrade, rng=np.random.default_rng(0)), REDUCTION)

    options = ["--minutes", given.minutes, "--device", "cpu", "--overwrite"]
    run_module("training.finetune", "--dataset", work / "few", *options, "--output", work / "tuned")
    print(read_card(work / "tuned" / CARD_FILE).scores["summary"])
    print("| Model | Ships | AP50 | AP50-95 |\n|---|---|---|---|")
    for name, model in (("Bundled", []), ("Tuned", ["--model", work / "tuned"])):
        scores = json.loads(run_module("training.evaluate", "--dataset", work / "test", *model))
        print(f"| {name} | {scores['ships']} | {scores['ap50']:.3f} | {scores['ap50_95']:.3f} |", flush=True)


if __name__ == "__main__":
    main()
