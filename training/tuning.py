"""One training, from its course to a scored model with a report."""

from __future__ import annotations

import hashlib
import math
import shutil
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
import torch

from ..engine.boxes import Array
from ..engine.cards import CARD_FILE, GATE_FILE, NETWORK_FILES, WEIGHTS_FILE, ModelCard, write_card
from ..engine.detectors.onnx import OnnxDetector
from ..engine.identity import TRAINED_IMAGERY
from ..engine.metrics import Comparison, Ranking
from ..engine.protocol import Answer, Note, Report
from ..engine.scales import finest_scale
from ..engine.training_jobs import DEFAULT_MINUTES, REPORT_FILE, FinetuneJob
from .base import Base
from .blending import TUNED_SHARE, blended, tuned_is_clearly_better
from .calibration import calibrated_on, reliability
from .course import Course
from .export import export_model
from .gating import LOST_OF_NEW, gate_threshold
from .mining import with_false_alarms
from .networks.network import Network
from .report import Scored, write_report
from .sampling import PatchSampler
from .saving import MODEL_FILES, check_output
from .scoring import rounded, score_tables, search_scenes, search_seconds
from .trainer import Budget, Trainer, choose_device
from .verdict import Verdict, choose_confidence, judge
from .workspace import checkpoint_in, learning_reporter, workspace_of

UNSCORED_CONFIDENCE = 0.5
LEAST_TRAINING_SHARE = 0.4  # of the budget, however long the rest takes
FINISHING_SECONDS = 7  # to export and to write the report
TRIAL_SECONDS = 2  # of searching with an untrained network, to tell how long scoring will take
SCORING_MARGIN = 1.2
SEEN_BEFORE = (
    "The base was tuned on this imagery and may have learnt the held-out ships, so these scores are too high. "
    "Start from its own base for a fair verdict."
)


def finetune(job: FinetuneJob, report: Report, started: float | None = None, finish: Event | None = None) -> ModelCard:
    """`started` is the `time.monotonic()` from which the budget runs. `finish` ends the training early."""
    started = started or time.monotonic()
    output = Path(job.output)
    check_output(output, job.overwrite)
    choose_device(job.device)
    course = Course(job, report)
    with workspace_of(output) as workspace:
        card = Tuning(course, course.base, job.seed, workspace, report).run(output, started, finish)
    report(Note(f"Model in {output}, with its report in {output / REPORT_FILE}"))
    report(Answer({"model": str(output), "report": str(output / REPORT_FILE), "scores": card.scores}))
    return card


