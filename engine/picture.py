"""A picture of a raster, as the network saw it, with a result's ships outlined."""

from __future__ import annotations

import numpy as np
import shapely
from osgeo import gdal
from PIL import Image, ImageDraw

from .errors import LayerError, OutputError
from .gdal_session import configure_gdal, failing_as
from .georef import on_earth, reprojection
from .imagery import Imagery
from .levels import Level
from .protocol import SHIPS_LAYER
from .raster import Raster
from .schema import read_rows

SIDE_PX = (800, 2400)  # the least and the most
OUTLINE = (255, 64, 200)


def draw_picture(source: str, ships: str, path: str) -> None:
    configure_gdal()
    raster = Raster(source)
    georef, grid = raster.georef, raster.grid()
    side_px = max(grid.width, grid.height)
    level = Level(Imagery(raster, grid.pixel_size_m), grid, float(np.clip(side_px, *SIDE_PX)) / side_px)
    image = Image.fromarray(level.read(level.extent))
    pen = ImageDraw.Draw(image)
    with failing_as(LayerError, f"read {ships}", "Give the output of a detection."):
        dataset = gdal.OpenEx(ships, gdal.OF_VECTOR | gdal.OF_VERBOSE_ERROR)
        layer = dataset.GetLayerByName(SHIPS_LAYER) or dataset.GetLayer(0)
        reproject = reprojection(on_earth(layer.GetSpatialRef()), georef.crs)
        for row in read_rows(layer):
            outline = reproject(shapely.get_coordinates(row.shape))
            pen.line((grid.from_raster(georef.to_pixels(outline)) * level.scale).ravel().tolist(), OUTLINE, 2)
    with failing_as(OutputError, f"write {path}", "Name a PNG file in a folder that you may write to."):
        image.save(path, "PNG")
