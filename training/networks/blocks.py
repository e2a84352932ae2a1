"""The parts of LiM-YOLO that Ultralytics does not have."""

from __future__ import annotations

from collections.abc import Sequence
from math import gcd

import torch
from torch import Tensor, nn
from torch.nn import functional

STATISTICS_MOMENTUM = 0.01


class GNCBLinear(nn.Module):
    """A 1x1 projection with GroupNorm, split into one piece for each level that it feeds.

    Live GroupNorm would make a ship's score depend on the rest of its window. So the statistics are
    averaged during training, and those averages are used at inference and once `frozen` is set.
    """

    running_mean: Tensor
    running_var: Tensor

    def __init__(self, channels_in: int, splits: Sequence[int]) -> None:
        super().__init__()
        channels = sum(splits)
        self.splits = list(splits)
        self.frozen = False
        self.conv = nn.Conv2d(channels_in, channels, 1, bias=False)
        # The paper's 32 groups, or as many as leave a narrow layer two channels in each.
        self.norm = nn.GroupNorm(gcd(32, channels // 2), channels)
        self.register_buffer("running_mean", torch.zeros(self.norm.num_groups))
        self.register_buffer("running_var", torch.ones(self.norm.num_groups))

    def forward(self, features: Tensor) -> list[Tensor]:
        if self.training and not self.frozen:
            projected = self.conv(features)
            self._track(projected)
            return list(self.norm(projected).split(self.splits, 1))
        weight, bias = self.folded()
        pieces = zip(weight.split(self.splits), bias.split(self.splits))
        return [functional.conv2d(features, *piece) for piece in pieces]

    @torch.no_grad()
    def _track(self, projected: Tensor) -> None:
        # Every other pixel is plenty for a running average.
        groups = projected[:, :, ::2, ::2].float().reshape(len(projected), self.norm.num_groups, -1)
        mean = groups.mean(2)
        self.running_mean.lerp_(mean.mean(0), STATISTICS_MOMENTUM)
        self.running_var.lerp_((groups.square().mean(2) - mean.square()).mean(0), STATISTICS_MOMENTUM)

    def folded(self) -> tuple[Tensor, Tensor]:
        group_size = self.norm.num_channels // self.norm.num_groups
        mean = self.running_mean[:, None].expand(-1, group_size).flatten()
        variance = self.running_var[:, None].expand(-1, group_size).flatten()
        gain = self.norm.weight / (variance + self.norm.eps).sqrt()
        return self.conv.weight * gain[:, None, None, None], self.norm.bias - mean * gain


def upsample(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0, mode="nearest")


def fuse_taps(taps: Sequence[Sequence[Tensor]], level: int) -> Tensor:
    """CBFuse's sum of the pieces meant for `level`, added coarse to fine so each size is made once."""
    total = taps[-1][level]
    for tap in reversed(taps[level:-1]):
        total = tap[level] + upsample(total)
    return total
