"""Whether the files would have heard a ship, had it been transmitting."""

from __future__ import annotations

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from ..boxes import Array
from ..georef import near_longitude
from ..sphere import in_space
from .reports import CELL_DEGREES, Reports

RADIUS_M = 10_000
INTERVAL_SECONDS = 180  # every vessel reports at least this often
EITHER_SIDE_SECONDS = 600
# From these sizes the files are a feed, whose ends and edges are where it was cut, and not a list made by hand.
FEED_ROWS, FEED_VESSELS = 50, 20


def too_brief(reports: Reports) -> bool:
    """Too short for every vessel to have reported. With one time throughout, it is a snapshot."""
    return reports.read >= FEED_ROWS and 0 < reports.span_s < 0.9 * INTERVAL_SECONDS


def covered(places: Array, time_s: float, reports: Reports) -> Array:
    """A vessel was heard nearby at about that time, or both before and after it."""
    age = pl.col("time") - time_s
    recent = reports.rows.filter(age.abs() <= EITHER_SIDE_SECONDS)

    def heard(when: pl.Expr) -> Array:
        tree = KDTree(in_space(recent.filter(when).select("lon", "lat").unique().to_numpy()))
        return tree.query(in_space(places), distance_upper_bound=RADIUS_M)[0] < RADIUS_M

    result = (heard(age.abs() <= INTERVAL_SECONDS) | (heard(age <= 0) & heard(age >= 0))) & (not too_brief(reports))
    if reports.vessels >= FEED_VESSELS and result.any():
        result[result] = _surrounded(places[result], reports.cells)
    return result


def _surrounded(places: Array, cells: Array) -> Array:
    """Whether each lies within the bounds of what was ever heard near it, and so not beyond the edge of an extract."""
    squares, members = np.unique(np.round(places / CELL_DEGREES) * CELL_DEGREES, axis=0, return_inverse=True)
    tree, inside = KDTree(in_space(cells)), []
    for square, point in zip(squares, in_space(squares)):
        offsets = near_longitude(cells[tree.query_ball_point(point, 1.5 * RADIUS_M)], square[0]) - square
        inside.append(bool(len(offsets)) and max(*offsets.min(0), *-offsets.max(0)) < 1.5 * CELL_DEGREES)
    return np.array(inside)[members.ravel()]
