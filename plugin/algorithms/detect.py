"""`shipdetector:detect`."""

from __future__ import annotations

import tempfile
from dataclasses import replace
from pathlib import Path

from qgis.core import (
    QgsCoordinateTransform,
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterExtent,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterVectorDestination,
    QgsProcessingUtils,
    QgsRasterLayer,
    QgsRectangle,
)

from ...engine.protocol import SHIPS_LAYER, Job, Settings, parse_numbers
from ..branding import tr
from ..client import run_in_worker
from ..sources import FileSource, ServiceSource, is_file_layer
from ..styles import ShipStyler
from .base import Algorithm, Inputs, Values, device, imagery_options, number, polygons, text

DEFAULT_RESOLUTION_M = 0.5
_stylers: list[ShipStyler] = []  # Processing does not keep a post-processor alive


class DetectAlgorithm(Algorithm):
    def name(self) -> str:
        return "detect"

    def displayName(self) -> str:
        return tr("Detect ships")

    def shortHelpString(self) -> str:
        return tr(
            "Finds ships in optical imagery, and gives one oriented polygon for each, with its length, width and "
            "axis. Bands, stretch and scales are chosen from the raster, and the log says what was chosen.\n"
            "An XYZ, WMTS or WMS layer needs an extent or an area of interest, and is downloaded at the resolution "
            "given under the advanced parameters.\n"
            "A cancelled run keeps what it found, and carries on when it is run again with the same output."
        )

    def initAlgorithm(self, config: Values | None = None) -> None:
        self.add(
            QgsProcessingParameterRasterLayer("INPUT", tr("Imagery")),
            QgsProcessingParameterExtent("EXTENT", tr("Extent to search"), optional=True),
            polygons("AOI", tr("Area of interest")),
            polygons("LAND", tr("Land, to drop detections inland")),
            number("CONFIDENCE", tr("Lowest confidence (default: the model's own)")),
        )
        self.add(
            text("MODEL", tr("Model: a bundled name, a folder or an ONNX file")),
            device(),
            *imagery_options(),
            text("SCALES", tr("Scales, such as 1,0.33")),
            number("RESOLUTION", tr("Resolution in metres, for a web layer"), DEFAULT_RESOLUTION_M),
            number("MIN_LENGTH", tr("Shortest ship in metres")),
            number("MAX_LENGTH", tr("Longest ship in metres")),
            QgsProcessingParameterBoolean("RESUME", tr("Resume, and skip a finished output"), False),
            QgsProcessingParameterBoolean("OVERWRITE", tr("Overwrite an existing result"), False),
            advanced=True,
        )
        kind = QgsProcessing.SourceType.TypeVectorPolygon
        self.add(QgsProcessingParameterVectorDestination("OUTPUT", tr("Ships"), kind))

    def prepare_job(self, inputs: Inputs) -> None:
        values, context = inputs.values, inputs.context
        layer = self.parameterAsRasterLayer(values, "INPUT", context)
        if layer is None:
            raise QgsProcessingException(self.invalidRasterError(values, "INPUT"))
        self._settings = self._read_settings(inputs)
        self._source = FileSource(layer) if is_file_layer(layer) else self._service(layer, values, context)

    def processAlgorithm(
        self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        output = self.parameterAsOutputLayer(values, "OUTPUT", context)
        path = QgsProcessingUtils.generateTempFilename("ships.gpkg") if output.startswith("memory:") else output
        # QGIS opens the first layer of a GeoPackage, which in an existing one may be another.
        shared = Path(path).suffix.lower() == ".gpkg" and Path(path).exists()
        with tempfile.TemporaryDirectory(dir=QgsProcessingUtils.tempFolder()) as folder:
            job = Job(
                [self._source.fetch(Path(folder), feedback)],
                str(Path(path).absolute()),
                self._settings,
                self.parameterAsEnumString(values, "DEVICE", context),
                self.parameterAsBoolean(values, "RESUME", context),
                self.parameterAsBoolean(values, "OVERWRITE", context),
            )
            (written,) = run_in_worker(job, feedback).written
        result = f"{written}|layername={SHIPS_LAYER}" if shared else written
        loads = context.layersToLoadOnCompletion()
        if output in loads:
            loads[result] = loads.pop(output)
            context.setLayersToLoadOnCompletion(loads)
            _stylers.append(ShipStyler())
            context.layerToLoadOnCompletionDetails(result).setPostProcessor(_stylers[-1])
        return {"OUTPUT": result}

    def _read_settings(self, inputs: Inputs) -> Settings:
        values, context = inputs.values, inputs.context
        settings = replace(
            inputs.imagery_settings(),
            model=inputs.model("MODEL"),
            confidence=inputs.number("CONFIDENCE"),
            scales=parse_numbers(inputs.text("SCALES"), float, "scales"),
            aoi=inputs.layer_file("AOI"),
            land=inputs.layer_file("LAND"),
            min_length_m=inputs.number("MIN_LENGTH"),
            max_length_m=inputs.number("MAX_LENGTH"),
        )
        extent = self.parameterAsExtent(values, "EXTENT", context)
        if extent.isNull():
            return settings
        crs = self.parameterAsExtentCrs(values, "EXTENT", context)
        bounds = (extent.xMinimum(), extent.yMinimum(), extent.xMaximum(), extent.yMaximum())
        return replace(settings, extent=bounds, extent_crs=crs.toWkt() or None)

    def _service(self, layer: QgsRasterLayer, values: Values, context: QgsProcessingContext) -> ServiceSource:
        extents: list[QgsRectangle] = []
        if self._settings.extent:
            extents.append(self.parameterAsExtent(values, "EXTENT", context, layer.crs()))
        if (aoi := self.parameterAsSource(values, "AOI", context)) is not None:
            to_layer = QgsCoordinateTransform(aoi.sourceCrs(), layer.crs(), context.transformContext())
            bounds = QgsRectangle()
            for feature in aoi.getFeatures():  # its own extent ignores a selection
                bounds.combineExtentWith(feature.geometry().boundingBox())
            extents.append(to_layer.transformBoundingBox(bounds))
        if not extents:
            raise QgsProcessingException(tr("A web layer has no end. Give an extent or an area of interest."))
        extent = layer.extent().intersect(extents[0]).intersect(extents[-1])
        if extent.isEmpty():
            raise QgsProcessingException(
                tr("The area to search does not overlap the layer. Check the area and its CRS.")
            )
        resolution_m = self.parameterAsDouble(values, "RESOLUTION", context) or DEFAULT_RESOLUTION_M
        return ServiceSource(layer, extent, resolution_m, context)
