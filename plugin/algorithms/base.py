"""What the algorithms share: their common parameters, and how those are read."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessing,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterNumber,
    QgsProcessingParameterString,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QIcon

from ...engine.cards import bundled_models
from ...engine.errors import ShipDetectorError
from ...engine.protocol import DEVICES, Settings, parse_numbers
from ..branding import icon, tr
from ..profile import user_models

Values = dict[str, Any]


def number(name: str, label: str, default: float | None = None) -> QgsProcessingParameterDefinition:
    kind = QgsProcessingParameterNumber.Type.Double
    return QgsProcessingParameterNumber(name, label, kind, default, optional=True, minValue=0)


def text(name: str, label: str) -> QgsProcessingParameterDefinition:
    return QgsProcessingParameterString(name, label, optional=True)


def polygons(name: str, label: str, optional: bool = True) -> QgsProcessingParameterDefinition:
    kinds = [QgsProcessing.SourceType.TypeVectorPolygon]
    return QgsProcessingParameterFeatureSource(name, label, kinds, optional=optional)


def device() -> QgsProcessingParameterDefinition:
    return QgsProcessingParameterEnum("DEVICE", tr("Device"), list(DEVICES), False, "auto", usesStaticStrings=True)


def imagery_options() -> list[QgsProcessingParameterDefinition]:
    return [
        text("BANDS", tr("Bands as red,green,blue")),
        text("STRETCH", tr("Stretch as black,white")),
        number("PIXEL_SIZE", tr("Pixel size in metres, for a raster with no georeferencing")),
    ]


class Inputs:
    """One run's parameters. Read them on the main thread, since some touch layers."""

    def __init__(
        self, algorithm: Algorithm, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        self.algorithm, self.values, self.context, self.feedback = algorithm, values, context, feedback

    def text(self, name: str) -> str:
        return str(self.algorithm.parameterAsString(self.values, name, self.context)).strip()

    def number(self, name: str) -> float | None:
        return self.algorithm.parameterAsDouble(self.values, name, self.context) if self.text(name) else None

    def flag(self, name: str) -> bool:
        return bool(self.algorithm.parameterAsBoolean(self.values, name, self.context))

    def device(self) -> str:
        return str(self.algorithm.parameterAsEnumString(self.values, "DEVICE", self.context))

    def path(self, name: str) -> str | None:
        """Absolute, because the worker starts in another folder."""
        return str(Path(self.text(name)).absolute()) if self.text(name) else None

    def paths(self, name: str) -> list[str]:
        return [
            str(Path(path).absolute()) for path in self.algorithm.parameterAsFileList(self.values, name, self.context)
        ]

    def destination(self, name: str) -> str | None:
        path = self.algorithm.parameterAsFileOutput(self.values, name, self.context)
        return str(Path(path).absolute()) if path else None

    def model(self, name: str) -> str | None:
        model = user_models().resolve(self.text(name))
        return (
            str(Path(model).absolute())
            if model and model not in bundled_models() and Path(model).exists()
            else model or None
        )

    def imagery_settings(self) -> Settings:
        return Settings(
            bands=parse_numbers(self.text("BANDS"), int, "band numbers"),
            stretch=parse_numbers(self.text("STRETCH"), float, "a stretch"),
            pixel_size_m=self.number("PIXEL_SIZE"),
        )

    def layer(self, name: str) -> QgsVectorLayer | None:
        return self.algorithm.parameterAsVectorLayer(self.values, name, self.context)

    def layer_file(self, name: str) -> str | None:
        """The layer as the analyst sees it, in a file that the worker can open."""
        if not self.values.get(name):
            return None
        # With no format allowed QGIS writes a copy, which has the unsaved edits and the assigned CRS.
        formats = ["gpkg", "shp", "fgb"] if is_as_on_disk(self.layer(name)) else []
        path, layer_name = self.algorithm.parameterAsCompatibleSourceLayerPathAndLayerName(
            self.values, name, self.context, formats, "gpkg", self.feedback
        )
        if not path:
            raise QgsProcessingException(self.algorithm.invalidSourceError(self.values, name))
        return f"{Path(path).absolute()}|layername={layer_name}" if layer_name else str(Path(path).absolute())


def is_as_on_disk(layer: QgsVectorLayer | None) -> bool:
    return layer is not None and not layer.isModified() and layer.crs() == layer.dataProvider().crs()


class Algorithm(QgsProcessingAlgorithm):
    def icon(self) -> QIcon:
        return icon()

    def createInstance(self) -> Algorithm:
        return type(self)()

    def add(self, *parameters: QgsProcessingParameterDefinition, advanced: bool = False) -> None:
        for parameter in parameters:
            if advanced:
                parameter.setFlags(parameter.flags() | QgsProcessingParameterDefinition.Flag.FlagAdvanced)
            self.addParameter(parameter)

    def prepare_job(self, inputs: Inputs) -> None:
        """Everything that touches a layer, while still on the main thread."""
        raise NotImplementedError

    def prepareAlgorithm(self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback) -> bool:
        try:
            self.prepare_job(Inputs(self, values, context, feedback))
        except ShipDetectorError as error:
            raise QgsProcessingException(str(error)) from None
        return True
