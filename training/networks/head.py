"""Oriented heads: a light one of our own, and Ultralytics' behind the same interface."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import OBB, Conv
from ultralytics.utils.tal import dist2rbox

GEOMETRY_CHANNELS = 6  # centre offset, log length and width, axis vector
PRIOR_SCORE = 0.002


class Predictions(NamedTuple):
    """One row for each cell of each level, in input pixels. The highest logit of a cell is its ship score."""

    boxes: Tensor  # (batch, cells, 5): x, y, the side along the angle, the other side, angle
    logits: Tensor  # (batch, cells, classes)
    anchors: Tensor  # (cells, 2)
    strides: Tensor  # (cells, 1)
    axes: Tensor | None = None  # (batch, cells, 2): cosine and sine of twice the angle
    bins: Tensor | None = None  # (batch, cells, 4 x bins): logits of the distance to each side


class LightHead(nn.Module):
    """One branch a level and no distance bins. A hull and its half turn are one target: the doubled angle."""

    longest_px = math.inf

    def __init__(self, channels: Sequence[int], strides: Sequence[int], hidden: int, classes: int) -> None:
        super().__init__()
        self.strides = list(strides)
        self.branches = nn.ModuleList()
        for channels_in in channels:
            output = nn.Conv2d(hidden, GEOMETRY_CHANNELS + classes, 1)
            nn.init.normal_(output.weight, std=0.01)
            prior = [0, 0, math.log(5), math.log(2), 0.1, 0] + [math.log(PRIOR_SCORE)] * classes
            output.bias = nn.Parameter(torch.tensor(prior))
            self.branches.append(nn.Sequential(Conv(channels_in, hidden, 3), output))

    def forward(self, levels: Sequence[Tensor]) -> Predictions:
        raw = torch.cat([branch(features).float().flatten(2) for branch, features in zip(self.branches, levels)], 2)
        anchors, cell_px = _cells(levels, self.strides)
        centres = anchors + raw[:, 0:2] * (2 * cell_px)
        sizes = raw[:, 2:4].clamp(-3, 6).exp() * cell_px
        # The axis vector has its own loss: atan2's gradient is unbounded where that vector is short.
        angles = torch.atan2(raw[:, 5:6], raw[:, 4:5]).detach() / 2
        boxes, logits, axes = (
            part.transpose(1, 2) for part in (torch.cat([centres, sizes, angles], 1), raw[:, 6:], raw[:, 4:6])
        )
        return Predictions(boxes, logits, anchors.T, cell_px.T, axes=axes)


class BinnedHead(nn.Module):
    """Ultralytics' head, which the papers use: a distribution over the distance to each side, and an angle."""

    def __init__(self, stock: OBB, strides: Sequence[int]) -> None:
        super().__init__()
        self.stock, self.strides = stock, list(strides)
        self.longest_px = 2 * (stock.reg_max - 1) * strides[-1] if stock.reg_max > 1 else math.inf
        stock.stride = self.strides
        stock.bias_init()

    def forward(self, levels: Sequence[Tensor]) -> Predictions:
        raw = self.stock.forward_head(levels, **self.stock.one2many)
        bins, angles = raw["boxes"].float(), raw["angle"].float()
        anchors, cell_px = _cells(levels, self.strides)
        boxes = dist2rbox(self.stock.dfl(bins).float() * cell_px, angles, anchors, dim=1)
        boxes, logits, bins = (
            part.transpose(1, 2) for part in (torch.cat([boxes, angles], 1), raw["scores"].float(), bins)
        )
        return Predictions(boxes, logits, anchors.T, cell_px.T, bins=bins if self.stock.reg_max > 1 else None)


class FullConvolutionOBB(OBB):
    legacy = True  # YOLOv8 and v9 score with full convolutions; later versions use depthwise ones


def score_layers(head: nn.Module) -> list[nn.Conv2d]:
    """The last convolution of each level's scoring branch. Its last outputs are the classes."""
    branches = head.stock.cv3 if isinstance(head, BinnedHead) else head.branches
    return [branch[-1] for branch in branches]  # type: ignore[union-attr]


def _cells(levels: Sequence[Tensor], strides: Sequence[int]) -> tuple[Tensor, Tensor]:
    """The centre of every cell, (2, cells), and its stride, (1, cells)."""
    anchors, sides = [], []
    for features, stride in zip(levels, strides):
        rows, columns = (torch.arange(size, device=features.device) + 0.5 for size in features.shape[2:])
        anchors.append(torch.stack(torch.meshgrid(columns, rows, indexing="xy")).flatten(1) * stride)
        sides.append(torch.full_like(anchors[-1][:1], stride))
    return torch.cat(anchors, 1), torch.cat(sides, 1)
