"""Small pictures of hits, misses and false alarms."""

from __future__ import annotations

import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from ..engine.boxes import LENGTH, Array, corners
from ..engine.levels import Level
from ..engine.metrics import FALSE_ALARM, HIT, Ranking
from ..engine.windows import Window
from .scenes import Scene

CHIPS = 14  # of each kind
CHIP_PX = 128
MOST_ZOOM = 4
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
        return Chip(_draw(scenes[image], box, labels, found), scenes[image].name, caption)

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


def _draw(scene: Scene, box: Array, labels: Array, found: Array) -> bytes:
    zoom = min(0.6 * CHIP_PX / box[LENGTH], MOST_ZOOM)
    left, top = (box[:2] * zoom - CHIP_PX / 2).astype(int).tolist()
    level, window = Level(scene.pixels, scene.grid, zoom), Window(left, top, left + CHIP_PX, top + CHIP_PX)
    inside = window.clipped(level.extent)
    image = Image.new("RGB", (CHIP_PX, CHIP_PX))
    if inside.area:
        level.expect(inside)
        image.paste(Image.fromarray(level.read(inside)), (inside.left - left, inside.top - top))
    pen = ImageDraw.Draw(image)
    for boxes, colour in ((labels, LABEL), (found, DETECTION)):
        near = np.abs(boxes[:, :2] - box[:2]).max(1) < CHIP_PX / zoom + boxes[:, LENGTH]
        for outline in corners(boxes[near]) * zoom - (left, top):
            pen.polygon(outline.ravel().tolist(), outline=colour)
    content = io.BytesIO()
    image.save(content, "JPEG", quality=88, subsampling=0)
    return content.getvalue()
