"""How the engine uses GDAL: failures raise, memory is bounded, and PROJ stays off the network."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from osgeo import gdal, ogr, osr

from .errors import ShipDetectorError

QUIET = "CPLQuietErrorHandler"
FEW_CORES = 4  # with more, as beside a GPU, decoding on one thread would hold the network up
BLOCK_CACHE_BYTES = 96 * 2**20  # GDAL's default grows to 5% of the machine's memory


def configure_gdal() -> None:
    for module in (gdal, ogr, osr):
        module.UseExceptions()
    gdal.SetErrorHandler(QUIET)  # or it prints what it also raises, from its own threads too
    osr.SetPROJEnableNetwork(False)
    gdal.SetCacheMax(BLOCK_CACHE_BYTES)
    # Or the damaged part of a JPEG would be read as flat grey, and found to have no ships.
    gdal.SetConfigOption("GDAL_ERROR_ON_LIBJPEG_WARNING", "TRUE")
    if (cores := os.cpu_count() or 1) > FEW_CORES and not gdal.GetConfigOption("GDAL_NUM_THREADS"):
        gdal.SetConfigOption("GDAL_NUM_THREADS", str(cores))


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
        raise error(f"Cannot {action}: {reason.rstrip('. ')[:300] or 'GDAL gives no reason'}. {remedy}") from cause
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
        with suppress(RuntimeError):
            dataset.RollbackTransaction()
        with suppress(RuntimeError):
            close(dataset)
        raise
    close(dataset)


def close(dataset: gdal.Dataset) -> None:
    """Now, whoever else still refers to it. Before GDAL 3.8 only the destructor does that."""
    dataset.Close() if hasattr(dataset, "Close") else gdal.Dataset.__swig_destroy__(dataset)


def first_column(dataset: gdal.Dataset, query: str) -> list[Any]:
    rows = dataset.ExecuteSQL(query)
    try:
        return [row.GetField(0) for row in rows]
    finally:
        dataset.ReleaseResultSet(rows)


@contextmanager
def raising() -> Iterator[None]:
    """For a while only, since other plugins share these bindings in QGIS."""
    with ExitStack() as undo:
        for module in (gdal, ogr):
            if hasattr(module, "ExceptionMgr"):  # from GDAL 3.7, and for this thread alone
                undo.enter_context(module.ExceptionMgr())
            elif not module.GetUseExceptions():
                module.UseExceptions()
                undo.callback(module.DontUseExceptions)
        yield
