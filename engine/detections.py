"""Detections are rows of a structured array, so they slice, join and serialise as one value."""

from __future__ import annotations

import numpy as np

from .boxes import Array, canonical

DETECTION = np.dtype(
    [
        ("box", "<f8", 5),
        ("score", "<f8"),
        ("label", "<i4"),
        ("cut", "?"),  # by a window's edge or the network's reach, so another window or scale may see it whole
        ("truncated", "?"),  # by the edge of the imagery
    ]
)


def make_detections(boxes: Array, scores: Array, labels: Array | int = 0) -> Array:
    detections = np.zeros(len(scores), DETECTION)
    detections["box"], detections["score"], detections["label"] = canonical(boxes), scores, labels
    return detections


def no_detections() -> Array:
    return np.zeros(0, DETECTION)