class Tuning:
    def __init__(self, course: Course, base: Base, seed: int, workspace: Path, report: Report) -> None:
        self.course, self.base, self.seed, self.workspace, self.report = course, base, seed, workspace, report
        self.job, self.recipe = course.job, course.recipe(base)
        folders = [each.folder for each in (base, course.teacher) if each and each.folder]
        weights = [hashlib.sha256((folder / WEIGHTS_FILE).read_bytes()).hexdigest() for folder in folders]
        settings = [course.identity(), base.architecture, weights, self.recipe, seed, self.job.steps]
        self.identity = hashlib.sha256(repr(settings).encode()).hexdigest()[:16]

    def run(self, output: Path, started: float, finish: Event | None = None) -> ModelCard:
        course, checkpoint = self.course, checkpoint_in(self.workspace, self.identity, self.job.overwrite, self.report)
        torch.manual_seed(self.seed)
        network, device = self.base.network(course.card.classes), choose_device(self.job.device)
        if self.recipe.mines and self.base.folder:
            self.report(Note(f"Looking for the false alarms of {self.base.folder.name}"))
            detector = OnnxDetector(str(self.base.folder), self.job.device)
            course.training = with_false_alarms(course.training, detector, self.report)
            self.report(Note(f"{sum(len(scene.rejected) for scene in course.training):,} hard negatives"))
        teacher = course.teacher.trained_network() if course.teacher else None
        trainer = Trainer(network, course.working_scenes(self.workspace), self.recipe, device, self.seed, teacher)
        crops = np.stack([trainer.sampler.draw(number).pixels for number in range(max(self.recipe.batch // 2, 1))])
        self._gate_threshold = self._inherited_gate()
        before, scoring_seconds = self._score_base()
        if course.held_out and not before and (self.job.minutes or not self.job.steps):
            scoring_seconds = self._trial_search(network, crops)
        budget = self._budget(
            trainer, time.monotonic() - started + SCORING_MARGIN * scoring_seconds + FINISHING_SECONDS
        )
        origin = f"from {self.base.card.name}" if self.base.card else "from scratch"
        self.report(Note(f"Training {self.base.architecture} {origin}, on the {device.type.upper()}"))
        network = trainer.fit(budget, checkpoint, learning_reporter(budget, self.recipe.batch, self.report), finish)
        card, after = self._best_form(network, self._card(output, trainer), crops, before)
        verdict = judge(before.ranking if before else None, after.ranking if after else None)
        if course.base_saw_held_out:
            verdict = Verdict("unclear", f"{SEEN_BEFORE} {verdict.text}", verdict.interval)
        card = replace(card, scores=_card_scores(before, after, verdict))
        write_card(card, self.workspace / CARD_FILE)
        write_report(
            self.workspace / REPORT_FILE,
            f"Training report: {card.name}",
            course.held_out,
            [scored for scored in (before, after) if scored],
            course.notes,
            verdict=verdict,
            card=card,
            losses=[(steps * self.recipe.batch, loss) for steps, loss in trainer.progress.curve],
            scales=course.scales,
        )
        output.mkdir(parents=True, exist_ok=True)
        _move_files(MODEL_FILES, self.workspace, output)
        checkpoint.path.unlink()
        self.report(Note(verdict.text, verdict.is_warning))
        return card

    def _best_form(
        self, tuned: Network, card: ModelCard, crops: Array, before: Scored | None
    ) -> tuple[ModelCard, Scored | None]:
        """Export the tuned network, or its blend with the base, to the workspace."""
        if self.recipe.general or not self.base.card:
            return self._scored(tuned, card, crops, self.workspace)
        blend = blended(self.base.network(card.classes), tuned, TUNED_SHARE)
        blend_card = replace(card, training={**card.training, "tuned_share": TUNED_SHARE})
        blend_card, halfway = self._scored(blend, blend_card, crops, self.workspace)
        if before and halfway:
            card, whole = self._scored(tuned, card, crops, spare := self.workspace / "tuned")
            if whole and tuned_is_clearly_better(before, halfway, whole):
                _move_files(NETWORK_FILES, spare, self.workspace)
                return card, whole
        return blend_card, halfway

    def _scored(self, network: Network, card: ModelCard, crops: Array, folder: Path) -> tuple[ModelCard, Scored | None]:
        card = export_model(network, card, crops, folder)
        if card.gate_threshold and self.base.folder:
            shutil.copy(self.base.folder / GATE_FILE, folder)
        if self.recipe.general:
            card = calibrated_on(self.course.training, OnnxDetector(str(folder), self.job.device), self.report)
            write_card(card, folder / CARD_FILE)
        if not self.course.held_out:
            return card, None
        self.report(Note("Scoring the new model on what was held out"))
        found = search_scenes(self.course.held_out, OnnxDetector(str(folder), self.job.device), self.report)
        sources = self._by_source(found)
        confidence = choose_confidence(list(sources.values()) or [Ranking(found)], card.confidence)
        after = Scored("After", found, score_tables(found, confidence))
        after.tables["by_source"] = {name: rounded(each.score(confidence)) for name, each in sources.items()}
        after.tables["reliability"] = reliability(after.ranking)
        return replace(card, confidence=confidence), after

    def _inherited_gate(self) -> float:
        """The threshold at which the base's gate passes these ships too."""
        card, folder = self.base.card, self.base.folder
        if not (card and folder and card.gate_threshold):
            return 0
        if self.recipe.general:  # these are the kinds of ship that it was trained on
            return card.gate_threshold
        scenes = self.course.working_scenes(self.workspace)
        threshold = gate_threshold((folder / GATE_FILE).read_bytes(), scenes, self.recipe.longest_ship_px, LOST_OF_NEW)
        if not threshold:
            self.report(Note(f"The gate of {card.name} misses some of these ships, so this model searches every pixel"))
        return min(threshold, card.gate_threshold)

    def _score_base(self) -> tuple[Scored | None, float]:
        """The base's scores, and the time that scoring the new model should take, in its two forms."""
        course = self.course

        def pixels(card: ModelCard) -> float:
            return sum(s.area.area * finest_scale(s.grid.pixel_size_m, card) ** 2 for s in course.held_out)

        if self.recipe.general or not (self.base.card and course.held_out):
            return None, 0
        self.report(Note(f"Scoring {self.base.card.name} on what is held out"))
        started = time.monotonic()
        found = search_scenes(course.held_out, OnnxDetector(str(self.base.folder), self.job.device), self.report)
        before = Scored("Before", found, score_tables(found, self.base.card.confidence))
        return before, 2 * (time.monotonic() - started) * pixels(course.card) / max(pixels(self.base.card), 1)

    def _trial_search(self, network: Network, crops: Array) -> float:
        export_model(network, replace(self.course.card, architecture=self.base.architecture), crops, self.workspace)
        return search_seconds(self.course.held_out, OnnxDetector(str(self.workspace), self.job.device), TRIAL_SECONDS)

    def _budget(self, trainer: Trainer[Network], other_seconds: float) -> Budget:
        steps, minutes = self.job.steps, self.job.minutes
        if isinstance(trainer.sampler, PatchSampler) and not (steps or minutes):
            steps = math.ceil(self.recipe.epochs * len(trainer.sampler.patches) / self.recipe.batch)
        if steps and not minutes:
            return Budget(steps=steps)
        seconds = 60 * (minutes or DEFAULT_MINUTES)
        if seconds - other_seconds < LEAST_TRAINING_SHARE * seconds:
            text = f"Reading and scoring take about {other_seconds:.0f} s, so this will run over its {seconds:.0f} s."
            self.report(Note(text, warning=True))
        return Budget(max(seconds - other_seconds, LEAST_TRAINING_SHARE * seconds), steps or math.inf)

    def _card(self, output: Path, trainer: Trainer[Network]) -> ModelCard:
        course, progress = self.course, trainer.progress
        data = course.card.data
        if not self.job.card:
            verb = "Then tuned" if self.base.card else "Trained from scratch"
            data = f"{data} {verb} on {course.ships:,} ships that its maker labelled or supplied.".strip()
        renderings = list(dict.fromkeys(scene.source.rendering for scene in course.training))
        return replace(
            course.card,
            name=output.resolve().name,
            architecture=self.base.architecture,
            confidence=self.base.card.confidence if self.base.card else UNSCORED_CONFIDENCE,
            ship_length_px=(
                course.card.ship_length_px[0],
                min(self.recipe.longest_ship_px, trainer.network.head.longest_px),
            ),
            gate_threshold=self._gate_threshold,
            second_look=self.base.card.second_look if self.base.card else (),
            data=data,
            training={
                "base": self.base.card and self.base.card.name,
                "teacher": course.teacher and course.teacher.card and course.teacher.card.name,
                "recipe": self.recipe.name,
                "images": len(course.training),
                "ships": course.ships,
                "imagery": renderings[:10],
                TRAINED_IMAGERY: course.trained_imagery,
                "steps": progress.steps,
                "crops": progress.steps * self.recipe.batch,
                "minutes": round(progress.seconds / 60, 1),
                "device": trainer.device.type,
                "precision": str(trainer.precision or torch.float32).removeprefix("torch."),
                "seed": self.seed,
                "identity": self.identity,
                **trainer.average.findings(),
            },
        )

    def _by_source(self, found: Sequence[Comparison]) -> dict[str, Ranking]:
        """A validation folder's images by prefix (`isaid` in `isaid_07.jpg`), so marinas do not decide for all."""
        groups = defaultdict(list)
        for scene, comparison in zip(self.course.held_out, found):
            groups[scene.name.partition("_")[0]].append(comparison)
        meaningful = self.course.has_validation_folder and 1 < len(groups) <= min(len(found) / 5, 12)
        return {name: Ranking(group) for name, group in groups.items()} if meaningful else {}


def _move_files(names: Sequence[str], source: Path, target: Path) -> None:
    """A part that the new model lacks must not stay from an old one."""
    for name in names:
        if (source / name).exists():
            (source / name).replace(target / name)
        else:
            (target / name).unlink(missing_ok=True)


def _card_scores(before: Scored | None, after: Scored | None, verdict: Verdict) -> dict[str, Any]:
    scores = {"before": before and before.tables, "after": after and after.tables}
    return {"verdict": verdict.kind, "summary": verdict.text, "ap50_change_90": verdict.interval, **scores}
