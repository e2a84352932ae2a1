"""Scores of detections against labels, on exact rotated overlap."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely

from .boxes import LENGTH, Array, envelope_shapes, iou

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
HIT, FALSE_ALARM, IGNORED = 1, 0, -1


class Comparison(NamedTuple):
    """One image's detections beside its labels."""

    boxes: Array
    scores: Array
    truth: Array
    difficult: Array


@dataclass(frozen=True)
class Scores:
    ships: int
    ap50: float
    ap50_95: float
    precision: float  # this and the next three are at the given confidence
    recall: float
    f1: float
    false_alarms: int
    best_f1: float
    best_confidence: float


def match(image: Comparison, thresholds: Array = IOU_THRESHOLDS) -> Array:
    """HIT, FALSE_ALARM or IGNORED for each threshold (rows) and detection (columns)."""
    found, true = shapely.STRtree(envelope_shapes(image.truth)).query(envelope_shapes(image.boxes))
    overlap = iou(image.boxes[found], image.truth[true])
    # The best-scored detection chooses first, and prefers a ship that counts.
    order = np.lexsort((-overlap, image.difficult[true], found, -image.scores[found]))
    outcomes = np.full((len(thresholds), len(image.boxes)), FALSE_ALARM)
    for outcome, threshold in zip(outcomes, thresholds):
        taken = set()
        for pair in order[overlap[order] >= threshold]:
            if outcome[found[pair]] == FALSE_ALARM and true[pair] not in taken:
                outcome[found[pair]] = IGNORED if image.difficult[true[pair]] else HIT
                taken.add(true[pair])
    return outcomes


def score(images: Sequence[Comparison], confidence: float, shortest_px: float = 0) -> Scores:
    """Labels shorter than `shortest_px` count as difficult, and false alarms that short are ignored."""
    images = [image._replace(difficult=image.difficult | (image.truth[:, LENGTH] < shortest_px)) for image in images]
    outcomes = np.concatenate([match(image) for image in images], 1)
    short = np.concatenate([image.boxes[:, LENGTH] < shortest_px for image in images])
    outcomes[(outcomes == FALSE_ALARM) & short] = IGNORED
    scores = np.concatenate([image.scores for image in images])
    order = np.argsort(-scores, kind="stable")
    ships = sum(int(np.count_nonzero(~image.difficult)) for image in images)

    # A first column for "nothing reported" gives every confidence a place on the curve.
    scores = np.concatenate([[1], scores[order]])
    hits, alarms = (np.pad(outcomes[:, order] == kind, ((0, 0), (1, 0))).cumsum(1) for kind in (HIT, FALSE_ALARM))
    precision, recall = hits / np.maximum(hits + alarms, 1), hits / max(ships, 1)
    envelope = np.pad(np.maximum.accumulate(precision[:, ::-1], 1)[:, ::-1], ((0, 0), (0, 1)))
    ap = [best[np.searchsorted(reached, np.linspace(0, 1, 101))].mean() for best, reached in zip(envelope, recall)]
    f1 = 2 * hits[0] / np.maximum(hits[0] + alarms[0] + ships, 1)
    at = np.count_nonzero(scores >= confidence) - 1
    return Scores(
        ships=ships,
        ap50=float(ap[0]),
        ap50_95=float(np.mean(ap)),
        precision=float(precision[0, at]),
        recall=float(recall[0, at]),
        f1=float(f1[at]),
        false_alarms=int(alarms[0, at]),
        best_f1=float(f1.max()),
        best_confidence=float(scores[f1.argmax()]),
    )
