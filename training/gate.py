"""Train a gate for a model: a tiny network that lets a search on the CPU skip what holds no ship."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ship_detector.engine.cards import CARD_FILE, GATE_FILE, NETWORK_FILES, write_card
from ship_detector.engine.cli import Console, Parser, run_command
from ship_detector.engine.errors import ModelError
from ship_detector.engine.protocol import Note, Report
from ship_detector.engine.training_jobs import DEFAULT_MINUTES, FinetuneJob
from ship_detector.training.options import add_training_options, training_job
from ship_detector.training.saving import check_output


def add_gate(job: FinetuneJob, report: Report) -> None:
    """Copy the base to the output, with a new gate."""
    import torch  # late, so that help and mistakes answer at once

    from ship_detector.training.base import Base
    from ship_detector.training.course import Course
    from ship_detector.training.export import export_gate
    from ship_detector.training.gating import LOST_OF_OWN, gate_threshold
    from ship_detector.training.networks.gate import Gate
    from ship_detector.training.recipes import GATE
    from ship_detector.training.trainer import Budget, Trainer, choose_device
    from ship_detector.training.tuning import checkpoint_in, learning_reporter, workspace_of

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


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="python -m training.gate", description=__doc__)
    add_training_options(parser)
    parser.add_argument("--base", required=True, help="the model")
    parser.add_argument("--minutes", type=float, help=f"of training (default: {DEFAULT_MINUTES})")
    parser.add_argument("--seed", type=int, default=0)
    add_gate(training_job(parser.read(argv)), Console())
    return 0


if __name__ == "__main__":
    sys.exit(run_command(main, "Stopped. The same command carries on from the last checkpoint."))
