"""Places as points in space, for finding those that are near each other."""

from __future__ import annotations

import numpy as np

from .boxes import Array

EARTH_RADIUS_M = 6.371e6


def in_space(places: Array) -> Array:
    """On a sphere, where nearby points are about as far apart as on the ground, across the antimeridian too."""
    lon, lat = np.radians(places).T
    return EARTH_RADIUS_M * np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], 1)
