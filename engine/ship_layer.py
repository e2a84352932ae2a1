"""Any layer of ship polygons, measured on the ground, with the record of its search if it has one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import shapely
from osgeo import gdal, ogr

from .boxes import ANGLE, LENGTH, WIDTH, Array, enclosing_boxes
from .errors import LayerError
from .gdal_session import configure_gdal, failing_as
from .georef import near_longitude, on_earth, parse_crs, reprojection
from .ground import moved, steps
from .protocol import SEARCHED_LAYER, SHIPS_LAYER, UNDETECTED_LAYER
from .schema import MATCH_FIELDS, SHAPEFILE_NAMES, Row, read_rows
from .vectors import open_layer, record_file, result_file


class Hulls(NamedTuple):
    places: Array
    length_m: Array
    width_m: Array
    axis: Array  # a step of one metre
    truncated: Array


class ShipsOnMap:
    def __init__(self, source: str, most: int, origin: str | None = None) -> None:
        """If `source` is a copy, `origin` is the layer that has the record."""
        configure_gdal()
        self.source = source
        with failing_as(LayerError, f"read the layer {source}", "Give a layer of polygons that QGIS can open."):
            self._dataset, self.layer = open_layer(source, "polygon", dimensions=(2,), preferred=SHIPS_LAYER)
            if self.layer.GetFeatureCount() > most:
                raise LayerError(f"{source} is over the limit of {most:,} ships. Split it, such as by image.")
            self.crs = on_earth(self.layer.GetSpatialRef())
            self.layer.ResetReading()
            self.fids = [feature.GetFID() for feature in self.layer]
            self.rows = [Row(shape, _by_lower_case(values)) for shape, values in read_rows(self.layer)]
            file, is_ships = result_file(self._dataset, self.layer, origin)
            record = record_file(file) if is_ships else None
            self._record = record and gdal.OpenEx(record, gdal.OF_VECTOR | gdal.OF_VERBOSE_ERROR)
            self.searches = [row for row in self.beside(SEARCHED_LAYER) if row.values.get("source")]
        self.file = file
        names = [field.GetName() for field in self.layer.schema]
        self.is_matched = {SHAPEFILE_NAMES.get(name, name) for name in names} >= MATCH_FIELDS.keys()
        self.to_degrees = reprojection(self.crs, parse_crs("EPSG:4326"))

    def record_layer(self, name: str) -> ogr.Layer | None:
        return self._record.GetLayerByName(name) if self._record else None

    def metadata(self) -> dict[str, str]:
        layers = (self.record_layer(UNDETECTED_LAYER), self.layer, self.record_layer(SEARCHED_LAYER))
        return {key: value for layer in layers if layer is not None for key, value in layer.GetMetadata().items()}

    def beside(self, name: str) -> list[Row]:
        """The rows of another layer of the result, on this layer's map."""
        if (layer := self.record_layer(name)) is None:
            return []
        reproject = reprojection(on_earth(layer.GetSpatialRef()), self.crs)
        return [Row(shapely.transform(shape, reproject), values) for shape, values in read_rows(layer) if shape]

    def by_source(self) -> dict[str, list[int]]:
        """The rows of the ships that count, by the image that was searched. One with no ship is there too."""
        groups: dict[str, list[int]] = defaultdict(list, {search.values["source"]: [] for search in self.searches})
        for index, (shape, values) in enumerate(self.rows):
            if shape and shape.length and str(values.get("status")).strip().lower() != "rejected":
                # In a layer that is not ours, a field of this name may mean anything.
                source = str(values.get("source") or "") if "axis_deg" in values else ""
                if self.searches and source not in groups:
                    source = min(self.searches, key=lambda search: shape.distance(search.shape)).values["source"]
                groups[source].append(index)
        return dict(groups)

    def searches_of(self, source: str) -> list[Row]:
        return [search for search in self.searches if search.values["source"] == source]

    def places(self, points: Array) -> Array:
        with failing_as(LayerError, f"place {self.source} on the globe", "Assign the CRS that it is in."):
            places = self.to_degrees(points)
            if not (np.abs(places) <= (540, 90)).all():
                raise RuntimeError("its coordinates do not fit its CRS")
        return near_longitude(places, 0)

    def hulls(self, indices: list[int]) -> Hulls:
        points, owners = shapely.get_coordinates([self.rows[index].shape for index in indices], return_index=True)
        places = self.places(points)
        origins = places[np.unique(owners, return_index=True)[1]]
        flat = steps(origins[owners], places)
        boxes = enclosing_boxes(shapely.multipoints(np.column_stack([flat.real, flat.imag]), indices=owners))
        truncated = np.array([self.rows[index].values.get("truncated") in (1, "1") for index in indices], bool)
        centres = moved(origins, boxes[:, :2] @ (1, 1j))
        return Hulls(centres, boxes[:, LENGTH], boxes[:, WIDTH], np.exp(1j * boxes[:, ANGLE]), truncated)


def _by_lower_case(values: Mapping[str, Any]) -> dict[str, Any]:
    return {SHAPEFILE_NAMES.get(name, name).lower(): value for name, value in values.items()}
