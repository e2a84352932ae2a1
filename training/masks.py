"""Areas as pixel masks, and imagery that is black outside an area."""

from __future__ import annotations

import numpy as np
import shapely
from PIL import Image, ImageDraw

from ..engine.boxes import Array
from ..engine.levels import PixelSource
from ..engine.windows import Window


def rasterise(area: shapely.Geometry, window: Window) -> Array:
    """Which pixels of the window lie in the area, to within a pixel."""
    image = Image.new("1", (window.width, window.height))
    pen = ImageDraw.Draw(image)
    parts = [part for part in shapely.get_parts(shapely.clip_by_rect(area, *window.grown(2))) if part.area]
    # The largest outline first, so that an island is drawn after the hole that it lies in.
    for part in sorted(parts, key=lambda part: -shapely.Polygon(part.exterior).area):
        for ring, fill in [(part.exterior, 1), *((hole, 0) for hole in part.interiors)]:
            pen.polygon((shapely.get_coordinates(ring) - window[:2]).ravel().tolist(), fill)
    return np.asarray(image)


class Masked:
    def __init__(self, source: PixelSource, area: shapely.Geometry) -> None:
        self._source, self._area = source, area
        self.striped = source.striped

    def read(self, window: Window) -> Array:
        inside = rasterise(self._area, window)
        if not inside.any():
            return np.zeros((window.height, window.width, 3), np.uint8)
        pixels = self._source.read(window)
        return pixels if inside.all() else pixels * inside[..., None]
