"""A reviewed result in another file or format: its ships, without those rejected, and where was searched."""

from __future__ import annotations

from pathlib import Path

from osgeo import gdal

from .errors import LayerError, OutputError
from .filling import drop_candidates, is_result
from .gdal_session import configure_gdal, failing_as
from .georef import on_earth
from .output import Output
from .protocol import REVIEWED_LAYER, SEARCHED_LAYER, SHIPS_LAYER, ExportJob, Report, Written
from .schema import append_rows, create_layer, read_rows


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
    if output.exists() and not job.overwrite:
        raise OutputError(f"{output.path} already exists. Choose another output, or allow overwriting.")
    output.check_replaceable([])
    output.check_fits(on_earth(ships.GetSpatialRef()), [])
    if output.exists() and output.path.samefile(job.ships):
        raise OutputError(f"{output.path} is the result itself. Choose another output.")

    def copy(target: gdal.Dataset) -> None:
        drop_candidates(target)
        for layer in map(source.GetLayerByName, (SHIPS_LAYER, SEARCHED_LAYER, REVIEWED_LAYER)):
            if layer is not None:
                fields = {field.GetName(): field.GetType() for field in layer.schema}
                twin = create_layer(target, layer.GetName(), layer.GetSpatialRef(), layer.GetGeomType(), fields)
                twin.SetMetadata(layer.GetMetadata())
                append_rows(twin, read_rows(layer))

    output.write(copy)
    output.tidy()
    report(Written(str(output.path), count))
