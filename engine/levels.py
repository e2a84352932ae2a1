"""The search grid at one scale, read window by window in bounded memory.

Pixels are (rows, columns, 3) 8-bit RGB throughout. Pure black means no data.
"""

from __future__ import annotations

import math
from typing import Protocol

import numpy as np
from PIL import Image

from .boxes import Array
from .grid import Grid
from .windows import Window, blocks

CHUNK_SIDE_PX = 1536  # of source pixels in memory at once


class PixelSource(Protocol):
    @property
    def striped(self) -> bool:
        """Whether any read decodes rows of full width, as in a JPEG or an untiled TIFF."""

    def read(self, window: Window) -> Array: ...


def has_data(pixels: Array) -> Array:
    values = np.ascontiguousarray(pixels).reshape(-1)  # neighbouring bytes combine far faster than strided bands
    present: Array = ((values[:-2] | values[1:-1] | values[2:])[::3] > 0).reshape(pixels.shape[:2])
    return present


class Level:
    def __init__(self, source: PixelSource, grid: Grid, scale: float) -> None:
        self.source, self.grid, self.scale = source, grid, scale
        self._zoom = np.array([grid.scale_x, grid.scale_y] * 2) * scale
        self._upright = _whole(grid.columns * self._zoom[0], grid.rows * self._zoom[1])
        self.extent = _whole(grid.width * scale, grid.height * scale)
        self._span = self.extent
        self.release()

    def release(self) -> None:
        """Drop the rows that are held for a striped source."""
        self._strip_window, self._strip = Window(0, 0, 0, 0), np.zeros((0, 0, 3), np.uint8)

    def expect(self, span: Window) -> None:
        """Promise that every read will lie within the columns of `span`."""
        self._span = span.clipped(self.extent)
        self.release()

    def read(self, window: Window) -> Array:
        if not self.source.striped:
            return self._unsheared(window)
        # Keep the rows under a whole row of windows, or each window would decode them again.
        wanted, held = self._span._replace(top=window.top, bottom=window.bottom), self._strip_window
        if wanted.clipped(held) != wanted:
            kept = self._strip[wanted.top - held.top :].copy() if held.top <= wanted.top < held.bottom else None
            self._strip = np.zeros((wanted.height, wanted.width, 3), np.uint8)
            if kept is not None:
                self._strip[: len(kept)] = kept
            fresh = wanted._replace(top=wanted.top if kept is None else held.bottom)
            for rows in blocks(fresh, fresh.width, max(CHUNK_SIDE_PX**2 // fresh.width, 1)):
                self._strip[rows.slices_in(wanted)] = self._unsheared(rows)
            self._strip_window = wanted
        return self._strip[window.slices_in(self._strip_window)].copy()

    def _unsheared(self, window: Window) -> Array:
        if not self.grid.shear:
            return self._resized(window)
        shear, shift = self.grid.shear, self.grid.shift * self.scale
        slips = [shear * window.top + shift, shear * window.bottom + shift]
        upright = Window.around(
            (window.left - max(slips) - 2, window.top, window.right - min(slips) + 2, window.bottom)
        )
        coefficients = (1, -shear, window.left - slips[0] - upright.left, 0, 1, 0)
        image = Image.fromarray(self._resized(upright))
        size = (window.width, window.height)
        return np.asarray(image.transform(size, Image.Transform.AFFINE, coefficients, Image.Resampling.BICUBIC))

    def _resized(self, window: Window) -> Array:
        inside = window.clipped(self._upright)
        if inside == window and 0 < window.area <= CHUNK_SIDE_PX**2 * self._zoom[0] * self._zoom[1]:
            return self._resized_chunk(window)
        pixels = np.zeros((window.height, window.width, 3), np.uint8)
        if inside.area:
            zoom_x, zoom_y = self._zoom[:2]
            width = inside.width if self.source.striped else math.ceil(CHUNK_SIDE_PX * zoom_x)
            height = math.ceil(CHUNK_SIDE_PX**2 * zoom_x * zoom_y / min(width, inside.width))
            for chunk in blocks(inside, width, height):
                pixels[chunk.slices_in(window)] = self._resized_chunk(chunk)
        return pixels

    def _resized_chunk(self, chunk: Window) -> Array:
        if (self._zoom == 1).all():
            return self.source.read(chunk)
        raster = Window(0, 0, self.grid.columns, self.grid.rows)
        bounds = np.minimum(np.array(chunk) / self._zoom, raster[2:] * 2)
        around = Window.around(bounds.tolist()).grown(4).clipped(raster)  # the reach of the filters
        left, top, right, bottom = bounds - around[:2] * 2
        method = Image.Resampling.BOX if self._zoom.max() <= 0.5 else Image.Resampling.BICUBIC
        image = Image.fromarray(self.source.read(around))
        # One axis at a time, or Pillow orders them by the chunk's shape, and a pixel's value depends on its window.
        image = image.resize((chunk.width, image.height), method, (left, 0, right, image.height))
        return np.asarray(image.resize((chunk.width, chunk.height), method, (0, top, chunk.width, bottom)))


def _whole(width: float, height: float) -> Window:
    return Window(0, 0, max(math.floor(width + 1e-6), 1), max(math.floor(height + 1e-6), 1))
