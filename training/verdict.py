"""Whether training helped, how sure that is, and the confidence to use."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..engine.boxes import Array
from ..engine.metrics import HIT, Ranking, average_precision
from ..engine.training_jobs import SHIPS_FOR_A_VERDICT

FEWEST_HELD_OUT = 30  # with fewer, one ship moves AP50 by more than a typical gain
FEWEST_CELLS = 5
CELL_PX = 128  # ships this close share their surroundings, so they are drawn together
RESAMPLES = 400
CONFIDENCES = np.arange(5, 96) / 100
NEARLY_BEST = 0.97
FEWEST_FOR_CONFIDENCE = 10


@dataclass(frozen=True)
class Verdict:
    kind: str  # better, worse, unclear, too-few or no-base
    text: str
    interval: tuple[float, float] | None = None  # 90%, of the change in AP50

    @property
    def is_warning(self) -> bool:
        return self.kind in ("worse", "unclear", "too-few")


def judge(before: Ranking | None, after: Ranking | None) -> Verdict:
    if after is None or not after.ships:
        return Verdict(
            "too-few",
            "Too small to tell: no ship could be held out, so the model is unscored. "
            "Label more ships, over a wider area in which every ship is labelled.",
        )
    new, held = (
        average_precision(after.outcomes[0], after.ships),
        f"{after.ships:,} held-out ship{'s' * (after.ships > 1)}",
    )
    too_few = (
        f"The held-out part is too small to tell. That takes about {SHIPS_FOR_A_VERDICT} ships, in several places "
        "that are fully labelled."
    )
    if before is None:
        if after.ships < FEWEST_HELD_OUT:
            return Verdict("too-few", f"AP50 is {new:.3f} on {held}. {too_few}")
        return Verdict("no-base", f"AP50 is {new:.3f} on {held}. No base was scored, so there is no before.")

    old = average_precision(before.outcomes[0], before.ships)
    change = f"AP50 went from {old:.3f} to {new:.3f} on {held}"
    interval = change_interval(before, after) if after.ships >= FEWEST_HELD_OUT else None
    if interval is None:
        return Verdict("too-few", f"{change}{', which is worse' * (new < old)}. {too_few}")
    change += f" (90% interval of the change: {interval[0]:+.3f} to {interval[1]:+.3f})"
    if interval[0] > 0:
        return Verdict("better", f"The new model is better: {change}.", interval)
    if interval[1] < 0:
        return Verdict("worse", f"The new model is worse: {change}. Keep the base, and check the labels.", interval)
    leaning = "scored worse, but" if new < old else "scored higher, but" if new > old else "differs"
    return Verdict("unclear", f"The new model {leaning} by no more than chance: {change}.", interval)


def change_interval(before: Ranking, after: Ranking) -> tuple[float, float] | None:
    """A paired bootstrap over small cells of the imagery."""

    def cells(images: Array, boxes: Array) -> Array:
        return np.column_stack([images, boxes[:, :2] // CELL_PX])

    def detection_cells(ranking: Ranking) -> Array:
        # A hit goes with its ship, or a resample could hold more hits than ships.
        on_ship = (ranking.outcomes[0] == HIT)[:, None]
        return cells(ranking.images, np.where(on_ship, ranking.truth[ranking.partners[0]], ranking.boxes))

    groups = [cells(after.truth_images, after.truth)[~after.difficult], detection_cells(before), detection_cells(after)]
    distinct, places = np.unique(np.concatenate(groups), axis=0, return_inverse=True)
    ships, old, new = np.split(places.ravel(), np.cumsum([len(group) for group in groups[:2]]))
    if len(set(ships.tolist())) < FEWEST_CELLS:
        return None
    rng, changes = np.random.default_rng(0), []
    for _ in range(RESAMPLES):
        drawn = np.bincount(rng.integers(len(distinct), size=len(distinct)), minlength=len(distinct))
        total = int(drawn[ships].sum())
        changes.append(
            average_precision(after.outcomes[0], total, drawn[new])
            - average_precision(before.outcomes[0], total, drawn[old])
        )
    low, high = np.percentile(changes, [5, 95])
    return float(low), float(high)


def choose_confidence(rankings: list[Ranking], fallback: float) -> float:
    """The middle of the range where F1 is nearly at its best, as the peak itself is noise. Each ranking has a vote."""
    curves = [
        np.concatenate([[0], ranking.curves()[2]])[np.searchsorted(-ranking.scores, -CONFIDENCES, side="right")]
        for ranking in rankings
        if ranking.ships >= FEWEST_FOR_CONFIDENCE
    ]
    f1 = np.sum(curves, 0)
    return round(float(np.median(CONFIDENCES[f1 >= NEARLY_BEST * f1.max()])), 2) if f1.any() else fallback
