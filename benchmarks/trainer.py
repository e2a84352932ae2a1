"""The stock Ultralytics trainer against ours with a quarter of its time: same images, same cores, same scoring."""

from __future__ import annotations

import argparse
import json
import os
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from ship_detector.engine.boxes import corners
from ship_detector.engine.training_jobs import Labelled
from ship_detector.engine.windows import Window, blocks
from ship_detector.training.datasets import read_labelled
from ship_detector.training.datasets.folders import TRAINING
from ship_detector.training.scenes import Scene

from .commands import run_module

CHIP_PX = 320
EMPTY_SHARE = 0.1


def write_chips(scenes: Sequence[Scene], folder: Path) -> None:
    for part in ("images", "labels"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    for scene in scenes:
        for window in blocks(Window(0, 0, scene.grid.columns, scene.grid.rows), CHIP_PX, CHIP_PX):
            outlines = (corners(scene.boxes) - window[:2]) / CHIP_PX
            outlines = outlines[(np.abs(outlines.mean(1) - 0.5) < 0.5).all(1)].clip(0, 1)
            pixels, name = scene.source.read(window), f"{Path(scene.name).stem}_{window.top}_{window.left}"
            if len(outlines) or (pixels.any() and rng.random() < EMPTY_SHARE):
                Image.fromarray(pixels).crop((0, 0, CHIP_PX, CHIP_PX)).save(
                    folder / "images" / f"{name}.jpg", quality=95
                )
                rows = np.column_stack([np.zeros(len(outlines)), outlines.reshape(-1, 8)])
                np.savetxt(folder / "labels" / f"{name}.txt", rows, "%g")


def train_stock(scenes: Sequence[Scene], minutes: float, work: Path) -> None:
    from ultralytics import YOLO
    from ultralytics.utils import USER_CONFIG_DIR

    (USER_CONFIG_DIR / "Arial.ttf").touch()  # or it is downloaded, even with plots off
    write_chips(scenes, work / "chips")
    write_chips(scenes[:2], work / "few")  # it insists on validating once; that score is not used
    (work / "data.yaml").write_text(json.dumps({"path": str(work), "train": "chips", "val": "few", "names": ["ship"]}))
    model = YOLO("yolo11n-obb.yaml")
    # On a CPU it would leave one core idle.
    model.add_callback("on_train_start", lambda _: torch.set_num_threads(os.cpu_count() or 1))
    recipe = {"imgsz": CHIP_PX, "batch": 16, "optimizer": "AdamW", "lr0": 2e-3, "degrees": 180, "flipud": 0.5}
    # Its defaults suit runs of days: three epochs of warm-up, and one update for every four batches.
    short_run = {"warmup_epochs": 0.3, "warmup_bias_lr": 0, "nbs": 16, "close_mosaic": 0, "time": minutes / 60}
    quiet = {"val": False, "plots": False, "amp": False, "cache": "ram", "device": "cpu", "exist_ok": True}
    model.train(data=work / "data.yaml", project=work, name="stock", **recipe, **short_run, **quiet)
    Path(model.export(format="onnx", dynamic=True, simplify=False)).replace(work / "stock.onnx")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.trainer", description=__doc__)
    parser.add_argument("dataset", help="a DOTA folder with train/ and val/")
    parser.add_argument("--images", default="*", metavar="PATTERN")
    parser.add_argument("--minutes", type=float, default=16, help="for the stock trainer")
    parser.add_argument("--work", type=Path, default=Path("runs/trainer"), help="a finished stock run here is kept")
    given = parser.parse_args()
    work, data = given.work.resolve(), ["--dataset", given.dataset, "--images", given.images, "--one-class"]

    if not (work / "stock.onnx").exists():
        labelled = Labelled(dataset=given.dataset, images=[given.images])
        train_stock(read_labelled(labelled, None, TRAINING).scenes, given.minutes, work)
    # Ours validates on the same few chips. Unlike the stock trainer's, its time includes reading and exporting.
    options = ["--base", "lim-yolo-n", "--from-scratch", "--memory", 4, "--device", "cpu", "--overwrite"]
    options += ["--validation", work / "few"]
    started = time.monotonic()
    run_module("training.finetune", *data, *options, "--minutes", given.minutes / 4, "--output", work / "ours")
    share = (time.monotonic() - started) / 60 / given.minutes
    print("| Trainer | Time | AP50 | AP50-95 |\n|---|---|---|---|")
    for name, model, spent in (("Ultralytics, YOLO11n", "stock.onnx", 1), ("Ours, lim-yolo-n", "ours", share)):
        scores = json.loads(run_module("training.evaluate", *data, "--model", work / model))
        print(f"| {name} | {spent:.2f} | {scores['ap50']:.3f} | {scores['ap50_95']:.3f} |", flush=True)


if __name__ == "__main__":
    main()
