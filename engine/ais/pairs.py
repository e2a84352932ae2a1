"""The pairs of a hull and a vessel that could be one ship, and the odds of each.

The odds are against the hull having no AIS while the vessel went undetected. Errors are standard deviations.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import numpy as np
from scipy.spatial import KDTree

from ..boxes import Array
from ..ground import bearing, steps
from ..ship_layer import Hulls
from ..sphere import in_space
from .tracks import Vessel

GATE = 4.5  # errors, beyond which a pair is not considered
MOST_SHIFT_M = 300
UNKNOWN_SHIFT_M, KNOWN_SHIFT_M = 25, 6  # the error of a hull's place, before and after a common shift is known
ANTENNA_SHARE = 0.27  # of the hull's length or beam, as the error that an unknown antenna's place adds
DETECTED_ODDS = 4
DARK_SHARE, CROWD_M = 0.3, 300  # of the hulls within this distance, those expected to have no AIS
LENGTH_SHARE, LENGTH_M = 0.1, 2  # the error of a measured length, against a true declared one
LENGTHS_SPREAD = 0.8  # of the logarithm of the length, among ships at large
AXIS_DEG = 12
WRONG_LENGTHS, WRONG_AXES = 0.03, 0.1  # tows, wakes, typing mistakes and stuck compasses
MISMATCH_SHARE, MISMATCH_M = 0.25, 10


class Pairs:
    def __init__(self, hulls: Hulls, vessels: Sequence[Vessel]) -> None:
        self.shape = len(hulls.places), len(vessels)
        lon, lat, centred, error_m, slip, heading_deg, declared_m = (
            np.array([getattr(vessel, name) for vessel in vessels])
            for name in ("lon", "lat", "centred", "error_m", "slip", "heading_deg", "length_m")
        )
        places, tree = np.column_stack([lon, lat]), KDTree(in_space(hulls.places))
        longest_m = np.fmax(hulls.length_m.max(), declared_m)
        reach_m = MOST_SHIFT_M + GATE * (error_m + np.abs(slip)) + longest_m / 2
        near = tree.query_ball_point(in_space(places), reach_m)
        self.hull = hull = np.concatenate(near).astype(int)
        self.vessel = vessel = np.repeat(np.arange(len(vessels)), list(map(len, near)))
        self.offset = steps(places[vessel], hulls.places[hull])
        self._error_m = error_m[vessel]

        axis, length_m, cut, declared_m = (
            hulls.axis[hull],
            hulls.length_m[hull],
            hulls.truncated[hull],
            declared_m[vessel],
        )
        hidden_m = np.nan_to_num(np.maximum(declared_m - length_m, 0)) * cut
        loose = np.where(centred[vessel], 0.04, ANTENNA_SHARE)
        errors = [
            slip[vessel],
            axis * (loose * (length_m + hidden_m) + hidden_m / 2),
            1j * axis * loose * hulls.width_m[hull],
        ]
        # Variance in any direction is half of the first plus or minus half of the second's magnitude.
        self._spread: Array = reduce(np.add, (np.abs(each) ** 2 for each in errors))
        self._stretch: Array = reduce(np.add, (each**2 for each in errors))

        crowd = tree.query_ball_point(tree.data, CROWD_M, return_length=True)[hull]
        slender = length_m > 1.5 * hulls.width_m[hull]
        likeness = _length_odds(length_m + hidden_m, declared_m) * _axis_odds(axis, heading_deg[vessel], slender)
        self._odds = DETECTED_ODDS * likeness * np.pi * CROWD_M**2 / (DARK_SHARE * crowd)
        self.peak_odds = self._odds * self.precision(KNOWN_SHIFT_M) / (2 * np.pi)  # about, were it just in place

    def precision(self, place_m: float) -> Array:
        """One over the mean variance of each pair's offset."""
        return 1 / (self._error_m**2 + place_m**2 + self._spread / 2)

    def odds(self, shift: complex, place_m: float, which: Array | slice = slice(None)) -> Array:
        """If the image lies `shift` from its true place. Offsets follow Student's t, as vessels do surprise."""
        rest, mean, skew = self.offset[which] - shift, 1 / self.precision(place_m)[which], self._stretch[which] / 2
        determinant = mean**2 - np.abs(skew) ** 2
        squared = (mean * np.abs(rest) ** 2 - (skew.conj() * rest**2).real) / determinant
        density = (1 + squared / 6) ** -4 / (2 * np.pi * np.sqrt(determinant))
        return np.where(squared < GATE**2, self._odds[which] * density, 0)


def lengths_disagree(measured_m: float, declared_m: float, truncated: bool) -> bool:
    excess_m = measured_m - declared_m
    return (excess_m if truncated else abs(excess_m)) > max(MISMATCH_SHARE * declared_m, MISMATCH_M)


def _length_odds(measured_m: Array, declared_m: Array) -> Array:
    error = LENGTH_SHARE + LENGTH_M / declared_m
    alike = np.exp(-((np.log(measured_m / declared_m) / error) ** 2) / 2) * LENGTHS_SPREAD / error
    return np.nan_to_num(WRONG_LENGTHS + (1 - WRONG_LENGTHS) * alike, nan=1)


def _axis_odds(axis: Array, heading_deg: Array, slender: Array) -> Array:
    turn_deg = np.angle((axis * bearing(heading_deg).conj()) ** 2, deg=True) / 2
    alike = np.exp(-((turn_deg / AXIS_DEG) ** 2) / 2) * 180 / (AXIS_DEG * np.sqrt(2 * np.pi))
    return np.where(slender, np.nan_to_num(WRONG_AXES + (1 - WRONG_AXES) * alike, nan=1), 1)
