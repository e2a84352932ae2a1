"""A coarser level made from the pixels that a finer one has just read, so that a file is decoded once."""

from __future__ import annotations

import numpy as np
from PIL import Image

from .boxes import Array
from .levels import Level
from .scales import STEP
from .windows import Window


class ReducedLevel:
    def __init__(self, finer: Level | ReducedLevel, scale: float) -> None:
        self.finer, self.scale = finer, scale
        self.extent: Window = Window(0, 0, max(finer.extent.width // STEP, 1), max(finer.extent.height // STEP, 1))
        self.release()

    def release(self) -> None:
        self._pieces: list[tuple[Window, Array]] = []

    def take(self, pixels: Array, window: Window, core: Window) -> None:
        """Keep the reduction of a core of the finer level, whose pixels come with a halo."""
        piece = Window.around([side / STEP for side in core]).clipped(self.extent)
        if piece.area and pixels.max():
            left, top, right, bottom = Window(*(side * STEP for side in piece)).clipped(window)
            box = (left - window.left, top - window.top, right - window.left, bottom - window.top)
            self._pieces.append((piece, np.asarray(Image.fromarray(pixels).reduce(STEP, box))))

    def read(self, window: Window) -> Array:
        """Going down the image, once all that lies under the window has been taken."""
        self._pieces = [(piece, part) for piece, part in self._pieces if piece.bottom > window.top]
        pixels = np.zeros((window.height, window.width, 3), np.uint8)
        for piece, part in self._pieces:
            if (shared := piece.clipped(window)).area:
                pixels[shared.slices_in(window)] = part[shared.slices_in(piece)]
        return pixels
