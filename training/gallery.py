"""Small pictures of hits, misses and false alarms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..engine.boxes import LENGTH, Array
from ..engine.chips import draw_chip
from ..engine.metrics import FALSE_ALARM, HIT, Ranking
from .scenes import Scene

CHIPS = 14  # of each kind
CHIP_PX = 128
LABEL, DETECTION = (60, 255, 120), (255, 64, 200)


class Chip(NamedTuple):
    jpeg: bytes
    scene: str
    caption: str


class Gallery(NamedTuple):
    title: str
    total: int
    chips: list[Chip]


def galleries(scenes: Sequence[Scene], ranking: Ranking, confidence: float) -> list[Gallery]:
    """Hits and misses spread over their range, and the surest false alarms."""
    shown = ranking.scores >= confidence
    hits, alarms = (np.flatnonzero(shown & (ranking.outcomes[0] == kind)) for kind in (HIT, FALSE_ALARM))
    misses = np.setdiff1d(np.flatnonzero(~ranking.difficult), ranking.partners[0, hits])
    misses = misses[np.argsort(-ranking.truth[misses, LENGTH])]
    weak_scores = dict(zip(ranking.partners[0].tolist(), ranking.scores.tolist()))

    def chip(image: int, box: Array, caption: str) -> Chip:
        labels, found = ranking.truth[ranking.truth_images == image], ranking.boxes[shown & (ranking.images == image)]
        scene = scenes[image]
        picture = draw_chip(scene.pixels, scene.grid, box, CHIP_PX, {LABEL: labels, DETECTION: found})
        return Chip(picture, scene.name, caption)

    def detection(index: int) -> Chip:
        return chip(ranking.images[index], ranking.boxes[index], f"{ranking.scores[index]:.2f}")

    def miss(index: int) -> Chip:
        caption = f"scored {weak_scores[index]:.2f}" if index in weak_scores else "no matching box"
        return chip(ranking.truth_images[index], ranking.truth[index], caption)

    def spread(indices: Array) -> Array:
        return indices[np.linspace(0, len(indices) - 1, min(CHIPS, len(indices))).astype(int)]

    return [
        Gallery("Hits", len(hits), list(map(detection, spread(hits)))),
        Gallery("Misses", len(misses), list(map(miss, spread(misses)))),
        Gallery("False alarms", len(alarms), list(map(detection, alarms[:CHIPS]))),
    ]
