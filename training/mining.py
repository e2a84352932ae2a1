"""Hard negatives: a model's false alarms in its own training imagery. Random crops seldom find a car park."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from ..engine.boxes import polygons
from ..engine.detectors import Detector
from ..engine.protocol import Report
from .scenes import Scene
from .scoring import search_scenes

MINED_PX = 200e6  # beside all the scenes that have no ship
WEAKEST = 0.2
CLEAR_PX = 40  # nearer to a labelled ship, a box may be a boat that the labels lack


def fully_labelled(scenes: Sequence[Scene], most_px: float) -> list[int]:
    """The indices of some scenes at random in which every ship has a label."""
    order = [index for index in np.random.default_rng(0).permutation(len(scenes)) if not scenes[index].labelled_from_px]
    return order[: int(np.searchsorted(np.cumsum([scenes[index].area.area for index in order]), most_px)) + 1]


def with_false_alarms(scenes: Sequence[Scene], detector: Detector, report: Report) -> list[Scene]:
    """The scenes, with the detector's false alarms among their rejected boxes."""
    empty = [index for index, scene in enumerate(scenes) if not len(scene.boxes)]
    chosen, mined = sorted({*empty, *fully_labelled(scenes, MINED_PX)}), list(scenes)
    for index, found in zip(chosen, search_scenes([scenes[index] for index in chosen], detector, report, WEAKEST)):
        near = shapely.STRtree(polygons(found.truth)).query(polygons(found.boxes), "dwithin", CLEAR_PX)[0]
        alarms = np.delete(found.boxes, near, 0)
        mined[index] = replace(scenes[index], rejected=np.concatenate([scenes[index].rejected, alarms]))
    return mined
