"""The crops of one step as tensors, so that a loss takes them all in a few operations."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from ..engine.boxes import ANGLE, LENGTH, WIDTH, Array
from .crops import Crop

MAP_STEP_PX = 2  # every cell of every network has its centre on a multiple of this
NO_PATCH = -1


class Batch(NamedTuple):
    """One row for each crop. Lists of boxes end in zeros, up to the longest."""

    pixels: Tensor
    labelled_from_px: Tensor
    owners: Tensor  # as in a crop, plus one
    boxes: Tensor
    labels: Tensor
    ignored: Tensor
    patches: Tensor  # for each owner: its scene or NO_PATCH, its scale, and the matrix from crop to scene

    @classmethod
    def of(cls, crops: Sequence[Crop]) -> Batch:
        sparse = np.s_[::MAP_STEP_PX, ::MAP_STEP_PX]
        owners = np.stack([crop.owners[sparse] for crop in crops]) + 1
        patches = np.full((len(crops), owners.max() + 1, 8), NO_PATCH, float)
        for rows, crop in zip(patches, crops):
            for owner, (spot, matrix) in crop.patches.items():
                rows[owner + 1 : owner + 2] = spot.scene, spot.scale, *cv2.invertAffineTransform(matrix).ravel()
        arrays = (
            np.stack([crop.pixels for crop in crops]),
            np.stack([crop.labelled_from_px[sparse] for crop in crops]),
            owners,
            _padded([crop.boxes for crop in crops], np.float32),
            _padded([crop.labels for crop in crops], np.int64),
            _padded([crop.ignored for crop in crops], np.float32),
            patches,
        )
        return cls(*map(torch.from_numpy, arrays))

    def part(self, number: int, parts: int, device: torch.device) -> Batch:
        return Batch(*(each[number::parts].to(device, non_blocking=True) for each in self))

    def images(self) -> Tensor:
        return self.pixels.permute(0, 3, 1, 2) / 255

    def ships(self) -> list[Tensor]:
        return [torch.from_numpy(boxes[boxes[:, WIDTH] > 0]) for boxes in self.boxes.cpu().numpy()]

    def owners_at(self, points: Tensor) -> Tensor:
        return _values_at(self.owners, points).long()

    def labelled_from_at(self, points: Tensor) -> Tensor:
        return _values_at(self.labelled_from_px, points)

    def ships_in_patch(self, points: Tensor) -> Tensor:
        """For each point of each crop, how many ships its patch holds."""
        counts = self.boxes.new_zeros(self.patches.shape[:2])
        counts.scatter_add_(1, self.owners_at(self.boxes[..., :2]), is_real(self.boxes).float())
        return counts.gather(1, self.owners_at(points))

    def worst_spots(self, anchors: Tensor, errors: Tensor, lengths: Tensor, least: float) -> Array:
        """Of each patch whose errors add up to more than `least`: scene, x, y, scale, that sum and a length."""
        owners = torch.arange(self.patches.shape[1], device=errors.device)[:, None]
        own = errors[:, None] * (self.owners_at(anchors)[:, None] == owners)
        sums, cells = own.sum(2), own.argmax(2)
        matrices = self.patches[..., 2:].unflatten(2, (2, 3))
        points = (matrices[..., :2] * anchors[cells][:, :, None]).sum(3) + matrices[..., 2]
        scenes, scales = self.patches[..., 0], self.patches[..., 1]
        spots = torch.stack([scenes, *points.unbind(2), scales, sums, lengths.gather(1, cells)], 2)
        return spots[(sums > least) & (scenes != NO_PATCH)].cpu().numpy()


def is_real(boxes: Tensor) -> Tensor:
    return boxes[..., WIDTH] > 0


def covered(points: Tensor, boxes: Tensor, margin_px: float) -> Tensor:
    """Which points (..., count, 2) lie in each box (..., 5), once its sides are longer by the margin."""
    boxes = boxes[..., None, :]
    x, y = points[..., 0] - boxes[..., 0], points[..., 1] - boxes[..., 1]
    cos, sin = boxes[..., ANGLE].cos(), boxes[..., ANGLE].sin()
    along, across = ((boxes[..., side] + margin_px) / 2 for side in (LENGTH, WIDTH))
    return ((x * cos + y * sin).abs() <= along) & ((y * cos - x * sin).abs() <= across)


def _values_at(maps: Tensor, points: Tensor) -> Tensor:
    """The points are (crops, count, 2), or the same (count, 2) for all."""
    columns, rows = (points / MAP_STEP_PX).long().clamp(0, maps.shape[1] - 1).unbind(-1)
    return maps.flatten(1).gather(1, (rows * maps.shape[2] + columns).expand(len(maps), -1))


def _padded(lists: Sequence[Array], dtype: type) -> Array:
    padded: Array = np.zeros((len(lists), max(1, *map(len, lists)), *lists[0].shape[1:]), dtype)
    for row, values in zip(padded, lists):
        row[: len(values)] = values
    return padded
