"""Model cards, and where models are found. Standard library only, so QGIS can import it."""

from __future__ import annotations

import json
import math
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from .errors import ModelError, OptionError
from .protocol import Settings

FORMAT_VERSION = 1
CARD_FILE, ONNX_FILE, WEIGHTS_FILE = "card.json", "model.onnx", "model.safetensors"
HALF_FILE, GATE_FILE, SECOND_LOOK_FILE = "model.fp16.onnx", "gate.onnx", "second_look.onnx"
NETWORK_FILES = (ONNX_FILE, HALF_FILE, GATE_FILE, SECOND_LOOK_FILE, WEIGHTS_FILE)
BUNDLED = Path(__file__).resolve().parents[1] / "resources" / "models"
DEFAULT_MODEL = "lim-yolo-n"
DEFAULT_CONFIDENCE = 0.25  # for a model that states none; Ultralytics uses the same


@dataclass(frozen=True)
class ModelCard:
    name: str
    architecture: str
    classes: tuple[str, ...]
    confidence: float = DEFAULT_CONFIDENCE
    ship_length_px: tuple[float, float] = (6, 160)  # what the network finds at one scale
    pixel_size_m: tuple[float, float] | None = None
    magnification: float = 1  # of the finest scale, over what the pixel size alone would give
    # What was chosen in training instead of the automatic bands and stretch, and for rasters of which kind.
    bands: tuple[int, ...] = ()
    stretch: tuple[float, ...] = ()
    raster_kind: str = ""
    half_precision: bool = False  # whether there is such a copy, for a GPU
    gate_threshold: float = 0  # the detector skips the cells that score under this; 0 where there is no gate
    # The weights of the detector's logit, the second look's and 1 in the confidence's logit; () without a second look.
    second_look: tuple[float, ...] = ()
    input: str = "red, green and blue as in an 8-bit picture, divided by 255"
    data: str = ""
    licence: str = ""
    limits: str = ""
    training: dict[str, Any] = field(default_factory=dict)
    scores: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not (isinstance(self.classes, tuple) and self.classes):
            raise ValueError("'classes' must list at least one name")
        if not all(isinstance(text, str) for text in (self.name, *self.classes)):
            raise ValueError("'name' and 'classes' must be text")
        if not 0 < self.confidence <= 1:
            raise ValueError("'confidence' must lie between 0 and 1")
        if not 0.01 <= self.magnification <= 8:
            raise ValueError("'magnification' must lie between 0.01 and 8")
        if not all(isinstance(band, int) for band in self.bands):
            raise ValueError("'bands' must be whole numbers")
        if not 0 <= self.gate_threshold < 1:
            raise ValueError("'gate_threshold' must lie between 0 and 1")
        if len(self.second_look) not in (0, 3) or not math.isfinite(sum(self.second_look)):
            raise ValueError("'second_look' must be three numbers, or none")
        Settings(bands=self.bands, stretch=self.stretch)
        for low, high in filter(None, (self.ship_length_px or (0, 0), self.pixel_size_m)):
            if not 0 < low < high:
                raise ValueError("a range must be two rising numbers above 0")

    @property
    def parts(self) -> list[str]:
        """The files that the model runs with, beside its detector."""
        has = {HALF_FILE: self.half_precision, GATE_FILE: self.gate_threshold, SECOND_LOOK_FILE: self.second_look}
        return [name for name, present in has.items() if present]


def read_card(path: Path) -> ModelCard:
    try:
        stored = json.loads(path.read_bytes())
        if stored["format_version"] > FORMAT_VERSION:
            raise ModelError(f"{path} was written by a later Ship Detector. Upgrade to use this model.")
        known = {item.name: stored[item.name] for item in fields(ModelCard) if item.name in stored}
        values: dict[str, Any] = {key: tuple(v) if isinstance(v, list) else v for key, v in known.items()}
        return ModelCard(**values)
    except (OSError, ValueError, TypeError, KeyError, OptionError) as cause:
        raise ModelError(f"{path} is not a valid model card ({cause}). Copy the whole model folder again.") from cause


def write_card(card: ModelCard, path: Path) -> None:
    stored = {"format_version": FORMAT_VERSION, **asdict(card)}
    path.write_text(json.dumps(stored, indent=2, ensure_ascii=False) + "\n", "utf-8")


def bundled_models() -> list[str]:
    return sorted(card.parent.name for card in BUNDLED.glob(f"*/{CARD_FILE}"))


def suited_model(pixel_size_m: float | None) -> str:
    """The bundled model whose range of pixel sizes holds this one, or comes nearest."""

    def distance(name: str) -> tuple[float, bool]:
        limits = read_card(BUNDLED / name / CARD_FILE).pixel_size_m
        outside = max(limits[0] / pixel_size_m, pixel_size_m / limits[1], 1) if limits and pixel_size_m else 1
        return outside, name != DEFAULT_MODEL

    return min(bundled_models(), key=distance)


def locate_model(model: str | None) -> tuple[Path, ModelCard | None]:
    """The ONNX file for a bundled name, a model folder or a file; and its card, if it has one."""
    model = model or DEFAULT_MODEL
    path = BUNDLED / model if model in bundled_models() else Path(model)
    if path.name == CARD_FILE or (path.name == ONNX_FILE and path.with_name(CARD_FILE).is_file()):
        path = path.parent
    if (path / ONNX_FILE).is_file():
        return path / ONNX_FILE, read_card(path / CARD_FILE)
    if path.suffix.lower() in (".pt", ".pth"):
        raise ModelError(
            f"{path} is a PyTorch file, which can run code when loaded. "
            "Convert it with 'python -m ship_detector.training.convert', and use the result."
        )
    if not path.is_file():
        raise ModelError(
            f"There is no model at {path}. Give a model folder, an ONNX file, or one of: {', '.join(bundled_models())}."
        )
    return path, None
