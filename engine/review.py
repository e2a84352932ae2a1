"""An analyst's decisions on a result. Needs only GDAL, so QGIS can import it.

Each change is one transaction on the GeoPackage, so it is saved when the call returns, and returns its own undoing.
A ship that has been decided on stays in `ships` with the same id, whatever the confidence or a later search.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from osgeo import gdal, ogr

from .errors import OutputError
from .gdal_session import failing_as, first_column, raising, transaction
from .protocol import CANDIDATES_LAYER, COPY_KEY, REVIEWED_LAYER, SEARCHED_LAYER, SHIPS_LAYER
from .result_format import check_format
from .sieve import UNREVIEWED, quoted, sieve

# SQL for a ship's next status. One that was drawn has no confidence.
ACCEPTED = "CASE WHEN confidence IS NULL THEN 'added' ELSE 'accepted' END"
REJECTED = "'rejected'"
_SHIP_COLUMNS = "fid, status, confidence, class, length_m, length_px, source, ST_MinX(geom), ST_MaxY(geom)"


class Ship(NamedTuple):
    fid: int
    status: str | None
    confidence: float | None
    kind: str | None
    length_m: float | None
    length_px: float | None
    source: str | None
    left: float
    top: float


class Contents(NamedTuple):
    ships: list[Ship]
    candidates: list[Ship]
    confidence: float
    searches: list[dict[str, Any]]  # the provenance of each, and its footprint as WKB
    reviewed: list[bytes]  # areas, as WKB
    failed: str  # the rasters of a batch that could not be searched


class Change(NamedTuple):
    fids: list[int]  # of the ships that it touched
    undoing: list[str]  # SQL


class Review:
    def __init__(self, path: str) -> None:
        self.path = path

    def read(self, condition: str = "") -> Contents:
        """`condition` is the layer's filter, in SQL."""
        with self._opened(gdal.OF_READONLY, "read") as dataset:
            weak, reviewed = map(dataset.GetLayerByName, (CANDIDATES_LAYER, REVIEWED_LAYER))
            searches = [{**each.items(), "footprint": _wkb(each)} for each in dataset.GetLayerByName(SEARCHED_LAYER)]
            if not searches:
                raise OutputError(f"{self.path} has lost the record of its search. Detect again to restore it.")
            return Contents(
                _ships(dataset, SHIPS_LAYER, condition),
                [] if weak is None or condition else _ships(dataset, CANDIDATES_LAYER),
                float(searches[0]["confidence"]),  # not from the metadata, which QGIS's copies lose
                searches,
                [_wkb(area) for area in reviewed or ()],
                dataset.GetLayerByName(SHIPS_LAYER).GetMetadataItem("failed") or "",
            )

    def ships(self, fids: Iterable[int]) -> list[Ship]:
        with self._opened(gdal.OF_READONLY, "read") as dataset:
            return _ships(dataset, SHIPS_LAYER, _among(fids))

    def move_to(self, path: str) -> str:
        """Go on in a copy of the file."""
        with self._opened(gdal.OF_UPDATE, f"keep, as {path}, a copy of") as dataset:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            dataset.ExecuteSQL(f"VACUUM INTO {quoted(path)}")
        self.path = path
        return path

    def set_confidence(self, confidence: float) -> None:
        with self._changing() as dataset:
            sieve(dataset, confidence)

    def decide(self, fids: list[int], status: str) -> Change:
        """`status` is ACCEPTED or REJECTED."""
        return self._update(fids, {"status": status})

    def classify(self, fids: list[int], name: str) -> Change:
        """To name a ship's class is to accept it."""
        return self._update(fids, {"status": ACCEPTED, "class": quoted(name)})

    def reshape(self, fid: int, outline: bytes, measurements: Mapping[str, Any]) -> Change:
        with self._changing() as dataset:
            layer = dataset.GetLayerByName(SHIPS_LAYER)
            fields = [field.GetName() for field in layer.schema if field.GetName() in measurements]
            change = _remembered(dataset, [fid], ["geom", "status", *fields])
            layer.SetFeature(_filled(layer.GetFeature(fid), outline, measurements))
            dataset.ExecuteSQL(f"UPDATE {SHIPS_LAYER} SET status = {ACCEPTED} WHERE {_among([fid])}")
        return change

    def adopt(self, fids: list[int], shaped: Mapping[int, tuple[Mapping[str, Any], Mapping[str, Any]]]) -> Change:
        """For ships that another tool changed. It cannot be undone, and a rejected ship stays so.

        Each of `shaped` has its measurements, and values for whichever other fields are empty.
        """
        with self._changing() as dataset:
            layer = dataset.GetLayerByName(SHIPS_LAYER)
            for fid, (measurements, defaults) in shaped.items():
                held = (feature := layer.GetFeature(fid)).items()
                lacking = {field: value for field, value in defaults.items() if not held.get(field)}
                layer.SetFeature(_filled(feature, _wkb(feature), {**lacking, **measurements}))
            undecided = f"{_among(fids)} AND (status IS NULL OR {UNREVIEWED})"
            dataset.ExecuteSQL(f"UPDATE {SHIPS_LAYER} SET status = {ACCEPTED} WHERE {undecided}")
        return Change(fids, [])

    def add(self, outline: bytes, values: Mapping[str, Any]) -> Change:
        with self._changing() as dataset:
            fid = _append(dataset.GetLayerByName(SHIPS_LAYER), outline, {**values, "status": "added", "truncated": 0})
        return Change([fid], [f"DELETE FROM {SHIPS_LAYER} WHERE fid = {fid}"])

    def mark_reviewed(self, area: bytes, source: str) -> Change:
        with self._changing() as dataset:
            if (layer := dataset.GetLayerByName(REVIEWED_LAYER)) is None:
                crs = dataset.GetLayerByName(SHIPS_LAYER).GetSpatialRef()
                layer = dataset.CreateLayer(REVIEWED_LAYER, crs, ogr.wkbPolygon)
                layer.CreateField(ogr.FieldDefn("source", ogr.OFTString))
            fid = _append(layer, area, {"source": source})
        return Change([], [f"DELETE FROM {REVIEWED_LAYER} WHERE fid = {fid}"])

    def undo(self, change: Change, confidence: float) -> int:
        """Returns how many ships went back under the confidence."""
        with self._changing() as dataset:
            for statement in change.undoing:
                dataset.ExecuteSQL(statement)
            weak = len(_ships(dataset, SHIPS_LAYER, f"{UNREVIEWED} AND confidence < {confidence!r}"))
            if weak:
                sieve(dataset, confidence)
        return weak

    def _update(self, fids: list[int], expressions: Mapping[str, str]) -> Change:
        with self._changing() as dataset:
            change = _remembered(dataset, fids, list(expressions))
            settings = ", ".join(f"{field} = {value}" for field, value in expressions.items())
            dataset.ExecuteSQL(f"UPDATE {SHIPS_LAYER} SET {settings} WHERE {_among(fids)}")
        return change

    @contextmanager
    def _changing(self) -> Iterator[gdal.Dataset]:
        with self._opened(gdal.OF_UPDATE, "save the change in") as dataset, transaction(dataset):
            yield dataset
            if (ships := dataset.GetLayerByName(SHIPS_LAYER)).GetMetadataItem(COPY_KEY):
                ships.SetMetadata({key: value for key, value in ships.GetMetadata().items() if key != COPY_KEY})

    @contextmanager
    def _opened(self, mode: int, action: str) -> Iterator[gdal.Dataset]:
        remedy = "Check that it is still there, that you may write to it, and that the disk has room."
        with raising(), failing_as(OutputError, f"{action} {self.path}", remedy):
            dataset = gdal.OpenEx(self.path, gdal.OF_VECTOR | gdal.OF_VERBOSE_ERROR | mode, ["GPKG"])
            check_format(dataset)
            yield dataset


