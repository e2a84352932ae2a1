"""A layer of labels or detections, read once and then placed on any raster as boxes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from osgeo import gdal, ogr

from ...engine.areas import regions_in, shapes_in_pixels
from ...engine.boxes import LENGTH, WIDTH, Array, enclosing_boxes
from ...engine.errors import LayerError
from ...engine.gdal_session import configure_gdal, failing_as
from ...engine.georef import on_earth, reprojection
from ...engine.grid import Grid
from ...engine.identity import IMAGERY_ID, searched_as
from ...engine.protocol import CANDIDATES_LAYER, REVIEWED_LAYER, SEARCHED_LAYER, SHIPS_LAYER, raster_name
from ...engine.raster import Raster
from ...engine.vectors import check_placeable, open_layer, record_file, result_file, to_shapely
from .classes import spelling_key, tidy
from .fitting import is_keel, separate_ships, usual_beam_px

MOST_FEATURES = 2_000_000
MOST_OVERLAP = 1.5
BEAM_FIELDS = ("width_m", "beam_m", "beam", "width")


class Table:
    """A layer's shapes, and its fields by `spelling_key`."""

    def __init__(self, layer: ogr.Layer) -> None:
        self.crs = on_earth(layer.GetSpatialRef())
        self.names = [field.GetName() for field in layer.schema]
        layer.ResetReading()
        rows = [(to_shapely(f.GetGeometryRef()), *map(f.GetField, range(len(self.names)))) for f in layer]
        shapes, *columns = zip(*rows) if rows else [()] * (len(self.names) + 1)
        self.shapes = np.array([*shapes, None], object)[:-1]
        self._columns: dict[str, Sequence[Any]] = dict(zip(map(spelling_key, self.names), columns))
        self.sources = self.texts("source")

    def has(self, field: str) -> bool:
        return spelling_key(field) in self._columns

    def texts(self, field: str) -> Array:
        return np.array(
            [tidy(value) for value in self._columns.get(spelling_key(field), [None] * len(self.shapes))], str
        )

    def numbers(self, *fields: str) -> Array:
        """From the first of these fields that there is, with NaN for what is not a number."""

        def number(text: str) -> float:
            try:
                return float(text.replace(",", "."))
            except ValueError:
                return np.nan

        return np.array([number(text) for text in self.texts(next(filter(self.has, fields), ""))], float)


@dataclass(frozen=True)
class Placed:
    boxes: Array  # on the grid
    rows: Array  # of the table; a multipolygon may give several boxes
    guessed_beam: Array


