"""How readily a gate must open, so that it passes the ships that a model was trained on."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..engine.boxes import LENGTH, Array, envelopes
from ..engine.detectors.sessions import open_session
from ..engine.patches import CELL_PX
from ..engine.scales import STEP
from .crops import SHORTEST_SHIP_PX, Crop, Spot, paint, placement
from .streaming import WorkingScene

MOST_SHIPS = 1500
SIDE_PX = 256
# The shares of labels that may fall under the threshold. Of a large set's faintest, the detector finds few either.
LOST_OF_OWN, LOST_OF_NEW = 0.02, 0.005
USELESS_THRESHOLD = 0.002  # it would open everywhere


def gate_threshold(gate: bytes, scenes: Sequence[WorkingScene], longest_px: float, lost: float) -> float:
    """0 if the gate does not know these ships."""
    scores = ship_scores(gate, scenes, longest_px)
    threshold = float(np.quantile(scores, lost, method="lower")) if len(scores) else 0
    return math.floor(threshold * 1000) / 1000 if threshold > USELESS_THRESHOLD else 0


def ship_scores(gate: bytes, scenes: Sequence[WorkingScene], longest_px: float) -> Array:
    """The gate's best score on each of a sample of ships, at the scale that would report it."""
    session, rng, scores = open_session(gate), np.random.default_rng(0), []
    ships = [
        (scene, box) for scene in scenes for box in scene.boxes[~scene.difficult] if box[LENGTH] >= SHORTEST_SHIP_PX
    ]
    for index in np.sort(rng.permutation(len(ships))[:MOST_SHIPS]):
        scene, box = ships[index]
        steps = max(math.ceil(math.log(box[LENGTH] / longest_px, STEP)), 0)
        crop, spot = Crop.empty(SIDE_PX), Spot(0, box[:2], STEP**-steps)
        centre = SIDE_PX / 2 + rng.uniform(0, CELL_PX, 2)
        paint(crop, scene, spot, placement(spot, centre, 0, flip=False), longest_px)
        bounds = envelopes(np.array([[*centre, *box[2:4] * spot.scale, box[4]]]))[0]
        left, top, right, bottom = (bounds // CELL_PX).astype(int).clip(0)
        cells = session.run(None, {"pixels": crop.pixels})[0]
        scores.append(cells[min(steps, 1), top : bottom + 1, left : right + 1].max())
    return np.array(scores)
