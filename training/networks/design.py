"""The parameters of a LiM-YOLO network, and the blocks that they stand for."""

from __future__ import annotations

from dataclasses import dataclass, replace

from torch import nn
from ultralytics.nn.modules import ELAN1, SPPELAN, ADown, Conv, RepNCSPELAN4

from .head import BinnedHead, FullConvolutionOBB, LightHead

CHANNEL_STEP = 8


@dataclass(frozen=True)
class Design:
    """Widths are listed from P1 to P5, with 0 where a level has no such block."""

    downsampled: tuple[int, ...]  # after each halving
    stages: tuple[int, ...]  # after each ELAN of a backbone
    deepest: int  # in place of that, at the level where the backbone ends
    neck: tuple[int, ...]
    hidden: tuple[int, ...] = ()  # inside the paper's ELANs; without it, all blocks and the head are the light ones
    heads: range = range(2, 5)
    depth: int = 4
    group_norm: bool = True
    reversible_branch: bool = False

    @property
    def light(self) -> bool:
        return not self.hidden

    @property
    def backbone(self) -> tuple[int, ...]:
        """The width that the backbone gives at each level."""
        return (self.downsampled[0], *self.stages[1 : self.depth - 1], self.deepest)

    def widened(self, factor: float) -> Design:
        def scaled(*widths: int) -> tuple[int, ...]:
            return tuple(width and max(round(width * factor / CHANNEL_STEP), 1) * CHANNEL_STEP for width in widths)

        return replace(
            self,
            downsampled=scaled(*self.downsampled),
            stages=scaled(*self.stages),
            deepest=scaled(self.deepest)[0],
            neck=scaled(*self.neck),
            hidden=scaled(*self.hidden),
        )

    def elan(self, channels_in: int, channels: int, level: int, spread: int = 1) -> nn.Module:
        if self.light:
            return ELAN1(channels_in, channels, channels, channels // 2)
        hidden = spread * self.hidden[level - 1]
        return RepNCSPELAN4(channels_in, channels, hidden, hidden // 2, 2)

    def halving(self, channels_in: int, channels: int, level: int) -> nn.Module:
        """The step down to `level`."""
        return Conv(channels_in, channels, 3, 2) if self.light or level <= 2 else ADown(channels_in, channels)

    def pooling(self) -> nn.Module:
        channels = self.neck[self.depth - 1]
        return SPPELAN(self.deepest, channels, channels // 2)

    def head(self, levels: range, classes: int) -> LightHead | BinnedHead:
        channels, strides = [self.neck[level - 1] for level in levels], [2**level for level in levels]
        if self.light:
            return LightHead(channels, strides, self.neck[1], classes)
        return BinnedHead(FullConvolutionOBB(classes, ch=channels), strides)

    def finish(self, network: nn.Module) -> None:
        for module in network.modules():
            if isinstance(module, Conv):
                module.bn.momentum = 0.03
                if self.light:
                    # ONNX Runtime fuses ReLU into the convolution; SiLU costs two more passes over memory.
                    module.act = nn.ReLU(inplace=True)