class ShipLayer:
    def __init__(self, source: str, origin: str | None = None) -> None:
        configure_gdal()
        self.source = source
        with failing_as(
            LayerError, f"read the layer {source}", "Give a layer of polygons or lines that QGIS can open."
        ):
            dataset, layer = open_layer(source, "polygon or line", dimensions=(1, 2), preferred=SHIPS_LAYER)
            if layer.GetFeatureCount() > MOST_FEATURES:
                raise LayerError(f"{source} is over the limit of {MOST_FEATURES:,} features. Clip it to the imagery.")
            self.table = Table(layer)
            # Only a result has these areas; another layer of the same file does not share them.
            file, is_ships = result_file(dataset, layer, origin)
            self._areas = _areas_of(file) if is_ships else {}
        self._file = file
        self._names: dict[str, list[str]] = {}  # under which each raster was searched
        shapes = self.table.shapes
        self.drawn = (shapely.get_dimensions(shapes) > 0) & ~shapely.is_empty(shapes)
        self._tree = shapely.STRtree([shape if drawn else None for shape, drawn in zip(shapes, self.drawn)])
        self._beams_m = self.table.numbers(*BEAM_FIELDS)

    def area(self, name: str, raster: Raster) -> shapely.Geometry | None:
        """The searched or reviewed area that came with the layer, in the raster's pixels."""
        table = self._areas.get(name)
        if table is None or not len(table.shapes):
            return None
        with raster.reading():
            return shapes_in_pixels(list(filter(None, table.shapes[self._rows_of(raster, table)])), table.crs, raster)

    def candidates(self) -> ShipLayer | None:
        """The boxes that a result keeps under its confidence."""
        if not (self._areas and self._file.lower().endswith(".gpkg")):
            return None
        dataset = gdal.OpenEx(self._file, gdal.OF_VECTOR)
        return ShipLayer(f"{self._file}|layername={CANDIDATES_LAYER}") if _has_rows(dataset, CANDIDATES_LAYER) else None

    def place(self, raster: Raster, grid: Grid) -> Placed:
        """The ships that touch the raster."""
        if self.drawn.any():
            check_placeable(self.table.crs, self.source, raster)
        georef, crs = raster.georef, self.table.crs if raster.georef.crs else None
        with failing_as(LayerError, f"place {self.source} on the raster", "Check the CRS of both."):
            rows = np.unique(self._tree.query(np.array(regions_in(crs, georef, raster.extent), object))[1])
            rows = rows[self._rows_of(raster, self.table)[rows]]
            reproject = reprojection(crs, georef.crs)
            moved = shapely.transform(
                self.table.shapes[rows], lambda p: grid.from_raster(georef.to_pixels(reproject(p)))
            )
        ships = [
            (row, ship)
            for row, shape in zip(rows, moved)
            if np.isfinite(shape.bounds).all()
            for ship in separate_ships(shape)
        ]
        rows, shapes = np.array([row for row, _ in ships], int), np.array([ship for _, ship in ships], object)
        boxes = enclosing_boxes(shapes)
        keels = is_keel(shapes, boxes)
        beams_px = self._beams_m[rows] / (grid.pixel_size_m or np.nan)
        given = (beams_px > 0) & (beams_px < boxes[:, LENGTH])
        boxes[keels, WIDTH] = np.where(given, beams_px, usual_beam_px(boxes[:, LENGTH], grid.pixel_size_m))[keels]
        near = shapely.intersects(shapes, shapely.box(0, 0, grid.width, grid.height).buffer(0.5)) | ~shapely.is_valid(
            shapes
        )
        return Placed(boxes[near], rows[near], (keels & ~given)[near])

    def _rows_of(self, raster: Raster, table: Table) -> Array:
        """In a result of several rasters, which may show one place on other days, the rows that are not another's."""
        if raster.source not in self._names:
            self._names[raster.source] = self._names_of(raster)
        names = self._names[raster.source]
        return np.isin(table.sources, [*names, ""]) if names else np.ones(len(table.shapes), bool)

    def _names_of(self, raster: Raster) -> list[str]:
        identities = dict.fromkeys(self.table.sources.tolist(), "")
        if (searched := self._areas.get(SEARCHED_LAYER)) is not None:
            identities.update(zip(searched.sources.tolist(), searched.texts(IMAGERY_ID).tolist()))
        identities.pop("", None)
        if (names := searched_as(raster.source, identities)) is None:
            raise LayerError(
                f"{self.source} is of another image named {raster_name(raster.source)}. Give the one that was "
                "searched; or if this one shows the same ships in the same places, rename it."
            )
        has_pixels = bool(raster.dataset.GetFileList())  # and is not a blank frame
        if not names and searched is not None and has_pixels and _searched_twice(searched, raster):
            raise LayerError(
                f"{self.source} holds several images of this place, and {raster_name(raster.source)} is none of them. "
                "Give one that was searched."
            )
        return names


def _searched_twice(searched: Table, raster: Raster) -> bool:
    """As on two days. Tiles of one scene overlap only a little."""
    with raster.reading():
        areas = [
            shapes_in_pixels(list(filter(None, searched.shapes[searched.sources == name])), searched.crs, raster)
            for name in set(searched.sources)
        ]
    return bool(shapely.area(areas).sum() > MOST_OVERLAP * shapely.union_all(areas).area)


def _has_rows(dataset: gdal.Dataset, name: str) -> bool:
    return (layer := dataset.GetLayerByName(name)) is not None and layer.GetFeatureCount() > 0


def _areas_of(file: str) -> dict[str, Table]:
    if (path := record_file(file)) is None:
        return {}
    dataset = gdal.OpenEx(path, gdal.OF_VECTOR | gdal.OF_VERBOSE_ERROR)
    layers = {name: dataset.GetLayerByName(name) for name in (SEARCHED_LAYER, REVIEWED_LAYER)}
    return {name: Table(layer) for name, layer in layers.items() if layer is not None}
