"""Fine-tuning from Python."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import fields
from typing import Any

from ..engine.api import PathLike, as_text, logged
from ..engine.cards import ModelCard
from ..engine.protocol import Settings
from ..engine.training_jobs import FinetuneJob, Labelled, Pair
from . import tuning


def finetune(pairs: Iterable[tuple[PathLike, ...]], output: PathLike, **options: Any) -> ModelCard:
    """Tune a model on (raster, labels) or (raster, labels, area), write it to the folder, and return its card.

    The options are the fields of `FinetuneJob` and of `Labelled`, with `bands`, `stretch` and `pixel_size_m`.
    """
    options = as_text(options)
    imagery = {name: options.pop(name) for name in ("bands", "stretch", "pixel_size_m") if name in options}
    reading = {item.name: options.pop(item.name) for item in fields(Labelled) if item.name in options}
    labelled = Labelled(
        [Pair(*(os.fspath(path) for path in pair)) for pair in pairs], settings=Settings(**imagery), **reading
    )
    return tuning.finetune(FinetuneJob(labelled, os.fspath(output), **options), logged([]))
