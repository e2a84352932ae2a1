"""A model's card as rich text. A card may come from anyone, so all of its text is escaped."""

from __future__ import annotations

from html import escape
from typing import Any

from ...engine.cards import ModelCard
from ..branding import tr


def card_page(card: ModelCard) -> str:
    facts = {
        tr("Network"): card.architecture,
        tr("Classes"): ", ".join(card.classes),
        tr("Pixel size"): card.pixel_size_m and tr("{0:.3g} to {1:.3g} m").format(*card.pixel_size_m),
        tr("Confidence"): card.confidence,
        tr("Verdict"): _part(card.scores, "summary"),
        tr("Limits"): card.limits,
        tr("Licence"): card.licence,
        tr("Data"): card.data,
    }
    lines = [f"<b>{escape(label)}:</b> {escape(str(value))}" for label, value in facts.items() if value]
    return f"<p>{'<br>'.join(lines[:4])}</p>{scores_table(card.scores)}" + "".join(f"<p>{x}</p>" for x in lines[4:])


def scores_table(scores: Any) -> str:
    """A row for each set of scores: before and after a tuning, or each source of a bundled model."""
    names = {"before": tr("Before"), "after": tr("After")}
    columns = {"ap50": "AP50", "precision": tr("Precision"), "recall": tr("Recall")}
    rows: list[list[str]] = [
        [str(names.get(name, name)), *(f"{values[key]:.2f}" for key in columns)]
        for name, values in (scores.items() if isinstance(scores, dict) else ())
        if _part(values, "ships") and all(isinstance(_part(values, key), (int, float)) for key in columns)
    ]
    head = ["", *columns.values()]
    lines = ["".join(f"<td>{escape(cell)}</td>" for cell in cells) for cells in (head, *rows)]
    return f"<table width='100%'><tr>{'</tr><tr>'.join(lines)}</tr></table>" if rows else ""


def _part(values: Any, key: str) -> Any:
    return values.get(key) if isinstance(values, dict) else None
