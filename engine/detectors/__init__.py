"""What the search needs of a network."""

from __future__ import annotations

from typing import Protocol

from ..boxes import Array
from ..cards import ModelCard


class Detector(Protocol):
    card: ModelCard
    window_px: int  # the longest side that `detect` takes
    most_detections: float  # in one call; infinite unless the model has a fixed list

    def detect(self, pixels: Array, confidence: float) -> Array:
        """Unmerged detections, in the pixels of this (rows, columns, 3) 8-bit picture."""
