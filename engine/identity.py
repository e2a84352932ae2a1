"""Telling apart images that share a name. It needs only GDAL, and that only when called, so QGIS can import it."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from .protocol import raster_name

IMAGERY_ID = "imagery_id"  # in a search's provenance
TRAINED_IMAGERY = "imagery_ids"  # in a card's account of its training
WEB_LAYER = "web-"  # before the identity of one, which is a hash of its address
SAMPLES, SAMPLE_BYTES = 61, 1024
SCATTER = 38  # so that the samples do not line up in one column, which may be nodata
SIDECARS = (".aux.xml", ".ovr")  # statistics and overviews come and go as QGIS draws the layer
MOST_SOURCES = 7

Item = TypeVar("Item")


def file_identity(source: str) -> str:
    """A hash of the raster's place and of samples of its stored pixels. Empty for what is not a local file.

    Results and cards keep it, so a change to how it is made is a change of their formats.
    """
    if (dataset := _open(source)) is None:
        return ""
    parts = [f"{number:.10g}" for number in dataset.GetGeoTransform()]
    if dataset.GetDriver().ShortName == "VRT":
        # So one that only assigns a CRS is the same image as its source.
        files = sorted((name for name in dataset.GetFileList()[1:] if not name.endswith(SIDECARS)), key=raster_name)
        parts += [_samples_hash(name, _open(name)) or raster_name(name) for name in _spread(files, MOST_SOURCES)]
    else:
        parts.append(_samples_hash(source, dataset))
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()[:32]


def searched_as(path: str, identities: Mapping[str, str]) -> list[str] | None:
    """A raster's name in a result that has these identities, if it has one. None if another image had its name."""
    identity, names = file_identity(path), [name for name in (path, raster_name(path)) if name in identities]
    if same := [name for name in (*names, *identities) if identity and identities[name] == identity]:
        return same[:1]
    recorded = [identities[name] for name in names if not identities[name].startswith(WEB_LAYER)]
    return None if identity and any(recorded) else names[:1]


def _samples_hash(path: str, dataset: Any) -> str:
    if dataset is None:
        return ""
    digest = hashlib.sha256()
    with Path(path).open("rb") as file:
        is_tiff = dataset.GetDriver().ShortName == "GTiff"
        spans = (is_tiff and _tiff_blocks(dataset.GetRasterBand(1))) or [(0, file.seek(0, 2))]
        for sample in range(SAMPLES):
            start, size = spans[sample % len(spans)]
            skipped = size * (sample * SCATTER % SAMPLES) // SAMPLES
            file.seek(start + skipped)
            digest.update(b"%d" % size + file.read(min(SAMPLE_BYTES, size - skipped)))
    return digest.hexdigest()


def _tiff_blocks(band: Any) -> list[tuple[int, int]]:
    """Where some blocks lie in the file, and their sizes. Pyramids and new tags change the rest of it."""
    across, down = (-(-side // block) for side, block in zip((band.XSize, band.YSize), band.GetBlockSize()))
    names = [f"{index % across}_{index // across}" for index in _spread(range(across * down), SAMPLES)]
    spans = [[band.GetMetadataItem(f"BLOCK_{key}_{name}", "TIFF") for key in ("OFFSET", "SIZE")] for name in names]
    return [(int(start), int(size)) for start, size in spans if start and size]


def _spread(items: Sequence[Item], most: int) -> list[Item]:
    count = min(most, len(items))
    return [items[len(items) * place // count] for place in range(count)]


def _open(path: str) -> Any:
    if not os.path.isfile(path):  # noqa: PTH113 (a path raises on the text of a VRT)
        return None
    from osgeo import gdal

    from .gdal_session import raising

    with suppress(RuntimeError), raising():
        return gdal.OpenEx(path, gdal.OF_RASTER)
    return None
