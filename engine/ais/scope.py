"""The places and times whose reports are worth keeping, as filters that cost the same however many images there are."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np
import polars as pl

from ..boxes import Array
from ..georef import near_longitude

CELLS_A_DEGREE = 8
REACH_DEGREES = 0.25  # of latitude: ten minutes at 40 knots, and the radius of coverage
REACH_SECONDS = 3600
_COLUMNS = 360 * CELLS_A_DEGREE


class Scope:
    def __init__(self, outlines: Iterable[Array], times_s: Iterable[float]) -> None:
        self._cells = pl.Series(np.unique(np.concatenate([_cells_around(places) for places in outlines]))).implode()
        self._times_s = np.sort(list(times_s))

    def holds_place(self) -> pl.Expr:
        column, row = (
            (value * CELLS_A_DEGREE).floor().cast(pl.Int64) for value in (pl.col("lon") % 360, pl.col("lat"))
        )
        return (row * _COLUMNS + column).is_in(self._cells)

    def holds_times(self, seconds: Array) -> Array:
        first, last = (np.searchsorted(self._times_s, seconds + reach) for reach in (-REACH_SECONDS, REACH_SECONDS))
        return first < last


def _cells_around(places: Array) -> Array:
    places = near_longitude(places, places[0, 0])
    shrinkage = max(math.cos(math.radians(np.abs(places[:, 1]).max())), 0.01)
    reach = np.array([REACH_DEGREES / shrinkage, REACH_DEGREES])
    (west, south), (east, north) = np.floor(CELLS_A_DEGREE * np.array([places.min(0) - reach, places.max(0) + reach]))
    cells = np.arange(south, north + 1)[:, None] * _COLUMNS + np.arange(west, east + 1) % _COLUMNS
    return cells.ravel().astype(np.int64)
