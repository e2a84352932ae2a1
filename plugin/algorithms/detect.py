"""`shipdetector:detect`."""

from __future__ import annotations

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsCoordinateTransform,
    QgsProcessing,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
    QgsProcessingParameterVectorDestination,
    QgsProcessingUtils,
    QgsRasterLayer,
    QgsRectangle,
)
from qgis.PyQt.QtGui import QIcon

from ...engine.cards import bundled_models
from ...engine.errors import ShipDetectorError
from ...engine.protocol import DEVICES, SHIPS_LAYER, Job, Settings, parse_numbers
from ..branding import icon, tr
from ..client import run_in_worker
from ..sources import FileSource, ServiceSource, is_file_layer
from ..styles import ShipStyler

Values = dict[str, Any]

DEFAULT_RESOLUTION_M = 0.5
_stylers: list[ShipStyler] = []  # Processing does not keep a post-processor alive


class DetectAlgorithm(QgsProcessingAlgorithm):
    def name(self) -> str:
        return "detect"

    def displayName(self) -> str:
        return tr("Detect ships")

    def icon(self) -> QIcon:
        return icon()

    def shortHelpString(self) -> str:
        return tr(
            "Finds ships in optical imagery, and gives one oriented polygon for each, with its length, width and "
            "axis. Bands, stretch and scales are chosen from the raster, and the log says what was chosen.\n"
            "An XYZ, WMTS or WMS layer needs an extent or an area of interest, and is downloaded at the resolution "
            "given under the advanced parameters.\n"
            "A cancelled run keeps what it found, and carries on when it is run again with the same output."
        )

    def createInstance(self) -> DetectAlgorithm:
        return DetectAlgorithm()

    def initAlgorithm(self, config: Values | None = None) -> None:
        def number(name: str, label: str, default: float | None = None) -> QgsProcessingParameterNumber:
            kind = QgsProcessingParameterNumber.Type.Double
            return QgsProcessingParameterNumber(name, label, kind, default, optional=True, minValue=0)

        def text(name: str, label: str) -> QgsProcessingParameterString:
            return QgsProcessingParameterString(name, label, optional=True)

        def polygons(name: str, label: str) -> QgsProcessingParameterFeatureSource:
            kinds = [QgsProcessing.SourceType.TypeVectorPolygon]
            return QgsProcessingParameterFeatureSource(name, label, kinds, optional=True)

        for parameter in (
            QgsProcessingParameterRasterLayer("INPUT", tr("Imagery")),
            QgsProcessingParameterExtent("EXTENT", tr("Extent to search"), optional=True),
            polygons("AOI", tr("Area of interest")),
            polygons("LAND", tr("Land, to drop detections inland")),
            number("CONFIDENCE", tr("Lowest confidence (default: the model's own)")),
        ):
            self.addParameter(parameter)
        for parameter in (
            text("MODEL", tr("Model: a bundled name, a folder or an ONNX file")),
            QgsProcessingParameterEnum("DEVICE", tr("Device"), list(DEVICES), False, "auto", usesStaticStrings=True),
            text("BANDS", tr("Bands as red,green,blue")),
            text("STRETCH", tr("Stretch as black,white")),
            text("SCALES", tr("Scales, such as 1,0.33")),
            number("PIXEL_SIZE", tr("Pixel size in metres, for a raster with no georeferencing")),
            number("RESOLUTION", tr("Resolution in metres, for a web layer"), DEFAULT_RESOLUTION_M),
            number("MIN_LENGTH", tr("Shortest ship in metres")),
            number("MAX_LENGTH", tr("Longest ship in metres")),
            QgsProcessingParameterBoolean("RESUME", tr("Resume, and skip a finished output"), False),
            QgsProcessingParameterBoolean("OVERWRITE", tr("Overwrite an existing result"), False),
        ):
            parameter.setFlags(parameter.flags() | QgsProcessingParameterDefinition.Flag.FlagAdvanced)
            self.addParameter(parameter)
        kind = QgsProcessing.SourceType.TypeVectorPolygon
        self.addParameter(QgsProcessingParameterVectorDestination("OUTPUT", tr("Ships"), kind))

    def prepareAlgorithm(self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback) -> bool:
        """Everything that touches a layer, while still on the main thread."""
        layer = self.parameterAsRasterLayer(values, "INPUT", context)
        if layer is None:
            raise QgsProcessingException(self.invalidRasterError(values, "INPUT"))
        try:
            self._settings = self._read_settings(values, context, feedback)
        except ShipDetectorError as error:
            raise QgsProcessingException(str(error)) from None
        self._source = FileSource(layer) if is_file_layer(layer) else self._service(layer, values, context)
        return True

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
            (written,) = run_in_worker(job, feedback)
        result = f"{written}|layername={SHIPS_LAYER}" if shared else written
        loads = context.layersToLoadOnCompletion()
        if output in loads:
            loads[result] = loads.pop(output)
            context.setLayersToLoadOnCompletion(loads)
            _stylers.append(ShipStyler())
            context.layerToLoadOnCompletionDetails(result).setPostProcessor(_stylers[-1])
        return {"OUTPUT": result}

    def _read_settings(
        self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Settings:
        def number(name: str) -> float | None:
            return self.parameterAsDouble(values, name, context) if self._text(name, values, context) else None

        model = self._text("MODEL", values, context) or None
        settings = Settings(
            model=str(Path(model).absolute()) if model and model not in bundled_models() else model,
            confidence=number("CONFIDENCE"),
            bands=parse_numbers(self._text("BANDS", values, context), int, "band numbers"),
            stretch=parse_numbers(self._text("STRETCH", values, context), float, "a stretch"),
            scales=parse_numbers(self._text("SCALES", values, context), float, "scales"),
            pixel_size_m=number("PIXEL_SIZE"),
            aoi=self._polygon_file("AOI", values, context, feedback),
            land=self._polygon_file("LAND", values, context, feedback),
            min_length_m=number("MIN_LENGTH"),
            max_length_m=number("MAX_LENGTH"),
        )
        extent = self.parameterAsExtent(values, "EXTENT", context)
        if extent.isNull():
            return settings
        crs = self.parameterAsExtentCrs(values, "EXTENT", context)
        bounds = (extent.xMinimum(), extent.yMinimum(), extent.xMaximum(), extent.yMaximum())
        return replace(settings, extent=bounds, extent_crs=crs.toWkt() or None)

    def _text(self, name: str, values: Values, context: QgsProcessingContext) -> str:
        return str(self.parameterAsString(values, name, context)).strip()

    def _polygon_file(
        self, name: str, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> str | None:
        if not values.get(name):
            return None
        layer = self.parameterAsVectorLayer(values, name, context)
        # With no format allowed QGIS writes a copy, which has the unsaved edits and the assigned CRS.
        as_on_disk = layer is not None and not layer.isModified() and layer.crs() == layer.dataProvider().crs()
        formats = ["gpkg", "shp", "fgb"] if as_on_disk else []
        path, layer_name = self.parameterAsCompatibleSourceLayerPathAndLayerName(
            values, name, context, formats, "gpkg", feedback
        )
        if not path:
            raise QgsProcessingException(self.invalidSourceError(values, name))
        return f"{Path(path).absolute()}|layername={layer_name or ''}"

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
