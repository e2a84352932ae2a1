"""Opening a user's vector layer, named as PATH or PATH|layername=NAME."""

from __future__ import annotations

from collections.abc import Container

import shapely
from osgeo import gdal, ogr, osr

from .errors import LayerError
from .protocol import SHIPS_LAYER, split_layer
from .raster import Raster


def open_layer(
    source: str, kind: str, dimensions: Container[int], preferred: str = ""
) -> tuple[gdal.Dataset, ogr.Layer]:
    """The named layer, else the preferred one, else the only one with such shapes. It lives as long as its dataset."""
    path, name = split_layer(source)
    if "|" in path + name:
        raise LayerError(f"Cannot use the options in {source}. Give the layer as PATH or PATH|layername=NAME.")
    dataset = gdal.OpenEx(path, gdal.OF_VECTOR | gdal.OF_VERBOSE_ERROR)
    layers = [dataset.GetLayer(index) for index in range(dataset.GetLayerCount())]
    usable = [layer for layer in layers if name.lower() in ("", layer.GetName().lower())]
    for layer in usable:
        if layer.GetName().lower() == preferred or (preferred and len(usable) == 1 and not layer.GetFeatureCount()):
            return dataset, layer
    usable = [
        layer
        for layer in usable
        if any((shape := feature.GetGeometryRef()) and shape.GetDimension() in dimensions for feature in layer)
    ]
    if len(usable) != 1:
        problem = f"several {kind} layers" if usable else f"no {kind}s in a layer '{name}'" if name else f"no {kind}s"
        names = ", ".join(layer.GetName() for layer in usable or layers)
        raise LayerError(f"{path} has {problem} (layers: {names}). Name a {kind} layer as PATH|layername=NAME.")
    return dataset, usable[0]


def result_file(dataset: gdal.Dataset, layer: ogr.Layer, origin: str | None) -> tuple[str, bool]:
    """The file of a layer, or of the `origin` that it is a copy of; and whether a record there would be its own."""
    file, name = split_layer(origin) if origin else (dataset.GetDescription(), layer.GetName())
    return file, name in ("", SHIPS_LAYER) or not (origin or dataset.GetLayerCount() > 1)


def record_file(file: str) -> str | None:
    """The GeoPackage that would hold a result's other layers. Formats of one layer keep them alongside."""
    path = file if file.lower().endswith(".gpkg") else f"{file}.searched.gpkg"
    return None if gdal.VSIStatL(path) is None else path


def check_placeable(crs: osr.SpatialReference | None, source: str, raster: Raster) -> None:
    if raster.georef.crs and not crs:
        raise LayerError(f"{source} has no CRS, so it cannot be placed on the raster. Assign it one.")


def to_shapely(geometry: ogr.Geometry | None) -> shapely.Geometry | None:
    """None for what cannot be made a shape. Curves become segments, and open rings are closed."""
    if geometry is None:
        return None
    linear = geometry.GetLinearGeometry()
    linear.CloseRings()
    linear.FlattenTo2D()
    return shapely.from_wkb(bytes(linear.ExportToWkb()), on_invalid="ignore")
