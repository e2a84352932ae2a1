"""How the engine uses GDAL: failures raise, memory is bounded, and PROJ stays off the network."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from osgeo import gdal, ogr, osr

from .errors import ShipDetectorError

QUIET = "CPLQuietErrorHandler"
BLOCK_CACHE_BYTES = 96 * 2**20  # GDAL's default grows to 5% of the machine's memory


def configure_gdal() -> None:
    for module in (gdal, ogr, osr):
        module.UseExceptions()
    gdal.SetErrorHandler(QUIET)  # or it prints what it also raises, from its own threads too
    osr.SetPROJEnableNetwork(False)
    gdal.SetCacheMax(BLOCK_CACHE_BYTES)


@contextmanager
def failing_as(error: type[ShipDetectorError], action: str, remedy: str) -> Iterator[None]:
    """Turn a failure of GDAL or of the file system into one line."""
    gdal.PushErrorHandler(QUIET)  # the bindings pass warnings down this stack, not to the global handler
    try:
        yield
    except (RuntimeError, OSError) as cause:
        reason = cause.strerror if isinstance(cause, OSError) and cause.strerror else str(cause)
        # SQLite's failures quote the whole statement before they give the cause.
        reason = re.sub(r"sqlite3_\w+\(.*?\) failed: ", "", reason.partition("\nMay be")[0], flags=re.DOTALL)
        raise error(f"Cannot {action}: {reason.rstrip('. ')[:300]}. {remedy}") from cause
    finally:
        gdal.PopErrorHandler()


@contextmanager
def transaction(dataset: gdal.Dataset) -> Iterator[gdal.Dataset]:
    """Make all of the changes or none, then close, since a full disk may only show itself at that point."""
    try:
        dataset.StartTransaction()
        yield dataset
        dataset.FlushCache()
        dataset.CommitTransaction()
    except BaseException:
        for undo in (dataset.RollbackTransaction, dataset.Close):
            with suppress(RuntimeError):
                undo()
        raise
    dataset.Close()
