"""An unfinished search on disk: a GeoPackage with the ships so far, and the state to carry on from.

Each save is one transaction, so a run that is killed at any moment leaves a consistent file.
"""

from __future__ import annotations

import glob
import zlib
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from pathlib import Path, PurePath

import numpy as np
import shapely
from osgeo import gdal, ogr, osr

from .detections import DETECTION
from .errors import OutputError
from .gdal_session import failing_as, transaction
from .protocol import CANDIDATES_LAYER, SHIPS_LAYER
from .schema import Row, append_rows, create_geopackage, create_layer, create_ships_layer, read_rows
from .search import SearchState
from .sieve import candidates_layer

STATE_TABLE = "search_state"
STATE_FIELDS = {"steps_done": ogr.OFTInteger, "pending": ogr.OFTString, "searched": ogr.OFTString}
WRITE_REMEDY = "Check that the disk has room and that you may write there, then run again to carry on."


class Journal:
    def __init__(self, folder: Path, crs: osr.SpatialReference | None, provenance: Mapping[str, str]) -> None:
        self.crs, self.provenance = crs, provenance
        source = provenance["source"]
        self._prefix = f"{PurePath(source).stem[:40]}-{zlib.crc32(source.encode()):08x}-"
        # Named for the imagery and settings, so that another search never takes its place.
        self.path = folder / f"{self._prefix}{provenance['fingerprint'][:12]}.gpkg"
        self.ships = 0
        self._saved_steps = 0

    def rivals(self) -> list[Path]:
        """Unfinished searches of a raster of this name, with other pixels or settings."""
        with self._writing():
            return [path for path in self.path.parent.glob(f"{glob.escape(self._prefix)}*.gpkg") if path != self.path]

    def load(self) -> SearchState | None:
        with self._writing():
            if not self.path.exists():
                return None
        with failing_as(OutputError, f"carry on from {self.path}", "Delete that file to start again."):
            dataset = self._open()
            ships = dataset.GetLayerByName(SHIPS_LAYER)
            saved = dataset.GetLayerByName(STATE_TABLE).GetFeature(1)
            self.ships, self._saved_steps = ships.GetFeatureCount(), saved["steps_done"]
            pending = np.frombuffer(bytes.fromhex(saved["pending"]), DETECTION).copy()
            return SearchState(saved["steps_done"], pending, list(shapely.from_wkb(saved["searched"]).geoms))

    def start(self) -> SearchState:
        state = SearchState()
        with self._writing():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            fresh = self.path.with_name(f"new-{self.path.name}")
            for leftover in (fresh, Path(f"{self.path}-journal"), Path(f"{self.path}-wal")):
                leftover.unlink(missing_ok=True)
            with transaction(create_geopackage(str(fresh))) as dataset:
                create_ships_layer(dataset, self.crs).SetMetadata({**self.provenance, "complete": "no"})
                table = create_layer(dataset, STATE_TABLE, None, ogr.wkbNone, STATE_FIELDS)
                append_rows(table, [Row(None, _pack(state))])
            fresh.replace(self.path)
        return state

    def save(self, state: SearchState, rows: list[Row], candidates: list[Row]) -> None:
        with self._writing(), transaction(self._open()) as dataset:
            table, ships = dataset.GetLayerByName(STATE_TABLE), dataset.GetLayerByName(SHIPS_LAYER)
            saved = table.GetFeature(1)
            if saved["steps_done"] != self._saved_steps:
                raise OutputError("Another run is writing the same output. Let it finish, or choose another output.")
            for name, value in _pack(state).items():
                saved.SetField(name, value)
            table.SetFeature(saved)
            append_rows(ships, rows)
            if candidates:
                append_rows(candidates_layer(dataset), candidates)
        self.ships += len(rows)
        self._saved_steps = state.steps_done

    def layers(self) -> list[str]:
        dataset = self._open()
        return [name for name in (SHIPS_LAYER, CANDIDATES_LAYER) if dataset.GetLayerByName(name) is not None]

    def rows(self, layer: str) -> Iterator[Row]:
        dataset = self._open()
        yield from read_rows(dataset.GetLayerByName(layer))

    def _open(self) -> gdal.Dataset:
        # For update even to read: that is what rolls back the transaction of a killed run.
        return gdal.OpenEx(str(self.path), gdal.OF_VECTOR | gdal.OF_UPDATE | gdal.OF_VERBOSE_ERROR)

    def _writing(self) -> AbstractContextManager[None]:
        return failing_as(OutputError, f"keep the search's progress in {self.path.parent}", WRITE_REMEDY)


def _pack(state: SearchState) -> dict[str, int | str]:
    searched = shapely.GeometryCollection(state.searched).wkb_hex
    return {"steps_done": state.steps_done, "pending": state.pending.tobytes().hex(), "searched": searched}
