"""Readers that turn labelled imagery into scenes. A folder of JPEG or PNG pictures needs no GDAL."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from ...engine.cards import ModelCard
from ...engine.training_jobs import Labelled
from .classes import unify_classes
from .folders import read_folder
from .reading import Reading


def read_labelled(labelled: Labelled, card: ModelCard | None, parts: tuple[str, ...], frame: str = "") -> Reading:
    """`parts` are the splits to take from a folder that has any. `frame` is a layer that is to share the pixels."""
    reading = Reading()
    if labelled.dataset:
        read_folder(Path(labelled.dataset), parts, labelled, card, reading)
    if labelled.pairs:
        from .pairs import read_pairs

        read_pairs(labelled, card, reading, frame)
    return replace(reading, scenes=unify_classes(reading.scenes, labelled))
