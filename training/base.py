"""What training starts from: a model's weights, or an architecture's random ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from ..engine.cards import DEFAULT_MODEL, WEIGHTS_FILE, ModelCard, bundled_models, locate_model
from ..engine.errors import ModelError
from ..engine.protocol import PLAIN_CLASS
from .datasets.classes import spelling_key
from .networks.head import score_layers
from .networks.network import Network
from .networks.registry import ARCHITECTURES, build_network, is_architecture
from .networks.second_look import SecondLook


@dataclass(frozen=True)
class Base:
    architecture: str  # of the network to train
    card: ModelCard | None = None
    folder: Path | None = None
    second_look: bool = False  # add one, if the weights have none

    @classmethod
    def find(cls, name: str, from_scratch: bool = False) -> Base:
        """A bundled model, a folder or an architecture, in that order."""
        if name not in bundled_models() and not Path(name).exists():
            if not is_architecture(name):
                raise ModelError(
                    f"'{name}' is no model and no architecture. Give a model folder, a bundled model "
                    f"({', '.join(bundled_models())}), or one of: {', '.join(ARCHITECTURES)}."
                )
            build_network(name)  # to refuse a bad width or connection before any data is read
            return cls(name.lower())
        path, card = locate_model(name)
        if card is None or not path.with_name(WEIGHTS_FILE).is_file():
            raise ModelError(
                f"{name} has no {WEIGHTS_FILE}, so it can be run but not trained. Give a whole model folder; "
                "'python -m ship_detector.training.convert' makes one of an Ultralytics .pt file."
            )
        return cls(card.architecture) if from_scratch else cls(card.architecture, card, path.parent)

    def connected(self, connection: str | None) -> Base:
        if not connection:
            return self
        if "+" in self.architecture:
            raise ModelError(
                f"{self.architecture} has a connection already. Give a base that has none, such as {DEFAULT_MODEL}."
            )
        build_network(architecture := f"{self.architecture}+{connection.lower().lstrip('+')}")
        return replace(self, architecture=architecture)

    def teacher(self, name: str) -> Base:
        """A model whose cells are those of this one."""
        teacher = Base.find(name)
        if not teacher.card:
            raise ModelError(f"{name} has no weights, so it cannot teach. Give a bundled model or a model folder.")
        own, its = (build_network(each.architecture).head.strides for each in (self, teacher))
        if own != its:
            raise ModelError(
                f"{name} has heads at strides {its}, and {self.architecture} at {own}. Give a teacher with the same."
            )
        return teacher

    def network(self, classes: Sequence[str]) -> Network:
        """With the base's weights, if it has any. A class that is new to it starts as its typical ship."""
        network = build_network(self.architecture, len(classes))
        network.second_look = SecondLook() if self.second_look else None
        if not (self.card and self.folder):
            return network
        try:
            weights = load_file(self.folder / WEIGHTS_FILE)
            if any(key.startswith("second_look.") for key in weights):
                network.second_look = SecondLook()
            carry_classes_over(network, weights, self.card.classes, classes)
            missing, unexpected = network.load_state_dict(weights, strict=False)
        except (SafetensorError, OSError, RuntimeError, KeyError, IndexError) as cause:
            raise self._mismatch(str(cause)[:200]) from cause
        added = ("auxiliary.", *["second_look."] * self.second_look)
        added += ("connection.",) * (self.architecture != self.card.architecture)
        if wrong := [*unexpected, *(key for key in missing if not key.startswith(added))]:
            raise self._mismatch(f"at {wrong[0]}")
        if network.connection and "connection." in added:
            # The other levels join in as they prove useful, rather than as noise.
            for projection in network.connection.projections.parameters():
                torch.nn.init.zeros_(projection)
        return network

    def trained_network(self) -> Network:
        return self.network(self.card.classes if self.card else (PLAIN_CLASS,)).eval()

    def _mismatch(self, detail: str) -> ModelError:
        return ModelError(
            f"The weights in {self.folder} are not those of a {self.architecture} ({detail}). Copy the model again."
        )


def carry_classes_over(
    network: Network, weights: dict[str, torch.Tensor], old: Sequence[str], new: Sequence[str]
) -> None:
    """Change the weights of a head for the old classes into those of one for the new."""
    places = {spelling_key(name): place for place, name in enumerate(old)}
    names = {module: name for name, module in network.named_modules()}
    for layer in score_layers(network.head):
        for key in (f"{names[layer]}.weight", f"{names[layer]}.bias"):
            geometry, rows = weights[key][: -len(old)], weights[key][-len(old) :]
            chosen = [rows[places[k]] if (k := spelling_key(name)) in places else rows.mean(0) for name in new]
            weights[key] = torch.cat([geometry, torch.stack(chosen)])
