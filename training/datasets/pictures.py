"""Plain 8-bit pictures, which detection takes as they are, read without GDAL."""

from __future__ import annotations

import os
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from ...engine.boxes import Array
from ...engine.errors import RasterError
from ...engine.windows import Window

MOST_PIXELS = 32 * 10**6  # a larger picture is streamed by GDAL
PNG_DEPTH_BYTE = 24


def plain_size(path: Path) -> tuple[int, int] | None:
    """Columns and rows, if this is a picture that needs no choice of bands, stretch or mask."""
    try:
        with path.open("rb") as file:
            depth = file.read(PNG_DEPTH_BYTE + 1)[-1:]  # Pillow would cut 16 bits to 8 unasked
            image = Image.open(file, formats=["JPEG", "PNG", "BMP"])
    # Where Pillow fails, Ultralytics makes it import a HEIF reader.
    except (OSError, ImportError, Image.DecompressionBombError):
        return None
    plain = image.mode in ("RGB", "L") and (image.format != "PNG" or depth == b"\x08")
    return image.size if plain and image.width * image.height <= MOST_PIXELS else None


class PictureSource:
    striped = True
    kind, rendering = "3 x Byte", "8-bit pictures, as they are"

    def __init__(self, path: Path) -> None:
        self.path = str(path)
        self.identity = f"{path.name} {path.stat().st_size} {path.stat().st_mtime:.0f}"

    def read(self, window: Window) -> Array:
        return _decoded(self)[window.top : window.bottom, window.left : window.right]

    def prepare_random_reads(self, scratch: Path) -> None:
        """It is small enough to be decoded whole."""


@lru_cache(maxsize=os.cpu_count() or 1)
def _decoded(source: PictureSource) -> Array:
    try:
        with Image.open(source.path) as image:
            return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    except OSError as cause:
        raise RasterError(f"Cannot read {source.path}: {cause}. Replace or remove it.") from cause
