"""How far the whole image lies from its true place, by the vessels that agree on it."""

from __future__ import annotations

import numpy as np

from .pairs import KNOWN_SHIFT_M, MOST_SHIFT_M, UNKNOWN_SHIFT_M, Pairs

FEWEST_VESSELS = 3
VOTERS = 150  # the vessels that are best placed
GUESSES = 40
CELL_M = 15
SURPRISE = 7  # the logarithm of the odds against a large shift


def common_shift(pairs: Pairs) -> complex | None:
    """None if too few vessels agree."""
    precision = pairs.precision(KNOWN_SHIFT_M)
    best = np.zeros(pairs.shape[1])
    np.maximum.at(best, pairs.vessel, precision)
    voting = np.flatnonzero(np.isin(pairs.vessel, np.argsort(-best, kind="stable")[:VOTERS]))
    vessel, offset = pairs.vessel[voting], pairs.offset[voting]

    def refined(shift: complex) -> tuple[float, int, complex]:
        """Its likelihood, the vessels that support it, and the shift itself."""
        for place_m in (UNKNOWN_SHIFT_M, 2 * KNOWN_SHIFT_M, KNOWN_SHIFT_M, KNOWN_SHIFT_M):
            odds = pairs.odds(shift, place_m, voting)
            totals = np.bincount(vessel, odds)
            weights = odds / (1 + totals[vessel]) * precision[voting]
            shift = complex(np.average(offset, weights=weights)) if weights.any() else shift
        doubt = min(abs(shift / UNKNOWN_SHIFT_M) ** 2 / 2, SURPRISE)
        return float(np.log1p(totals).sum()) - doubt, int((totals > 3).sum()), shift

    # Each vessel has one vote, which it spreads over the hulls that are like it.
    likeness = pairs.peak_odds[voting] * (np.abs(offset) < MOST_SHIFT_M)
    votes = likeness / (1 + np.bincount(vessel, likeness)[vessel])
    cells, members = np.unique(np.round(offset / CELL_M), return_inverse=True)
    guesses = cells[np.argsort(-np.bincount(members, votes), kind="stable")[:GUESSES]] * CELL_M
    found = [refined(guess) for guess in (0, *guesses)]
    _, support, shift = max(found, key=lambda each: each[0])
    return shift if support >= FEWEST_VESSELS else None
