"""Writing finished searches to their output, which changes only once the new result is whole."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
from osgeo import gdal, osr

from .errors import OutputError
from .gdal_session import failing_as, transaction
from .georef import read_prj, reprojection
from .journal import WRITE_REMEDY, Journal
from .protocol import SEARCHED_LAYER, SHIPS_LAYER
from .schema import (
    RESULT_FORMAT,
    Row,
    append_rows,
    create_geopackage,
    create_searched_layer,
    create_ships_layer,
    read_rows,
)

FORMATS = {
    ".gpkg": ("GPKG", []),
    ".geojson": ("GeoJSON", []),
    ".json": ("GeoJSON", []),
    ".shp": ("ESRI Shapefile", ["ENCODING=UTF-8"]),
    ".fgb": ("FlatGeobuf", []),
    ".kml": ("KML", []),
    ".csv": ("CSV", ["GEOMETRY=AS_WKT", "CREATE_CSVT=YES", "WRITE_BOM=YES"]),
}
SHAPEFILE_INDEXES = (".qix", ".sbn", ".sbx")  # stale ones would hide ships
PRJ_USERS = (".shp", ".csv", ".bil", ".asc", ".jpg", ".jpeg", ".png", ".tif")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class Result(NamedTuple):
    journal: Journal
    footprint: shapely.Geometry


class Output:
    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in FORMATS:
            raise OutputError(f"Cannot write '{path.suffix}' files. Name a folder, or use {', '.join(FORMATS)}.")
        self.path = path
        self.driver, self._options = FORMATS[path.suffix.lower()]
        self.workspace = path.with_name(f"{path.name}.incomplete")
        # Other formats hold one layer and no metadata.
        self._record = path if self.driver == "GPKG" else path.with_name(f"{path.name}.searched.gpkg")

    def exists(self) -> bool:
        with failing_as(OutputError, f"use {self.path}", "Choose another output."):
            return self.path.exists() and self.path.stat().st_size > 0

    def check_replaceable(self) -> None:
        if self.driver == "GPKG" and self.exists():
            with failing_as(OutputError, f"update {self.path}", "Choose another output, or delete that file."):
                self._open_record(gdal.OF_UPDATE)

    def check_fits(self, crs: osr.SpatialReference | None, earlier: Sequence[Result]) -> None:
        if not crs and self.driver == "KML":
            raise OutputError("KML needs a georeferenced raster. Choose another format.")
        if earlier and bool(crs) != bool(earlier[0].journal.crs):
            raise OutputError("Rasters with and without a CRS cannot share one layer. Give a folder as the output.")
        if (
            not earlier
            and self._prj_is_shared()
            and not (crs and (theirs := read_prj(self.path)) and theirs.IsSame(crs))
        ):
            raise OutputError(
                f"{self.path.with_suffix('.prj')} gives another file a different CRS. Choose another name."
            )

    def _prj_is_shared(self) -> bool:
        if self.path.suffix.lower() not in PRJ_USERS or not self.path.with_suffix(".prj").exists():
            return False
        others = (self.path.with_suffix(suffix) for suffix in PRJ_USERS if suffix != self.path.suffix.lower())
        return not self.exists() or any(path.exists() for path in others)

    def fingerprints(self) -> list[str]:
        """Of the searches that the existing output holds."""
        with failing_as(OutputError, f"resume {self.path}", "Overwrite it, or choose another output."):
            dataset = self._open_record(gdal.OF_READONLY)
            layer = dataset.GetLayerByName(SEARCHED_LAYER)
            return [row.values.get("fingerprint", "") for row in read_rows(layer)] if layer else []

    def write(self, results: Sequence[Result], failed: Sequence[str]) -> None:
        with failing_as(OutputError, f"write {self.path}", WRITE_REMEDY):
            if self.driver == "GPKG" and self.exists():
                # In place, so that its other layers stay, and a QGIS that has it open stays consistent.
                self._fill(self._open_record(gdal.OF_UPDATE), results, failed)
                return
            with tempfile.TemporaryDirectory(dir=self.workspace) as folder:
                record = Path(folder) / self._record.name
                self._fill(create_geopackage(str(record)), results, failed)
                if self.driver != "GPKG":
                    self._convert(record, results[0].journal.crs)
                self._move_into_place(record)

    def _move_into_place(self, record: Path) -> None:
        # SQLite would replay a deleted predecessor's log into the new file.
        stale = [Path(f"{self._record}{ending}") for ending in ("-wal", "-shm", "-journal")]
        if self.driver == "ESRI Shapefile":
            stale += map(self.path.with_suffix, SHAPEFILE_INDEXES)
        if self.path.suffix.lower() in PRJ_USERS:
            stale.append((record.with_name(self.path.name) if self._prj_is_shared() else self.path).with_suffix(".prj"))
        for path in stale:
            path.unlink(missing_ok=True)
        # The record goes last: it is what tells a resumed run that the output is finished.
        for file in sorted(record.parent.iterdir(), key=lambda file: file == record):
            main = file.name.lower() == self.path.name.lower()
            file.replace(self.path if main else self.path.with_name(file.name))

    def _open_record(self, mode: int) -> gdal.Dataset:
        return gdal.OpenEx(str(self._record), gdal.OF_VECTOR | gdal.OF_VERBOSE_ERROR | mode, ["GPKG"])

    def _fill(self, dataset: gdal.Dataset, results: Sequence[Result], failed: Sequence[str]) -> None:
        crs = results[0].journal.crs
        with transaction(dataset):
            ships = create_ships_layer(dataset, crs)
            searched = create_searched_layer(dataset, crs, results[0].journal.provenance)
            for journal, footprint in results:
                rows = map(_as_text, journal.rows()) if self.driver == "CSV" else journal.rows()
                append_rows(ships, _reprojected(rows, journal.crs, crs))
                append_rows(searched, _reprojected([Row(footprint, journal.provenance)], journal.crs, crs))
            metadata = _metadata([result.journal.provenance for result in results], failed)
            for layer in (ships, searched):
                layer.SetMetadata(metadata)

    def _convert(self, record: Path, crs: osr.SpatialReference | None) -> None:
        options = []
        if self.driver == "KML" or (self.driver == "GeoJSON" and crs and not crs.GetAuthorityCode(None)):
            # GeoJSON can name a CRS only by its code.
            options = ["-t_srs", "EPSG:4326", "-wrapdateline"]
        if self.driver in ("ESRI Shapefile", "KML"):
            options += ["-mapFieldType", "DateTime=String"]
        dataset = gdal.OpenEx(str(record), gdal.OF_VECTOR | gdal.OF_UPDATE)
        target = record.with_name(self.path.stem + self.path.suffix.lower())
        converted = gdal.VectorTranslate(
            str(target),
            dataset,
            options=options,
            format=self.driver,
            layers=[SHIPS_LAYER],
            layerCreationOptions=self._options,
        )
        converted.Close()
        with transaction(dataset):
            dataset.DeleteLayer(SHIPS_LAYER)


def _metadata(provenances: Sequence[Mapping[str, str]], failed: Sequence[str]) -> dict[str, str]:
    merged = {key: " | ".join(dict.fromkeys(each[key] for each in provenances if each[key])) for key in provenances[0]}
    merged.update(format_version=RESULT_FORMAT, complete="no" if failed else "yes", failed=" | ".join(failed))
    return {key: value for key, value in merged.items() if value}


def _as_text(row: Row) -> Row:
    """A file or class name must not become a formula in a spreadsheet."""
    risky = {key: v for key, v in row.values.items() if isinstance(v, str) and v.startswith(FORMULA_STARTS)}
    return Row(row.shape, {**row.values, **{key: f"'{text}" for key, text in risky.items()}})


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
