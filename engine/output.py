"""Writing finished searches to their output, which changes only once the new result is whole."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from osgeo import gdal, ogr, osr

from .errors import OutputError
from .filling import is_result, reviewed_sources
from .gdal_session import close, failing_as, transaction
from .georef import on_earth, read_prj
from .identity import IMAGERY_ID
from .journal import WRITE_REMEDY
from .protocol import COPY_KEY, SEARCHED_LAYER, SHIPS_LAYER
from .result_format import check_format
from .schema import create_geopackage, read_rows
from .sieve import quoted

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

Filled = TypeVar("Filled")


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

    def check_replaceable(self, sources: Collection[str] | None) -> None:
        """For a result of the rasters named, or with None, for one that is added to what is there."""
        if self.driver != "GPKG" or not self.exists():
            return
        with failing_as(OutputError, f"update {self.path}", "Choose another output, or delete that file."):
            check_format(dataset := self.open_record(gdal.OF_UPDATE))
            if sources is None and dataset.GetLayerByName(SHIPS_LAYER) is not None and not is_result(dataset):
                raise OutputError(f"The layer '{SHIPS_LAYER}' in {self.path} is not a result. Choose another output.")
            if sources == [] and is_result(dataset) and dataset.GetLayerByName(SHIPS_LAYER).GetMetadataItem(COPY_KEY):
                return  # its decisions are only copies
            if sources is not None and (others := reviewed_sources(dataset) - {*sources, *[None] * bool(sources)}):
                raise OutputError(
                    f"{self.path} holds a review of {', '.join(sorted(map(str, others)))}, which would be lost. "
                    "Choose another output, or delete that file."
                )

    @cached_property
    def identities(self) -> dict[str, str]:
        """Of the images that an existing GeoPackage is of, by name."""
        if self.driver != "GPKG" or not self.exists():
            return {}
        return {search.get("source", ""): search.get(IMAGERY_ID) or "" for search in self._searches("update")}

    def check_same_imagery(self, name: str, identity: str, update: bool) -> None:
        """What is kept of a result must be of the same picture, not of a later one under its name."""
        if identity and self.identities.get(name, "") not in ("", identity):
            with failing_as(OutputError, f"update {self.path}", "Choose another output, or delete that file."):
                if update or name in reviewed_sources(self.open_record(gdal.OF_READONLY)):
                    raise OutputError(
                        f"{self.path} holds ships of another image named {name}, or of this one before it was "
                        "georeferenced again. Choose another output."
                    )

    def check_for_copy(self, inputs: Iterable[str], crs: osr.SpatialReference | None, overwrite: bool) -> None:
        """For what is made from a result, such as an export."""
        if self.exists() and any(Path(path).exists() and self.path.samefile(path) for path in inputs):
            raise OutputError(f"{self.path} is the input itself. Choose another output.")
        if self.exists() and not overwrite:
            raise OutputError(f"{self.path} already exists. Choose another output, or allow overwriting.")
        self.check_replaceable([])
        self.check_fits(crs)

    def check_fits(self, crs: osr.SpatialReference | None) -> None:
        if not crs and self.driver == "KML":
            raise OutputError("KML needs a georeferenced raster. Choose another format.")
        if self._prj_is_shared() and not (crs and (theirs := read_prj(self.path)) and theirs.IsSame(crs)):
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
        return [search.get("fingerprint", "") for search in self._searches("resume")]

    def _searches(self, action: str) -> list[Mapping[str, Any]]:
        with failing_as(OutputError, f"{action} {self.path}", "Overwrite it, or choose another output."):
            dataset = self.open_record(gdal.OF_READONLY)
            layer = dataset.GetLayerByName(SEARCHED_LAYER)
            return [row.values for row in read_rows(layer)] if layer else []

    def write(self, fill: Callable[[gdal.Dataset], Filled]) -> Filled:
        """`fill` puts the result's layers in a GeoPackage."""
        with failing_as(OutputError, f"write {self.path}", WRITE_REMEDY):
            if self.driver == "GPKG" and self.exists():
                # In place, so that its other layers stay, and a QGIS that has it open stays consistent.
                with transaction(self.open_record(gdal.OF_UPDATE)) as dataset:
                    return fill(dataset)
            self.workspace.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.workspace) as folder:
                record = Path(folder) / self._record.name
                with transaction(create_geopackage(str(record))) as dataset:
                    filled = fill(dataset)
                if self.driver != "GPKG":
                    self._convert(record)
                self._move_into_place(record)
        return filled

    def tidy(self) -> None:
        with contextlib.suppress(OSError):  # it may hold another search's unfinished work
            self.workspace.rmdir()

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

    def open_record(self, mode: int) -> gdal.Dataset:
        return gdal.OpenEx(str(self._record), gdal.OF_VECTOR | gdal.OF_VERBOSE_ERROR | mode, ["GPKG"])

    def _convert(self, record: Path) -> None:
        dataset, options = gdal.OpenEx(str(record), gdal.OF_VECTOR | gdal.OF_UPDATE), []
        crs = on_earth(dataset.GetLayerByName(SHIPS_LAYER).GetSpatialRef())
        if self.driver == "CSV":
            _disarm_formulas(dataset)
        if self.driver == "KML" or (self.driver == "GeoJSON" and crs and not crs.GetAuthorityCode(None)):
            # GeoJSON can name a CRS only by its code.
            options = ["-t_srs", "EPSG:4326", "-wrapdateline"]
        if self.driver in ("ESRI Shapefile", "KML"):
            options += ["-mapFieldType", "DateTime=String"]
        target = record.with_name(self.path.stem + self.path.suffix.lower())
        converted = gdal.VectorTranslate(
            str(target),
            dataset,
            options=options,
            format=self.driver,
            layers=[SHIPS_LAYER],
            layerCreationOptions=self._options,
        )
        close(converted)
        with transaction(dataset):
            dataset.DeleteLayer(SHIPS_LAYER)


def _disarm_formulas(dataset: gdal.Dataset) -> None:
    """A file or class name must not become a formula in a spreadsheet."""
    starts = ", ".join(map(quoted, FORMULA_STARTS))
    for field in dataset.GetLayerByName(SHIPS_LAYER).schema:
        if field.GetType() == ogr.OFTString:
            name = quoted(field.GetName(), '"')
            risky = f"substr({name}, 1, 1) IN ({starts})"
            dataset.ExecuteSQL(f"UPDATE {SHIPS_LAYER} SET {name} = '''' || {name} WHERE {risky}")
