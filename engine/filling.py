"""Putting finished searches into a GeoPackage, beside whatever an analyst has decided there."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import shapely
from osgeo import gdal, osr

from .errors import OutputError
from .gdal_session import first_column
from .georef import on_earth, reprojection
from .journal import Journal
from .protocol import CANDIDATES_LAYER, REVIEWED_LAYER, SEARCHED_LAYER, SHIPS_LAYER
from .schema import RESULT_FORMAT, Row, append_rows, create_searched_layer, create_ships_layer, drop_layer, read_rows
from .sieve import UNREVIEWED, candidates_layer, quoted, sieve
from .standing import Standing

ROWS_AT_ONCE = 5000


class Result(NamedTuple):
    journal: Journal
    footprint: shapely.Geometry


def is_result(dataset: gdal.Dataset) -> bool:
    return all(dataset.GetLayerByName(name) is not None for name in (SHIPS_LAYER, SEARCHED_LAYER))


def reviewed_sources(dataset: gdal.Dataset) -> set[str | None]:
    """The rasters on which an analyst has decided anything."""
    sources = set()
    for name, condition in ((SHIPS_LAYER, f"NOT {UNREVIEWED}"), (REVIEWED_LAYER, "1")):
        if is_result(dataset) and dataset.GetLayerByName(name) is not None:
            sources.update(first_column(dataset, f"SELECT DISTINCT source FROM {name} WHERE {condition}"))
    return sources


def fill(dataset: gdal.Dataset, results: Sequence[Result], failed: Sequence[str], update: bool) -> None:
    """Replace what is unreviewed: all of it, or with `update` only where these searches looked."""
    first = results[0].journal
    keeping = is_result(dataset) and (update or bool(reviewed_sources(dataset)))
    if not keeping:
        drop_layer(dataset, CANDIDATES_LAYER)
        create_ships_layer(dataset, first.crs)
    elif not update:
        for name in (SHIPS_LAYER, candidates_layer(dataset).GetName()):
            dataset.ExecuteSQL(f"DELETE FROM {name} WHERE {UNREVIEWED}")
    ships = dataset.GetLayerByName(SHIPS_LAYER)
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


def _clear(dataset: gdal.Dataset, search: Row) -> Standing:
    """Delete the unreviewed boxes that a search replaces, and return those that stand."""
    footprint, staying = shapely.make_valid(search.shape), []
    shapely.prepare(footprint)
    for layer in (dataset.GetLayerByName(SHIPS_LAYER), candidates_layer(dataset)):
        layer.SetSpatialFilterRect(*footprint.bounds)
        layer.SetAttributeFilter(f"source IS NULL OR source = {quoted(search.values['source'])}")
        found = [(each.GetFID(), each["status"], bytes(each.geometry().ExportToWkb())) for each in layer]
        layer.SetSpatialFilter(None)
        layer.SetAttributeFilter(None)
        shapes = shapely.from_wkb([outline for *_, outline in found])
        replaced = []
        for (fid, status, _), shape, inside in zip(found, shapes, footprint.intersects(shapely.centroid(shapes))):
            if inside and status == "unreviewed":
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
    merged.update(format_version=RESULT_FORMAT, complete="no" if failed else "yes", failed=" | ".join(failed))
    return {key: value for key, value in merged.items() if value}


def _reprojected(
    rows: Iterable[Row], source: osr.SpatialReference | None, target: osr.SpatialReference | None
) -> Iterator[Row]:
    if not source or not target or source.IsSame(target):
        yield from rows
        return
    reproject, geographic = reprojection(source, target), target.IsGeographic()

    def move(points: np.ndarray) -> np.ndarray:
        moved = reproject(points)
        if not np.isfinite(moved).all():
            raise OutputError(
                "The rasters lie too far apart to share the first one's CRS. Give a folder as the output."
            )
        if geographic:
            moved[:, 0] = np.unwrap(moved[:, 0], period=360)
        return moved

    yield from (Row(shapely.transform(row.shape, move), row.values) for row in rows)
