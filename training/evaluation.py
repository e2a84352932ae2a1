"""Scoring a model or a result layer against labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from ..engine.cards import locate_model, suited_model
from ..engine.detectors.onnx import OnnxDetector
from ..engine.errors import LayerError
from ..engine.metrics import Comparison
from ..engine.protocol import SEARCHED_LAYER, Answer, Note, Report
from ..engine.training_jobs import EvaluateJob
from .datasets import read_labelled
from .datasets.classes import class_counts, respell
from .datasets.folders import VALIDATION
from .saving import PAGES, check_suffix, saving
from .scenes import Scene, typical_pixel_size_m
from .scoring import LOWEST_CONFIDENCE, compare, score_tables, search_scenes


def evaluate(job: EvaluateJob, report: Report) -> dict[str, Any]:
    check_suffix(job.report, PAGES)
    card = None if job.result else locate_model(job.model)[1]
    reading = read_labelled(job.labelled, card, VALIDATION, frame=job.result or "")
    scenes, notes = reading.scenes, list(reading.account())
    for note in notes:
        report(note)
    if reading.ignored["unreviewed"] and not any(scene.ships for scene in scenes):
        raise LayerError(
            "No label has been reviewed, so there is no ship to score against. Accept the true ones first."
        )
    if job.result:
        name, (scenes, found) = Path(job.result).name, _read_result(job.result, scenes)
        confidence = job.confidence or 0
        if any(len(image.scores) for image in found):
            notes.append(Note("A layer lacks the boxes under its confidence, so its AP is lower than its model's."))
            report(notes[-1])
    else:
        detector = OnnxDetector(job.model or suited_model(typical_pixel_size_m(scenes)), job.device)
        name, confidence = detector.card.name, job.confidence or detector.card.confidence
        found = search_scenes(scenes, detector, report, min(confidence, LOWEST_CONFIDENCE))
    tables = score_tables(found, confidence, job.shortest_px)
    tables["megapixels"] = round(sum(scene.area.area for scene in scenes) / 1e6, 3)
    if job.report:
        from .report import Scored, write_report

        pictured = scenes if all(pair.raster for pair in job.labelled.pairs) else []
        with saving(job.report, PAGES) as path:
            write_report(path, f"Scores of {name}", pictured, [Scored("Found", found, tables, job.shortest_px)], notes)
    report(Answer(tables))
    return tables


def _read_result(result: str, scenes: Sequence[Scene]) -> tuple[list[Scene], list[Comparison]]:
    """The scenes, narrowed to what was searched, and the result's ships on each."""
    from .datasets.layers import ShipLayer
    from .datasets.pairs import statuses
    from .datasets.rasters import open_raster

    shared = None if Path(result).is_dir() and Path(result).suffix != ".gdb" else ShipLayer(result)
    known, narrowed, found, placed_any = list(class_counts(scenes)), [], [], False
    for scene in scenes:
        layer = shared or ShipLayer(str(Path(result) / f"{Path(scene.name).stem}.gpkg"))
        raster = open_raster(scene.source.path)
        if (searched := layer.area(SEARCHED_LAYER, raster)) is not None:
            searched = shapely.transform(searched, scene.grid.from_raster)
            scene = replace(scene, complete=scene.area.intersection(searched))
        placed = layer.place(raster, scene.grid)
        kept = statuses(layer)[placed.rows] != "rejected"
        # A ship that an analyst drew has no score, and is as sure as can be.
        scores = np.nan_to_num(layer.table.numbers("confidence", "score"), nan=1)[placed.rows][kept]
        classes = respell(layer.table.texts("class"), known)[placed.rows][kept]
        narrowed.append(scene)
        found.append(compare(scene, placed.boxes[kept], scores, classes))
        placed_any |= bool(len(placed.rows)) or not layer.drawn.any()
    if not placed_any or all(scene.area.is_empty for scene in narrowed):
        raise LayerError(
            f"{result} does not overlap the labelled imagery. Check its CRS, and that it is of this place."
        )
    return narrowed, found
