"""Short distances on the globe. Places are (longitude, latitude); a step is metres east plus i times metres north."""

from __future__ import annotations

import numpy as np

from .boxes import Array
from .georef import GEOD, geodesics


def bearing(degrees: Array | float) -> Array:
    """A step of one metre, clockwise from north."""
    return np.asarray(1j * np.exp(-1j * np.radians(degrees)))


def degrees_from_north(step: Array | complex) -> Array:
    return np.asarray((90 - np.angle(step, deg=True)) % 360)


def steps(start: Array, end: Array) -> Array:
    azimuth, length_m = geodesics(*np.broadcast_arrays(start.reshape(-1, 2), end.reshape(-1, 2)))
    return bearing(azimuth) * length_m


def moved(places: Array, by: Array | complex) -> Array:
    parts = np.broadcast_arrays(*places.reshape(-1, 2).T, degrees_from_north(by), np.abs(by))
    return np.column_stack(GEOD.fwd(*(part.tolist() for part in parts))[:2])
