"""Where a window has imagery: its outline, and the ships that the end of the imagery cuts."""

from __future__ import annotations

import numpy as np
import shapely

from .boxes import LENGTH, WIDTH, Array, half_axes
from .windows import Window

CELL_PX = 16
PROBES_PX = np.array([2, 4, 6, 8])  # beyond each side of a box


def outline(present: Array, window: Window) -> shapely.Geometry:
    """The cells of the window that hold any data, as one shape."""
    if present.all():
        return shapely.box(*window)
    rows, columns = (np.arange(0, size, CELL_PX) for size in present.shape)
    cells = np.logical_or.reduceat(np.logical_or.reduceat(present, rows, 0), columns, 1)
    row, edge = np.nonzero(np.diff(cells, axis=1, prepend=False, append=False))
    runs = np.stack([edge[::2], row[::2], edge[1::2], row[::2] + 1], 1) * CELL_PX + window[:2] * 2
    return shapely.union_all(shapely.box(*np.minimum(runs, window[2:] * 2).T)).simplify(0)


def cut_by_gap(boxes: Array, present: Array) -> Array:
    """Which boxes end where the data does."""
    along, across = half_axes(boxes)
    sides = np.stack([along, -along, across, -across], 1)
    outwards = sides / (boxes[:, [LENGTH, LENGTH, WIDTH, WIDTH], None] / 2)
    probes = (boxes[:, None, :2] + sides)[:, :, None] + outwards[:, :, None] * PROBES_PX[:, None]
    x, y = np.moveaxis(np.floor(probes).astype(int).clip(0, np.array(present.shape[::-1]) - 1), -1, 0)
    empty_sides = (~present[y, x]).all(2).sum(1)
    # A hull with nothing on three sides lies on black water, not at an edge.
    cut: Array = (empty_sides > 0) & (empty_sides < 3)
    return cut
