"""From an Ultralytics `.pt` file to a model folder."""

from __future__ import annotations

from pathlib import Path

import torch
from torch import Tensor, nn

from ..engine.cards import ModelCard
from ..engine.detectors.layouts import ship_classes
from ..engine.errors import ModelError
from .base import carry_classes_over
from .export import export_model, noise_crops
from .networks.network import Network
from .networks.registry import STOCK, build_network
from .networks.stock import FAMILIES, LINEAR
from .pt_file import read_ultralytics


def convert_model(path: Path, output: Path) -> ModelCard:
    weights, kinds, attributes = read_ultralytics(path)
    names = attributes.get("names")
    every = [str(name) for name in (names.values() if isinstance(names, dict) else names or ())]
    if not (classes := ship_classes(every)):
        raise ModelError(f"{path} has no class of ship ({', '.join(every)}). Choose another model.")
    weights = _renamed(weights)
    architecture, network = _matching_network(path, weights, len(every))
    if _lacks_activation(kinds, network):
        architecture += LINEAR
    # Of a general model, only the ship classes are kept.
    carry_classes_over(network, weights, every, classes)
    network = build_network(architecture, len(classes))
    network.load_state_dict(weights)
    card = ModelCard(
        output.resolve().name,
        architecture,
        tuple(classes),
        data=f"Converted from {path.name}; its training data is not known.",
        licence="Ultralytics models are under the AGPL-3.0 unless licensed otherwise. Check its data's terms too.",
    )
    export_model(network, card, noise_crops(), output)
    return card


def _renamed(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """The last layer is our head. An end-to-end model's second head is left out, as the engine merges boxes itself."""
    last = max((int(key.split(".")[1]) for key in weights if key.startswith("model.")), default=0)
    head = f"model.{last}."
    names = {key: f"head.stock.{key[len(head) :]}" if key.startswith(head) else key for key in weights}
    return {names[key]: tensor.float() for key, tensor in weights.items() if ".one2one_" not in key}


def _lacks_activation(kinds: dict[str, str], network: Network) -> bool:
    """Whether the file has none before its pooling, where the network has one. The weights do not show it."""
    places = (f"{name}.cv1.act" for name, kind in kinds.items() if kind.endswith(".SPPF"))
    return any(
        kinds[place].endswith(".Identity") and not isinstance(network.get_submodule(place), nn.Identity)
        for place in places
    )


def _matching_network(path: Path, weights: dict[str, Tensor], classes: int) -> tuple[str, Network]:
    """By the shapes of the weights. The file's own definition is never used, since Ultralytics would evaluate it."""
    shapes = {key: tensor.shape for key, tensor in weights.items()}
    for architecture in STOCK:
        with torch.device("meta"):
            network = build_network(architecture, classes)
        if {key: tensor.shape for key, tensor in network.state_dict().items()} == shapes:
            return architecture, network
    raise ModelError(
        f"{path} is not a stock oriented {', '.join(FAMILIES)} model. If you trust it, export it to ONNX with "
        "Ultralytics, and detect with that."
    )
