"""A picture of a raster, as the network saw it, with a result's ships outlined."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import shapely
from PIL import Image, ImageDraw

from .errors import OutputError
from .gdal_session import configure_gdal, failing_as
from .georef import reprojection
from .imagery import Imagery
from .levels import Level
from .protocol import SHIP_COLOUR, raster_name, rendering_of
from .raster import Raster
from .ship_layer import ShipsOnMap

SIDE_PX = (800, 2400)  # the least and the most
MOST_SHIPS = 500_000


def draw_picture(source: str, ships: str, path: str, overwrite: bool) -> None:
    configure_gdal()
    if Path(path).suffix.lower() != ".png" or Path(path).resolve() == Path(source).resolve():
        raise OutputError(f"Cannot write the picture to {path}. Give it a .png file of its own.")
    if Path(path).exists() and not overwrite:
        raise OutputError(f"{path} already exists. Choose another output, or allow overwriting.")
    raster, result = Raster(source), ShipsOnMap(ships, MOST_SHIPS)
    searches = result.searches_of(raster_name(source))
    settings = rendering_of(searches[-1].values if searches else {})
    georef, grid = raster.georef, raster.grid(settings.pixel_size_m)
    side_px = max(grid.width, grid.height)
    imagery = Imagery(raster, grid.pixel_size_m, settings.bands, settings.stretch)
    level = Level(imagery, grid, float(np.clip(side_px, *SIDE_PX)) / side_px)
    image = Image.fromarray(level.read(level.extent))
    pen = ImageDraw.Draw(image)
    reproject = reprojection(result.crs, georef.crs)
    for shape, values in result.rows:
        if shape and values.get("status") != "rejected":
            outline = reproject(shapely.get_coordinates(shape))
            pen.line((grid.from_raster(georef.to_pixels(outline)) * level.scale).ravel().tolist(), SHIP_COLOUR, 2)
    with failing_as(OutputError, f"write {path}", "Name a PNG file in a folder that you may write to."):
        image.save(path, "PNG")
