"""What the search needs of a model."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Protocol

from ..boxes import Array
from ..cards import ModelCard
from ..windows import Window


class Detector(Protocol):
    """Pictures are (rows, columns, 3) and 8-bit. Several threads may call at once."""

    card: ModelCard
    window_px: int  # the longest side that `detect` takes
    stride_px: int  # a picture that starts at a multiple of this gives the same boxes
    most_detections: float  # in one call; infinite unless the model has a fixed list
    threads: int  # that keep its device busy
    gate: Callable[[Array], Array] | None  # two scores for each cell of a picture: any ship, and a long one
    second_look: Callable[[Array, Array], Array] | None  # a picture's merged detections, corrected and scored again

    def detect(self, pixels: Array, confidence: float) -> Array:
        """Unmerged detections, in the pixels of this picture."""

    def detect_in(self, pixels: Array, patches: Sequence[Window], confidence: float) -> tuple[Array, Array]:
        """The same for each patch alone, with the index of each detection's patch. Only a gate calls for it."""
