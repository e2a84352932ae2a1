"""Labelled images through the real detection pipeline, files and all, to be scored."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely
from osgeo import gdal

from ..engine.boxes import from_corners
from ..engine.errors import ShipDetectorError
from ..engine.metrics import Comparison
from ..engine.pipeline import run_job
from ..engine.protocol import SHIPS_LAYER, Event, Failure, Job, Settings
from ..engine.raster import Raster
from ..engine.schema import read_rows
from .datasets.dota import read_labels

LOWEST_CONFIDENCE = 0.02


def compare(images: Sequence[Path], model: str | None) -> list[Comparison]:
    labels = [read_labels(image) for image in images]
    with tempfile.TemporaryDirectory() as folder:
        events: list[Event] = []
        if not run_job(Job(list(map(str, images)), folder + "/", Settings(model, LOWEST_CONFIDENCE)), events.append):
            raise ShipDetectorError(next(event.text for event in events if isinstance(event, Failure)))
        found = [_read_result(image, Path(folder) / f"{image.stem}.gpkg") for image in images]
    return [Comparison(*detections, *truth) for detections, truth in zip(found, labels)]


def _read_result(image: Path, result: Path) -> tuple[np.ndarray, np.ndarray]:
    dataset = gdal.OpenEx(str(result))
    rows = list(read_rows(dataset.GetLayerByName(SHIPS_LAYER)))
    outlines = shapely.get_coordinates([row.shape for row in rows]).reshape(-1, 5, 2)[:, :4]
    boxes = from_corners(Raster(str(image)).georef.to_pixels(outlines))
    return boxes, np.array([row.values["confidence"] for row in rows])
