"""The search grid: the raster, stretched and sheared until its pixels are square on the ground.

Boxes are found and merged on this grid, where a rectangle is a rectangle on the water.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .boxes import Array

SQUARE_ENOUGH = 0.02  # resampling would cost more than it corrects


@dataclass(frozen=True)
class Grid:
    """grid x = scale_x * column + shear * grid y + shift; grid y = scale_y * row."""

    columns: int
    rows: int
    scale_x: float = 1
    scale_y: float = 1
    shear: float = 0
    pixel_size_m: float | None = None

    @classmethod
    def from_ground_steps(cls, columns: int, rows: int, steps_m: Array) -> Grid:
        """`steps_m` has, as its columns, the ground vectors of one column step and one row step."""
        pixel_size_m = float(np.sqrt(abs(np.linalg.det(steps_m))))
        (scale_x, slant), (_, scale_y) = np.linalg.cholesky(steps_m.T @ steps_m).T.tolist()
        shear = slant / scale_y if abs(slant / scale_y) > SQUARE_ENOUGH else 0
        if abs(scale_x / scale_y - 1) < SQUARE_ENOUGH:
            return cls(columns, rows, 1, 1, shear, pixel_size_m)
        return cls(columns, rows, scale_x / pixel_size_m, scale_y / pixel_size_m, shear, pixel_size_m)

    @property
    def height(self) -> float:
        return self.rows * self.scale_y

    @property
    def width(self) -> float:
        return self.columns * self.scale_x + abs(self.shear) * self.height

    @property
    def shift(self) -> float:
        return max(-self.shear * self.height, 0)

    def from_raster(self, points: Array) -> Array:
        y = points[..., 1] * self.scale_y
        return np.stack([points[..., 0] * self.scale_x + self.shear * y + self.shift, y], -1)

    def to_raster(self, points: Array) -> Array:
        x, y = points[..., 0], points[..., 1]
        return np.stack([(x - self.shear * y - self.shift) / self.scale_x, y / self.scale_y], -1)
