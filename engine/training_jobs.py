"""Jobs on labelled imagery, which `training` carries out. Standard library only, so QGIS can import it."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from .errors import OptionError
from .protocol import Settings, WorkerJob

DEFAULT_MINUTES = 10
FEWEST_SHIPS = 10
SHIPS_FOR_A_VERDICT = 150
REPORT_FILE = "report.html"


@dataclass(frozen=True)
class Pair:
    """Layers are PATH or PATH|layername=NAME."""

    raster: str | None
    labels: str
    area: str | None = None  # where the labels are complete
    origin: str | None = None  # if `labels` is a copy, the file that has its searched and reviewed areas


@dataclass(frozen=True)
class Labelled:
    pairs: Sequence[Pair] = ()
    dataset: str | None = None  # a DOTA or YOLO-OBB folder
    images: Sequence[str] = ()  # patterns of the names to take from a folder
    partly_labelled: str | None = None  # a pattern of the images whose small boats may have no label
    class_field: str | None = None
    unknown_class: str | None = None
    one_class: bool = False
    settings: Settings = field(default_factory=Settings)  # its bands, stretch and pixel size

    def __post_init__(self) -> None:
        if not self.pairs and not self.dataset:
            raise OptionError("There is nothing labelled to read. Give a raster with its labels, or a dataset folder.")


@dataclass(frozen=True)
class LabelledJob(WorkerJob):
    worker: ClassVar[str] = "training.worker"

    labelled: Labelled

    @staticmethod
    def from_json(text: str) -> LabelledJob:
        values = json.loads(text)
        kinds = {kind.__name__: kind for kind in LabelledJob.__subclasses__()}
        data = values.pop("labelled")
        data.update(pairs=[Pair(**pair) for pair in data["pairs"]], settings=Settings(**data["settings"]))
        return kinds[values.pop("job")](Labelled(**data), **values)


@dataclass(frozen=True)
class FinetuneJob(LabelledJob):
    output: str
    base: str | None = None  # a model or an architecture
    from_scratch: bool = False
    connection: str | None = None  # to add to the base
    teacher: str | None = None  # a model whose answers are learnt beside the labels
    recipe: str | None = None
    minutes: float | None = None
    steps: int | None = None
    validation: str | None = None  # a folder to hold out, in place of a part of the labels
    magnification: float | None = None
    card: str | None = None  # whose data, licence, limits and pixel sizes apply
    seed: int = 0
    device: str = "auto"
    memory_gb: float = 1
    overwrite: bool = False

    def __post_init__(self) -> None:
        rules = {
            "The minutes must be above 0.": self.minutes is None or 0 < self.minutes < math.inf,
            "The steps must be at least 1.": self.steps is None or self.steps >= 1,
            "The magnification must be from 0.05 to 4.": self.magnification is None or 0.05 <= self.magnification <= 4,
            "The seed must be from 0 to 2147483647.": 0 <= self.seed < 2**31,
            "The memory for pixels must be at least 0.1 GB.": self.memory_gb >= 0.1,
        }
        for message, holds in rules.items():
            if not holds:
                raise OptionError(message)


@dataclass(frozen=True)
class EvaluateJob(LabelledJob):
    model: str | None = None
    result: str | None = None  # a layer to score instead, or a folder with one for each image
    confidence: float | None = None
    shortest_px: float = 0
    device: str = "auto"
    report: str | None = None

    def __post_init__(self) -> None:
        Settings(confidence=self.confidence)
        if self.model and self.result:
            raise OptionError("A model and a result layer cannot be scored at once. Give one of them.")
        if not self.result and not all(pair.raster for pair in self.labelled.pairs):
            raise OptionError("A model needs imagery to be scored on. Give the raster, or a result layer to score.")


@dataclass(frozen=True)
class ScalesJob(LabelledJob):
    plot: str | None = None
