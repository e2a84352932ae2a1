"""The search itself: windows at each scale, read in one pass, examined on several threads, and merged in order."""

from __future__ import annotations

import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import shapely

from .boxes import LENGTH, Array
from .detections import no_detections
from .detectors import Detector
from .examining import SEAM_SLACK_PX, Examiner, View
from .grid import Grid
from .levels import Level, PixelSource
from .merge import settle
from .reduced import ReducedLevel
from .scales import LONGEST_BOX_M, STEP, SURE_LENGTH
from .windows import ALIGN_PX, Window, cores

HALO_PX = 64
HANDOVER = 0.75  # a coarser scale reports ships from this share of the longest that the finer one knows
READ_COST = 0.15  # of a source pixel, against a pixel through the network
REDUCED_ROWS = (448, 256)  # in a core of the first reduced level, and of later ones; the ships under it wait for it
WIDEST_REDUCED_PX = 100_000
COARSE_FROM_M = 0.7
READ_AHEAD = 3  # windows, beyond those being examined


class Step(NamedTuple):
    level: Level | ReducedLevel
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
        dense: bool = False,
    ) -> None:
        """It also yields boxes from the score `candidates` up to the confidence. A `dense` one uses no gate."""
        self.grid, self.detector, self.confidence, self.area = grid, detector, confidence, area
        self.halo_px = min(HALO_PX, detector.window_px // 4 // ALIGN_PX * ALIGN_PX)
        self.examine = Examiner(detector, min(candidates or confidence, confidence), self.halo_px, dense)
        self.finest, self._coarsest = max(scales), min(scales)
        self._reduced: dict[Level | ReducedLevel, ReducedLevel] = {}  # by the level that feeds each
        self.steps = self._plan(source, sorted(set(scales), reverse=True))
        self._last_steps = {step.level: step for step in self.steps}
        reads = [READ_COST / step.level.scale**2 * isinstance(step.level, Level) for step in self.steps]
        costs = np.cumsum([0] + [step.core.area * (1 + read) for step, read in zip(self.steps, reads)])
        self._done_after = costs / max(costs[-1], 1)
        # Before each step, the height above which nothing more can be found.
        reaches = [(step.core.top - 2 * self.halo_px - SEAM_SLACK_PX) / step.level.scale for step in self.steps]
        self._frontiers = np.minimum.accumulate([math.inf, *reaches[::-1]])[::-1]

    def fraction_done(self, state: SearchState) -> float:
        return float(self._done_after[state.steps_done])

    def run(self, state: SearchState, glimpse: Callable[[Array], None] | None = None) -> Iterator[Array]:
        """Advance `state` a window at a time, yielding the ships that have become final.

        That waits for the coarser scales, so `glimpse` gets each window's likely ships at once.
        """
        for step, (found, searched) in self._examined(state.steps_done):
            if step.level.scale != self._coarsest:
                found["cut"] |= found["box"][:, LENGTH] > SURE_LENGTH * self.detector.card.ship_length_px[1]
            found["box"][:, :4] /= step.level.scale
            found = found[self._plausible(found["box"], step)]
            state.pending = np.concatenate([state.pending, found])
            if step.level.scale == self.finest:
                state.searched += [shapely.transform(part, lambda points: points / self.finest) for part in searched]
            state.steps_done += 1
            if glimpse:
                glimpse(self._in_area(found[~found["cut"] & (found["score"] >= self.confidence)]))

            ships, (before, frontier_y) = no_detections(), self._frontiers[state.steps_done - 1 : state.steps_done + 1]
            if frontier_y > max(before, 0):
                ships, state.pending = settle(state.pending, frontier_y, self.confidence)
                state.searched = [shapely.union_all(state.searched).simplify(0)]
            yield self._in_area(ships)

    def view(self, step: Step) -> View:
        level, window = step.level, step.core.grown(self.halo_px).clipped(step.level.extent)
        coarse = level.scale < self.finest or (self.grid.pixel_size_m or math.inf) > COARSE_FROM_M
        return View(level.read(window), window, step.core, level.extent, step.shortest_px * level.scale, coarse)

    def _examined(self, first: int) -> Iterator[tuple[Step, tuple[Array, list[shapely.Geometry]]]]:
        """In order. Reading stays on this thread, as a GDAL dataset serves one, and a JPEG only goes forward."""
        waiting: deque[tuple[Step, Future[tuple[Array, list[shapely.Geometry]]]]] = deque()
        threads = ThreadPoolExecutor(self.detector.threads)
        try:
            for step in self._needed_again(first):
                self._read(step)
            for step in self.steps[first:]:
                waiting.append((step, threads.submit(self.examine, self._read(step))))
                while waiting and (len(waiting) > self.detector.threads + READ_AHEAD or waiting[0][1].done()):
                    yield waiting[0][0], waiting.popleft()[1].result()
            yield from ((step, future.result()) for step, future in waiting)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def _read(self, step: Step) -> View:
        view = self.view(step)
        if reduced := self._reduced.get(step.level):
            reduced.take(view.pixels, view.window, step.core)
        if step is self._last_steps[step.level]:
            step.level.release()
        return view

    def _needed_again(self, first: int) -> list[Step]:
        """The finished steps whose pixels a coarser level still wants, when a search carries on."""
        needed: list[Step] = []
        wanted_from: dict[Level | ReducedLevel, float] = defaultdict(lambda: math.inf)
        for index, step in reversed(list(enumerate(self.steps))):
            if index >= first or step.core.bottom > wanted_from[step.level]:
                needed += [step] * (index < first)
                if isinstance(step.level, ReducedLevel):
                    wanted_from[step.level.finer] = (step.core.top - self.halo_px) * STEP
        return needed[::-1]

    def _plan(self, source: PixelSource, scales: Sequence[float]) -> list[Step]:
        """A level that reads the source comes whole. One that is reduced from another follows it down the image."""
        level: Level | ReducedLevel = Level(source, self.grid, scales[0])
        steps = [Step(level, core, 0) for core in self._cores(level)]
        reducible = self.area is None and self.halo_px >= STEP and level.extent.width <= WIDEST_REDUCED_PX
        for scale in scales[1:]:
            finer, shortest_px = level, HANDOVER * self.detector.card.ship_length_px[1] / level.scale
            if reducible and math.isclose(finer.scale, STEP * scale):
                level = self._reduced[finer] = ReducedLevel(finer, scale)
                steps = self._woven(steps, finer, [Step(level, core, shortest_px) for core in self._cores(level)])
            else:
                level = Level(source, self.grid, scale)
                steps = [*(Step(level, core, shortest_px) for core in self._cores(level)), *steps]
        return steps

    def _woven(self, steps: Sequence[Step], finer: Level | ReducedLevel, coarse: Sequence[Step]) -> list[Step]:
        """Each coarse step as soon as the finer level has been read under its window."""
        woven, waiting = [], deque(coarse)
        for step in steps:
            woven.append(step)
            if step.level is finer and step.core.right == finer.extent.right:
                read_to = math.inf if step.core.bottom == finer.extent.bottom else step.core.bottom
                while waiting and (waiting[0].core.bottom + self.halo_px) * STEP <= read_to:
                    woven.append(waiting.popleft())
        return woven

    def _cores(self, level: Level | ReducedLevel) -> list[Window]:
        side_px = self.detector.window_px - 2 * self.halo_px
        if isinstance(level, ReducedLevel):
            rows = min(side_px, REDUCED_ROWS[isinstance(level.finer, ReducedLevel)])
            fits = level.extent.width <= self.detector.window_px and level.extent.height <= rows + 2 * self.halo_px
            return [level.extent] if fits else cores(level.extent, side_px, rows)
        if self.area is None:
            fits = max(level.extent.width, level.extent.height) <= self.detector.window_px
            return [level.extent] if fits else cores(level.extent, side_px)
        area = shapely.transform(self.area, lambda points: points * level.scale)
        region = Window.around(area.bounds).clipped(level.extent)
        level.expect(region.grown(self.halo_px + 2 * ALIGN_PX))
        shapely.prepare(area)
        return [core for core in cores(region, side_px) if area.intersects(shapely.box(*core))]

    def _in_area(self, ships: Array) -> Array:
        return ships if self.area is None else ships[shapely.intersects_xy(self.area, *ships["box"][:, :2].T)]

    def _plausible(self, boxes: Array, step: Step) -> Array:
        length_m = boxes[:, LENGTH] * (self.grid.pixel_size_m or 0)
        plausible: Array = (boxes[:, LENGTH] >= step.shortest_px) & (length_m <= LONGEST_BOX_M)
        return plausible
