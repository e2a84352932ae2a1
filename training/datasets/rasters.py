"""Rasters, read for training by the same code as for detection."""

from __future__ import annotations

import zlib
from functools import lru_cache
from pathlib import Path

from osgeo import gdal

from ...engine.boxes import Array
from ...engine.cards import ModelCard
from ...engine.errors import OutputError
from ...engine.gdal_session import close, configure_gdal, failing_as
from ...engine.imagery import Imagery, rendering
from ...engine.protocol import Settings
from ...engine.raster import Raster
from ...engine.windows import Window

MOST_OPEN = 64  # a dataset of thousands of files would use up the descriptors
MOST_UNTILED_PIXELS = 16 * 10**6


def open_raster(path: str) -> Raster:
    configure_gdal()
    return Raster(path)


class RasterSource:
    def __init__(self, raster: Raster, settings: Settings, card: ModelCard | None) -> None:
        self.path, self.kind, self.grid = raster.source, raster.kind, raster.grid(settings.pixel_size_m)
        self._readable = raster.source
        self.bands, self.stretch = rendering(settings, card, raster)
        imagery = _opened(self, self._readable)
        self.striped = imagery.striped
        self.rendering = f"bands {imagery.bands}; stretch {imagery.stretch or 'none (8-bit)'}"
        self.identity = f"{raster.file_stamps()} {self.grid} {self.rendering}"

    def read(self, window: Window) -> Array:
        return _opened(self, self._readable).read(window)

    def prepare_random_reads(self, scratch: Path) -> None:
        """Copy a large JPEG, PNG or untiled TIFF into tiles, or every crop would decode much of it."""
        if not self.striped or self.grid.columns * self.grid.rows <= MOST_UNTILED_PIXELS:
            return
        copy = scratch / f"tiles-{zlib.crc32(f'{self.path} {self.identity}'.encode()):08x}.tif"
        if not copy.exists():
            partial = copy.with_suffix(".partial")
            options = ["TILED=YES", "COMPRESS=DEFLATE", "ZLEVEL=1", "BIGTIFF=IF_SAFER", "NUM_THREADS=ALL_CPUS"]
            with failing_as(OutputError, f"copy {self.path} into tiles", "Check the file, and that the disk has room."):
                original = _opened(self, self._readable).raster.dataset
                close(gdal.GetDriverByName("GTiff").CreateCopy(str(partial), original, options=options))
                partial.replace(copy)
        self.bands = _opened(self, self._readable).bands.numbers  # the copy may have lost the bands' tags
        self._readable, self.striped = str(copy), False


@lru_cache(maxsize=MOST_OPEN)
def _opened(source: RasterSource, path: str) -> Imagery:
    return Imagery(Raster(path), source.grid.pixel_size_m, source.bands, source.stretch)


def close_rasters() -> None:
    _opened.cache_clear()
