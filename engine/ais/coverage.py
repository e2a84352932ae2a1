"""Whether the files would have heard a ship, had it been transmitting."""

from __future__ import annotations

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from ..boxes import Array
from ..sphere import in_space
from .reports import Reports

RADIUS_M = 10_000
INTERVAL_SECONDS = 180  # every vessel reports at least this often
EITHER_SIDE_SECONDS = 600
CROPPED_VESSELS = 20  # from this many, the bounds of a file are taken for those of an extract
EDGE_DEGREES = 0.005


def covered(places: Array, time_s: float, reports: Reports) -> Array:
    """A vessel was heard nearby at about that time, or both before and after it."""
    result = np.zeros(len(places), bool)
    age = pl.col("time") - time_s
    recent = reports.rows.filter(age.abs() <= EITHER_SIDE_SECONDS)
    heard = {when: result.copy() for when in ("now", "before", "after")}
    for (table,), rows in recent.group_by("table"):
        west, south, east, north = reports.bounds[table]
        inside = (
            (places > np.array([west, south]) - EDGE_DEGREES) & (places < np.array([east, north]) + EDGE_DEGREES)
        ).all(1)
        inside |= rows["mmsi"].n_unique() < CROPPED_VESSELS
        for when, condition in (("now", age.abs() <= INTERVAL_SECONDS), ("before", age <= 0), ("after", age >= 0)):
            tree = KDTree(in_space(rows.filter(condition).select("lon", "lat").unique().to_numpy()))
            heard[when] |= inside & (tree.query(in_space(places), distance_upper_bound=RADIUS_M)[0] < RADIUS_M)
    return heard["now"] | (heard["before"] & heard["after"])
