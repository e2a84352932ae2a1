"""A small picture around one box, with outlines drawn on it."""

from __future__ import annotations

import io
from collections.abc import Mapping

import numpy as np
from PIL import Image, ImageDraw

from .boxes import LENGTH, Array, corners
from .grid import Grid
from .levels import Level, PixelSource
from .windows import Window

BOX_SHARE = 0.6
MOST_ZOOM = 4


def draw_chip(
    source: PixelSource, grid: Grid, box: Array, side_px: int, outlined: Mapping[tuple[int, int, int], Array]
) -> bytes:
    """`outlined` has boxes by colour."""
    zoom = min(BOX_SHARE * side_px / box[LENGTH], MOST_ZOOM)
    left, top = (box[:2] * zoom - side_px / 2).astype(int).tolist()
    level, window = Level(source, grid, zoom), Window(left, top, left + side_px, top + side_px)
    inside = window.clipped(level.extent)
    image = Image.new("RGB", (side_px, side_px))
    if inside.area:
        level.expect(inside)
        image.paste(Image.fromarray(level.read(inside)), (inside.left - left, inside.top - top))
    pen = ImageDraw.Draw(image)
    for colour, boxes in outlined.items():
        near = np.abs(boxes[:, :2] - box[:2]).max(1) < side_px / zoom + boxes[:, LENGTH]
        for outline in corners(boxes[near]) * zoom - (left, top):
            pen.polygon(outline.ravel().tolist(), outline=colour)
    return jpeg(image)


def jpeg(image: Image.Image) -> bytes:
    content = io.BytesIO()
    image.save(content, "JPEG", quality=80, subsampling=0, optimize=True)
    return content.getvalue()
