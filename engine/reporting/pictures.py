"""Pictures of one image for the report: all of it, and each ship."""

from __future__ import annotations

import numpy as np
import shapely
from osgeo import osr
from PIL import Image

from ..boxes import Array, enclosing_boxes
from ..chips import draw_chip, jpeg
from ..errors import RasterError
from ..georef import reprojection
from ..imagery import Imagery
from ..levels import Level
from ..protocol import SHIP_COLOUR, Settings
from ..raster import Raster
from ..windows import Window

CHIP_PX = 112


class Pictures:
    def __init__(self, path: str, crs: osr.SpatialReference | None, settings: Settings) -> None:
        """`crs` is that of the ships, and `settings` are those of their search."""
        self._raster = raster = Raster(path)
        if bool(crs) != bool(raster.georef.crs):
            raise RasterError(f"Only one of {path} and the ships has a CRS. Give the raster that was searched.")
        self._grid = raster.grid(settings.pixel_size_m)
        self._imagery = Imagery(raster, self._grid.pixel_size_m, settings.bands, settings.stretch)
        self._from_map, self._to_map = reprojection(crs, raster.georef.crs), reprojection(raster.georef.crs, crs)

    def overview(self, area: shapely.Geometry, side_px: int) -> tuple[bytes, Array] | None:
        """A JPEG of this part of the map, and where its top left, top right and bottom left corners are."""
        grid, bounds = self._grid, self._on_grid(np.array([area]))[0].bounds
        whole = Level(self._imagery, grid, 1).extent
        if not (part := Window.around(bounds).clipped(whole)).area:
            return None
        level = Level(self._imagery, grid, min(side_px / max(part.width, part.height), 1))
        window = Window.around(np.multiply(part, level.scale).tolist()).clipped(level.extent)
        level.expect(window)
        corners = np.array([window[:2], (window.right, window.top), (window.left, window.bottom)]) / level.scale
        on_map = self._to_map(self._raster.georef.to_map(grid.to_raster(corners)))
        return jpeg(Image.fromarray(level.read(window))), on_map

    def chips(self, shapes: Array) -> list[bytes | None]:
        """None for a ship that is not on this image."""
        boxes, chips = enclosing_boxes(self._on_grid(shapes)), dict[int, bytes]()
        inside = ((boxes[:, :2] >= 0) & (boxes[:, :2] <= (self._grid.width, self._grid.height))).all(1)
        # In the order of the file, so that little is decoded twice.
        for index in np.lexsort((boxes[:, 0], boxes[:, 1] // 256)).tolist():
            if inside[index]:
                outlined = {SHIP_COLOUR: boxes[[index]]}
                chips[index] = draw_chip(self._imagery, self._grid, boxes[index], CHIP_PX, outlined)
        return list(map(chips.get, range(len(boxes))))

    def _on_grid(self, shapes: Array) -> Array:
        with self._raster.reading():
            to_pixels = self._raster.georef.to_pixels
            return shapely.transform(shapes, lambda points: self._grid.from_raster(to_pixels(self._from_map(points))))
