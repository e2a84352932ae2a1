"""A network with a thirteenth of the detector's arithmetic, which says where the detector need not look."""

from __future__ import annotations

from torch import Tensor, nn

from .blocks import upsample
from .second_look import convolution


class Gate(nn.Module):
    """Two logits for each cell of 16 pixels: that it touches a ship, and that it touches a long one."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 24, 4, 4, bias=False), nn.BatchNorm2d(24, momentum=0.03), nn.ReLU())
        self.near = nn.Sequential(
            convolution(24, 32, 2), convolution(32, 32), convolution(32, 48, 2), convolution(48, 48)
        )
        self.far = nn.Sequential(convolution(48, 64, 2), convolution(64, 64), nn.Conv2d(64, 48, 1, bias=False))
        self.head = nn.Sequential(nn.Conv2d(48, 48, 1, bias=False), nn.BatchNorm2d(48), nn.ReLU(), nn.Conv2d(48, 2, 1))

    def forward(self, images: Tensor) -> Tensor:
        near = self.near(self.stem(images))
        logits: Tensor = self.head(near + upsample(self.far(near)))
        return logits
