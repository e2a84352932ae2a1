"""The layers of a match: the ships with every field that they had, and the vessels that no ship was found for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from osgeo import gdal, ogr

from ..protocol import CANDIDATES_LAYER, SEARCHED_LAYER, SHIPS_LAYER, UNDETECTED_LAYER
from ..schema import (
    MATCH_FIELDS,
    SHAPEFILE_NAMES,
    VESSEL_FIELDS,
    Row,
    append_rows,
    copy_layer,
    create_layer,
    drop_layer,
)
from ..ship_layer import ShipsOnMap

UNDETECTED_FIELDS = {**VESSEL_FIELDS, "source": ogr.OFTString, "acquired": ogr.OFTDateTime}


def write_match(
    target: gdal.Dataset,
    ships: ShipsOnMap,
    findings: Mapping[int, Mapping[str, Any]],
    undetected: Sequence[Row],
    metadata: Mapping[str, str],
) -> None:
    drop_layer(target, CANDIDATES_LAYER)
    _write_ships(target, ships, findings).SetMetadata({**ships.metadata(), **metadata})
    append_rows(
        vessels := create_layer(target, UNDETECTED_LAYER, ships.crs, ogr.wkbPoint, UNDETECTED_FIELDS), undetected
    )
    vessels.SetMetadata(dict(metadata))
    if (searched := ships.record_layer(SEARCHED_LAYER)) is not None:
        copy_layer(searched, target).SetMetadata({**searched.GetMetadata(), **metadata})
    else:
        drop_layer(target, SEARCHED_LAYER)


def _write_ships(target: gdal.Dataset, ships: ShipsOnMap, findings: Mapping[int, Mapping[str, Any]]) -> ogr.Layer:
    source = ships.layer
    simple = all(row.shape is None or row.shape.geom_type == "Polygon" for row in ships.rows)
    layer = create_layer(target, SHIPS_LAYER, ships.crs, ogr.wkbPolygon if simple else ogr.wkbUnknown, {})
    taken, places = {"fid", "geom", *MATCH_FIELDS}, []
    for field in source.schema:
        name = field.GetName()
        if ships.is_matched and SHAPEFILE_NAMES.get(name, name) in MATCH_FIELDS:
            places.append(-1)
            continue
        while name.lower() in taken:
            name = f"input_{name}"
        taken.add(name.lower())
        twin = ogr.FieldDefn(name, field.GetType())
        twin.SetSubType(field.GetSubType())
        places.append(len(layer.schema))
        layer.CreateField(twin)
    first = len(layer.schema)
    for name, kind in MATCH_FIELDS.items():
        layer.CreateField(ogr.FieldDefn(name, kind))
    source.ResetReading()
    for row, original in enumerate(source):
        feature = ogr.Feature(layer.GetLayerDefn())
        feature.SetFromWithMap(original, True, places)
        if source.GetFIDColumn():  # so that a ship keeps its number
            feature.SetFID(original.GetFID())
        for place, name in enumerate(MATCH_FIELDS, first):
            if (value := findings.get(row, {}).get(name)) is not None:
                feature.SetField(place, value)
        layer.CreateFeature(feature)
    return layer
