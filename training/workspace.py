"""What a long training keeps on disk, and says, while it runs."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..engine.errors import OutputError
from ..engine.protocol import Learning, Note, Report
from .checkpoint import Checkpoint
from .saving import writing_in
from .trainer import Budget, Progress


@contextmanager
def workspace_of(output: Path) -> Iterator[Path]:
    """A folder for checkpoints and copies, which outlives a stop and goes once the work is done."""
    workspace = output / "training.incomplete"
    with writing_in(output):
        workspace.mkdir(parents=True, exist_ok=True)
        yield workspace
        if rasters := sys.modules.get(f"{__package__}.datasets.rasters"):
            rasters.close_rasters()  # Windows cannot delete an open file
        shutil.rmtree(workspace)


def checkpoint_in(workspace: Path, identity: str, overwrite: bool, report: Report) -> Checkpoint:
    checkpoint = Checkpoint(workspace / "checkpoint.safetensors", identity)
    try:
        if notes := checkpoint.notes():
            report(Note(f"Carrying on after {notes['progress']['seconds']:.0f} s of training"))
    except OutputError:
        if not overwrite:
            raise
        checkpoint.path.unlink()
    return checkpoint


def learning_reporter(budget: Budget, batch: int, report: Report) -> Callable[[Progress], None]:
    def show(progress: Progress) -> None:
        spent = min(progress.spent(budget), 1)
        report(Learning(spent, progress.steps * batch, progress.loss, progress.seconds * (1 - spent) / spent))

    return show
