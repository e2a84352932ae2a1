"""Reading an Ultralytics `.pt` file without running anything in it.

torch's restricted loader would still call the constructor of an allowed class with the file's arguments, and
Ultralytics' evaluate text. So every allowed name stands for an inert object, and only tensors are taken from them.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from ultralytics.nn import modules as ultralytics_layers

from ..engine.errors import ModelError

OTHER_ALLOWED = {
    "ultralytics.nn.tasks.OBBModel",
    "ultralytics.utils.IterableSimpleNamespace",
    "ultralytics.utils.loss.v8OBBLoss",
    "ultralytics.utils.loss.E2ELoss",
    "ultralytics.utils.loss.RotatedBboxLoss",
    "ultralytics.utils.loss.DFLoss",
    "ultralytics.utils.tal.RotatedTaskAlignedAssigner",
    # Scores in a checkpoint's notes.
    "numpy.dtype",
    "numpy.core.multiarray.scalar",
    "numpy._core.multiarray.scalar",
}


class Inert:
    stands_for = ""

    def __init__(self, *_: object) -> None:
        self.state: dict[str, Any] = {}

    def __setstate__(self, state: object) -> None:
        self.state = state if isinstance(state, dict) else {}


def allowed_names() -> set[str]:
    """The layers of torch and of Ultralytics, and what a checkpoint keeps beside them."""
    homes = (torch.nn, ultralytics_layers.block, ultralytics_layers.conv, ultralytics_layers.head)
    kinds = [kind for home in homes for kind in vars(home).values() if isinstance(kind, type)]
    return {f"{kind.__module__}.{kind.__name__}" for kind in kinds if issubclass(kind, torch.nn.Module)} | OTHER_ALLOWED


def read_ultralytics(path: Path) -> tuple[dict[str, Tensor], dict[str, str], dict[str, Any]]:
    """The weights of the file's network and the classes of its layers, by name, and its other attributes."""
    try:
        used = set(torch.serialization.get_unsafe_globals_in_checkpoint(path))
        if refused := sorted(used - allowed_names()):
            other_task = any(name.startswith("ultralytics.nn.tasks.") for name in refused)
            cause = "is not a model with oriented boxes (task 'obb')" if other_task else "holds more than stock layers"
            raise ModelError(f"{path} {cause}, so it was not loaded: {', '.join(refused[:3])}. Use another file.")
        # A class apiece, because torch keeps its list by object.
        with torch.serialization.safe_globals([(type("Inert", (Inert,), {"stands_for": name}), name) for name in used]):
            saved = torch.load(path, map_location="cpu", weights_only=True)
        network = saved.get("ema") or saved["model"]
        layers = dict(_layers(network, ""))
        weights = {
            prefix + name: tensor.detach()
            for prefix, layer in layers.items()
            for name, tensor in {**layer.state["_parameters"], **layer.state["_buffers"]}.items()
            if tensor is not None
        }
        return weights, {prefix[:-1]: layer.stands_for for prefix, layer in layers.items()}, network.state
    except ModelError:
        raise
    except Exception as cause:
        reason = str(cause).partition("\n")[0][:150]
        raise ModelError(f"{path} is not a complete Ultralytics model ({reason}). Copy it again.") from cause


def _layers(layer: Inert, prefix: str) -> Iterator[tuple[str, Inert]]:
    yield prefix, layer
    for name, child in layer.state["_modules"].items():
        if child is not None and name != "criterion":
            yield from _layers(child, f"{prefix}{name}.")
