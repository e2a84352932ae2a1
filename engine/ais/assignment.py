"""One vessel for each hull at most, and how sure each choice is against the others that were open."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from ..ship_layer import Hulls
from .pairs import KNOWN_SHIFT_M, UNKNOWN_SHIFT_M, Pairs
from .shift import common_shift
from .tracks import Vessel

LEAST_RIVAL = 0.1  # the probability from which a vessel is named as a candidate


class Choice(NamedTuple):
    vessel: int | None
    offset_m: float | None  # from where its vessel should be on the image
    chances: dict[int, float]  # of the vessels that it may be, the likeliest first


class Assignment(NamedTuple):
    choices: list[Choice]  # for each hull
    shift: complex | None


def assign(hulls: Hulls, vessels: Sequence[Vessel]) -> Assignment:
    pairs = Pairs(hulls, vessels) if len(hulls.places) and vessels else None
    if pairs is None or not len(pairs.hull):
        return Assignment([Choice(None, None, {})] * len(hulls.places), None)
    shift = common_shift(pairs)
    odds = pairs.odds(shift or 0, UNKNOWN_SHIFT_M if shift is None else KNOWN_SHIFT_M)
    vessel_of = _likeliest(pairs, odds)
    gated = np.flatnonzero(odds)
    keys = list(zip(pairs.hull[gated].tolist(), pairs.vessel[gated].tolist()))
    offsets_m = dict(zip(keys, np.abs(pairs.offset[gated] - (shift or 0)).tolist()))
    rivals = _Rivals(dict(zip(keys, odds[gated].tolist())), vessel_of)
    choices = [
        Choice(vessel := vessel_of.get(hull), offsets_m.get((hull, vessel)), rivals.chances(hull))
        for hull in range(len(hulls.places))
    ]
    return Assignment(choices, shift)


def _likeliest(pairs: Pairs, odds: np.ndarray) -> dict[int, int]:
    """The vessel of each hull that has one. Each vessel has a stand-in hull of its own, at even odds."""
    hulls, vessels, good = *pairs.shape, odds > 1
    gains = sparse.coo_matrix((1 + np.log(odds[good]), (pairs.vessel[good], pairs.hull[good])), (vessels, hulls))
    chosen = min_weight_full_bipartite_matching(sparse.hstack([gains, sparse.identity(vessels)], "csr"), maximize=True)
    return {int(hull): int(vessel) for vessel, hull in zip(*chosen) if hull < hulls}


class _Rivals:
    """Weighs the assignment against those that differ from it by one exchange."""

    def __init__(self, odds: Mapping[tuple[int, int], float], vessel_of: Mapping[int, int]) -> None:
        self._vessel_of, self._hull_of = vessel_of, {vessel: hull for hull, vessel in vessel_of.items()}
        self._by_hull: dict[int, dict[int, float]] = defaultdict(dict)
        self._by_vessel: dict[int, dict[int, float]] = defaultdict(dict)
        for (hull, vessel), value in odds.items():
            self._by_hull[hull][vessel] = self._by_vessel[vessel][hull] = value
        self._spare = {vessel: self._elsewhere(vessel) for vessel in self._by_vessel}

    def chances(self, hull: int) -> dict[int, float]:
        own = self._vessel_of.get(hull)
        # What the rest is worth once this hull lets its vessel go.
        freed = 1 if own is None else self._spare[own]
        weights = {}
        for vessel, odds in self._by_hull[hull].items():
            other = self._hull_of.get(vessel)
            if vessel == own:
                weights[vessel] = odds
            elif other is None:
                weights[vessel] = odds * freed
            else:
                swapped = 0 if own is None else self._by_vessel[own].get(other, 0)
                weights[vessel] = odds * max(freed, swapped) / self._by_hull[other][vessel]
        total = freed + sum(weights.values())
        ranked = sorted(weights, key=lambda vessel: -weights[vessel])
        return {v: weights[v] / total for v in ranked if v == own or weights[v] >= LEAST_RIVAL * total}

    def _elsewhere(self, vessel: int) -> float:
        """Its odds of being undetected, or on any hull but its own, whose vessel then goes undetected."""
        return 1 + sum(
            odds / self._by_hull[hull].get(self._vessel_of.get(hull, -1), 1)
            for hull, odds in self._by_vessel[vessel].items()
            if self._vessel_of.get(hull) != vessel
        )
