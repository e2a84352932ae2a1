"""Scores of detections against labels, on exact rotated overlap, by COCO's rules with no cap on detections."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely

from .boxes import ANGLE, LENGTH, Array, areas, envelope_shapes, iou

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)
HIT, FALSE_ALARM, IGNORED = 1, 0, -1
SIZES_PX2 = {"small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, np.inf)}

Selector = Callable[[Array], Array]  # from boxes to which of them count


class Comparison(NamedTuple):
    """One image's detections beside its labels."""

    boxes: Array
    scores: Array
    classes: Array
    truth: Array
    difficult: Array
    true_classes: Array  # empty text where a label has none


@dataclass(frozen=True)
class Scores:
    ships: int
    ap50: float
    ap50_95: float
    ar50_95: float
    best_f1: float
    best_confidence: float
    precision: float  # this and all below are at the given confidence
    recall: float
    f1: float
    false_alarms: int
    length_error: float | None  # the median over the hits, as a share of the true length
    axis_error_deg: float | None


def match(image: Comparison) -> Array:
    """For each threshold (rows) and detection (columns), the label that it found, or -1."""
    found, true = shapely.STRtree(envelope_shapes(image.truth)).query(envelope_shapes(image.boxes))
    overlap = iou(image.boxes[found], image.truth[true])
    # The best-scored detection chooses first, and prefers a ship that counts.
    order = np.lexsort((-overlap, image.difficult[true], found, -image.scores[found]))
    partners = np.full((len(IOU_THRESHOLDS), len(image.boxes)), -1)
    for row, threshold in zip(partners, IOU_THRESHOLDS):
        pairs = order[overlap[order] >= threshold]
        chosen: dict[int, int] = {}
        taken = set()
        for detection, label in zip(found[pairs].tolist(), true[pairs].tolist()):
            if detection not in chosen and label not in taken:
                chosen[detection] = label
                taken.add(label)
        row[list(chosen)] = list(chosen.values())
    return partners


class Ranking:
    """The detections of several images, best first, each with its outcome at each threshold."""

    def __init__(self, images: Sequence[Comparison], counts: Selector | None = None) -> None:
        """Labels that `counts` leaves out are difficult, and false alarms that it leaves out are ignored."""
        if counts:
            images = [image._replace(difficult=image.difficult | ~counts(image.truth)) for image in images]
        every = Comparison(*map(np.concatenate, zip(*images)))
        self.truth, self.difficult = every.truth, every.difficult
        self.ships = int(np.count_nonzero(~self.difficult))
        self.truth_images = np.repeat(np.arange(len(images)), [len(image.truth) for image in images])
        starts = np.cumsum([0, *(len(image.truth) for image in images)])
        partners = np.concatenate([np.where((own := match(i)) < 0, -1, own + s) for i, s in zip(images, starts)], 1)

        order = np.argsort(-every.scores, kind="stable")
        self.boxes, self.scores, self.partners = every.boxes[order], every.scores[order], partners[:, order]
        self.images = np.repeat(np.arange(len(images)), [len(image.boxes) for image in images])[order]
        self.outcomes = np.append(np.where(self.difficult, IGNORED, HIT), FALSE_ALARM)[self.partners]
        if counts:
            self.outcomes[(self.outcomes == FALSE_ALARM) & ~counts(self.boxes)] = IGNORED

    def curves(self) -> tuple[Array, Array, Array]:
        """Precision, recall and F1 at IoU 0.5, as the confidence falls to each detection's score."""
        precision, recall = precision_and_recall(self.outcomes[0], self.ships)
        return precision, recall, 2 * precision * recall / np.maximum(precision + recall, 1e-12)

    def score(self, confidence: float) -> Scores:
        ap = [average_precision(outcomes, self.ships) for outcomes in self.outcomes]
        # A first place for "nothing reported" gives every confidence a place on the curves.
        precision, recall, f1 = (np.concatenate([[0], curve]) for curve in self.curves())
        at = np.count_nonzero(self.scores >= confidence)
        hits = np.flatnonzero(self.outcomes[0, :at] == HIT)
        found, true = self.boxes[hits], self.truth[self.partners[0, hits]]
        turns = np.degrees(np.abs((found[:, ANGLE] - true[:, ANGLE] + np.pi / 2) % np.pi - np.pi / 2))
        return Scores(
            ships=self.ships,
            ap50=ap[0],
            ap50_95=float(np.mean(ap)),
            ar50_95=float(np.count_nonzero(self.outcomes == HIT, 1).mean() / max(self.ships, 1)),
            best_f1=float(f1.max()),
            best_confidence=float(np.concatenate([[1], self.scores])[f1.argmax()]),
            precision=float(precision[at]),
            recall=float(recall[at]),
            f1=float(f1[at]),
            false_alarms=int(np.count_nonzero(self.outcomes[0, :at] == FALSE_ALARM)),
            length_error=float(np.median(np.abs(found[:, LENGTH] / true[:, LENGTH] - 1))) if len(hits) else None,
            axis_error_deg=float(np.median(turns)) if len(hits) else None,
        )


def precision_and_recall(outcomes: Array, ships: float, weights: Array | int = 1) -> tuple[Array, Array]:
    hits, alarms = (np.cumsum((outcomes == kind) * weights) for kind in (HIT, FALSE_ALARM))
    return hits / np.maximum(hits + alarms, 1), hits / max(ships, 1)


def average_precision(outcomes: Array, ships: float, weights: Array | int = 1) -> float:
    """Of outcomes in order of score. `weights` counts each of them that many times."""
    precision, recall = precision_and_recall(outcomes, ships, weights)
    envelope = np.append(np.maximum.accumulate(precision[::-1])[::-1], 0)
    return float(envelope[np.searchsorted(recall, RECALLS)].mean())


def at_least(length_px: float) -> Selector:
    return lambda boxes: boxes[:, LENGTH] >= length_px


def score_by_size(images: Sequence[Comparison], confidence: float, counts: Selector) -> dict[str, Scores]:
    """For each of COCO's sizes that has a ship."""

    def sized(least: float, most: float) -> Selector:
        return lambda boxes: (areas(boxes) >= least) & (areas(boxes) <= most) & counts(boxes)

    table = {size: Ranking(images, sized(*limits)).score(confidence) for size, limits in SIZES_PX2.items()}
    return {size: scores for size, scores in table.items() if scores.ships}


def score_by_class(images: Sequence[Comparison], confidence: float, counts: Selector) -> dict[str, Scores]:
    """For each labelled class. A detection on a ship whose class is not known is neither right nor wrong."""

    def of_class(image: Comparison, name: str) -> Comparison:
        found, unknown = image.classes == name, image.true_classes == ""
        true = unknown | (image.true_classes == name)
        labels = image.truth[true], (image.difficult | unknown)[true], image.true_classes[true]
        return Comparison(image.boxes[found], image.scores[found], image.classes[found], *labels)

    names = sorted({name for image in images for name in image.true_classes[~image.difficult].tolist()} - {""})
    return {name: Ranking([of_class(image, name) for image in images], counts).score(confidence) for name in names}
