"""Class names as people type them."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from ...engine.boxes import Array
from ...engine.errors import LayerError
from ...engine.protocol import PLAIN_CLASS
from ...engine.training_jobs import Labelled
from ..scenes import UNKNOWN_CLASS, Scene

MOST_CLASSES = 100


def spelling_key(value: object) -> str:
    """The same for names that differ only in case, spacing or Unicode form."""
    return "".join(unicodedata.normalize("NFKC", tidy(value)).casefold().replace("_", " ").split())


def tidy(value: object) -> str:
    if value is None:
        return ""
    return " ".join((f"{value:.15g}" if isinstance(value, float) else str(value)).split())


def respell(names: Array, known: Iterable[str]) -> Array:
    """Each name as it is first spelt in `known`, if it is there."""
    spellings = {spelling_key(name): name for name in reversed(list(known))}
    distinct, places = np.unique(names, return_inverse=True)
    return np.array([spellings.get(spelling_key(name), name) for name in distinct.tolist()], str)[places]


def unify_classes(scenes: Sequence[Scene], labelled: Labelled) -> list[Scene]:
    """One spelling for each class, the commonest."""
    uses = Counter(name for scene in scenes for name in scene.classes.tolist())
    commonest = {spelling_key(name): name for name, _ in reversed(uses.most_common())}
    commonest[spelling_key(labelled.unknown_class)] = UNKNOWN_CLASS
    chosen = {name: UNKNOWN_CLASS if labelled.one_class else commonest[spelling_key(name)] for name in uses}
    if len(set(chosen.values())) > MOST_CLASSES:
        raise LayerError(
            f"The labels have {len(set(chosen.values())):,} classes, and the limit is {MOST_CLASSES}. "
            "Choose a field that holds kinds of ship, not names, or treat them all as one class."
        )
    return [replace(scene, classes=np.array([chosen[name] for name in scene.classes], str)) for scene in scenes]


def class_counts(scenes: Sequence[Scene]) -> Counter[str]:
    return Counter(name for scene in scenes for name in scene.classes[~scene.difficult].tolist())


def unnamed_are_a_class(scenes: Sequence[Scene]) -> bool:
    """Whether the named classes are too few to stand for every ship, and so would give their names to all."""
    counts = class_counts(scenes)
    unnamed = counts.pop(UNKNOWN_CLASS, 0)
    return bool(unnamed and counts) and (len(counts) == 1 or unnamed > sum(counts.values()))


def name_the_unnamed(scenes: Sequence[Scene]) -> list[Scene]:
    (name,) = respell(np.array([PLAIN_CLASS]), class_counts(scenes))
    return [replace(scene, classes=np.where(scene.classes == UNKNOWN_CLASS, name, scene.classes)) for scene in scenes]


def classes_to_teach(scenes: Sequence[Scene]) -> tuple[str, ...]:
    return tuple(sorted(set(class_counts(scenes)) - {UNKNOWN_CLASS})) or (PLAIN_CLASS,)
