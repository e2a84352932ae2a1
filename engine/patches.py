"""Running the detector only on the parts of a window where the gate sees something."""

from __future__ import annotations

import math
from functools import reduce
from operator import or_

import numpy as np

from .boxes import LENGTH, Array, half_axes
from .detections import no_detections
from .detectors import Detector
from .windows import OUTWARDS, Window, within

CELL_PX = 16  # of the gate
LONG_SHIP_PX = 32  # the gate's second score is for ships over this length
CONTEXT_PX = 3  # a box nearer than this to the edge of its patch may be part of a ship
FOLLOWED_SCORE = 0.25  # from which such a box gets a patch of its own
MOST_ROUNDS = 4
PATCH_COST_PX = 1500  # beyond its own area


def open_cells(scores: Array, threshold: float) -> Array:
    """The gate is surest of one part of a hull, so the cells beside an open one open from half the threshold."""
    beside: Array = grown(scores >= threshold, 1) & (scores >= threshold / 2)
    return beside


def grown(cells: Array, margin: int) -> Array:
    for _ in range(margin):
        cells = np.pad(cells, 1)
        cells = cells[:-2] | cells[1:-1] | cells[2:]
        cells = cells[:, :-2] | cells[:, 1:-1] | cells[:, 2:]
    return cells


def detect_in_patches(
    detector: Detector, pixels: Array, opened: Array, margin: int, confidence: float, shortest_px: float
) -> Array:
    """`opened` marks the cells to search, with a margin of so many more. Where a patch cuts a ship, it is followed."""
    whole = Window(0, 0, *pixels.shape[1::-1])
    found, trusted = [no_detections()], np.empty((0, 4))
    for round_ in range(MOST_ROUNDS):
        parts = np.reshape(cover(opened, margin), (-1, 4)) * CELL_PX
        patches = [
            Window(*part).grown(margin * CELL_PX).aligned(detector.stride_px).clipped(whole) for part in parts.tolist()
        ]
        if not patches:
            break
        boxes, owners = detector.detect_in(pixels, patches, min(confidence, FOLLOWED_SCORE))
        inner = np.where(np.equal(patches, whole), OUTWARDS * np.inf, patches - OUTWARDS * CONTEXT_PX)
        trusted, bounds = np.vstack([trusted, inner]), _hull_bounds(boxes["box"])
        clear = ((bounds - inner[owners]) * OUTWARDS <= 0).all(1) | (round_ == MOST_ROUNDS - 1)
        found.append(boxes[clear & (boxes["score"] >= confidence)])

        # What lies only in the margin, the gate has turned down or given to another patch.
        reaches_in = ((bounds[:, [2, 3, 0, 1]] - parts[owners]) * OUTWARDS < 0).all(1)
        bounds = bounds[
            ~clear & reaches_in & (boxes["score"] >= FOLLOWED_SCORE) & (boxes["box"][:, LENGTH] >= shortest_px / 2)
        ]
        bounds = bounds[~within(bounds, trusted)] + OUTWARDS * round_ * CELL_PX
        opened = np.zeros_like(opened)
        for left, top, right, bottom in (bounds // CELL_PX).astype(int).clip(0).tolist():
            opened[top : bottom + 1, left : right + 1] = True
    return np.concatenate(found)


def _hull_bounds(boxes: Array) -> Array:
    """Of the ellipse in each box, since the corners of a slanting one stand clear of the hull."""
    reach = np.hypot(*half_axes(boxes))
    return np.hstack([boxes[:, :2] - reach, boxes[:, :2] + reach])


def cover(cells: Array, margin: int) -> list[Window]:
    """Rectangles that hold each marked cell once, and have little area once the margin is added to each.

    A row of cells is one integer, since the many small steps would cost more in numpy than in Python.
    """

    def cost(width: int, height: int) -> float:
        return (width + 2 * margin) * (height + 2 * margin) + PATCH_COST_PX / CELL_PX**2

    def running_costs(lines: list[int]) -> list[float]:
        """Of one rectangle around the first line, the first two, and so on. The first line has a mark."""
        costs, seen = list[float](), 0
        for height, line in enumerate(lines, 1):
            seen |= line
            costs.append(cost(seen.bit_length() - _lowest_bit(seen), height) if line else costs[-1])
        return costs

    def best_cut(lines: list[int]) -> tuple[float, int]:
        before, after = running_costs(lines), running_costs(lines[::-1])
        # Among equals the middle, since a ring or a cross gains nothing until its halves are cut too.
        cuts = ((before[at - 1] + after[-at - 1] + 0.2 * abs(at - len(lines) / 2), at) for at in range(1, len(lines)))
        return min(cuts, default=(math.inf, 0))

    def split(left: int, top: int, right: int, bottom: int) -> tuple[float, list[Window]]:
        across, down = (1 << right) - (1 << left), (1 << bottom) - (1 << top)
        marked_columns = reduce(or_, all_rows[top:bottom]) & across
        marked_rows = reduce(or_, all_columns[left:right]) & down
        left, right = _lowest_bit(marked_columns), marked_columns.bit_length()
        top, bottom = _lowest_bit(marked_rows), marked_rows.bit_length()
        rows, width, height = [row & across for row in all_rows[top:bottom]], right - left, bottom - top
        as_one = cost(width, height), [Window(left, top, right, bottom)]
        if width * height - sum(bin(row).count("1") for row in rows) <= 2 * margin * (min(width, height) + 2 * margin):
            return as_one  # all that is unmarked would not pay for one seam
        (by_row, row), (by_column, column) = best_cut(rows), best_cut([each & down for each in all_columns[left:right]])
        if by_row <= by_column:
            first, second = split(left, top, right, top + row), split(left, top + row, right, bottom)
        else:
            first, second = split(left, top, left + column, bottom), split(left + column, top, right, bottom)
        return min(as_one, (first[0] + second[0], first[1] + second[1]))

    all_rows, all_columns = (
        [int.from_bytes(line.tobytes(), "little") for line in np.packbits(each, 1, "little")]
        for each in (cells, cells.T)
    )
    return split(0, 0, len(all_columns), len(all_rows))[1] if cells.any() else []


def _lowest_bit(number: int) -> int:
    return (number & -number).bit_length() - 1
