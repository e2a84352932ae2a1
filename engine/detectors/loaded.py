"""The models that are in memory, so that a batch or a warm worker loads each once."""

from __future__ import annotations

from functools import cache, lru_cache

from ..cards import locate_model
from .onnx import OnnxDetector

MOST_LOADED = 3


class Detectors:
    def __init__(self) -> None:
        self._load = lru_cache(MOST_LOADED)(lambda model, device, _: OnnxDetector(model, device))

    def get(self, model: str | None, device: str) -> OnnxDetector:
        path, card = locate_model(model)
        # A model may be trained or imported again under the same name.
        return self._load(str(path), device, (path.stat().st_mtime_ns, path.stat().st_size, repr(card)))


@cache
def shared_detectors() -> Detectors:
    return Detectors()
