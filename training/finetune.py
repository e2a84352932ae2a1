"""Train a detector on a DOTA folder within a time budget. Run it again to carry on after a stop."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from ship_detector.engine.cards import CARD_FILE, ModelCard, read_card, write_card
from ship_detector.engine.cli import Parser, run_command
from ship_detector.engine.errors import LayerError, OptionError, OutputError
from ship_detector.engine.protocol import DEVICES
from ship_detector.training.crops import LONGEST_SHIP_PX
from ship_detector.training.datasets import dota
from ship_detector.training.export import export_model
from ship_detector.training.networks.registry import ARCHITECTURES, build_network
from ship_detector.training.scenes import Scene
from ship_detector.training.trainer import BATCH, Progress, Trainer

CHECKPOINT_FILE = "checkpoint.pt"
PARTLY_LABELLED_PX = 60


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parse(argv)
    output, checkpoint = arguments.output, arguments.output / CHECKPOINT_FILE
    if output.exists() and not checkpoint.exists() and (output.is_file() or (output / CARD_FILE).exists()):
        raise OutputError(f"{output} already holds a model or is a file. Choose another folder.")
    device = _device(arguments.device)
    card = ModelCard(output.resolve().name, arguments.base, ("ship",), ship_length_px=(6, LONGEST_SHIP_PX))
    if arguments.card:
        told = read_card(arguments.card)
        card = replace(card, data=told.data, licence=told.licence, limits=told.limits, pixel_size_m=told.pixel_size_m)
    images = dota.list_images(arguments.dataset)
    held_out = dota.list_images(arguments.validation) if arguments.validation else []
    if shared := {image.resolve() for image in images} & {image.resolve() for image in held_out}:
        raise LayerError(f"{min(shared)} is in both the training and the validation set. Keep them apart.")
    scenes = _read_scenes(images, arguments.partly_labelled)

    torch.manual_seed(arguments.seed)
    trainer = Trainer(build_network(arguments.base), scenes, device, arguments.seed)
    output.mkdir(parents=True, exist_ok=True)
    seconds = 60 * arguments.minutes
    with tqdm(total=seconds, bar_format="{percentage:3.0f}% |{bar}| {desc}", mininterval=2) as bar:

        def show(progress: Progress) -> None:
            bar.set_description_str(f"{progress.steps * BATCH:,} crops, loss {progress.loss:.2f}", refresh=False)
            bar.update(min(progress.seconds, seconds) - bar.n)

        network = trainer.fit(seconds, checkpoint, show)

    spent = trainer.progress
    effort = {"crops": spent.steps * BATCH, "minutes": round(spent.seconds / 60, 1), "device": device.type}
    card = replace(card, training={**effort, "images": len(scenes), "seed": arguments.seed})
    rng = np.random.default_rng(arguments.seed)
    export_model(network, card, np.stack([trainer.sampler.draw(rng).pixels for _ in range(8)]), output)
    if held_out:
        from ship_detector.training.validation import validate  # needs GDAL, which training does not

        card = validate(card, output, held_out)
        write_card(card, output / CARD_FILE)
    print(f"Model in {output}")
    return 0


def _read_scenes(images: Sequence[Path], partly_labelled: str | None) -> list[Scene]:
    def read(image: Path) -> Scene:
        return dota.read_scene(image, PARTLY_LABELLED_PX if partly_labelled and image.match(partly_labelled) else 0)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        scenes = list(pool.map(read, images))
    if all(scene.difficult.all() for scene in scenes):
        raise LayerError("The labels hold no ship that is not marked difficult. Add some.")
    return scenes


def _device(wanted: str) -> torch.device:
    if wanted == "cuda" and not torch.cuda.is_available():
        raise OptionError("torch finds no CUDA GPU. Install its CUDA build and an NVIDIA driver, or use the CPU.")
    return torch.device("cuda" if wanted != "cpu" and torch.cuda.is_available() else "cpu")


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = Parser(prog="python -m training.finetune", description=__doc__)
    add = parser.add_argument
    add("--dataset", type=Path, required=True, metavar="DIR", help="a folder with images/ and labelTxt/")
    add("--base", choices=ARCHITECTURES, required=True, help="the architecture to train from scratch")
    add("--output", type=Path, required=True, metavar="DIR")
    add("--minutes", type=float, default=10, help="the time to train for, earlier runs included")
    add("--validation", type=Path, metavar="DIR", help="held-out images, for the card's scores and confidence")
    add(
        "--partly-labelled", metavar="PATTERN", help=f"images whose ships under {PARTLY_LABELLED_PX} px may lack labels"
    )
    add("--card", type=Path, help="a card whose data, licence, limits and pixel sizes apply to this model too")
    add("--seed", type=int, default=0)
    add("--device", choices=DEVICES, default="auto")
    arguments = parser.parse_args(argv)
    if not 0 < arguments.minutes < float("inf") or arguments.seed < 0:
        parser.error("--minutes must be above 0, and --seed at least 0")
    return arguments


if __name__ == "__main__":
    sys.exit(run_command(main, "Stopped. The same command carries on from the last checkpoint."))
