"""Several variants, trained alike on one course, and one table of what each costs and gives."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..engine.cards import CARD_FILE, ModelCard, read_card
from ..engine.detectors.onnx import OnnxDetector
from ..engine.errors import LayerError, OptionError
from ..engine.metrics import SIZES_PX2
from ..engine.protocol import Note, Report
from .base import Base
from .course import Course
from .networks.cost import measure_cost
from .networks.registry import build_network
from .saving import check_output
from .tuning import Tuning
from .workspace import workspace_of

TABLE_FILE = "table.md"
TIMED_SIDE_PX, TIMED_ROUNDS = 1024, 7


class Variant(NamedTuple):
    base: Base
    seed: int

    @property
    def folder(self) -> str:
        return re.sub(r"[^\w.+@-]", "_", f"{self.base.architecture}-seed{self.seed}")


def compare_variants(course: Course, variants: Sequence[Variant], report: Report) -> tuple[list[ModelCard], str]:
    """Train those that are not finished, and write the table."""
    if not any(scene.counted.any() for scene in course.held_out):
        raise LayerError(
            "No ship could be held out to compare the variants on. Label more, or give a validation folder."
        )
    if course.recipe(course.base).general:
        raise OptionError("The general recipe makes one model, and does not compare variants. Choose another recipe.")
    root, cards = Path(course.job.output), []
    with workspace_of(root) as shared:
        for number, variant in enumerate(variants, 1):
            output = root / variant.folder
            tuning = Tuning(course, variant.base, variant.seed, shared / variant.folder, report)
            card = read_card(output / CARD_FILE) if (output / CARD_FILE).exists() else None
            finished = card and card.training.get("identity") == tuning.identity
            report(Note(f"{number} of {len(variants)}: {variant.folder}{', already finished' if finished else ''}"))
            if card is None or not finished:
                check_output(output, course.job.overwrite)
                course.working_scenes(shared)
                tuning.workspace.mkdir(exist_ok=True)
                card = tuning.run(output, time.monotonic())
            cards.append(card)
        table = _table(cards, _milliseconds([root / variant.folder for variant in variants], course.job.device))
        (root / TABLE_FILE).write_text(table, "utf-8")
    return cards, table


def _milliseconds(models: Sequence[Path], device: str) -> list[float]:
    """For a megapixel: the best of several rounds, taken in turn so that a busy moment hits all alike."""
    detectors = [OnnxDetector(str(model), device) for model in models]
    pixels = np.random.default_rng(0).integers(1, 256, (TIMED_SIDE_PX, TIMED_SIDE_PX, 3), np.uint8)

    def seconds(detector: OnnxDetector) -> float:
        started = time.perf_counter()
        detector.detect(pixels, 0.5)
        return time.perf_counter() - started

    best = np.min([list(map(seconds, detectors)) for _ in range(TIMED_ROUNDS)], 0)
    return list(best * 1e9 / TIMED_SIDE_PX**2)


def _table(cards: Sequence[ModelCard], milliseconds: Sequence[float]) -> str:
    head = [
        "Variant",
        "Seed",
        "Parameters (M)",
        "GFLOPs",
        "ms a Mpx",
        "F1",
        "AP50",
        "AP50-95",
        *(f"AP {s}" for s in SIZES_PX2),
    ]
    rows = [head, ["---"] * len(head)]
    for card, time_ms in zip(cards, milliseconds):
        cost, scores = measure_cost(build_network(card.architecture, len(card.classes))), card.scores["after"]
        sizes = [scores["by_size"].get(size, {}).get("ap50_95") for size in SIZES_PX2]
        figures = [
            "" if value is None else f"{value:.3f}"
            for value in (scores["f1"], scores["ap50"], scores["ap50_95"], *sizes)
        ]
        costs = [f"{cost.parameters / 1e6:.2f}", f"{cost.gflops:.1f}", f"{time_ms:.0f}"]
        rows.append([f"`{card.architecture}`", str(card.training["seed"]), *costs, *figures])
    lines = [f"| {' | '.join(row)} |" for row in rows]
    for name in dict.fromkeys(card.architecture for card in cards):
        runs = [card for card in cards if card.architecture == name]
        if len(runs) > 1:
            values = np.array([[card.scores["after"][key] for key in ("f1", "ap50", "ap50_95")] for card in runs])
            spreads = map("{} {:.3f} ± {:.3f}".format, ("F1", "AP50", "AP50-95"), values.mean(0), values.std(0, ddof=1))
            lines += ["", f"`{name}` over {len(runs)} seeds, as mean ± standard deviation: {', '.join(spreads)}."]
        if factors := runs[0].training.get("kdn_factors"):
            lines += ["", f"`{name}` found the factors {', '.join(map(str, factors))} for P2, P3 and P4."]
    return "\n".join(lines) + "\n"
