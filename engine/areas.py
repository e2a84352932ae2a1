"""Areas of interest and land: polygons from any CRS, brought onto a raster's pixels."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import shapely
from osgeo import gdal, ogr, osr
from shapely import affinity

from .errors import LayerError, OptionError
from .gdal_session import failing_as
from .georef import on_earth, parse_crs, reproject
from .raster import Raster

Fetch = Callable[[shapely.Geometry], Iterable[shapely.Geometry]]

OUTLINE_POINTS = 64
MARGIN = 0.02  # of the raster's size, so that clipping leaves no false shore on its edge


def extent_in_pixels(bounds: Sequence[float], crs_name: str | None, raster: Raster) -> shapely.Geometry:
    with failing_as(OptionError, "use the extent", "Give its CRS as a code such as EPSG:4326."):
        crs = parse_crs(crs_name) if crs_name else raster.georef.crs
        left, bottom, right, top = bounds
        if left > right and crs and crs.IsGeographic():  # across the antimeridian
            right += 360
        return _to_pixels(lambda _: [shapely.box(left, bottom, right, top)], crs, raster, margin_px=0)


def layer_in_pixels(source: str, raster: Raster, margin_px: float = 0) -> shapely.Geometry:
    """The union of a layer's polygons near the raster. `source` is PATH or PATH|layername=NAME."""
    path, _, name = source.partition("|layername=")
    with failing_as(LayerError, f"read the layer {source}", "Give a polygon layer that QGIS can open."):
        dataset = gdal.OpenEx(path, gdal.OF_VECTOR | gdal.OF_VERBOSE_ERROR)
        layer = _polygon_layer(dataset, path, name)
        crs = on_earth(layer.GetSpatialRef())
        if raster.georef.crs and not crs:
            raise LayerError(f"{source} has no CRS, so it cannot be placed on the raster. Assign it one.")

        def fetch(region: shapely.Geometry) -> Iterable[shapely.Geometry]:
            layer.SetSpatialFilterRect(*region.bounds)
            for feature in layer:
                if geometry := feature.GetGeometryRef():
                    yield shapely.from_wkb(bytes(geometry.GetLinearGeometry().ExportToIsoWkb()), on_invalid="fix")

        return _to_pixels(fetch, crs, raster, margin_px)


def _polygon_layer(dataset: gdal.Dataset, path: str, name: str) -> ogr.Layer:
    layers = [dataset.GetLayer(index) for index in range(dataset.GetLayerCount())]
    usable = [
        layer
        for layer in layers
        if name.lower() in ("", layer.GetName().lower())
        and any((shape := feature.GetGeometryRef()) and shape.GetDimension() == 2 for feature in layer)
    ]
    if len(usable) != 1:
        problem = "several polygon layers" if usable else f"no polygons in a layer '{name}'" if name else "no polygons"
        names = ", ".join(layer.GetName() for layer in usable or layers)
        raise LayerError(f"{path} has {problem} (layers: {names}). Name a polygon layer as PATH|layername=NAME.")
    return usable[0]


def _to_pixels(fetch: Fetch, crs: osr.SpatialReference | None, raster: Raster, margin_px: float) -> shapely.Geometry:
    georef = raster.georef
    if not georef.crs:
        crs = None  # a layer drawn over an unreferenced image is in the image's coordinates, whatever it says
    margin_px += MARGIN * max(raster.columns, raster.rows)
    frame = shapely.box(-margin_px, -margin_px, raster.columns + margin_px, raster.rows + margin_px)
    outline = georef.to_map(shapely.get_coordinates(frame.segmentize(frame.length / OUTLINE_POINTS)))
    turns = [0]
    if crs:
        outline = reproject(outline, georef.crs, crs)
        if not np.isfinite(outline).all():
            return shapely.Polygon()  # the raster lies where the layer's projection does not reach
        if crs.IsGeographic():
            outline[:, 0], turns = np.unwrap(outline[:, 0], period=360), [-360, 0, 360]

    # Clip first: a world coastline has points that the raster's projection cannot hold.
    parts = []
    for turn in turns:
        region = affinity.translate(shapely.make_valid(shapely.Polygon(outline)), turn)
        for shape in fetch(region):
            near = shapely.make_valid(shapely.force_2d(shape)).intersection(region)
            parts += [part for part in shapely.get_parts(shapely.get_parts(near)) if part.area]
    dense = shapely.segmentize(np.array(parts, object), shapely.LineString(outline).length / (8 * OUTLINE_POINTS))
    placed = shapely.transform(dense, lambda xy: georef.to_pixels(reproject(xy, crs, georef.crs) if crs else xy))
    return shapely.union_all(shapely.make_valid(placed), grid_size=2**-10)
