"""A light oriented head: one branch a level, no distance bins, and no seam in the angle."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Conv

GEOMETRY_CHANNELS = 6  # centre offset, log length and width, axis vector
PRIOR_SCORE = 0.002


class Predictions(NamedTuple):
    """One row for each cell of each level, in input pixels."""

    boxes: Tensor  # (batch, cells, 5): x, y, length, width, angle
    logits: Tensor  # (batch, cells, classes)
    axes: Tensor  # (batch, cells, 2): cosine and sine of twice the angle
    anchors: Tensor  # (cells, 2)


class OrientedHead(nn.Module):
    """Regresses the doubled angle as a vector, so that a hull and its half turn are one target."""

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
        outputs, anchors, strides = [], [], []
        for branch, features, stride in zip(self.branches, levels, self.strides):
            outputs.append(branch(features).float().flatten(2))
            rows, columns = (torch.arange(size, device=features.device) + 0.5 for size in features.shape[2:])
            anchors.append(torch.stack(torch.meshgrid(columns, rows, indexing="xy")).flatten(1) * stride)
            strides.append(torch.full_like(anchors[-1][:1], stride))
        raw, anchor, cell_px = torch.cat(outputs, 2), torch.cat(anchors, 1), torch.cat(strides, 1)
        centres = anchor + raw[:, 0:2] * (2 * cell_px)
        sizes = raw[:, 2:4].clamp(-3, 6).exp() * cell_px
        # The axis vector has its own loss: atan2's gradient is unbounded where that vector is short.
        angles = torch.atan2(raw[:, 5:6], raw[:, 4:5]).detach() / 2
        boxes = torch.cat([centres, sizes, angles], 1)
        return Predictions(boxes.transpose(1, 2), raw[:, 6:].transpose(1, 2), raw[:, 4:6].transpose(1, 2), anchor.T)
