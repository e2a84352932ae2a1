"""LiM-YOLO (Kim et al., arXiv 2512.09700): a composite backbone that stops at P4, with heads on P2-P4."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import ELAN1, SPPELAN, Conv

from .blocks import GNCBLinear, fuse_taps, upsample
from .head import OrientedHead, Predictions


@dataclass(frozen=True)
class Widths:
    downsampled: tuple[int, ...]  # after each stride-2 convolution, from P1
    stages: tuple[int, ...]  # after each ELAN, from P2, in backbone and neck alike
    head: int


def _elan(channels_in: int, channels: int) -> nn.Module:
    return ELAN1(channels_in, channels, channels, channels // 2)


class Backbone(nn.Module):
    def __init__(self, widths: Widths) -> None:
        super().__init__()
        self.channels = (widths.downsampled[0], *widths.stages)
        self.downs = nn.ModuleList(Conv(a, b, 3, 2) for a, b in zip((3, *self.channels), widths.downsampled))
        self.stages = nn.ModuleList([nn.Identity(), *map(_elan, widths.downsampled[1:], widths.stages)])

    def forward(self, features: Tensor, taps: list[list[Tensor]] | None = None) -> list[Tensor]:
        levels = []
        for level, (down, stage) in enumerate(zip(self.downs, self.stages)):
            features = down(features)
            features = stage(features + fuse_taps(taps, level) if taps else features)
            levels.append(features)
        return levels


class Neck(nn.Module):
    def __init__(self, channels: tuple[int, ...]) -> None:
        super().__init__()
        pairs = list(zip(channels, channels[1:]))
        self.pool = SPPELAN(channels[-1], channels[-1], channels[-1] // 2)
        self.top_down = nn.ModuleList(_elan(fine + coarse, fine) for fine, coarse in pairs)
        self.downs = nn.ModuleList(Conv(fine, fine, 3, 2) for fine, _ in pairs)
        self.bottom_up = nn.ModuleList(_elan(fine + coarse, coarse) for fine, coarse in pairs)

    def forward(self, inputs: list[Tensor]) -> list[Tensor]:
        levels = [*inputs[:-1], self.pool(inputs[-1])]
        for index in reversed(range(len(self.top_down))):
            levels[index] = self.top_down[index](torch.cat([upsample(levels[index + 1]), levels[index]], 1))
        for index, (down, stage) in enumerate(zip(self.downs, self.bottom_up)):
            levels[index + 1] = stage(torch.cat([down(levels[index]), levels[index + 1]], 1))
        return levels


class LimYolo(nn.Module):
    """Takes RGB in [0, 1], with sides that are multiples of the coarsest stride."""

    def __init__(self, widths: Widths, classes: int) -> None:
        super().__init__()
        self.strides = [4 << level for level in range(len(widths.stages))]
        self.first = Backbone(widths)
        self.taps = nn.ModuleList(
            GNCBLinear(channels, widths.downsampled[: level + 1]) for level, channels in enumerate(self.first.channels)
        )
        self.second = Backbone(widths)
        self.neck = Neck(widths.stages)
        self.head = OrientedHead(widths.stages, self.strides, widths.head, classes)
        for module in self.modules():
            if isinstance(module, Conv):
                # ONNX Runtime fuses ReLU into the convolution; SiLU costs two more passes over memory.
                module.act = nn.ReLU(inplace=True)
                module.bn.momentum = 0.03

    def forward(self, images: Tensor) -> Predictions:
        taps = [tap(level) for tap, level in zip(self.taps, self.first(images))]
        predictions: Predictions = self.head(self.neck(self.second(images, taps)[1:]))
        return predictions
