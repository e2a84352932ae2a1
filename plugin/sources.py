"""From QGIS layers to files that the worker can open. Each is prepared on the main thread."""

from __future__ import annotations

import hashlib
import os
import re
import zlib
from pathlib import Path

from osgeo import gdal
from qgis.core import (
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingUtils,
    QgsProviderRegistry,
    QgsRasterLayer,
    QgsVectorLayer,
)

from ..engine.identity import WEB_LAYER, file_identity
from ..engine.protocol import raster_name
from .branding import tr


def is_file_layer(layer: QgsRasterLayer) -> bool:
    return bool(layer.providerType() == "gdal")


def is_local(layer: QgsRasterLayer) -> bool:
    """Whether reading it takes nothing from the network."""
    return is_file_layer(layer) and not re.search(r"://|/vsi(?!zip|tar|gzip|mem)", layer.source())


def imagery_identity(layer: QgsRasterLayer) -> str:
    if is_file_layer(layer):
        return file_identity(layer.source())
    return WEB_LAYER + hashlib.sha256(layer.source().encode()).hexdigest()[:32]


def file_stem(layer: QgsRasterLayer) -> str:
    # A layer given by its address is named after it, access key and all.
    name = "web layer" if "url=" in layer.name() else layer.name()
    return re.sub(r"[^\w\- ]", "_", name)[:60].strip() or "imagery"


def source_name(layer: QgsRasterLayer) -> str:
    """The layer's name in the field `source` of its results."""
    if not is_file_layer(layer):
        return f"{file_stem(layer)}.tif"
    return f"{file_stem(layer)}.vrt" if _assigned_crs(layer) else raster_name(layer.source())


def raster_file(layer: QgsRasterLayer, feedback: QgsProcessingFeedback) -> str:
    """A file that lasts until QGIS closes."""
    if not is_file_layer(layer):
        raise QgsProcessingException(tr("{0} is a web layer. Export it to a GeoTIFF first.").format(layer.name()))
    return FileSource(layer).fetch(Path(QgsProcessingUtils.generateTempFilename("_")).parent, feedback)


def file_of(layer: QgsVectorLayer | None) -> str | None:
    """As PATH or PATH|layername=NAME."""
    if layer is None or layer.providerType() != "ogr":
        return None
    parts = QgsProviderRegistry.instance().decodeUri("ogr", layer.source())
    path = str(Path(parts["path"]).absolute())
    return f"{path}|layername={parts['layerName']}" if parts.get("layerName") else path


def _assigned_crs(layer: QgsRasterLayer) -> str | None:
    return layer.crs().toWkt() if layer.crs().isValid() and layer.crs() != layer.dataProvider().crs() else None


class FileSource:
    def __init__(self, layer: QgsRasterLayer) -> None:
        self._path, self._stem = layer.source(), file_stem(layer)
        if Path(self._path).exists():
            self._path = str(Path(self._path).absolute())
        self._assigned_crs = _assigned_crs(layer)

    def fetch(self, folder: Path, feedback: QgsProcessingFeedback) -> str:
        if not self._assigned_crs:
            return str(self._path)
        # The CRS was set in QGIS, and the file does not know of it.
        path = str(folder / f"{self._stem}.vrt")
        gdal.Translate(path, self._path, outputSRS=self._assigned_crs)
        return dated_by(self._assigned_crs, path)


def dated_by(request: str, path: str) -> str:
    """The engine resumes only if a file's time is unchanged, and this one is written anew for each run."""
    seconds = 10**9 + zlib.crc32(request.encode()) % 2**29
    os.utime(path, (seconds, seconds))
    return path
