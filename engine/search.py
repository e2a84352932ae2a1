"""The search itself: windows at each scale, coarsest first, merged as the finest scale moves down."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import shapely

from . import coverage
from .boxes import LENGTH, WIDTH, Array, corners, envelopes
from .detections import no_detections
from .detectors import Detector
from .detectors.layouts import ship_labels
from .grid import Grid
from .levels import Level, PixelSource, has_data
from .merge import WEAKEST_RIVAL, fuse, settle
from .scales import LONGEST_SHIP_M, SURE_LENGTH
from .windows import ALIGN_PX, Window, cores

HALO_PX = 64
SEAM_SLACK_PX = 16  # two windows may each place a centre on the other's side of the seam
HANDOVER = 0.75  # a coarser scale reports ships from this share of the longest that the finer one knows
READ_COST = 0.15  # of a source pixel, against a pixel through the network


class Step(NamedTuple):
    level: Level
    core: Window
    shortest_px: float  # on the grid


@dataclass
class SearchState:
    """All that a search needs to carry on. Coordinates are those of the grid."""

    steps_done: int = 0
    pending: Array = field(default_factory=no_detections)
    searched: list[shapely.Geometry] = field(default_factory=list)


class Search:
    def __init__(
        self,
        source: PixelSource,
        grid: Grid,
        detector: Detector,
        scales: Sequence[float],
        confidence: float,
        area: shapely.Geometry | None = None,
        candidates: float | None = None,
    ) -> None:
        """It also yields boxes from the score `candidates` up to the confidence."""
        self._lowest = min(candidates or confidence, confidence)
        self.grid, self.detector, self.confidence, self.area = grid, detector, confidence, area
        self.halo_px = min(HALO_PX, detector.window_px // 4 // ALIGN_PX * ALIGN_PX)
        self._labels = ship_labels(detector.card)
        ordered = sorted(set(scales))
        self.finest = ordered[-1]
        self.steps: list[Step] = []
        for scale, finer in zip(ordered, [*ordered[1:], math.inf]):
            level = Level(source, grid, scale)
            shortest_px = HANDOVER * detector.card.ship_length_px[1] / finer
            self.steps += [Step(level, core, shortest_px) for core in self._cores(level)]
        costs = np.cumsum([0] + [step.core.area * (1 + READ_COST / step.level.scale**2) for step in self.steps])
        self.cost_px = float(costs[-1])
        self._done_after = costs / max(costs[-1], 1)

    def fraction_done(self, state: SearchState) -> float:
        return float(self._done_after[state.steps_done])

    def run(self, state: SearchState) -> Iterator[Array]:
        """Advance `state` a window at a time, yielding the ships that have become final."""
        while state.steps_done < len(self.steps):
            step = self.steps[state.steps_done]
            found, searched = self._search_core(step.level, step.core)
            if step.level is not self.steps[0].level:
                found["cut"] |= found["box"][:, LENGTH] > SURE_LENGTH * self.detector.card.ship_length_px[1]
            found["box"][:, :4] /= step.level.scale
            state.pending = np.concatenate([state.pending, found[self._plausible(found["box"], step)]])
            if step.level.scale == self.finest:
                state.searched += [shapely.transform(part, lambda points: points / self.finest) for part in searched]
            state.steps_done += 1
            if state.steps_done == len(self.steps) or self.steps[state.steps_done].level is not step.level:
                step.level.release()

            ships = no_detections()
            if (frontier_y := self._frontier(step, state.steps_done)) is not None:
                ships, state.pending = settle(state.pending, frontier_y, self.confidence)
                state.searched = [shapely.union_all(state.searched).simplify(0)]
            yield ships if self.area is None else ships[shapely.intersects_xy(self.area, *ships["box"][:, :2].T)]

    def _cores(self, level: Level) -> list[Window]:
        side_px = self.detector.window_px - 2 * self.halo_px
        if self.area is None:
            fits = max(level.extent.width, level.extent.height) <= self.detector.window_px
            return [level.extent] if fits else cores(level.extent, side_px)
        area = shapely.transform(self.area, lambda points: points * level.scale)
        region = Window.around(area.bounds).clipped(level.extent)
        level.expect(region.grown(self.halo_px + 2 * ALIGN_PX))
        shapely.prepare(area)
        return [core for core in cores(region, side_px) if area.intersects(shapely.box(*core))]

    def _frontier(self, step: Step, following: int) -> float | None:
        """At the end of a row of the finest scale: the height above which nothing more can be found."""
        if following == len(self.steps):
            return math.inf
        next_top = self.steps[following].core.top
        if step.level.scale == self.finest and next_top > step.core.top:
            return (next_top - 2 * self.halo_px - SEAM_SLACK_PX) / self.finest
        return None

    def _plausible(self, boxes: Array, step: Step) -> Array:
        length_m = boxes[:, LENGTH] * (self.grid.pixel_size_m or 0)
        plausible: Array = (boxes[:, LENGTH] >= step.shortest_px) & (length_m <= 1.2 * LONGEST_SHIP_M)
        return plausible

    def _search_core(self, level: Level, core: Window) -> tuple[Array, list[shapely.Geometry]]:
        window = core.grown(self.halo_px).clipped(level.extent)
        pixels = level.read(window)
        present = has_data(pixels)
        if not present[core.slices_in(window)].any():
            return no_detections(), []
        found = self.detector.detect(pixels, self._lowest * WEAKEST_RIVAL)
        if len(found) >= self.detector.most_detections and max(core.width, core.height) > 2 * ALIGN_PX:
            # The model's own list is full, so there may be more: look at a smaller part at a time.
            halves = cores(core, max(core.width, core.height) // 2 + ALIGN_PX // 2)
            found = np.concatenate([self._search_core(level, part)[0] for part in halves])
        else:
            found = found[np.isin(found["label"], self._labels) & (found["box"][:, WIDTH] > 0.5)]
            found = fuse(found)
            # Now, so that a box which will not be reported cannot displace one that would.
            found = self._place(found[found["score"] >= self._lowest], present, window, core, level.extent)
        return found, [coverage.outline(present[core.slices_in(window)], core)]

    @staticmethod
    def _place(found: Array, present: Array, window: Window, core: Window, extent: Window) -> Array:
        """Keep the boxes that this core answers for, flag those that are cut, and move them to the level."""
        boxes = found["box"]
        x, y = np.floor(corners(boxes * (1, 1, 0.5, 0.5, 1))).astype(int).T
        on_data = present[y.clip(0, window.height - 1), x.clip(0, window.width - 1)].any(0)
        found["truncated"] = coverage.cut_by_gap(boxes, present)
        boxes[:, :2] += window[:2]

        outwards = np.array([-1, -1, 1, 1])
        seams = np.array(window) != np.array(extent)
        found["cut"] = (((envelopes(boxes) - window) * outwards > -2) & seams).any(1)
        # The corners of a slanting box stand clear of the hull, so the raster's edge must reach further in.
        hull = envelopes(boxes * (1, 1, 1, 0.5, 1))
        found["truncated"] |= ((hull - extent) * outwards > -1.5).any(1)
        mine = ((np.tile(boxes[:, :2], 2) - core) * outwards <= SEAM_SLACK_PX).all(1)
        return found[mine & on_data]
