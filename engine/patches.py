"""Running the detector only on the parts of a window where the gate sees something."""

from __future__ import annotations

import numpy as np

from .boxes import LENGTH, Array, envelopes
from .detections import no_detections
from .detectors import Detector
from .windows import OUTWARDS, Window

CELL_PX = 16  # of the gate
LONG_SHIP_PX = 32  # the gate's second score is for ships over this length
MARGIN_PX = 16  # around the open cells
CONTEXT_PX = 2  # a box nearer than this to a patch's edge may be part of a ship
FOLLOWED_SCORE = 0.22  # such a box gets a patch of its own, from this score up, if it reaches into an open cell
MOST_ROUNDS = 4
PATCH_COST_PX = 1000  # beyond its own area


def open_cells(scores: Array, threshold: float) -> Array:
    """The gate is surest of one part of a hull, so the cells beside an open one open from half the threshold."""
    opened = np.pad(scores >= threshold, 1)
    opened = opened[:-2] | opened[1:-1] | opened[2:]
    beside: Array = (opened[:, :-2] | opened[:, 1:-1] | opened[:, 2:]) & (scores >= threshold / 2)
    return beside


def detect_in_patches(detector: Detector, pixels: Array, opened: Array, confidence: float, shortest_px: float) -> Array:
    """`opened` marks the cells to search. Where a patch cuts a ship, the search follows it outwards."""
    whole = Window(0, 0, *pixels.shape[1::-1])
    found, trusted = [no_detections()], np.empty((0, 4))
    for round_ in range(MOST_ROUNDS):
        parts = np.reshape(cover(opened, MARGIN_PX // CELL_PX), (-1, 4)) * CELL_PX
        patches = [Window(*part).grown(MARGIN_PX).aligned(detector.stride_px).clipped(whole) for part in parts.tolist()]
        if not patches:
            break
        boxes, owners = detector.detect_in(pixels, patches, min(confidence, FOLLOWED_SCORE))
        inner = np.where(np.equal(patches, whole), OUTWARDS * np.inf, patches - OUTWARDS * CONTEXT_PX)
        trusted, bounds = np.vstack([trusted, inner]), envelopes(boxes["box"] * (1, 1, 1, 0.5, 1))
        clear = ((bounds - inner[owners]) * OUTWARDS <= 0).all(1) | (round_ == MOST_ROUNDS - 1)
        found.append(boxes[clear & (boxes["score"] >= confidence)])

        # What lies only in the margin, the gate has turned down or given to another patch.
        reaches_in = ((bounds[:, [2, 3, 0, 1]] - parts[owners]) * OUTWARDS < 0).all(1)
        bounds = bounds[
            ~clear & reaches_in & (boxes["score"] >= FOLLOWED_SCORE) & (boxes["box"][:, LENGTH] >= shortest_px / 2)
        ]
        opened = np.zeros_like(opened)
        for left, top, right, bottom in (bounds[~_within(bounds, trusted)] // CELL_PX).astype(int).clip(0).tolist():
            opened[max(top - round_, 0) : bottom + round_ + 1, max(left - round_, 0) : right + round_ + 1] = True
    return np.concatenate(found)


def _within(bounds: Array, areas: Array) -> Array:
    """Which of the bounds lie in any one of the areas."""
    inside: Array = ((bounds[:, None] - areas) * OUTWARDS <= 0).all(2).any(1)
    return inside


def cover(cells: Array, margin: int) -> list[Window]:
    """Rectangles that hold each marked cell once, and have little area once the margin is added to each."""

    def cost(width: Array | int, height: Array | int) -> Array | float:
        return (width + 2 * margin) * (height + 2 * margin) + PATCH_COST_PX / CELL_PX**2

    def running_costs(lines: Array) -> Array:
        """Of one rectangle around the first line, the first two, and so on. The first line has a mark."""
        marked, width = lines.any(1), lines.shape[1]
        first = np.minimum.accumulate(np.where(marked, lines.argmax(1), width))
        last = np.maximum.accumulate(np.where(marked, width - lines[:, ::-1].argmax(1), 0))
        return np.asarray(cost(last - first, np.maximum.accumulate(marked * np.arange(1, len(lines) + 1))))

    def best_cut(lines: Array) -> tuple[float, int]:
        if len(lines) == 1:
            return np.inf, 0
        places = np.arange(1, len(lines))
        # Among equals the middle, since a ring or a cross gains nothing until its halves are cut too.
        costs = running_costs(lines)[:-1] + running_costs(lines[::-1])[-2::-1] + 0.2 * np.abs(places - len(lines) / 2)
        return float(costs.min()), int(places[costs.argmin()])

    def split(part: Window) -> tuple[float, list[Window]]:
        rows, columns = np.nonzero(cells[part.top : part.bottom, part.left : part.right])
        bounds = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
        part = Window(*(bounds + part[:2] * 2).tolist())
        as_one = float(cost(part.width, part.height))
        if part.area - len(rows) <= 2 * margin * (min(part.width, part.height) + 2 * margin):
            return as_one, [part]  # all that is unmarked would not pay for one seam
        marks = cells[part.top : part.bottom, part.left : part.right]
        (by_row, row), (by_column, column) = best_cut(marks), best_cut(marks.T)
        if by_row <= by_column:
            halves = part._replace(bottom=part.top + row), part._replace(top=part.top + row)
        else:
            halves = part._replace(right=part.left + column), part._replace(left=part.left + column)
        (first_cost, first), (second_cost, second) = map(split, halves)
        return min((as_one, [part]), (first_cost + second_cost, first + second))

    return split(Window(0, 0, *cells.shape[::-1]))[1] if cells.any() else []
