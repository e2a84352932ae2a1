"""How the engine uses GDAL: failures raise, memory is bounded, and PROJ stays off the network."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from osgeo import gdal, ogr, osr

from .errors import ShipDetectorError

BLOCK_CACHE_BYTES = 96 * 2**20  # GDAL's default grows to 5% of the machine's memory


def configure_gdal() -> None:
    for module in (gdal, ogr, osr):
        module.UseExceptions()
    osr.SetPROJEnableNetwork(False)
    gdal.SetCacheMax(BLOCK_CACHE_BYTES)
    # Otherwise the missing part of a cut-off JPEG reads as plain grey, with only a warning.
    gdal.SetConfigOption("GDAL_ERROR_ON_LIBJPEG_WARNING", "TRUE")


@contextmanager
def failing_as(error: type[ShipDetectorError], action: str, remedy: str) -> Iterator[None]:
    """Turn a failure of GDAL or of the file system into one line, and keep GDAL's warnings off the screen."""
    gdal.PushErrorHandler("CPLQuietErrorHandler")
    try:
        yield
    except (RuntimeError, OSError) as cause:
        reason = cause.strerror if isinstance(cause, OSError) and cause.strerror else str(cause)
        raise error(f"Cannot {action}: {reason.partition(chr(10))[0].rstrip('. ')[:300]}. {remedy}") from cause
    finally:
        gdal.PopErrorHandler()
