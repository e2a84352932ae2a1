"""Detection from Python."""

from __future__ import annotations

import logging
import os
import warnings
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any, Union

from osgeo import gdal

from .detectors.loaded import shared_detectors
from .errors import ShipDetectorError
from .pipeline import run_job
from .protocol import Event, Failure, Job, Note, Report, Settings, Written
from .schema import read_rows, ships_layer

PathLike = Union[str, "os.PathLike[str]"]


def detect(rasters: PathLike | Iterable[PathLike], output: PathLike, **options: Any) -> list[dict[str, Any]]:
    """Search the rasters, write the result, and return each ship's fields with its shapely `geometry`.

    The options are the fields of `Settings` and of `Job`. If any raster fails, the rest are written before it raises.
    """
    options = as_text(options)
    settings = Settings(**{item.name: options.pop(item.name) for item in fields(Settings) if item.name in options})
    sources = [rasters] if isinstance(rasters, (str, os.PathLike)) else rasters
    events: list[Event] = []
    job = Job([os.fspath(source) for source in sources], os.fspath(output), settings, **options)
    if not job.rasters:
        raise ShipDetectorError("There is no raster to search. Give at least one.")
    if not run_job(job, logged(events), shared_detectors()):
        raise ShipDetectorError("\n".join(event.text for event in events if isinstance(event, Failure)))
    return [ship for event in events if isinstance(event, Written) for ship in _ships_in(event.path)]


def as_text(options: dict[str, Any]) -> dict[str, Any]:
    return {name: os.fspath(value) if isinstance(value, Path) else value for name, value in options.items()}


def logged(outcomes: list[Event]) -> Report:
    """Notes go to the log, warnings to `warnings`, and what failed or was written to the list."""

    def report(event: Event) -> None:
        if isinstance(event, Note) and event.warning:
            warnings.warn(event.text, stacklevel=2)
        elif isinstance(event, Note):
            logging.getLogger("ship_detector").info(event.text)
        elif isinstance(event, (Failure, Written)):
            outcomes.append(event)

    return report


def _ships_in(path: str) -> list[dict[str, Any]]:
    dataset = gdal.OpenEx(path, gdal.OF_VECTOR)
    layer = ships_layer(dataset)
    return [] if layer is None else [{**values, "geometry": shape} for shape, values in read_rows(layer)]
