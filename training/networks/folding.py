"""A network's form for export: plain convolutions, which ONNX Runtime chains in its own layout."""

from __future__ import annotations

from copy import deepcopy

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Conv, RepConv, RepNCSPELAN4
from ultralytics.utils.torch_utils import fuse_conv_and_bn

from .blocks import GNCBLinear
from .network import Network


class _Pieces(nn.ModuleList):
    """One 1x1 convolution for each piece, as splitting a single result would reorder it in memory twice."""

    def __init__(self, weight: Tensor, bias: Tensor, splits: list[int]) -> None:
        super().__init__()
        for weights, biases in zip(weight.split(splits), bias.split(splits)):
            layer = nn.Conv2d(weights.shape[1], len(weights), 1)
            layer.weight, layer.bias = nn.Parameter(weights.clone()), nn.Parameter(biases.clone())
            self.append(layer)

    def forward(self, features: Tensor) -> list[Tensor]:
        return [layer(features) for layer in self]


class _UnsplitElan(nn.Module):
    def __init__(self, block: RepNCSPELAN4) -> None:
        super().__init__()
        first: Conv = block.cv1
        fused = fuse_conv_and_bn(deepcopy(first.conv), first.bn)
        self.halves, self.act = _Pieces(fused.weight, fused.bias, [block.c] * 2), first.act
        self.stages, self.last = nn.ModuleList([block.cv2, block.cv3]), block.cv4

    def forward(self, features: Tensor) -> Tensor:
        parts = [self.act(half) for half in self.halves(features)]
        for stage in self.stages:
            parts.append(stage(parts[-1]))
        joined: Tensor = self.last(torch.cat(parts, 1))
        return joined


@torch.no_grad()
def fold(network: Network) -> None:
    """The ONNX exporter folds BatchNorm by itself, but none of these."""
    for parent in reversed(list(network.modules())):
        for name, child in parent.named_children():
            if isinstance(child, RepConv):
                child.fuse_convs()
                setattr(parent, name, nn.Sequential(child.conv, child.act))
            elif isinstance(child, GNCBLinear):
                setattr(parent, name, _Pieces(*child.folded(), child.splits))
            elif isinstance(child, RepNCSPELAN4):
                setattr(parent, name, _UnsplitElan(child))
