"""From a sensor's values to the 8-bit picture that the network knows, with one curve for a whole scene.

The automatic curve depends only on differences between values, so a gain or an offset (Sentinel-2's
+1000) changes nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .boxes import Array

CELL_PX = 16
DARK_LEVEL = 0.1  # of white, for the darkest water
MID_LEVEL = 0.42  # of white, for land and decks
KNEE = 0.85  # above this, highlights are compressed rather than clipped
# White is at least this many times the noise above black, or an empty sea would be stretched into surf.
NOISE_SPAN = (50, 100)
STRUCTURE_NOISE = 20


@dataclass(frozen=True)
class Stretch:
    black: tuple[float, ...]  # for each band
    white: float
    gamma: float = 1
    knee: float = 1

    def __str__(self) -> str:
        return f"{'/'.join(f'{value:.5g}' for value in self.black)} to {self.white:.5g}, gamma {self.gamma:.2f}"

    def apply(self, bands: Array) -> Array:
        """(bands, rows, columns) to 8 bits. No result is 0, which is kept to mean no data."""
        if bands.dtype in (np.uint8, np.uint16):
            return np.stack([table.take(band) for table, band in zip(self._tables, bands)])
        return np.stack([self._curve(band, black) for black, band in zip(self.black, bands)])

    @cached_property
    def _tables(self) -> list[Array]:
        return [self._curve(np.arange(2**16), black) for black in self.black]

    def _curve(self, values: Array, black: float) -> Array:
        with np.errstate(over="ignore"):  # fill values such as -1e308
            level = np.nan_to_num(((values.astype(float) - black) / (self.white - black)).clip(0, 100))
        level = level.astype(np.float32) ** np.float32(self.gamma)
        excess = np.maximum(level - self.knee, 0)
        level += (1 - self.knee) * excess / (excess + 1.001 - self.knee) - excess
        result: Array = (level * 255 + 0.5).clip(1, 255).astype(np.uint8)
        return result


def fit_stretch(samples: Sequence[Array]) -> Stretch:
    """Fit to patches of (bands, rows, columns), with NaN where there is no data. One must hold some."""
    values = np.concatenate([patch.reshape(len(patch), -1) for patch in samples], 1)
    values = values[:, np.isfinite(values).all(0)]
    dark = np.percentile(values, 0.5, axis=1)
    brightest = float(values.mean(0).max() - dark.mean())
    cells = np.concatenate([_cells(patch.mean(0) - dark.mean()) for patch in samples])
    cells = cells[np.isfinite(cells).all((1, 2))]

    span, gamma = brightest, 0.7
    if len(cells):
        roughness = np.abs(cells[:, :, 2:] - cells[:, :, :-2]).mean((1, 2))
        noise = float(np.percentile(roughness[roughness > 0], 10)) if np.mean(roughness > 0) > 0.5 else 0
        span = float(np.clip(brightest, NOISE_SPAN[0] * noise, NOISE_SPAN[1] * noise))
        lows, highs = cells.min((1, 2)), cells.max((1, 2))
        # Quays and hulls have bright and dark side by side. Water has no bright, and cloud no dark.
        structured = (highs > STRUCTURE_NOISE * noise) & (lows < 0.4 * highs)
        if structured.any():
            span = max(span, float(np.percentile(highs[structured], 85)))
            typical = np.clip(np.median(cells[structured].mean((1, 2))) / span, 0.01, 0.9)
            gamma = float(np.clip(np.log(MID_LEVEL) / np.log(typical + 0.05), 0.6, 1))
    span = span if span > 0 else brightest if brightest > 0 else 1
    toe = DARK_LEVEL ** (1 / gamma)
    black = dark - span * toe / (1 - toe)
    return Stretch(tuple(black.tolist()), float(max(dark.mean() + span, dark.max() + span / 2)), gamma, KNEE)


def _cells(image: Array) -> Array:
    rows, columns = image.shape[0] // CELL_PX, image.shape[1] // CELL_PX
    cells = image[: rows * CELL_PX, : columns * CELL_PX].reshape(rows, CELL_PX, columns, CELL_PX)
    return cells.swapaxes(1, 2).reshape(-1, CELL_PX, CELL_PX)
