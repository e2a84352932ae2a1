"""The HTML report of a training or a scoring: one file, with curves and pictures."""

from __future__ import annotations

import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..engine.cards import ModelCard
from ..engine.metrics import Comparison, Ranking, at_least
from ..engine.pages import render
from ..engine.protocol import Note
from .analysis.scales import ShipScales
from .gallery import galleries
from .scenes import Scene
from .verdict import Verdict

COLOURS = ("#8a8f98", "#0b6bcb")  # the last is the model in question


@dataclass
class Scored:
    name: str
    images: Sequence[Comparison]
    tables: dict[str, Any]
    shortest_px: float = 0

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking(self.images, at_least(self.shortest_px))


def write_report(
    path: Path,
    title: str,
    scenes: Sequence[Scene],
    scored: Sequence[Scored],
    notes: Sequence[Note],
    *,
    verdict: Verdict | None = None,
    card: ModelCard | None = None,
    losses: Sequence[tuple[int, float]] = (),
    scales: ShipScales | None = None,
) -> None:
    """With no scenes there are no pictures."""
    page = render(
        "scores.html",
        title=title,
        verdict=verdict,
        card=card,
        notes=notes,
        scored=scored,
        biased=any(scene.reviewed for scene in scenes),
        curves=_png(_curves(scored, losses)) if scored or losses else None,
        scales=scales and _png(scales.figure()),
        galleries=galleries(scenes, scored[-1].ranking, scored[-1].tables["confidence"]) if scenes and scored else [],
    )
    path.write_text(page, "utf-8")


def _curves(scored: Sequence[Scored], losses: Sequence[tuple[int, float]]) -> Figure:
    panels = 2 * bool(scored) + bool(losses)
    figure = Figure((3.5 * panels, 3.2), layout="constrained")
    axes = figure.subplots(1, panels, squeeze=False)[0]
    for each, colour in zip(scored, COLOURS[-len(scored) :]):
        precision, recall, f1 = each.ranking.curves()
        axes[0].plot(recall, precision, color=colour, label=each.name)
        axes[0].plot(each.tables["recall"], each.tables["precision"], "o", color=colour)
        axes[1].plot(each.ranking.scores, f1, color=colour)
        axes[1].plot(each.tables["confidence"], each.tables["f1"], "o", color=colour)
    if scored:
        axes[0].set(xlabel="Recall", ylabel="Precision", xlim=(0, 1.02), ylim=(0, 1.02))
        axes[1].set(xlabel="Confidence", ylabel="F1", xlim=(0, 1.02), ylim=(0, 1.02))
        axes[0].legend(frameon=False, loc="lower left")
    if losses:
        axes[-1].plot(*np.transpose(losses), color=COLOURS[-1])
        axes[-1].set(xlabel="Crops seen", ylabel="Training loss", ylim=(0, None))
    for each_axes in axes:
        each_axes.spines[["top", "right"]].set_visible(False)
    return figure


def _png(figure: Figure) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=110)
    return content.getvalue()
