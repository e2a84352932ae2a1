"""Opening imagery, and what its metadata says."""

from __future__ import annotations

import contextlib
import os
import re
from datetime import datetime, timezone
from pathlib import Path, PurePath

import numpy as np
from dateutil.parser import isoparse
from osgeo import gdal

from .errors import RasterError
from .gdal_session import failing_as
from .georef import Georeference
from .grid import Grid
from .identity import SIDECARS
from .windows import Window

ACQUISITION_KEYS = ("ACQUISITIONDATETIME", "PRODUCT_START_TIME", "ACQUISITION_START_TIME", "SENSING_TIME", "ACQUIRED")


class Raster:
    def __init__(self, source: str) -> None:
        self.source = source
        with self.reading():
            self.dataset = _open(source)
            self.georef = Georeference(self.dataset)
        self.columns: int = self.dataset.RasterXSize
        self.rows: int = self.dataset.RasterYSize
        self.extent = Window(0, 0, self.columns, self.rows)
        self.kind = f"{self.dataset.RasterCount} x {gdal.GetDataTypeName(self.dataset.GetRasterBand(1).DataType)}"

    def reading(self) -> contextlib.AbstractContextManager[None]:
        remedy = "Check that it is a complete image file, or copy it again."
        if self.source.lower().endswith((".jpg", ".jpeg")):  # its decoder also objects to harmless padding
            remedy += " If it looks whole in QGIS, export it as a GeoTIFF."
        return failing_as(RasterError, "read the raster", remedy)

    def grid(self, pixel_size_m: float | None = None, region: Window | None = None) -> Grid:
        """The search grid, true at the middle of the region. A given pixel size counts only with no georeferencing."""
        if not self.georef.crs:
            return Grid(self.columns, self.rows, pixel_size_m=pixel_size_m)
        with self.reading():
            steps_m = self.georef.ground_steps_m(np.reshape(region or self.extent, (2, 2)).mean(0))
        return Grid.from_ground_steps(self.columns, self.rows, steps_m)

    def acquired(self) -> datetime | None:
        """When the image was taken, in UTC, if the raster says."""
        metadata = {**self.dataset.GetMetadata(), **self.dataset.GetMetadata("IMAGERY")}
        metadata = {key.upper(): value for key, value in metadata.items()}
        times = [*self._tile_time(), *(metadata[key] for key in ACQUISITION_KEYS if key in metadata)]
        # Software that signs a TIFF stamps it with the time of saving, not of the picture.
        if "TIFFTAG_DATETIME" in metadata and "TIFFTAG_SOFTWARE" not in metadata:
            times.append(metadata["TIFFTAG_DATETIME"].replace(":", "-", 2))
        for text in (text for text in times if len(text.strip()) > len("2000-01-01")):  # a bare date is not midnight
            with contextlib.suppress(ValueError):
                time = isoparse(text.strip())
                return time.astimezone(timezone.utc) if time.tzinfo else time.replace(tzinfo=timezone.utc)
        return None

    def _tile_time(self) -> list[str]:
        """A Sentinel-2 product's own time is the start of its datatake, which may be minutes before this tile."""
        if self.dataset.GetDriver().ShortName != "SENTINEL2":
            return []
        times = []
        for name in self.dataset.GetFileList():
            if name.endswith("MTD_TL.xml"):
                file = gdal.VSIFOpenL(name, "rb")
                text = gdal.VSIFReadL(1, gdal.VSIStatL(name).size, file).decode(errors="replace")
                gdal.VSIFCloseL(file)
                times += re.findall(r"<SENSING_TIME[^>]*>([^<]+)", text)
        return times[:1]

    def file_stamps(self) -> list[tuple[str, int, int]]:
        """Name, size and time of each file, to tell whether the imagery has changed."""
        names = [name for name in self.dataset.GetFileList() or [] if not name.endswith(SIDECARS)]
        stats = [(PurePath(name).name, gdal.VSIStatL(name)) for name in names]
        return [(name, stat.size, stat.mtime) for name, stat in stats if stat]


def _open(source: str) -> gdal.Dataset:
    if os.path.isdir(source):  # noqa: PTH112 (a path raises on the text of a VRT)
        source = str(next(Path(source).glob("MTD_MSI*.xml"), source))
    dataset = gdal.OpenEx(source, gdal.OF_RASTER | gdal.OF_VERBOSE_ERROR)
    if not dataset.RasterCount:
        parts = [name for name, _ in dataset.GetSubDatasets()]
        if dataset.GetDriver().ShortName == "SENTINEL2":
            parts = [name for name in parts if ":10m:" in name]
        if len(parts) != 1:
            raise RasterError(f"The file holds {len(parts)} images. Name one of them: {', '.join(parts[:4])}")
        dataset = gdal.Open(parts[0])
    if dataset.GetDriver().ShortName == "SENTINEL2" and ":10m:" in dataset.GetDescription():
        # GDAL only warns of a missing band, and reads it as zeros.
        for band in ("B02", "B03", "B04"):
            if not any(band in PurePath(name).name for name in dataset.GetFileList()):
                raise RasterError(f"The product has no file for band {band}. Download or unpack it again.")
    if dataset.GetDriver().ShortName == "ENVI":
        # GDAL takes a short one for a sparse file.
        values = dataset.RasterXSize * dataset.RasterYSize * dataset.RasterCount
        size = values * gdal.GetDataTypeSize(dataset.GetRasterBand(1).DataType) // 8
        if gdal.VSIStatL(source).size < size and dataset.GetMetadataItem("file_compression", "ENVI") != "1":
            raise RasterError("The file is shorter than its header says. Copy it again.")
    return dataset
