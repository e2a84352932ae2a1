"""Labelled imagery, as the trainer and the scorer take it."""

from __future__ import annotations

from dataclasses import dataclass

from ..engine.boxes import Array


@dataclass(frozen=True)
class Scene:
    name: str
    pixels: Array  # (rows, columns, 3), 8-bit RGB
    boxes: Array
    difficult: Array  # such a ship is neither a hit nor a miss
    labelled_from_px: float = 0  # shorter ships may have no label
