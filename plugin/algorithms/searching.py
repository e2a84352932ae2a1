"""The parameters that say where and how to search, for every algorithm that does."""

from __future__ import annotations

from dataclasses import replace

from qgis.core import (
    QgsCoordinateTransform,
    QgsProcessingException,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterExtent,
    QgsRasterLayer,
    QgsRectangle,
)

from ...engine.protocol import Job, Settings, parse_numbers
from ..branding import tr
from ..download import ServiceSource
from .base import Algorithm, Inputs, device, imagery_options, number, polygons, text

DEFAULT_RESOLUTION_M = 0.5


def add_search_parameters(algorithm: Algorithm) -> None:
    algorithm.add(
        QgsProcessingParameterExtent("EXTENT", tr("Extent to search"), optional=True),
        polygons("AOI", tr("Area of interest")),
        polygons("LAND", tr("Land, to drop detections inland")),
        number("CONFIDENCE", tr("Lowest confidence (default: the model's own)")),
    )
    algorithm.add(
        text("MODEL", tr("Model: a name, a folder or an ONNX file")),
        device(),
        *imagery_options(),
        text("SCALES", tr("Scales, such as 1,0.33")),
        number("MIN_LENGTH", tr("Shortest ship in metres")),
        number("MAX_LENGTH", tr("Longest ship in metres")),
        number("CANDIDATES", tr("Also keep weaker boxes from this score, for the panel's slider")),
        QgsProcessingParameterBoolean("DENSE", tr("Run the detector on every pixel (slower)"), False),
        advanced=True,
    )


def read_settings(inputs: Inputs) -> Settings:
    settings = replace(
        inputs.imagery_settings(),
        model=inputs.model("MODEL"),
        confidence=inputs.number("CONFIDENCE"),
        candidates=inputs.number("CANDIDATES"),
        scales=parse_numbers(inputs.text("SCALES"), float, "scales"),
        aoi=inputs.layer_file("AOI"),
        land=inputs.layer_file("LAND"),
        min_length_m=inputs.number("MIN_LENGTH"),
        max_length_m=inputs.number("MAX_LENGTH"),
        dense=inputs.flag("DENSE"),
    )
    extent = inputs.algorithm.parameterAsExtent(inputs.values, "EXTENT", inputs.context)
    if extent.isNull():
        return settings
    crs = inputs.algorithm.parameterAsExtentCrs(inputs.values, "EXTENT", inputs.context)
    bounds = (extent.xMinimum(), extent.yMinimum(), extent.xMaximum(), extent.yMaximum())
    return replace(settings, extent=bounds, extent_crs=crs.toWkt() or None)


def read_job(inputs: Inputs, output: str) -> Job:
    """Without its rasters."""
    resume, overwrite, update = map(inputs.flag, ("RESUME", "OVERWRITE", "UPDATE"))
    return Job((), output, read_settings(inputs), inputs.device(), resume, overwrite, update)


def read_raster(inputs: Inputs) -> QgsRasterLayer:
    layer = inputs.algorithm.parameterAsRasterLayer(inputs.values, "INPUT", inputs.context)
    if layer is None:
        raise QgsProcessingException(inputs.algorithm.invalidRasterError(inputs.values, "INPUT"))
    return layer


def read_service(inputs: Inputs, layer: QgsRasterLayer) -> ServiceSource:
    algorithm, values, context = inputs.algorithm, inputs.values, inputs.context
    extents: list[QgsRectangle] = []
    if not (given := algorithm.parameterAsExtent(values, "EXTENT", context, layer.crs())).isNull():
        extents.append(given)
    if (aoi := algorithm.parameterAsSource(values, "AOI", context)) is not None:
        to_layer = QgsCoordinateTransform(aoi.sourceCrs(), layer.crs(), context.transformContext())
        bounds = QgsRectangle()
        for feature in aoi.getFeatures():  # its own extent ignores a selection
            bounds.combineExtentWith(feature.geometry().boundingBox())
        extents.append(to_layer.transformBoundingBox(bounds))
    if not extents:
        raise QgsProcessingException(tr("A web layer has no end. Give an extent or an area of interest."))
    extent = layer.extent().intersect(extents[0]).intersect(extents[-1])
    if extent.isEmpty():
        raise QgsProcessingException(tr("The area to search does not overlap the layer. Check the area and its CRS."))
    return ServiceSource(layer, extent, inputs.number("RESOLUTION") or DEFAULT_RESOLUTION_M, context)
