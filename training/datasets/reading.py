"""Scenes that were read, with an account of every label that is not used as a ship."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ...engine.boxes import ANGLE, LENGTH, WIDTH
from ...engine.protocol import Note
from ..scenes import Scene

UPRIGHT = 0.01  # radians


@dataclass
class Reading:
    scenes: list[Scene] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)  # by reason
    ignored: Counter[str] = field(default_factory=Counter)  # kept as neither ship nor background, by reason
    notes: list[Note] = field(default_factory=list)

    @property
    def ships(self) -> int:
        return sum(scene.ships for scene in self.scenes)

    def account(self) -> Iterator[Note]:
        rejected = sum(len(scene.rejected) for scene in self.scenes)
        images = f"{len(self.scenes):,} image{'s' * (len(self.scenes) != 1)}"
        yield Note(f"{self.ships:,} ships used, in {images}" + f"; {rejected:,} rejected, as no ship" * bool(rejected))
        for reason, count in (+self.ignored).most_common():
            yield Note(f"{count:,} ignored, as neither ship nor background: {reason}")
        for reason, count in (+self.skipped).most_common():
            yield Note(f"{count:,} skipped: {reason}")
        yield from self.notes
        boxes = np.concatenate([scene.boxes[~scene.difficult] for scene in self.scenes])
        upright = np.abs(np.sin(2 * boxes[:, ANGLE])) < 2 * UPRIGHT
        if len(boxes) >= 20 and upright.all() and np.median(boxes[:, LENGTH] / boxes[:, WIDTH]) < 2.5:
            yield Note("The labels are all upright and squat. Ships need boxes turned along the hull.", warning=True)
