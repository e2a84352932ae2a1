"""All that is settled before time is spent on training: the labels, the base, the working scale and the split."""

from __future__ import annotations

import filecmp
import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from ..engine.cards import ModelCard, read_card, suited_model
from ..engine.errors import LayerError, OptionError
from ..engine.identity import TRAINED_IMAGERY, file_identity
from ..engine.protocol import PLAIN_CLASS, Note, Report
from ..engine.scales import check_pixel_size, finest_scale
from ..engine.training_jobs import FEWEST_SHIPS, SHIPS_FOR_A_VERDICT, FinetuneJob
from .analysis.scales import MOST_ENLARGEMENT, ShipScales
from .base import Base
from .datasets import read_labelled
from .datasets.classes import class_counts, classes_to_teach, name_the_unnamed, respell, unnamed_are_a_class
from .datasets.folders import TRAINING, VALIDATION, find_images
from .recipes import RECIPES, SCRATCH, TUNE, Recipe
from .scenes import Scene, typical_pixel_size_m
from .split import Split, keep_apart, split_scenes
from .streaming import TileCache, WorkingScene

PIXEL_SIZE_SLACK = 1.5  # the range of scales that training shows


class Course:
    def __init__(self, job: FinetuneJob, report: Report) -> None:
        self.job, self._report = job, report
        self.notes: list[Note] = []
        if job.recipe and job.recipe not in RECIPES:
            raise OptionError(f"There is no recipe '{job.recipe}'. Choose from: {', '.join(RECIPES)}.")
        if not all(pair.raster for pair in job.labelled.pairs):
            raise OptionError("Training needs imagery. Give a raster for each label layer.")
        self._told = read_card(Path(job.card)) if job.card else None
        base = Base.find(job.base, job.from_scratch) if job.base else None
        scenes = self._read(base.card if base else None)
        self._sizes_m = [size for scene in scenes if (size := scene.grid.pixel_size_m)]
        # The default model is the one with no connection of its own.
        size_m = None if job.connection else typical_pixel_size_m(scenes)
        base = base or Base.find(suited_model(size_m), job.from_scratch)
        self.base = replace(base.connected(job.connection), second_look=self.recipe(base).general)
        self.teacher = self.base.teacher(job.teacher) if job.teacher else None
        self.card = self._plan(scenes)
        self.training, self.held_out, method = self._split(scenes)
        if unnamed_are_a_class(self.training):
            self._note(f"The ships with no class are taught as the class '{PLAIN_CLASS}'")
            self.training = name_the_unnamed(self.training)
        self.card = replace(self.card, classes=classes_to_teach(self.training))
        trained = self.base.card.training.get(TRAINED_IMAGERY, []) if self.base.card else []
        self.base_saw_held_out = bool(trained) and any(file_identity(s.source.path) in trained for s in self.held_out)
        own = {file_identity(pair.raster or "") for pair in job.labelled.pairs} - {""}
        self.trained_imagery = sorted({*trained, *own})
        self.ships = sum(scene.ships for scene in self.training)
        if not self.ships:
            raise LayerError("Every ship lies on ground that is held out. Give validation imagery of other places.")
        held = sum(int(scene.counted.sum()) for scene in self.held_out)
        self._note(f"Training on {self.ships:,} ships; {held:,} are held out, in {method}")
        if len(self.card.classes) > 1:
            counts = class_counts(self.training)
            self._note("Classes: " + ", ".join(f"{name} ({counts[name]:,})" for name in self.card.classes))
        self._working: list[WorkingScene] = []

    def recipe(self, base: Base) -> Recipe:
        return RECIPES[self.job.recipe] if self.job.recipe else TUNE if base.card else SCRATCH

    def scale(self, scene: Scene) -> float:
        return finest_scale(scene.grid.pixel_size_m, self.card)

    def working_scenes(self, scratch: Path) -> list[WorkingScene]:
        if not self._working:
            cache = TileCache(self.job.memory_gb * 1e9)
            for scene in self.training:
                scene.source.prepare_random_reads(scratch)
                self._working.append(WorkingScene(scene, self.scale(scene), self.card.classes, cache))
        return self._working

    def identity(self) -> str:
        digest = hashlib.sha256(json.dumps([self.card.classes, self.card.magnification]).encode())
        for scene in (*self.training, *self.held_out):
            digest.update(repr((scene.source.identity, scene.classes.tolist(), scene.labelled_from_px)).encode())
            digest.update(b"".join(array.tobytes() for array in (scene.boxes, scene.difficult, scene.rejected)))
            digest.update(shapely.to_wkb(scene.area))
        return digest.hexdigest()

    def _note(self, text: str, warning: bool = False) -> None:
        self.notes.append(Note(text, warning))
        self._report(self.notes[-1])

    def _read(self, card: ModelCard | None) -> list[Scene]:
        reading = read_labelled(self.job.labelled, card, TRAINING)
        for note in reading.account():
            self._note(note.text, note.warning)
        if reading.ships < FEWEST_SHIPS:
            unreviewed = (
                " Accept the right ones of those unreviewed, or label" if reading.ignored["unreviewed"] else " Label"
            )
            raise LayerError(
                f"Too few labels: {reading.ships} usable ships, and training needs at least {FEWEST_SHIPS}."
                f"{unreviewed} more; about {SHIPS_FOR_A_VERDICT} give a verdict that can be trusted."
            )
        return reading.scenes

    def _plan(self, scenes: Sequence[Scene]) -> ModelCard:
        """The new model's card, as far as it is known before training."""
        plain = ModelCard("", self.base.architecture, (PLAIN_CLASS,))
        for scene in scenes:
            check_pixel_size(scene.grid.pixel_size_m, plain)
        usual = [finest_scale(scene.grid.pixel_size_m, plain) for scene in scenes]
        self.scales = ShipScales(np.concatenate([s.boxes[~s.difficult] * scale for s, scale in zip(scenes, usual)]))
        typical = float(np.median(usual))
        self._note(f"Ship scales, at the usual {typical:.3g}x for this imagery:")
        for line in self.scales.lines():
            self._note(f"  {line}")
        stride = self.base.network((PLAIN_CLASS,)).head.strides[0]
        suited = self.scales.magnification(stride, MOST_ENLARGEMENT / max(usual), tuning=bool(self.base.card))
        chosen = 1 if self.recipe(self.base).epochs else suited
        magnification = round(self.job.magnification or chosen, 4)
        self._note(
            f"Working scale: {typical * magnification:.3g}x, at which the narrowest ships are "
            f"{self.scales.narrow_px * magnification:.1f} pixels wide, against a finest stride of {stride}"
        )

        inherited = self._told or self.base.card or plain
        sizes = inherited.pixel_size_m if magnification == 1 else None
        if self._sizes_m and not self._told:
            sizes = round(min(self._sizes_m) / PIXEL_SIZE_SLACK, 4), round(max(self._sizes_m) * PIXEL_SIZE_SLACK, 4)
        card = replace(plain, magnification=magnification, pixel_size_m=sizes, licence=inherited.licence)
        card = replace(card, data=inherited.data, limits=self._told.limits if self._told else "")
        kind, settings, base = scenes[0].source.kind, self.job.labelled.settings, self.base.card
        base = base if base and base.raster_kind == kind else plain
        bands, stretch = tuple(settings.bands or base.bands), tuple(settings.stretch or base.stretch)
        return replace(card, bands=bands, stretch=stretch, raster_kind=kind if bands or stretch else "")

    def _split(self, scenes: Sequence[Scene]) -> Split:
        labelled, folder = self.job.labelled, self.job.validation
        if (
            not folder
            and labelled.dataset
            and all(find_images(Path(labelled.dataset), p) for p in (TRAINING, VALIDATION))
        ):
            folder = labelled.dataset
        self.has_validation_folder = bool(folder)
        if not folder:
            return split_scenes(scenes, [self.scale(scene) for scene in scenes], self.job.seed)
        held_out = read_labelled(replace(labelled, pairs=(), dataset=folder), self.base.card, VALIDATION).scenes
        _refuse_shared_files(scenes, held_out)
        known = list(class_counts(scenes))
        held_out = [replace(scene, classes=respell(scene.classes, known)) for scene in held_out]
        return Split(keep_apart(scenes, held_out), held_out, f"the {len(held_out):,} validation images")


def _refuse_shared_files(training: Sequence[Scene], held_out: Sequence[Scene]) -> None:
    def files(scenes: Sequence[Scene]) -> list[Path]:
        return [path for scene in scenes if (path := Path(scene.source.path)).is_file()]

    by_size: dict[int, list[Path]] = {}
    for path in files(training):
        by_size.setdefault(path.stat().st_size, []).append(path)
    for path in files(held_out):
        for other in by_size.get(path.stat().st_size, ()):
            if filecmp.cmp(path, other, shallow=False):
                twin = "" if path.samefile(other) else f" (as {other.name})"
                raise LayerError(f"{path} is in both the validation set and the training set{twin}. Keep them apart.")
