"""One window of a search, from pixels to merged boxes: the gate, the detector, then the second look."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
import shapely

from . import coverage
from .boxes import LENGTH, WIDTH, Array, corners, envelopes
from .detections import no_detections
from .detectors import Detector
from .detectors.layouts import ship_labels
from .levels import has_data
from .merge import WEAKEST_RIVAL, fuse
from .patches import CELL_PX, LONG_SHIP_PX, detect_in_patches, grown, open_cells
from .windows import ALIGN_PX, OUTWARDS, Window, cores, within

SEAM_SLACK_PX = 16  # two windows may each place a centre on the other's side of the seam
MOST_PROMOTION = 3  # times its score that a second look may give a box; so weaker ones need none
WEAKEST_LOOKED_AT = 0.02
# Shares of the gate's threshold, with margins in cells. A window gets the most careful that is cheap there.
CAREFUL = ((0.2, 4), (0.3, 2))
GATE_REACHES_PX = (SEAM_SLACK_PX, 48)  # beyond the core, for any ship and for a long one
CHEAP_PX = 160_000
COARSE_SHARE = 0.45  # the highest share at a coarse scale or in large pixels, where the gate is less sure
LEAST_GROWN = 0.8  # of the shortest length that a level reports; a second look may lengthen a box


@dataclass(frozen=True)
class View:
    """Pixels of a level, and the part that they answer for."""

    pixels: Array
    window: Window
    core: Window
    extent: Window  # of the level
    shortest_px: float  # that this level reports
    coarse: bool  # its pixels may be large on the ground


class Examiner:
    def __init__(self, detector: Detector, lowest: float, halo_px: int, dense: bool) -> None:
        self.detector, self.lowest, self.halo_px = detector, lowest, halo_px
        self._gate = None if dense else detector.gate
        self._labels = ship_labels(detector.card)
        self._weakest = max(lowest / MOST_PROMOTION, WEAKEST_LOOKED_AT) if detector.second_look else lowest

    def __call__(self, view: View) -> tuple[Array, list[shapely.Geometry]]:
        """The boxes that the core answers for, in the level's pixels, and the part of it that had imagery."""
        present = has_data(view.pixels)
        in_core = present[view.core.slices_in(view.window)]
        if not in_core.any():
            return no_detections(), []
        return self._ships(view, present), [coverage.outline(in_core, view.core)]

    def _ships(self, view: View, present: Array) -> Array:
        found, core = self._detect(view), view.core
        if len(found) >= self.detector.most_detections and max(core.width, core.height) > 2 * ALIGN_PX:
            # The model's own list is full, so there may be more: look at a smaller part at a time.
            halves = cores(core, max(core.width, core.height) // 2 + ALIGN_PX // 2)
            return np.concatenate([self._ships(*self._narrowed(view, present, half)) for half in halves])
        found = fuse(found[np.isin(found["label"], self._labels) & (found["box"][:, WIDTH] > 0.5)])
        in_core = within(np.tile(found["box"][:, :2] + view.window[:2], 2), np.array([core.grown(SEAM_SLACK_PX)]))
        found = found[(found["score"] >= self._weakest) & in_core]
        found = found[found["box"][:, LENGTH] >= LEAST_GROWN * view.shortest_px]
        if self.detector.second_look and len(found):
            scores = found["score"]
            found = self.detector.second_look(view.pixels, found)
            found["score"] = np.minimum(found["score"], MOST_PROMOTION * scores)
        # Now, so that a box which will not be reported cannot displace one that would.
        return _placed(found[found["score"] >= self.lowest], present, view)

    def _detect(self, view: View) -> Array:
        confidence = self._weakest * WEAKEST_RIVAL
        if self._gate is None:
            return self.detector.detect(view.pixels, confidence)
        scores, threshold = self._gate(view.pixels), self.detector.card.gate_threshold
        for share, margin in (*CAREFUL, (COARSE_SHARE if view.coarse else 1, 1)):
            opened = _open_for_core(scores, share * threshold, view)
            if grown(opened, margin).sum() * CELL_PX**2 <= CHEAP_PX:
                break
        return detect_in_patches(self.detector, view.pixels, opened, margin, confidence, view.shortest_px)

    def _narrowed(self, view: View, present: Array, core: Window) -> tuple[View, Array]:
        window = core.grown(self.halo_px).clipped(view.window)
        part = window.slices_in(view.window)
        return replace(view, pixels=view.pixels[part], window=window, core=core), present[part]


def _open_for_core(scores: Array, threshold: float, view: View) -> Array:
    """A ship that the core answers for may open the gate only at an end that lies outside it."""
    opened = np.zeros(scores.shape[1:], bool)
    for each, reach_px in list(zip(scores, GATE_REACHES_PX))[view.shortest_px >= LONG_SHIP_PX :]:
        rows, columns = view.core.grown(reach_px).clipped(view.window).slices_in(view.window)
        near = tuple(slice(side.start // CELL_PX, math.ceil(side.stop / CELL_PX)) for side in (rows, columns))
        opened[near] |= open_cells(each, threshold)[near]
    return opened


def _placed(found: Array, present: Array, view: View) -> Array:
    """Drop the boxes that lie on no data, flag those that are cut, and move them to the level."""
    boxes, window = found["box"], view.window
    x, y = np.floor(corners(boxes * (1, 1, 0.5, 0.5, 1))).astype(int).T
    on_data = present[y.clip(0, window.height - 1), x.clip(0, window.width - 1)].any(0)
    found["truncated"] = coverage.cut_by_gap(boxes, present)
    boxes[:, :2] += window[:2]

    seams = np.array(window) != np.array(view.extent)
    found["cut"] = (((envelopes(boxes) - window) * OUTWARDS > -2) & seams).any(1)
    # The corners of a slanting box stand clear of the hull, so the raster's edge must reach further in.
    hull = envelopes(boxes * (1, 1, 1, 0.5, 1))
    found["truncated"] |= ((hull - view.extent) * OUTWARDS > -1.5).any(1)
    return found[on_data]
