"""The two layouts in which oriented YOLO models give their results, and what their metadata says."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Mapping

import numpy as np

from ..boxes import Array
from ..cards import ModelCard
from ..detections import make_detections
from ..errors import ModelError

ULTRALYTICS = "ultralytics"
# A model with any of these is a general one, as those trained on DOTA or DIOR are.
LAND_CLASS = re.compile(r"\b(air)?plane$|\bvehicle$|\bcar$|storage.?tank|\bbridge$|\bharbou?r$|court$")
SHIP_CLASS = re.compile(r"ship|boat|vessel")


def card_from_metadata(name: str, metadata: Mapping[str, str]) -> ModelCard:
    """A card for an Ultralytics export."""
    if metadata.get("task", "obb") != "obb":
        raise ModelError(f"{name} is a '{metadata['task']}' model. Use one that gives oriented boxes (task 'obb').")
    try:
        names = ast.literal_eval(metadata["names"])
        return ModelCard(name, ULTRALYTICS, tuple(str(names[index]) for index in range(len(names))))
    except (KeyError, IndexError, ValueError, SyntaxError, TypeError) as cause:
        raise ModelError(
            f"{name} has no model card and names no classes. Give its model folder, or export it with Ultralytics."
        ) from cause


def is_end_to_end(shape: tuple[int, ...], card: ModelCard) -> bool:
    if len(shape) == 3 and shape[1] == 5 + len(card.classes) and shape[2] != 7:
        return False
    if len(shape) == 3 and shape[2] == 7:
        return True
    raise ModelError(
        f"{card.name} gives an output of shape {shape}, which is neither (batch, {5 + len(card.classes)}, N) "
        "nor (batch, N, 7). Use a model with oriented boxes."
    )


def decode(output: Array, card: ModelCard, confidence: float) -> tuple[Array, Array]:
    """The detections of any class, and the picture of the batch that each is in."""
    if is_end_to_end(output.shape, card):
        pictures, places = np.nonzero(output[..., 4] >= confidence)
        rows = output[pictures, places]
        scores, labels = rows[:, 4], rows[:, 5].astype(int)
    else:
        pictures, places = np.nonzero(output[:, 4:-1].max(1) >= confidence)
        rows = output[pictures, :, places]
        scores, labels = rows[:, 4:-1].max(1), rows[:, 4:-1].argmax(1)
    if not np.isfinite(output).all() or (scores > 1.001).any() or ((labels < 0) | (labels >= len(card.classes))).any():
        raise ModelError(f"{card.name} gives values that are not boxes with scores. Export or train it again.")
    return make_detections(rows[:, [0, 1, 2, 3, -1]], scores, labels), pictures


def ship_classes(names: Collection[str]) -> list[str]:
    """All of a ship detector's or dataset's classes, and of a general one's only the ships."""
    general = any(LAND_CLASS.search(name.lower()) for name in names)
    return [name for name in names if not general or SHIP_CLASS.search(name.lower())]


def ship_labels(card: ModelCard) -> list[int]:
    ships = ship_classes(card.classes) if card.architecture == ULTRALYTICS else card.classes
    labels = [label for label, name in enumerate(card.classes) if name in ships]
    if not labels:
        raise ModelError(f"{card.name} has no class of ship ({', '.join(card.classes)}). Choose another model.")
    return labels
