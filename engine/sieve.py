"""Keeping in `ships` just the boxes at or above a confidence, and those decided on. Needs only GDAL."""

from __future__ import annotations

from osgeo import gdal, ogr

from .protocol import CANDIDATES_LAYER, SEARCHED_LAYER, SHIPS_LAYER

UNREVIEWED = "status IS 'unreviewed'"


def quoted(text: str, mark: str = "'") -> str:
    """An SQL literal, or with a double quote as the mark, a name."""
    return mark + text.replace("\0", "").replace(mark, 2 * mark) + mark


def candidates_layer(dataset: gdal.Dataset) -> ogr.Layer:
    """Made if need be, with every field of `ships`, an analyst's own too."""
    ships, weak = dataset.GetLayerByName(SHIPS_LAYER), dataset.GetLayerByName(CANDIDATES_LAYER)
    if weak is None:
        weak = dataset.CreateLayer(CANDIDATES_LAYER, ships.GetSpatialRef(), ogr.wkbPolygon)
    for field in ships.schema:
        if weak.FindFieldIndex(field.GetName(), True) < 0:
            weak.CreateField(field)
    weak.SyncToDisk()  # GDAL puts off making the table
    return weak


def sieve(dataset: gdal.Dataset, confidence: float) -> None:
    candidates_layer(dataset)
    ships = dataset.GetLayerByName(SHIPS_LAYER)
    columns = ", ".join(["geom", *(quoted(field.GetName(), '"') for field in ships.schema)])
    for source, target, condition in (
        (CANDIDATES_LAYER, SHIPS_LAYER, f"confidence >= {confidence!r}"),
        (SHIPS_LAYER, CANDIDATES_LAYER, f"confidence < {confidence!r} AND {UNREVIEWED}"),
    ):
        dataset.ExecuteSQL(f"INSERT INTO {target} ({columns}) SELECT {columns} FROM {source} WHERE {condition}")
        dataset.ExecuteSQL(f"DELETE FROM {source} WHERE {condition}")
    dataset.ExecuteSQL(f"UPDATE {SEARCHED_LAYER} SET confidence = '{confidence:g}'")
    dataset.ExecuteSQL(f"RECOMPUTE EXTENT ON {SHIPS_LAYER}")
    for layer in (ships, dataset.GetLayerByName(SEARCHED_LAYER)):
        layer.SetMetadataItem("confidence", f"{confidence:g}")
