"""A coarser level made from the pixels that a finer one has just read, so that a file is decoded once."""

from __future__ import annotations

import numpy as np
from PIL import Image

from .boxes import Array
from .levels import Level
from .scales import STEP
from .windows import Window, blocks

CHUNK_PX = 512


class ReducedLevel:
    def __init__(self, finer: Level | ReducedLevel, scale: float) -> None:
        self.finer, self.scale = finer, scale
        self.extent = Window(0, 0, max(finer.extent.width // STEP, 1), max(finer.extent.height // STEP, 1))
        self.release()

    def release(self) -> None:
        self._pieces: list[tuple[Window, Array]] = []

    def take(self, pixels: Array, window: Window, core: Window) -> None:
        """Keep the reduction of a core, given with a halo in the finer level's pixels."""
        piece = Window.around([side / STEP for side in core]).clipped(self.extent)
        if piece.area and (under := self._under(piece)).clipped(window) == under:
            self._pieces.append((piece, _reduce(pixels[under.slices_in(window)])))

    def read(self, window: Window) -> Array:
        """Going down the image. What was not taken, as before a resumed search stopped, is read again."""
        self._pieces = [(piece, part) for piece, part in self._pieces if piece.bottom > window.top]
        pixels = np.zeros((window.height, window.width, 3), np.uint8)
        known = np.zeros(pixels.shape[:2], bool)
        for piece, part in self._pieces:
            if (shared := piece.clipped(window)).area:
                pixels[shared.slices_in(window)], known[shared.slices_in(window)] = part[shared.slices_in(piece)], True
        for chunk in blocks(window, CHUNK_PX, CHUNK_PX):
            if not known[chunk.slices_in(window)].all():
                pixels[chunk.slices_in(window)] = _reduce(self.finer.read(self._under(chunk)))
        return pixels

    def _under(self, window: Window) -> Window:
        return Window(*(side * STEP for side in window)).clipped(self.finer.extent)


def _reduce(pixels: Array) -> Array:
    if not pixels.any():
        return np.broadcast_to(np.uint8(0), (*(-(-side // STEP) for side in pixels.shape[:2]), 3))
    return np.asarray(Image.fromarray(pixels).reduce(STEP))
