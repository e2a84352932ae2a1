"""Making a confidence of 0.8 mean that 80% of such boxes are ships (Platt's scaling)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..engine.boxes import Array
from ..engine.cards import ModelCard
from ..engine.detectors import Detector
from ..engine.metrics import HIT, IGNORED, Comparison, Ranking
from ..engine.protocol import LOWEST_CANDIDATE, Note, Report
from .mining import fully_labelled
from .scenes import Scene
from .scoring import search_scenes

FEWEST_OF_EACH = 100
NEWTON_STEPS = 20
CALIBRATED_PX = 150e6


def calibrated_on(scenes: Sequence[Scene], detector: Detector, report: Report) -> ModelCard:
    """The detector's card, fitted to some of its training scenes."""
    report(Note("Calibrating the confidence on some of the training imagery"))
    some = [scenes[index] for index in fully_labelled(scenes, CALIBRATED_PX)]
    return calibrated(detector.card, search_scenes(some, detector, report, 0.1))


def calibrated(card: ModelCard, found: Sequence[Comparison]) -> ModelCard:
    """From what the model found with this card. Too few hits or false alarms leave it as it is."""
    if not found:
        return card
    scores, hits = _judged(Ranking(found))
    # No analyst sees weaker boxes, and they are so many that they would decide the fit.
    scores, hits = scores[scores >= LOWEST_CANDIDATE].clip(max=0.999), hits[scores >= LOWEST_CANDIDATE]
    if not card.second_look or min(hits.sum(), (~hits).sum()) < FEWEST_OF_EACH:
        return card
    terms, fit = np.column_stack([np.log(scores / (1 - scores)), np.ones(len(scores))]), np.array([1.0, 0.0])
    for _ in range(NEWTON_STEPS):
        chances = 1 / (1 + np.exp(-terms @ fit))
        fit += np.linalg.solve(terms.T * chances * (1 - chances) @ terms + np.eye(2), terms.T @ (hits - chances))
    weights = fit[0] * np.array(card.second_look) + (0, 0, fit[1])
    return replace(card, second_look=tuple(weights.round(3).tolist()))


def reliability(ranking: Ranking) -> dict[str, float]:
    """The share of ships among the boxes scored within 0.05 of each of some confidences."""
    scores, hits = _judged(ranking)
    near = {f"{level:.1f}": hits[np.abs(scores - level) <= 0.05] for level in np.arange(2, 10) / 10}
    return {level: round(float(some.mean()), 2) for level, some in near.items() if len(some) >= 20}


def _judged(ranking: Ranking) -> tuple[Array, Array]:
    counted = ranking.outcomes[0] != IGNORED
    return ranking.scores[counted], ranking.outcomes[0, counted] == HIT
