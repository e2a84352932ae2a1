"""Made-up quays, deck cargo and cranes. Few labelled ships lie at a working quay, where a hull looks most like land.

`along` and `inland` give each pixel's place from the quay's edge, and `length_px` is that of the ships there.
"""

from __future__ import annotations

import numpy as np

from ..engine.boxes import LENGTH, WIDTH, Array
from .crops import log_uniform
from .sea import blend, offsets_from


def add_quay(sea: Array, land: Array, along: Array, inland: Array, length_px: float, rng: np.random.Generator) -> None:
    """A shore or a pier, with a paved strip at its edge."""
    depth = length_px * log_uniform(0.06, 0.5, rng) if rng.random() < 0.4 else np.inf
    from_edge = np.minimum(inland, depth - inland)
    if rng.random() < 0.4:
        from_edge = np.minimum(from_edge, length_px * rng.uniform(0.3, 1) - along)
    paving = rng.uniform(70, 210) * rng.normal(1, 0.04, 3).astype(np.float32)
    ground = land.astype(np.float32)
    blend(ground, paving, (length_px * rng.uniform(0, 0.2) - from_edge).clip(0, 1) * rng.uniform(0.3, 0.9))
    blend(sea, ground, from_edge + 0.5)


def add_cargo(sea: Array, land: Array, box: Array, rng: np.random.Generator) -> None:
    """Cover part of a deck with what lies on land. The ends and the rails still show."""
    along, across = offsets_from(box, len(sea))
    half = rng.uniform(0.1, 0.3)
    inside = half * box[LENGTH] - np.abs(along - rng.uniform(-1, 1) * (0.38 - half) * box[LENGTH])
    blend(sea, land, np.minimum(inside, rng.uniform(0.22, 0.38) * box[WIDTH] - np.abs(across)))


def add_cranes(sea: Array, along: Array, inland: Array, length_px: float, rng: np.random.Generator) -> None:
    """Booms that reach from the quay over the berths, with their shadows."""
    colour, reach = rng.uniform(60, 255, 3).astype(np.float32), length_px * rng.uniform(0.12, 0.3)
    lean, shadow_px = rng.normal(0, 0.3) * rng.integers(2), rng.normal(0, 0.05) * length_px
    for place in rng.uniform(-0.4, 0.4, rng.integers(1, 5)) * len(sea):
        for paint, shift, most in ((0 * colour, shadow_px, 0.4), (colour, 0, 1)):
            boom = 0.5 + 0.012 * length_px - np.abs(along + lean * inland - place - shift)
            blend(sea, paint, np.minimum(boom, reach - np.abs(inland)).clip(max=most))
