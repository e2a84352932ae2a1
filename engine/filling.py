"""Putting finished searches into a GeoPackage, beside whatever an analyst has decided there."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import shapely
from osgeo import gdal, ogr, osr

from .errors import OutputError
from .gdal_session import failing_as, first_column
from .georef import geodesics, on_earth, parse_crs, reprojection
from .journal import Journal
from .protocol import CANDIDATES_LAYER, REVIEWED_LAYER, SEARCHED_LAYER, SHIPS_LAYER
from .result_format import FORMAT_KEY, RESULT_FORMAT
from .schema import (
    MATCH_FIELDS,
    SHIP_FIELDS,
    Row,
    add_missing_fields,
    append_rows,
    create_searched_layer,
    create_ships_layer,
    drop_layer,
    read_rows,
    ships_layer,
)
from .sieve import UNREVIEWED, candidates_layer, quoted, sieve
from .standing import Standing

ROWS_AT_ONCE = 5000
CRS_REACH_M = 2e6  # further off, a local projection distorts ships or fails


class Result(NamedTuple):
    journal: Journal
    footprint: shapely.Geometry


class Counts(NamedTuple):
    ships: int
    noted: int  # unreviewed, and kept for what is in an analyst's own fields


def is_result(dataset: gdal.Dataset) -> bool:
    return all(dataset.GetLayerByName(name) is not None for name in (SHIPS_LAYER, SEARCHED_LAYER))


def reviewed_sources(dataset: gdal.Dataset) -> set[str | None]:
    """The rasters on which an analyst has decided or noted anything."""
    sources = set()
    for name in (SHIPS_LAYER, CANDIDATES_LAYER, REVIEWED_LAYER):
        if is_result(dataset) and (layer := dataset.GetLayerByName(name)) is not None:
            condition = "1" if name == REVIEWED_LAYER else f"NOT ({_untouched(dataset, layer)})"
            sources.update(first_column(dataset, f"SELECT DISTINCT source FROM {name} WHERE {condition}"))
    return sources


def shared_crs(results: Sequence[Result]) -> osr.SpatialReference | None:
    """The first raster's, unless one in another CRS lies far from it."""
    first, wgs84 = results[0].journal.crs, parse_crs("EPSG:4326")
    if not first:
        return None
    others = [result for result in results if not first.IsSame(result.journal.crs)]
    places = np.array(
        [
            reprojection(journal.crs, wgs84)(shapely.get_coordinates(footprint)[0])
            for journal, footprint in (results[0], *others)
        ]
    )
    return wgs84 if geodesics(places[[0] * len(places)], places)[1].max() > CRS_REACH_M else first


def fill(dataset: gdal.Dataset, results: Sequence[Result], failed: Sequence[str], update: bool) -> Counts:
    """Replace what is untouched: all of it, or with `update` only where these searches looked."""
    first = results[0].journal
    keeping = is_result(dataset) and (update or bool(reviewed_sources(dataset)))
    if not keeping:
        drop_layer(dataset, CANDIDATES_LAYER)
        create_ships_layer(dataset, shared_crs(results))
    ships = dataset.GetLayerByName(SHIPS_LAYER)
    add_missing_fields(ships, SHIP_FIELDS)
    if keeping and not update:
        for layer in (ships, candidates_layer(dataset)):
            dataset.ExecuteSQL(f"DELETE FROM {layer.GetName()} WHERE {_untouched(dataset, layer)}")
    crs = on_earth(ships.GetSpatialRef())
    if bool(crs) != bool(first.crs):
        raise OutputError("Rasters with and without a CRS cannot share one layer. Choose another output.")
    searches: list[Row] = []
    if keeping and update:
        searches += read_rows(dataset.GetLayerByName(SEARCHED_LAYER))
        done = {"", *(result.journal.provenance["source"] for result in results)}
        still = [name for name in (ships.GetMetadataItem("failed") or "").split(" | ") if name not in done]
        failed = list(dict.fromkeys([*still, *failed]))

    for journal, footprint in results:
        (search,) = _reprojected([Row(footprint, journal.provenance)], journal.crs, crs)
        standing = _clear(dataset, search) if keeping else Standing([])
        for name in journal.layers():
            layer = ships if name == SHIPS_LAYER else candidates_layer(dataset)
            rows = _reprojected(journal.rows(name), journal.crs, crs)
            while some := list(islice(rows, ROWS_AT_ONCE)):
                append_rows(layer, standing.new_among(some))
        searches = [*_superseded(searches, search), search]

    searched = create_searched_layer(dataset, crs, {key: None for row in searches for key in row.values})
    append_rows(searched, searches)
    metadata = _metadata([row.values for row in searches], failed)
    for layer in (ships, searched):
        layer.SetMetadata(metadata)
    if keeping:
        sieve(dataset, float(first.provenance["confidence"]))
    noted = f"{UNREVIEWED} AND NOT ({_untouched(dataset, ships)})"
    queries = (f"SELECT count(*) FROM {SHIPS_LAYER} WHERE {each}" for each in ("status IS NOT 'rejected'", noted))
    return Counts(*(first_column(dataset, query)[0] for query in queries))


