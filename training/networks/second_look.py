"""A second look at each candidate, turned level and brought to one size, which corrects its box and scores it again.

The detector must learn a hull at every angle and size. This network sees only one, so it learns far more for its cost.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

CHIP_ROWS, CHIP_COLUMNS = 32, 64
WIDTHS = (16, 40, 80, 128)
STEP = 0.2  # of a side, for an output of 1


def convolution(channels_in: int, channels: int, stride: int = 1) -> nn.Module:
    layer = nn.Conv2d(channels_in, channels, 3, stride, 1, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(channels, momentum=0.03), nn.ReLU(inplace=True))


def cut_chips(image: Tensor, boxes: Tensor) -> Tensor:
    """From a (1, 3, rows, columns) image."""
    grid = torch.stack(_samples(image, boxes), 3).reshape(1, -1, CHIP_COLUMNS, 2)
    chips = functional.grid_sample(image, grid, align_corners=False)
    return chips.reshape(3, -1, CHIP_ROWS, CHIP_COLUMNS).transpose(0, 1)


def cut_chips_of_batch(images: Tensor, owners: Tensor, boxes: Tensor) -> Tensor:
    """Each from the image that owns it. The batch is sampled as one volume, which an exported network cannot do."""
    columns, rows = _samples(images, boxes)
    layers = ((2 * owners + 1) / len(images) - 1)[:, None, None].expand_as(rows)
    grid = torch.stack([columns, rows, layers], 3)[None]
    return functional.grid_sample(images.transpose(0, 1)[None], grid, align_corners=False)[0].transpose(0, 1)


def _samples(images: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
    """Columns and rows, from -1 to 1. They thin out away from the hull, to reach its surroundings."""
    x, y, length, width, angle = boxes[:, :, None, None].unbind(1)
    along, across = (torch.linspace(-1, 1, count, device=boxes.device) for count in (CHIP_COLUMNS, CHIP_ROWS))
    along = (along + 0.8 * along**5) * (0.7 * length + 5)
    across = (across + 1.5 * across**5)[:, None] * (0.8 * width + 0.06 * length + 5)
    cos, sin = angle.cos(), angle.sin()
    columns = (x + along * cos - across * sin) * (2 / images.shape[3]) - 1
    return columns, (y + along * sin + across * cos) * (2 / images.shape[2]) - 1


class SecondLook(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        first, second, third, last = WIDTHS
        self.features = nn.Sequential(
            convolution(3, first, 2),
            convolution(first, second, 2),
            convolution(second, second),
            convolution(second, third, 2),
            convolution(third, third),
            convolution(third, third, 2),
            nn.Conv2d(third, last, (CHIP_ROWS // 16, CHIP_COLUMNS // 16), bias=False),
            nn.BatchNorm2d(last, momentum=0.03),
            nn.Flatten(),
        )
        self.sizes = nn.Linear(2, last)
        self.output = nn.Linear(last, 6)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def forward(self, chips: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
        """The corrected boxes, and the logit of each being a ship."""
        # At one contrast, so that a dark hull in haze looks like any other.
        chips = chips - chips.mean((1, 2, 3), keepdim=True)
        chips = chips / ((chips * chips).mean((1, 2, 3), keepdim=True).sqrt() + 0.03)
        raw = self.output((self.features(chips) + self.sizes(boxes[:, 2:4].log() - 3)).relu()).float()
        x, y, length, width, angle = boxes.unbind(1)
        along, across, longer, wider, turn = (STEP * raw[:, :5].clamp(-5, 5)).unbind(1)
        along, across, cos, sin = along * length / 2, across * width / 2, angle.cos(), angle.sin()
        centres = [x + along * cos - across * sin, y + along * sin + across * cos]
        sizes = [length * longer.exp(), width * wider.exp()]
        return torch.stack([*centres, *sizes, angle + turn * width / length], 1), raw[:, 5]
