"""The layers of a result, and rows in and out of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import shapely
from osgeo import gdal, ogr, osr

from .protocol import AIS_STATUS, SEARCHED_LAYER, SHIPS_LAYER
from .vectors import to_shapely

SHIP_FIELDS = {
    "confidence": ogr.OFTReal,
    "class": ogr.OFTString,
    "length_m": ogr.OFTReal,
    "width_m": ogr.OFTReal,
    "axis_deg": ogr.OFTReal,
    "length_px": ogr.OFTReal,
    "lon": ogr.OFTReal,
    "lat": ogr.OFTReal,
    "truncated": ogr.OFTInteger,
    "status": ogr.OFTString,
    "source": ogr.OFTString,
    "model": ogr.OFTString,
    "acquired": ogr.OFTDateTime,
}
VESSEL_FIELDS = {
    "mmsi": ogr.OFTInteger64,
    "ais_name": ogr.OFTString,
    "ais_type": ogr.OFTString,
    "ais_length_m": ogr.OFTReal,
    "ais_heading_deg": ogr.OFTReal,
    "ais_speed_kn": ogr.OFTReal,
    "ais_error_m": ogr.OFTReal,
    "ais_age_s": ogr.OFTReal,
}
MATCH_FIELDS = {
    AIS_STATUS: ogr.OFTString,
    **VESSEL_FIELDS,
    "ais_offset_m": ogr.OFTReal,
    "ais_probability": ogr.OFTReal,
    "ais_candidates": ogr.OFTString,
    "length_mismatch": ogr.OFTInteger,
}
SHAPEFILE_NAMES = {name[:10]: name for name in MATCH_FIELDS}


class Row(NamedTuple):
    shape: shapely.Geometry | None
    values: Mapping[str, Any]


def create_geopackage(path: str) -> gdal.Dataset:
    return gdal.GetDriverByName("GPKG").Create(path, 0, 0, 0, gdal.GDT_Unknown)


def create_layer(
    dataset: gdal.Dataset, name: str, crs: osr.SpatialReference | None, kind: int, fields: Mapping[str, int]
) -> ogr.Layer:
    if crs is None and int(gdal.VersionInfo()) < 3_09_00_00:
        # Else the layer would get a geographic stand-in, which QGIS would try to transform.
        crs = osr.SpatialReference('LOCAL_CS["Undefined Cartesian SRS"]')
    layer = dataset.CreateLayer(name, crs, kind, ["OVERWRITE=YES"])
    add_missing_fields(layer, fields)
    return layer


def add_missing_fields(layer: ogr.Layer, fields: Mapping[str, int]) -> None:
    present = _field_indices(layer)
    for name, kind in fields.items():
        if name not in present:
            layer.CreateField(ogr.FieldDefn(name, kind))


def create_ships_layer(dataset: gdal.Dataset, crs: osr.SpatialReference | None) -> ogr.Layer:
    return create_layer(dataset, SHIPS_LAYER, crs, ogr.wkbPolygon, SHIP_FIELDS)


def create_searched_layer(dataset: gdal.Dataset, crs: osr.SpatialReference | None, keys: Iterable[str]) -> ogr.Layer:
    return create_layer(dataset, SEARCHED_LAYER, crs, ogr.wkbMultiPolygon, dict.fromkeys(keys, ogr.OFTString))


def ships_layer(dataset: gdal.Dataset) -> ogr.Layer:
    """Formats of one layer name it after their file."""
    return dataset.GetLayerByName(SHIPS_LAYER) or dataset.GetLayer(0)


def drop_layer(dataset: gdal.Dataset, name: str) -> None:
    if dataset.GetLayerByName(name) is not None:
        dataset.DeleteLayer(name)


def copy_layer(layer: ogr.Layer, target: gdal.Dataset) -> ogr.Layer:
    fields = {field.GetName(): field.GetType() for field in layer.schema}
    twin = create_layer(target, layer.GetName(), layer.GetSpatialRef(), layer.GetGeomType(), fields)
    twin.SetMetadata(layer.GetMetadata())
    append_rows(twin, read_rows(layer))
    return twin


def append_rows(layer: ogr.Layer, rows: Iterable[Row]) -> None:
    definition, indices = layer.GetLayerDefn(), _field_indices(layer)
    for shape, values in rows:
        feature = ogr.Feature(definition)
        if shape is not None:
            feature.SetGeometryDirectly(ogr.CreateGeometryFromWkb(shape.wkb))
        for name, value in values.items():
            if value is not None:
                feature.SetField(indices[name], value)
        layer.CreateFeature(feature)


def read_rows(layer: ogr.Layer) -> Iterator[Row]:
    indices = _field_indices(layer)
    for feature in layer:
        values = {name: feature.GetField(index) for name, index in indices.items()}
        yield Row(to_shapely(feature.GetGeometryRef()), values)


def _field_indices(layer: ogr.Layer) -> dict[str, int]:
    """By name, the bindings search the fields in Python for every value."""
    return {field.GetName(): index for index, field in enumerate(layer.schema)}