def _untouched(dataset: gdal.Dataset, layer: ogr.Layer) -> str:
    """SQL for a box with no decision, and with nothing in the fields that an analyst has added to `ships`."""
    shared = set.intersection(*({f.GetName() for f in each.schema} for each in (layer, ships_layer(dataset))))
    own = [quoted(name, '"') for name in shared - {*SHIP_FIELDS, *MATCH_FIELDS}]
    return " AND ".join([UNREVIEWED, *(f"coalesce({name}, '') = ''" for name in own)])


def _clear(dataset: gdal.Dataset, search: Row) -> Standing:
    """Delete the untouched boxes that a search replaces, and return those that stand."""
    footprint, staying = shapely.make_valid(search.shape), []
    shapely.prepare(footprint)
    ships, same_source = dataset.GetLayerByName(SHIPS_LAYER), f"source = {quoted(search.values['source'])}"
    for layer in (ships, candidates_layer(dataset)):
        layer.SetSpatialFilterRect(*footprint.bounds)
        layer.SetAttributeFilter(f"source IS NULL OR {same_source}")
        found = [(each.GetFID(), each["status"], bytes(each.geometry().ExportToWkb())) for each in layer]
        layer.SetAttributeFilter(_untouched(dataset, layer))
        untouched = {each.GetFID() for each in layer}
        layer.SetSpatialFilter(None)
        layer.SetAttributeFilter(None)
        shapes = shapely.from_wkb([outline for *_, outline in found])
        replaced = []
        for (fid, status, _), shape, inside in zip(found, shapes, footprint.intersects(shapely.centroid(shapes))):
            if inside and fid in untouched:
                replaced.append(str(fid))
            else:
                staying.append(Row(shape, {"status": status}))
        dataset.ExecuteSQL(f"DELETE FROM {layer.GetName()} WHERE fid IN ({','.join(replaced)})")
    return Standing(staying)


def _superseded(searches: Iterable[Row], new: Row) -> Iterator[Row]:
    """What is left of earlier searches, so that each place has the provenance of its last."""
    for old in searches:
        if old.shape is None or old.values["source"] != new.values["source"]:
            yield old
            continue
        rest = shapely.make_valid(old.shape).difference(shapely.make_valid(new.shape))
        # Outlines that were moved to the map twice differ by slivers.
        if parts := [part for part in shapely.get_parts(rest) if part.area > 1e-9 * old.shape.area]:
            yield Row(shapely.MultiPolygon(parts), old.values)


def _metadata(provenances: Sequence[Mapping[str, Any]], failed: Sequence[str]) -> dict[str, str]:
    merged = {
        key: " | ".join(dict.fromkeys(each[key] for each in provenances if each.get(key))) for key in provenances[-1]
    }
    merged |= {FORMAT_KEY: RESULT_FORMAT, "complete": "no" if failed else "yes", "failed": " | ".join(failed)}
    return {key: value for key, value in merged.items() if value}


def _reprojected(
    rows: Iterable[Row], source: osr.SpatialReference | None, target: osr.SpatialReference | None
) -> Iterator[Row]:
    if not source or not target or source.IsSame(target):
        yield from rows
        return
    reproject, geographic = reprojection(source, target), target.IsGeographic()

    def move(points: np.ndarray) -> np.ndarray:
        with failing_as(OutputError, "put these ships in the CRS of the existing layer", "Choose another output."):
            if not np.isfinite(moved := reproject(points)).all():  # what an older GDAL does, in place of raising
                raise RuntimeError("they lie too far away")
        if geographic:
            moved[:, 0] = np.unwrap(moved[:, 0], period=360)
        return moved

    yield from (Row(shapely.transform(row.shape, move), row.values) for row in rows)
