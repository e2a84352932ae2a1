"""Areas of interest and land: polygons from any CRS, brought onto a raster's pixels."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import shapely
from osgeo import ogr, osr
from shapely import affinity

from .errors import LayerError, OptionError
from .gdal_session import failing_as
from .georef import Georeference, on_earth, parse_crs, reprojection
from .raster import Raster
from .vectors import check_placeable, open_layer, to_shapely
from .windows import Window

Fetch = Callable[[shapely.Geometry], Iterable[shapely.Geometry]]

OUTLINE_POINTS = 256
MARGIN_PX = 8  # so that rounding in the clip takes nothing off the edge
CONTINENT_M = 3e6


def extent_in_pixels(bounds: Sequence[float], crs_name: str | None, raster: Raster) -> shapely.Geometry:
    with failing_as(OptionError, "use the extent", "Give its CRS as a code such as EPSG:4326."):
        crs = parse_crs(crs_name) if crs_name else raster.georef.crs
        left, bottom, right, top = bounds
        if left > right and crs and crs.IsGeographic():  # across the antimeridian
            right += 360
        return _to_pixels(lambda _: [shapely.box(left, bottom, right, top)], crs, raster, raster.extent)


def layer_in_pixels(source: str, raster: Raster, near: Window) -> shapely.Geometry:
    """The union of a layer's polygons near a part of the raster."""
    with failing_as(LayerError, f"read the layer {source}", "Give a polygon layer that QGIS can open."):
        _dataset, layer = open_layer(source, "polygon", dimensions=(2,))
        crs = on_earth(layer.GetSpatialRef())
        check_placeable(crs, source, raster)

        def fetch(region: shapely.Geometry) -> Iterable[shapely.Geometry]:
            layer.SetSpatialFilterRect(*region.bounds)
            for feature in layer:
                if geometry := feature.GetGeometryRef():
                    yield from filter(None, [to_shapely(ogr.ForceToMultiPolygon(geometry.GetLinearGeometry()))])

        return _to_pixels(fetch, crs, raster, near)


def shapes_in_pixels(
    shapes: Sequence[shapely.Geometry], crs: osr.SpatialReference | None, raster: Raster
) -> shapely.Geometry:
    return _to_pixels(lambda _: shapes, crs, raster, raster.extent)


def _to_pixels(fetch: Fetch, crs: osr.SpatialReference | None, raster: Raster, near: Window) -> shapely.Geometry:
    georef = raster.georef
    # A layer drawn over an unreferenced image is in the image's coordinates, whatever it says.
    crs = crs if georef.crs else None
    parts = []
    # Clip first: a world coastline has points that the raster's projection cannot hold.
    for region in regions_in(crs, georef, near):
        for shape in fetch(region):
            clipped = shapely.make_valid(shapely.force_2d(shape)).intersection(region)
            parts += [part for part in shapely.get_parts(shapely.get_parts(clipped)) if part.area]
    dense = np.array([part.segmentize(part.length / OUTLINE_POINTS) for part in parts], object)
    reproject = reprojection(crs, georef.crs)
    placed = shapely.transform(dense, lambda points: georef.to_pixels(reproject(points)))
    return shapely.union_all(shapely.make_valid(placed), grid_size=2**-10)


def regions_in(crs: osr.SpatialReference | None, georef: Georeference, near: Window) -> list[shapely.Geometry]:
    """The window in the given CRS; in degrees, once for each way of writing its longitudes."""
    frame = shapely.box(*near.grown(MARGIN_PX))
    outline = georef.to_map(shapely.get_coordinates(frame.segmentize(frame.length / OUTLINE_POINTS)))
    if crs and georef.crs and not crs.IsGeographic() and not crs.IsSame(georef.crs):
        metres = 111_000 if georef.crs.IsGeographic() else georef.crs.GetLinearUnits()
        if np.ptp(outline, 0).max() * metres > CONTINENT_M:
            # Such a raster does not fit in a local projection, and its own can hold anything in one.
            return [shapely.box(-1e9, -1e9, 1e9, 1e9)]
    outline = reprojection(georef.crs, crs)(outline)
    if not np.isfinite(outline).all():
        return []  # the raster lies where the layer's projection does not reach
    turns = [0]
    if crs and crs.IsGeographic():
        outline[:, 0], turns = np.unwrap(outline[:, 0], period=360), [-360, 0, 360]
    return [affinity.translate(shapely.make_valid(shapely.Polygon(outline)), turn) for turn in turns]
