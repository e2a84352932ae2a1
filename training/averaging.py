"""From two model folders of one line of training to a third that lies between them."""

from __future__ import annotations

import shutil
from dataclasses import replace
from pathlib import Path

from ..engine.cards import CARD_FILE, GATE_FILE, write_card
from ..engine.detectors.onnx import OnnxDetector
from ..engine.errors import ModelError
from ..engine.protocol import Report
from ..engine.training_jobs import Labelled
from .base import Base
from .blending import blended
from .calibration import calibrated_on
from .datasets import read_labelled
from .datasets.folders import TRAINING
from .export import export_model, noise_crops


def average_models(
    later_name: str, earlier_name: str, share: float, labelled: Labelled, output: Path, report: Report
) -> None:
    later, earlier = Base.find(later_name), Base.find(earlier_name)
    if not (later.card and later.folder and earlier.card):
        raise ModelError("An architecture has no weights to average. Give two model folders.")
    if len({(card.architecture, card.classes, bool(card.second_look)) for card in (later.card, earlier.card)}) > 1:
        raise ModelError(
            f"{later_name} and {earlier_name} differ in their networks or classes. "
            "Give a model and one that it was trained from."
        )
    scenes = read_labelled(labelled, later.card, TRAINING).scenes
    training = {**later.card.training, "averaged_with": earlier.card.name, "share": share}
    card = replace(later.card, name=output.resolve().name, training=training, scores={})
    export_model(blended(earlier.trained_network(), later.trained_network(), share), card, noise_crops(), output)
    if card.gate_threshold:
        shutil.copy(later.folder / GATE_FILE, output)
    # An average is less sure than either of its ends.
    write_card(calibrated_on(scenes, OnnxDetector(str(output)), report), output / CARD_FILE)