def _wkb(feature: ogr.Feature) -> bytes:
    return bytes(feature.geometry().ExportToWkb()) if feature.geometry() else b""


def _among(fids: Iterable[int]) -> str:
    return f"fid IN ({','.join(str(int(fid)) for fid in fids)})"


def _select(dataset: gdal.Dataset, columns: str, rest: str) -> list[list[Any]]:
    """As one JSON text, which is ten times as fast as the bindings' rows."""
    query = f"SELECT json_group_array(json(row)) FROM (SELECT json_array({columns}) AS row {rest})"
    return json.loads(first_column(dataset, query)[0])


def _ships(dataset: gdal.Dataset, layer: str, condition: str = "") -> list[Ship]:
    rest = f"FROM {layer} WHERE NOT ST_IsEmpty(geom) AND ({condition or 1})"
    return list(map(Ship._make, _select(dataset, _SHIP_COLUMNS, rest)))


def _remembered(dataset: gdal.Dataset, fids: list[int], fields: list[str]) -> Change:
    literals = ", ".join(f"quote({field})" for field in fields)
    rest = f"FROM {SHIPS_LAYER} WHERE {_among(fids)} GROUP BY {literals}"
    undoing = [
        f"UPDATE {SHIPS_LAYER} SET ({', '.join(fields)}) = ({', '.join(values)}) WHERE fid IN ({group})"
        for group, *values in _select(dataset, f"group_concat(fid), {literals}", rest)
    ]
    return Change(fids, undoing)


def _filled(feature: ogr.Feature, outline: bytes, values: Mapping[str, Any]) -> ogr.Feature:
    feature.SetGeometry(ogr.CreateGeometryFromWkb(outline))
    for field in values.keys() & feature.keys():  # an analyst may have deleted some
        feature[field] = values[field]
    return feature


def _append(layer: ogr.Layer, outline: bytes, values: Mapping[str, Any]) -> int:
    feature = _filled(ogr.Feature(layer.GetLayerDefn()), outline, values)
    layer.CreateFeature(feature)
    return feature.GetFID()
