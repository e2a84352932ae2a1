"""A reviewed result in another file or format: its ships, without those rejected, and where was searched."""

from __future__ import annotations

from pathlib import Path

from osgeo import gdal

from .errors import LayerError
from .filling import is_result
from .gdal_session import configure_gdal, failing_as
from .georef import on_earth
from .output import Output
from .protocol import (
    CANDIDATES_LAYER,
    COPY_KEY,
    REVIEWED_LAYER,
    SEARCHED_LAYER,
    SHIPS_LAYER,
    UNDETECTED_LAYER,
    ExportJob,
    Report,
    Written,
)
from .schema import copy_layer, drop_layer


def export_ships(job: ExportJob, report: Report) -> None:
    configure_gdal()
    output = Output(Path(job.output))
    with failing_as(LayerError, f"read {job.ships}", "Give a GeoPackage that a detection wrote."):
        source = gdal.OpenEx(job.ships, gdal.OF_VECTOR | gdal.OF_VERBOSE_ERROR)
        if not is_result(source):
            raise LayerError(f"{job.ships} is not a result. Give a GeoPackage that a detection wrote.")
        ships = source.GetLayerByName(SHIPS_LAYER)
        ships.SetAttributeFilter(f"status IS NOT 'rejected' AND ({job.condition or 1})")
        count = ships.GetFeatureCount()
    output.check_for_copy([job.ships], on_earth(ships.GetSpatialRef()), job.overwrite)

    def copy(target: gdal.Dataset) -> None:
        drop_layer(target, CANDIDATES_LAYER)
        for name in (SHIPS_LAYER, SEARCHED_LAYER, REVIEWED_LAYER, UNDETECTED_LAYER):
            if (layer := source.GetLayerByName(name)) is not None:
                copy_layer(layer, target).SetMetadataItem(COPY_KEY, "yes")
            else:
                drop_layer(target, name)

    output.write(copy)
    output.tidy()
    report(Written(str(output.path), count))
