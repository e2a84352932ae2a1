"""Every architecture, by name."""

from __future__ import annotations

from ...engine.errors import ModelError
from .lim_yolo import LimYolo, Widths

ARCHITECTURES = {
    "lim-yolo-n": Widths(downsampled=(8, 16, 48, 96), stages=(32, 64, 96), head=32),
}


def build_network(architecture: str, classes: int = 1) -> LimYolo:
    if architecture not in ARCHITECTURES:
        raise ModelError(f"There is no architecture '{architecture}'. Choose from: {', '.join(ARCHITECTURES)}.")
    return LimYolo(ARCHITECTURES[architecture], classes)
