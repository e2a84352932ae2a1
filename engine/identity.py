"""Telling apart images that share a name. Standard library only, so QGIS can import it."""

from __future__ import annotations

import hashlib
from pathlib import Path

IMAGERY_ID = "imagery_id"  # in a search's provenance
TRAINED_IMAGERY = "imagery_ids"  # in a card's account of its training
SAMPLES, SAMPLE_BYTES = 16, 4096


def file_identity(source: str) -> str:
    """A hash of the file's size and of samples through it. Empty for what is not one local file of pixels."""
    try:
        with Path(source).open("rb") as file:
            size, digest = file.seek(0, 2), hashlib.sha256()
            for sample in range(SAMPLES):
                file.seek(size * sample // SAMPLES)
                digest.update(b"%d" % size + file.read(SAMPLE_BYTES))
    except (OSError, ValueError):
        return ""
    return "" if source.lower().endswith(".vrt") else digest.hexdigest()[:32]
