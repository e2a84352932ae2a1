"""A single-branch oriented detector, and the Knowledge Discovery Network that weighs the levels which feed it."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ...engine.boxes import envelopes
from .design import Design
from .head import Predictions
from .lim_yolo import Backbone
from .network import Network
from .renormalized import project

STRIDES = (4, 8, 16)


class KnowledgeDiscovery(nn.Module):
    """A factor for each level, from how strongly it responds to the labelled ships. Equal factors are 1."""

    totals: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("totals", torch.ones(len(STRIDES)))

    def mean(self) -> Tensor:
        """Over every image with a ship that training has seen."""
        return self.totals / self.totals.mean()

    @torch.no_grad()
    def forward(self, levels: Sequence[Tensor], ships: Sequence[Tensor]) -> Tensor:
        """(batch, levels). An image with no ship gets the mean."""
        peaks = [level.amax(1).float().cpu() for level in levels]
        factors = self.mean().repeat(len(ships), 1)
        for image, boxes in enumerate(ships):
            if len(boxes):
                bounds = envelopes(boxes.cpu().numpy())
                salience = [_salience(peak[image], (bounds / stride).tolist()) for peak, stride in zip(peaks, STRIDES)]
                factors[image] = len(STRIDES) * torch.stack(salience).softmax(0)
                self.totals += factors[image]
        return factors


def _salience(peaks: Tensor, regions: list[list[float]]) -> Tensor:
    """The mean, over the regions, of the highest value in each."""

    def span(start: float, stop: float, size: int) -> slice:
        first = min(max(math.floor(start), 0), size - 1)
        return slice(first, max(math.ceil(stop), first + 1))

    rows, columns = peaks.shape
    return torch.stack([peaks[span(y0, y1, rows), span(x0, x1, columns)].max() for x0, y0, x1, y1 in regions]).mean()


class SingleBranch(Network):
    """One backbone and one head, at stride 4. Without KDN the head sees only the deepest level."""

    def __init__(self, design: Design, classes: int, kdn: bool) -> None:
        super().__init__()
        width = design.neck[1]
        self.backbone = Backbone(design)
        self.pool = design.pooling()
        channels = [*design.backbone[1:-1], design.neck[design.depth - 1]]
        self.projections = nn.ModuleList(nn.Conv2d(c, width, 1, bias=False) for c in channels[0 if kdn else -1 :])
        self.kdn = KnowledgeDiscovery() if kdn else None
        self.branch = design.elan(width, width, 2)
        self.head = design.head(range(2, 3), classes)
        design.finish(self)

    def levels(self, images: Tensor, ships: Sequence[Tensor] | None = None) -> list[Tensor]:
        _, *cascade, deepest = self.backbone(images)
        cascade.append(self.pool(deepest))
        if self.kdn is None:
            return [self.branch(project(cascade[-1], self.projections[0], 1 - len(cascade)))]
        factors = self.kdn.mean()[None] if ships is None else self.kdn(cascade, ships)
        parts = [
            project(features, projection, -level) * factors[:, level, None, None, None]
            for level, (features, projection) in enumerate(zip(cascade, self.projections))
        ]
        return [self.branch(sum(parts[1:], parts[0]))]

    def training_outputs(self, images: Tensor, ships: Sequence[Tensor]) -> list[tuple[float, Predictions]]:
        return [(1, self.head(self.levels(images, ships)))]

    def findings(self) -> dict[str, list[float]]:
        return {"kdn_factors": [round(factor, 3) for factor in self.kdn.mean().tolist()]} if self.kdn else {}
