"""A blank raster under layers that came with none, so that their shapes have pixels to be measured in."""

from __future__ import annotations

import math
from collections.abc import Sequence
from html import escape

import numpy as np
import shapely

from ...engine.errors import LayerError
from ...engine.gdal_session import failing_as
from ...engine.georef import parse_crs, reprojection
from ...engine.raster import Raster
from .layers import ShipLayer

MARGIN_PX = 64


def recorded_pixel_size_m(layers: Sequence[ShipLayer]) -> float | None:
    """A result gives each length in both metres and pixels."""
    with np.errstate(divide="ignore", invalid="ignore"):
        sizes = np.concatenate([layer.table.numbers("length_m") / layer.table.numbers("length_px") for layer in layers])
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return float(np.median(sizes)) if len(sizes) else None


def blank_raster(layers: Sequence[ShipLayer], pixel_size_m: float) -> Raster:
    """Around the first layer's middle. Layers with no CRS are taken to be in pixels."""
    first = layers[0]
    if not first.drawn.any():
        raise LayerError(f"{first.source} holds no ship. Give a layer that does.")
    crs = None
    with failing_as(LayerError, f"measure {first.source}", "Check that its coordinates are in the CRS that it names."):
        if first.table.crs:
            places = shapely.get_coordinates(first.table.shapes[first.drawn])
            middle = places[np.abs(places - np.median(places, 0)).sum(1).argmin()]
            lon, lat = reprojection(first.table.crs, parse_crs("EPSG:4326"))(middle)
            crs = parse_crs(f"+proj=stere +lon_0={lon} +lat_0={lat} +datum=WGS84")
        points = np.concatenate(
            [reprojection(each.table.crs, crs)(shapely.get_coordinates(each.table.shapes)) for each in layers]
        )
    step = pixel_size_m if crs else 1
    (left, bottom), (right, top) = points.min(0) - MARGIN_PX * step, points.max(0) + MARGIN_PX * step
    # Out to here, the projection's scale is true to 1%.
    if not np.isfinite(points).all() or (crs and np.abs(points).max() > 1.2e6) or np.ptp(points, 0).max() / step > 2e9:
        raise LayerError("The layers span too much of the world. Check their CRS, or give the rasters.")
    columns, rows = math.ceil((right - left) / step), math.ceil((top - bottom) / step)
    return Raster(
        f'<VRTDataset rasterXSize="{columns}" rasterYSize="{rows}">'
        f"<SRS>{escape(crs.ExportToWkt()) if crs else ''}</SRS>"
        f"<GeoTransform>{left}, {step}, 0, {top}, 0, {-step}</GeoTransform>"
        '<VRTRasterBand dataType="Byte" band="1"/></VRTDataset>'
    )
