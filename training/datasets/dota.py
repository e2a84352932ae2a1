"""DOTA folders: `images/NAME.*`, with `labelTxt/NAME.txt` holding `x1 y1 ... x4 y4 class difficult` lines."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np

from ...engine.boxes import WIDTH, Array, from_corners
from ...engine.errors import LayerError
from ..scenes import Scene

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp"}


def list_images(folder: Path, pattern: str = "*") -> list[Path]:
    images = sorted(path for path in (folder / "images").glob(pattern) if path.suffix.lower() in IMAGE_SUFFIXES)
    if not images:
        raise LayerError(f"No image matches {folder / 'images' / pattern}. Give a folder with images/ and labelTxt/.")
    return images


def read_labels(image: Path) -> tuple[Array, Array]:
    """An image's boxes, and which of them are difficult."""
    path = image.parents[1] / "labelTxt" / f"{image.stem}.txt"
    if not path.is_file():
        raise LayerError(f"{path} is missing. Add it; leave it empty if {image.name} shows no ship.")
    outlines, difficult = [], []
    for number, line in enumerate(path.read_text("utf-8-sig", errors="replace").splitlines(), 1):
        words = line.split()
        if not words or line.lower().lstrip().startswith(("gsd:", "imagesource:")):
            continue
        try:
            outlines.append(np.asarray_chkfinite(words[:8], float).reshape(4, 2))
        except ValueError:
            raise LayerError(
                f"{path}, line {number}, is not a box. Write 'x1 y1 x2 y2 x3 y3 x4 y4 class difficult' with spaces."
            ) from None
        difficult.append(len(words) > 9 and words[-1] in ("1", "2"))
    boxes = from_corners(np.reshape(outlines, (-1, 4, 2)))
    return boxes, np.array(difficult, bool) | (boxes[:, WIDTH] < 1)


def read_scene(image: Path, labelled_from_px: float = 0) -> Scene:
    pixels = cv2.imdecode(np.fromfile(image, np.uint8), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)
    if pixels is None:
        raise LayerError(f"{image} is not a readable image. Replace or remove it.")
    return Scene(image.stem, pixels, *read_labels(image), labelled_from_px)
