"""LiM-YOLO (Kim et al., arXiv 2512.09700): YOLOv9-E's composite backbone, with the pyramid's levels a parameter."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import CBLinear

from .blocks import GNCBLinear, fuse_taps, upsample
from .design import Design
from .head import Predictions
from .network import Network
from .renormalized import Connection, RenormalizedConnection

AUXILIARY_WEIGHT = 0.25


class Backbone(nn.Module):
    def __init__(self, design: Design) -> None:
        super().__init__()
        self.downs, self.stages = nn.ModuleList(), nn.ModuleList()
        widths = zip((3, *design.backbone), design.downsampled, design.backbone)
        for level, (before, halved, after) in enumerate(widths, 1):
            self.downs.append(design.halving(before, halved, level))
            self.stages.append(design.elan(halved, after, level) if level > 1 else nn.Identity())

    def forward(self, features: Tensor, taps: list[list[Tensor]] | None = None) -> list[Tensor]:
        levels = []
        for level, (down, stage) in enumerate(zip(self.downs, self.stages)):
            features = down(features)
            features = stage(features + fuse_taps(taps, level) if taps else features)
            levels.append(features)
        return levels


class Neck(nn.Module):
    """Top-down from the end of the backbone to the finest head, then bottom-up as far as `coarsest`."""

    def __init__(self, design: Design, coarsest: int) -> None:
        super().__init__()
        self.finest = design.heads[0]
        self.pool = design.pooling()
        self.top_down, self.downs, self.bottom_up = nn.ModuleList(), nn.ModuleList(), nn.ModuleList()
        for level in range(self.finest, design.depth):
            fine, coarse = design.neck[level - 1 : level + 1]
            self.top_down.append(design.elan(design.backbone[level - 1] + coarse, fine, level))
            if level < coarsest:
                self.downs.append(design.halving(fine, fine, level + 1))
                # YOLOv9-E's last block is twice as wide inside as its other ones at P5.
                self.bottom_up.append(design.elan(fine + coarse, coarse, level + 1, spread=2 if level == 4 else 1))

    def descend(self, backbone: Sequence[Tensor]) -> list[Tensor]:
        levels = [*backbone[self.finest - 1 : -1], self.pool(backbone[-1])]
        for index in reversed(range(len(self.top_down))):
            levels[index] = self.top_down[index](torch.cat([upsample(levels[index + 1]), levels[index]], 1))
        return levels

    def ascend(self, levels: Sequence[Tensor]) -> list[Tensor]:
        outputs = [levels[0]]
        for down, stage, beside in zip(self.downs, self.bottom_up, levels[1:]):
            outputs.append(stage(torch.cat([down(outputs[-1]), beside], 1)))
        return outputs


class ReversibleBranch(nn.Module):
    """A second, top-down neck and head that supervise the first backbone directly."""

    def __init__(self, design: Design, classes: int) -> None:
        super().__init__()
        self.neck = Neck(design, design.heads[0])
        self.head = design.head(range(design.heads[0], design.depth + 1), classes)

    def forward(self, backbone: Sequence[Tensor]) -> Predictions:
        predictions: Predictions = self.head(self.neck.descend(backbone))
        return predictions


class LimYolo(Network):
    def __init__(self, design: Design, classes: int, connection: Connection | None) -> None:
        super().__init__()
        tap = GNCBLinear if design.group_norm else CBLinear
        self.first = Backbone(design)
        self.taps = nn.ModuleList(
            tap(channels, design.downsampled[:level]) for level, channels in enumerate(design.backbone, 1)
        )
        self.second = Backbone(design)
        self.neck = Neck(design, design.heads[-1])
        self.head = design.head(design.heads, classes)
        if connection:
            self.connection = RenormalizedConnection(connection, design.neck[design.heads[0] - 1 : design.heads[-1]])
        if design.reversible_branch:
            self.auxiliary = ReversibleBranch(design, classes)
        design.finish(self)

    def coarsest_stride(self) -> int:
        return int(2 ** len(self.taps))

    def levels(self, images: Tensor) -> list[Tensor]:
        return self._after_first(images, self.first(images))

    def training_outputs(self, images: Tensor, ships: Sequence[Tensor]) -> list[tuple[float, Predictions]]:
        first = self.first(images)
        outputs = [(1.0, self.head(self._after_first(images, first)))]
        return [*outputs, (AUXILIARY_WEIGHT, self.auxiliary(first))] if self.auxiliary else outputs

    def _after_first(self, images: Tensor, first: list[Tensor]) -> list[Tensor]:
        taps = [tap(level) for tap, level in zip(self.taps, first)]
        levels = self.neck.descend(self.second(images, taps))[: len(self.head.strides)]
        if self.connection is None:
            return self.neck.ascend(levels)
        if self.connection.top_down:
            return self.neck.ascend(self.connection(levels))
        return self.connection(self.neck.ascend(levels))
