"""Adding a new gate to a model."""

from __future__ import annotations

import shutil
from dataclasses import replace
from pathlib import Path

import torch

from ..engine.cards import CARD_FILE, GATE_FILE, NETWORK_FILES, write_card
from ..engine.errors import ModelError
from ..engine.protocol import Note, Report
from ..engine.training_jobs import DEFAULT_MINUTES, FinetuneJob
from .base import Base
from .course import Course
from .export import export_gate
from .gating import LOST_OF_OWN, gate_threshold
from .networks.gate import Gate
from .recipes import GATE
from .saving import check_output
from .trainer import Budget, Trainer, choose_device
from .workspace import checkpoint_in, learning_reporter, workspace_of


def add_gate(job: FinetuneJob, report: Report) -> None:
    """Copy the base to the output, with a new gate."""
    check_output(output := Path(job.output), job.overwrite)
    base, device = Base.find(job.base or ""), choose_device(job.device)
    if not (base.card and base.folder):
        raise ModelError(f"{job.base} is not a trained model. Give a bundled model or a model folder.")
    course = Course(replace(job, magnification=base.card.magnification), report)
    with workspace_of(output) as workspace:
        torch.manual_seed(job.seed)
        scenes, budget = course.working_scenes(workspace), Budget(60 * (job.minutes or DEFAULT_MINUTES))
        trainer = Trainer(Gate(), scenes, GATE, device, job.seed)
        checkpoint = checkpoint_in(workspace, f"gate-{course.identity()}", job.overwrite, report)
        trained = trainer.fit(budget, checkpoint, learning_reporter(budget, GATE.batch, report))
        gate = export_gate(trained, trainer.sampler.draw(0).pixels)
        if not (threshold := gate_threshold(gate, scenes, base.card.ship_length_px[1], LOST_OF_OWN)):
            raise ModelError("The gate does not yet pass these ships. Repeat the command with more minutes.")
        for name in NETWORK_FILES:
            if (base.folder / name).exists() and not base.folder.samefile(output):
                shutil.copy(base.folder / name, output)
        (output / GATE_FILE).write_bytes(gate)
        training = {**base.card.training, "gate_crops": trainer.progress.steps * GATE.batch}
        write_card(replace(base.card, gate_threshold=threshold, training=training), output / CARD_FILE)
    report(Note(f"Model in {output}, with a gate that opens from {threshold:g}"))
