"""A training run's state in one safetensors file, so that resuming runs no code from it."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import load, save
from torch import Tensor, nn
from torch.optim import Optimizer

from ..engine.errors import OutputError


class Checkpoint:
    def __init__(self, path: Path, identity: str) -> None:
        """`identity` stands for the data and the settings. A checkpoint of another identity is never used."""
        self.path, self.identity = path, identity

    def notes(self) -> dict[str, Any] | None:
        """What was saved beside the tensors, if there is a checkpoint."""
        if not self.path.exists():
            return None
        try:
            with safe_open(self.path, "pt") as file:
                identity, notes = file.metadata()["identity"], json.loads(file.metadata()["notes"])
        except (SafetensorError, OSError, ValueError, KeyError, TypeError) as cause:
            raise OutputError(f"Cannot carry on from {self.path} ({cause}). Delete it to start again.") from cause
        if identity != self.identity:
            raise OutputError(
                f"The unfinished training in {self.path.parent} had other imagery, labels or settings. Repeat those "
                "to carry on, or allow overwriting to start again."
            )
        return notes

    def save(self, parts: Sequence[nn.Module | Optimizer], notes: dict[str, Any]) -> None:
        tensors: dict[str, Tensor] = {}
        for number, part in enumerate(parts):
            state = part.state_dict()
            if isinstance(part, Optimizer):
                state = {f"{index}/{key}": v for index, values in state["state"].items() for key, v in values.items()}
            tensors.update({f"{number}/{key}": value.cpu().contiguous() for key, value in state.items()})
        partial = self.path.with_suffix(".partial")
        partial.write_bytes(save(tensors, {"identity": self.identity, "notes": json.dumps(notes)}))
        partial.replace(self.path)

    def restore(self, parts: Sequence[nn.Module | Optimizer]) -> None:
        states: dict[int, dict[Any, Any]] = defaultdict(dict)
        for name, tensor in load(self.path.read_bytes()).items():
            number, *index, key = name.split("/")
            state = states[int(number)]
            (state.setdefault(int(index[0]), {}) if index else state)[key] = tensor
        for place, part in enumerate(parts):
            part.load_state_dict(
                {**part.state_dict(), "state": states[place]} if isinstance(part, Optimizer) else states[place]
            )
