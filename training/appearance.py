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


def imitate_sensor(pixels: Array, rng: np.random.Generator) -> Array:
    """The larger changes between makers: exposure, stretch, colour balance, sharpening and compression."""
    image: Array = pixels.astype(np.float32)
    if rng.random() < 0.2:
        image += (image - cv2.GaussianBlur(image, (0, 0), rng.uniform(0.7, 2))) * rng.uniform(0.4, 1.6)
    kind, level = rng.random(), float(image.mean())
    if kind < 0.17:  # dark
        image = image * rng.uniform(0.3, 0.75) + rng.uniform(0, 20)
    elif kind < 0.31:  # flat, as through haze
        image = (image - level) * rng.uniform(0.3, 0.75) + rng.uniform(level, max(level, 170))
    elif kind < 0.45:  # stretched until decks burn out
        image = (image - min(level, 90) * rng.uniform(0.2, 0.8)) * rng.uniform(1.2, 2.4) + rng.uniform(5, 30)
    if rng.random() < 0.12:
        image = image[..., rng.permutation(3)]
    if rng.random() < 0.3:
        image = image + rng.normal(0, 7, 3).astype(np.float32)
    pixels = np.ascontiguousarray(image.clip(1, 255), np.uint8)
    if rng.random() < 0.25:
        encoded = cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 92))))[1]
        return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    return pixels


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
