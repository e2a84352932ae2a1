"""What every architecture offers to the trainer, the exporter and the analyses."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy

from torch import Tensor, nn

from .head import BinnedHead, LightHead, Predictions
from .renormalized import RenormalizedConnection
from .second_look import SecondLook


class Network(nn.Module):
    """Takes RGB in [0, 1], with sides that are multiples of the coarsest stride."""

    head: LightHead | BinnedHead

    def __init__(self) -> None:
        super().__init__()
        self.connection: RenormalizedConnection | None = None
        self.auxiliary: nn.Module | None = None  # used in training only
        self.second_look: SecondLook | None = None  # exported apart, for it runs on merged boxes

    def levels(self, images: Tensor) -> list[Tensor]:
        """What the head receives, finest first."""
        raise NotImplementedError

    def forward(self, images: Tensor) -> Predictions:
        predictions: Predictions = self.head(self.levels(images))
        return predictions

    def training_outputs(self, images: Tensor, ships: Sequence[Tensor]) -> list[tuple[float, Predictions]]:
        """Each head's predictions with the weight of its loss, the main one first. `ships` has each image's boxes."""
        return [(1, self(images))]

    def coarsest_stride(self) -> int:
        return 32

    def findings(self) -> dict[str, list[float]]:
        """What training found that belongs in the model's card and report."""
        return {}


def inference_form(network: Network) -> Network:
    """A copy on the CPU, without the training-only branch."""
    result = deepcopy(network).cpu().eval()
    result.auxiliary = None
    return result
