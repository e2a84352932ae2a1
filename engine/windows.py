"""Rectangles of whole pixels. `right` and `bottom` are exclusive."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .boxes import Array

# Windows start on multiples of this, so the network's strides fall on the same pixels in every one.
ALIGN_PX = 32
OUTWARDS = np.array([-1, -1, 1, 1])  # for the left, top, right and bottom


class Window(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def around(cls, bounds: Sequence[float]) -> Window:
        return cls(math.floor(bounds[0]), math.floor(bounds[1]), math.ceil(bounds[2]), math.ceil(bounds[3]))

    @property
    def width(self) -> int:
        return max(self.right - self.left, 0)

    @property
    def height(self) -> int:
        return max(self.bottom - self.top, 0)

    @property
    def area(self) -> int:
        return self.width * self.height

    def grown(self, margin_px: int) -> Window:
        return Window(self.left - margin_px, self.top - margin_px, self.right + margin_px, self.bottom + margin_px)

    def aligned(self, step_px: int) -> Window:
        """Grown to multiples of the step."""
        left, top, right, bottom = self
        return Window(left - left % step_px, top - top % step_px, right + -right % step_px, bottom + -bottom % step_px)

    def clipped(self, to: Window) -> Window:
        return Window(
            max(self.left, to.left), max(self.top, to.top), min(self.right, to.right), min(self.bottom, to.bottom)
        )

    def slices_in(self, outer: Window) -> tuple[slice, slice]:
        """Where this window lies in an array that holds `outer`."""
        return (
            slice(self.top - outer.top, self.bottom - outer.top),
            slice(self.left - outer.left, self.right - outer.left),
        )


def within(bounds: Array, areas: Array) -> Array:
    """Which of the bounds lie in any one of the areas. Both are rows of left, top, right and bottom."""
    inside: Array = ((bounds[:, None] - areas) * OUTWARDS <= 0).all(2).any(1)
    return inside


def blocks(region: Window, width_px: int, height_px: int) -> Iterator[Window]:
    """Cover the region exactly once, row by row."""
    for top in range(region.top, region.bottom, height_px):
        for left in range(region.left, region.right, width_px):
            yield Window(left, top, left + width_px, top + height_px).clipped(region)


def cores(region: Window, largest_px: int, tallest_px: int = 0) -> list[Window]:
    """Aligned blocks of nearly equal size, so that the last of a row is not a sliver."""
    aligned = region._replace(left=region.left // ALIGN_PX * ALIGN_PX, top=region.top // ALIGN_PX * ALIGN_PX)

    def even_side(length_px: int, most_px: int) -> int:
        units = math.ceil(length_px / ALIGN_PX)
        return math.ceil(units / math.ceil(units / max(most_px // ALIGN_PX, 1))) * ALIGN_PX

    if not region.area:
        return []
    width_px, height_px = even_side(aligned.width, largest_px), even_side(aligned.height, tallest_px or largest_px)
    return list(blocks(aligned, width_px, height_px))
