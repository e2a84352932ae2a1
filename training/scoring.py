"""Labelled scenes through the engine's own search, and the tables of scores that come of it."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import numpy as np
import shapely

from ..engine.boxes import Array
from ..engine.detections import no_detections
from ..engine.detectors import Detector
from ..engine.metrics import Comparison, Ranking, Scores, at_least, score_by_class, score_by_size
from ..engine.protocol import Event, Progress, Report
from ..engine.scales import plan_scales
from ..engine.search import Search, SearchState
from .datasets.classes import class_counts, respell
from .scenes import UNKNOWN_CLASS, Scene

LOWEST_CONFIDENCE = 0.02


def search_scenes(
    scenes: Sequence[Scene], detector: Detector, report: Report, lowest: float = LOWEST_CONFIDENCE, dense: bool = False
) -> list[Comparison]:
    comparisons, known, ships = [], list(class_counts(scenes)), 0
    shares = np.cumsum([0, *(scene.area.area for scene in scenes)])
    for index, scene in enumerate(scenes):
        found = [no_detections()]
        if not scene.area.is_empty:
            area = None if scene.complete is None and scene.visible is None else scene.area
            # The weaker boxes are candidates, so that they displace no ship that a default search would give.
            scales, confidence = plan_scales(scene.grid, detector.card), max(lowest, detector.card.confidence)
            search = Search(scene.pixels, scene.grid, detector, scales, confidence, area, lowest, dense)
            state = SearchState()
            for final in search.run(state):
                found.append(final)
                ships += int(np.count_nonzero(final["score"] >= detector.card.confidence))
                done = np.interp(search.fraction_done(state), (0, 1), shares[index : index + 2])
                report(Progress(float(done / shares[-1]), ships, None))
        every = np.concatenate(found)
        classes = respell(np.array(detector.card.classes), known)[every["label"]]
        comparisons.append(compare(scene, every["box"], every["score"], classes))
    return comparisons


def search_seconds(scenes: Sequence[Scene], detector: Detector, trial_seconds: float) -> float:
    """How long `search_scenes` should take, from a short trial on scenes at random."""
    shuffled = [scenes[index] for index in np.random.default_rng(0).permutation(len(scenes))]
    started, done = time.monotonic(), 1.0

    def stop_in_time(event: Event) -> None:
        nonlocal done
        if isinstance(event, Progress) and event.fraction and time.monotonic() > started + trial_seconds:
            done = event.fraction
            raise TimeoutError

    with suppress(TimeoutError):
        search_scenes(shuffled, detector, stop_in_time, lowest=1)
    return (time.monotonic() - started) / done


def compare(scene: Scene, boxes: Array, scores: Array, classes: Array) -> Comparison:
    """Only within the area whose labels are complete."""
    inside = shapely.intersects_xy(scene.area, *boxes[:, :2].T)
    return Comparison(boxes[inside], scores[inside], classes[inside], scene.boxes, ~scene.counted, scene.classes)


def score_tables(images: Sequence[Comparison], confidence: float, shortest_px: float = 0) -> dict[str, Any]:
    """The scores of finding ships of any class, and under `by_size` and `by_class` those of each group."""
    counts = at_least(shortest_px)
    named = {name for image in images for name in image.true_classes.tolist()} - {UNKNOWN_CLASS}
    given = {name for image in images for name in image.classes.tolist()}
    # A detector that gives one name to everything has no classes to be scored on.
    by_class = score_by_class(images, confidence, counts) if len(named) == 1 or len(given) > 1 else {}
    return {
        "confidence": confidence,
        **rounded(Ranking(images, counts).score(confidence)),
        "by_size": {size: rounded(scores) for size, scores in score_by_size(images, confidence, counts).items()},
        "by_class": {name: rounded(scores) for name, scores in by_class.items() if named & given},
    }


def rounded(scores: Scores) -> dict[str, Any]:
    return {key: value and round(value, 4) for key, value in asdict(scores).items()}
