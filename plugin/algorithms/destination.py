"""Where an algorithm writes its ships, and how QGIS then loads them."""

from __future__ import annotations

from pathlib import Path

from qgis.core import (
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterVectorDestination,
    QgsProcessingUtils,
)

from ...engine.protocol import SHIPS_LAYER
from ..branding import tr
from ..styles import ShipStyler
from .base import Algorithm, Inputs

_stylers: list[ShipStyler] = []  # Processing does not keep a post-processor alive


def add_destination(algorithm: Algorithm, searches: bool = True) -> None:
    flags = {"OVERWRITE": tr("Overwrite an existing result")}
    if searches:
        flags["UPDATE"] = tr("Update an existing result, only where this run searches")
        flags["RESUME"] = tr("Resume, and skip a finished output")
    algorithm.add(*(QgsProcessingParameterBoolean(name, label, False) for name, label in flags.items()), advanced=True)
    kind = QgsProcessing.SourceType.TypeVectorPolygon
    algorithm.add(QgsProcessingParameterVectorDestination("OUTPUT", tr("Ships"), kind))


class Destination:
    def __init__(self, inputs: Inputs) -> None:
        self._asked = inputs.algorithm.parameterAsOutputLayer(inputs.values, "OUTPUT", inputs.context)
        in_memory = self._asked.startswith("memory:")
        path = Path(QgsProcessingUtils.generateTempFilename("ships.gpkg") if in_memory else self._asked).absolute()
        self.path = str(path)
        # QGIS opens the first layer of a GeoPackage, which in an existing one may be another.
        shared = path.suffix.lower() == ".gpkg" and path.exists()
        self._source = f"{path}|layername={SHIPS_LAYER}" if shared else self.path

    def deliver(self, context: QgsProcessingContext) -> str:
        loads = context.layersToLoadOnCompletion()
        if self._asked in loads:
            loads[self._source] = loads.pop(self._asked)
            context.setLayersToLoadOnCompletion(loads)
            _stylers.append(ShipStyler())
            context.layerToLoadOnCompletionDetails(self._source).setPostProcessor(_stylers[-1])
        return self._source
