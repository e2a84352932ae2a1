"""Made-up open sea for real hulls to lie on: swell, whitecaps, glint, wakes and cloud, which harbour imagery lacks."""

from __future__ import annotations

import math

import cv2
import numpy as np

from ..engine.boxes import ANGLE, LENGTH, WIDTH, Array
from .crops import Crop

FAINTEST = 14  # grey levels between a hull and its water, on average
HIDDEN = 0.6  # the opacity of cloud under which a ship is not asked for


def water(side_px: int, rng: np.random.Generator) -> Array:
    """As floats from 0 to 255."""
    level = rng.uniform(12, 60) if rng.random() < 0.7 else rng.uniform(60, 150)
    colour = level * np.array([rng.uniform(0.35, 1), rng.uniform(0.85, 1.2), rng.uniform(0.85, 1.45)])
    swell = _streaks(side_px, rng.uniform(1, 5), rng.uniform(1, 4), rng)
    light = swell * rng.uniform(0.5, 3 + level / 7) * rng.random() + _fractal(side_px, 96, rng) * rng.uniform(0, 5)
    if rng.random() < 0.45:  # whitecaps, or glint where they are many
        crests = 0.8 * _streaks(side_px, rng.uniform(1, 2.6), rng.uniform(1, 2.2), rng) + 0.45 * swell
        light += (crests - rng.uniform(1.3, 3)).clip(0, 1) * rng.uniform(40, 190)
    return (colour + light[..., None]).astype(np.float32)


def offsets_from(box: Array, side_px: int) -> tuple[Array, Array]:
    """Of each pixel, along the box and across it."""
    x, y = (np.arange(side_px, dtype=np.float32) + 0.5 - float(centre) for centre in box[:2])
    cos, sin = math.cos(box[ANGLE]), math.sin(box[ANGLE])
    return x * cos + y[:, None] * sin, y[:, None] * cos - x * sin


def blend(picture: Array, paint: Array | float, opacity: Array) -> None:
    picture += (paint - picture) * opacity.clip(0, 1).astype(np.float32)[..., None]


def hull_opacity(box: Array, side_px: int, rng: np.random.Generator) -> Array:
    """The box with its ends rounded, as the water in its corners must not come along."""
    along, across = map(np.abs, offsets_from(box, side_px))
    length, width = box[LENGTH : WIDTH + 1].tolist()
    beam = width / 2 * (1 - (2 * along / length).clip(0, 1) ** rng.uniform(4, 10)) ** 0.5
    opacity: Array = np.minimum(beam + 0.6 - across, length / 2 + 0.5 - along).clip(0, 1)
    return opacity


def add_hull(sea: Array, paint: Array, opacity: Array) -> bool:
    """Returns whether it shows."""
    change = (paint - sea) * opacity[..., None]
    sea += change
    return bool(np.abs(change).sum() > FAINTEST * 3 * opacity.sum())


def add_wake(sea: Array, box: Array, rng: np.random.Generator) -> None:
    """The foam astern, and the two waves that spread from the bow. A fast boat's foam is as bright as its hull.

    A label has no bow, so either end of a hull may get it.
    """
    along, across = offsets_from(box, len(sea))
    across, (length, width) = np.abs(across), box[LENGTH : WIDTH + 1].tolist()
    fast = rng.random() < (0.45 if length < 30 else 0.12)
    astern, reach = (-along - 0.4 * length).clip(min=0), length * math.exp(rng.uniform(-0.3 if fast else -1, 1.8))
    breadth = width * rng.uniform(0.25, 0.9 if fast else 0.6) + astern * rng.uniform(0, 0.07)
    strength = rng.uniform(0.6, 1.2) if fast else rng.uniform(0.15, 0.95)
    foam = np.exp(-((across / breadth) ** 2) - astern / reach) * (astern > 0) * strength
    behind = (rng.uniform(0.1 if fast else 0.4, 0.5) * length - along).clip(min=0)
    crest = (across - 0.3 * width - behind * rng.uniform(0.1, 0.35)) / (0.7 + (0.25 if fast else 0.12) * width)
    fading = length * rng.uniform(0.3, 1.5) if fast else reach
    waves = np.exp(-(crest**2) - behind / fading) * (behind > 0) * (rng.random() if fast else rng.random() ** 2 * 0.7)
    texture = 1 + rng.uniform(0.1, 0.45) * _streaks(len(sea), 2, 1, rng)
    blend(sea, rng.uniform(170, 255), (foam + waves) * texture)


def add_cloud(crop: Crop, rng: np.random.Generator) -> None:
    """From scattered puffs, which are much like boats, to banks; with their shadows."""
    field = _fractal(len(crop.pixels), float(rng.choice([12, 24, 48, 96])), rng)
    opacity = ((field - rng.uniform(0, 2.2)) / rng.uniform(0.6, 2.5)).clip(0, rng.uniform(0.5, 1))
    shade = 1 - np.roll(opacity, rng.integers(-40, 40, 2), (0, 1)) * rng.uniform(0, 0.5)
    pixels = crop.pixels * shade[..., None]
    crop.pixels = (pixels + (rng.uniform(190, 255) - pixels) * opacity[..., None]).astype(np.uint8)
    x, y = crop.boxes[:, :2].astype(int).clip(0, len(opacity) - 1).T
    crop.ignore(opacity[y, x] > HIDDEN)


def _streaks(side_px: int, size_px: float, elongation: float, rng: np.random.Generator) -> Array:
    """Noise of unit variance, drawn out in one direction."""
    cells = int(1.5 * side_px / size_px) + 4
    turn = rng.uniform(0, np.pi)
    linear = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]) * (elongation, 1) * size_px
    matrix = np.column_stack([linear, side_px / 2 - linear @ (cells / 2, cells / 2)])
    noise = cv2.warpAffine(
        rng.standard_normal((cells, cells), np.float32), matrix, (side_px,) * 2, flags=cv2.INTER_CUBIC
    )
    return noise / noise.std()


def _fractal(side_px: int, largest_px: float, rng: np.random.Generator) -> Array:
    """Noise of about unit variance, with detail at every size down to a few pixels."""
    total, weight = np.zeros((side_px, side_px), np.float32), 0.9
    while largest_px >= 3:
        noise = rng.standard_normal((int(side_px / largest_px) + 1,) * 2, np.float32)
        total += weight * cv2.resize(noise, total.shape, interpolation=cv2.INTER_CUBIC)
        largest_px, weight = largest_px / 2, weight * 0.58
    return total
