"""Changes of tone, colour, sharpness and noise that stand in for other sensors and other weather."""

from __future__ import annotations

import string

import cv2
import numpy as np

from ..engine.boxes import Array


def vary_appearance(pixels: Array, rng: np.random.Generator) -> Array:
    if rng.random() < 0.15:
        pixels = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.5, 1.4))
    image = pixels.astype(np.float32) / 255

    saturation = 0 if rng.random() < 0.12 else rng.uniform(0.6, 1.4)
    colour = saturation * np.eye(3) + (1 - saturation) / 3
    if saturation:
        colour *= rng.normal(1, 0.04, (3, 1))
    image = cv2.transform(image, colour * np.exp(rng.normal(0, 0.18))).clip(0, 1) ** float(np.exp(rng.normal(0, 0.2)))

    if rng.random() < 0.15:  # uneven haze
        veil = rng.uniform(0, rng.uniform(0.1, 0.55), (3, 3)).astype(np.float32)
        image += (rng.uniform(0.5, 1) - image) * cv2.resize(veil, image.shape[1::-1])[..., None]
    if rng.random() < 0.2:
        image += rng.standard_normal((*image.shape[:2], 1), np.float32) * rng.uniform(0.004, 0.03)
    return (image.clip(0, 1) * 255 + 0.5).astype(np.uint8)


def coarsen(pixels: Array, factor: float) -> Array:
    """As a search sees a coarse sensor, which it enlarges."""
    reduced = cv2.resize(pixels, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
    return cv2.resize(reduced, pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC)


def add_lettering(pixels: Array, rng: np.random.Generator) -> None:
    """Write on the picture, as base maps and watermarks do. A row of pale letters is much like a row of boats."""
    alphabet = list(string.ascii_uppercase + (string.ascii_lowercase + string.digits) * int(rng.integers(2)) + "  ")
    text, origin = "".join(rng.choice(alphabet, 14)), (int(rng.integers(-20, 60)), int(rng.integers(20, len(pixels))))
    font, size, thickness = int(rng.integers(5)), rng.uniform(0.3, 1), int(rng.integers(1, 3))
    if rng.random() < 0.5:
        cv2.putText(pixels, text, origin, font, size, (20, 20, 20), thickness + 2, cv2.LINE_AA)
    cv2.putText(pixels, text, origin, font, size, rng.uniform(190, 255, 3).tolist(), thickness, cv2.LINE_AA)
