"""Labelled images through the real detection pipeline, files and all, to be scored."""

from __future__ import annotations

import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import shapely
from osgeo import gdal

from ..engine.boxes import from_corners
from ..engine.cards import ModelCard
from ..engine.errors import ShipDetectorError
from ..engine.metrics import Comparison, score
from ..engine.pipeline import run_job
from ..engine.protocol import SHIPS_LAYER, Event, Failure, Job, Settings
from ..engine.raster import Raster
from ..engine.schema import read_rows
from .datasets.dota import read_labels

LOWEST_CONFIDENCE = 0.02


def validate(card: ModelCard, model: Path, images: Sequence[Path]) -> ModelCard:
    """The card with a default confidence, and scores for each source, named by prefix (`isaid` in `isaid_07.jpg`)."""
    comparisons = compare(images, str(model))
    groups = defaultdict(list)
    for image, comparison in zip(images, comparisons):
        groups[image.stem.partition("_")[0] if "_" in image.stem else "validation"].append(comparison)
    # Each source has one vote, or marinas, with most of the ships, would set it for all.
    best = [scores.best_confidence for group in groups.values() if (scores := score(group, 1)).best_f1]
    confidence = round(float(np.mean(best)), 2) if best else card.confidence
    table = {name: asdict(score(group, confidence)) for name, group in groups.items()}
    rounded = {name: {key: round(value, 3) for key, value in group.items()} for name, group in table.items()}
    return replace(card, confidence=confidence, scores=rounded)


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
