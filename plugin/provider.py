"""The `shipdetector` Processing provider."""

from __future__ import annotations

from qgis.core import QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from .algorithms.detect import DetectAlgorithm
from .branding import icon, tr


class ShipDetectorProvider(QgsProcessingProvider):
    def id(self) -> str:
        return "shipdetector"

    def name(self) -> str:
        return tr("Ship Detector")

    def icon(self) -> QIcon:
        return icon()

    def loadAlgorithms(self) -> None:
        self.addAlgorithm(DetectAlgorithm())

    def supportedOutputVectorLayerExtensions(self) -> list[str]:
        return ["gpkg", "geojson", "shp", "fgb", "kml", "csv"]

    def supportsNonFileBasedOutput(self) -> bool:
        return False
