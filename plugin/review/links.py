"""Which result belongs to which imagery.

A name is not enough, as many rasters share one, and decisions on one day's ships must not pass to another's.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from osgeo import gdal
from qgis.core import QgsMapLayer, QgsProcessingUtils, QgsProject, QgsRasterLayer, QgsSettings, QgsVectorLayer

from ...engine.gdal_session import raising
from ...engine.identity import IMAGERY_ID
from ...engine.protocol import AIS_STATUS, COPY_KEY, SEARCHED_LAYER, SHIPS_LAYER, split_layer
from ..profile import panel_setting, profile_folder
from ..sources import file_of, file_stem, imagery_identity, source_name

IMAGERY = "ship_detector/imagery"  # a result layer's property: the id of its raster layer
IMAGERY_KEY = "panel_imagery"  # in a result file's metadata: a hash of its raster's address, CRS and contents


def result_path(layer: QgsMapLayer | None) -> str | None:
    """The GeoPackage, if this is the `ships` layer of a result."""
    if not isinstance(layer, QgsVectorLayer) or not layer.isValid():
        return None
    # A match with AIS would no longer hold after a change.
    if "axis_deg" not in layer.fields().names() or AIS_STATUS in layer.fields().names():
        return None
    path, name = split_layer(file_of(layer) or "")
    if not path.lower().endswith(".gpkg") or (dataset := _open(path)) is None:
        return None
    is_ships = (name or dataset.GetLayer(0).GetName()) == SHIPS_LAYER
    return path if is_ships and dataset.GetLayerByName(SEARCHED_LAYER) is not None else None


def imagery_of(result: QgsVectorLayer, source: str | None) -> QgsRasterLayer | None:
    """The layer that was searched, else the only one of that name."""
    rasters = [each for each in QgsProject.instance().mapLayers().values() if isinstance(each, QgsRasterLayer)]
    rasters = [each for each in rasters if each.isValid()]
    if linked := [each for each in rasters if each.id() == result.customProperty(IMAGERY)]:
        return linked[0]
    named = [each for each in rasters if source in (source_name(each), each.source())]
    return named[0] if len({each.source() for each in named}) == 1 else None


def results_folder() -> Path:
    chosen = QgsSettings().value(panel_setting("folder"), "", type=str)
    return Path(chosen or QgsProject.instance().homePath() or profile_folder("results"))


def is_temporary(path: str) -> bool:
    return Path(path).is_relative_to(QgsProcessingUtils.tempFolder())


def result_names(stem: str) -> Iterator[Path]:
    return (results_folder() / f"{stem}_ships{f'_{n}' if n > 1 else ''}.gpkg" for n in count(1))


def output_for(raster: QgsRasterLayer) -> Path:
    """The file of this raster's earlier result, so that its review is kept; else a new one."""
    for layer in QgsProject.instance().layerTreeRoot().layerOrder():
        if (path := result_path(layer)) and not is_temporary(path) and _is_of(path, layer, raster):
            return Path(path)
    names = result_names(file_stem(raster))
    return next(path for path in names if not path.exists() or _stamp_in(str(path)) == _stamp(raster))


def link(result: QgsVectorLayer, path: str, raster: QgsRasterLayer) -> None:
    result.setCustomProperty(IMAGERY, raster.id())
    if _stamp_in(path) != _stamp(raster) and (dataset := _open(path, gdal.OF_UPDATE)) is not None:
        dataset.SetMetadataItem(IMAGERY_KEY, _stamp(raster))


def _is_of(path: str, result: QgsVectorLayer, raster: QgsRasterLayer) -> bool:
    if (stamp := _stamp_in(path)) == _stamp(raster):
        return True
    dataset = _open(path)
    if dataset is None or dataset.GetLayerByName(SHIPS_LAYER).GetMetadataItem(COPY_KEY):
        return False
    searches = [search.items() for search in dataset.GetLayerByName(SEARCHED_LAYER)]
    if (identity := imagery_identity(raster)) and any(s.get(IMAGERY_ID) not in (None, "", identity) for s in searches):
        return False
    sources = {search["source"] for search in searches}
    # A project that has moved keeps its link, and a result made elsewhere has only the name.
    claimed = result.customProperty(IMAGERY) == raster.id() or (not stamp and not result.customProperty(IMAGERY))
    same = sources == {source_name(raster)} and result.crs() == raster.crs()
    return claimed and same and imagery_of(result, source_name(raster)) is raster


def _stamp(raster: QgsRasterLayer) -> str:
    return hashlib.sha256(f"{raster.source()} {raster.crs().toWkt()} {imagery_identity(raster)}".encode()).hexdigest()


def _stamp_in(path: str) -> str | None:
    return None if (dataset := _open(path)) is None else dataset.GetMetadataItem(IMAGERY_KEY)


def _open(path: str, mode: int = gdal.OF_READONLY) -> gdal.Dataset | None:
    with suppress(RuntimeError), raising():
        return gdal.OpenEx(path, gdal.OF_VECTOR | mode, ["GPKG"])
    return None
