"""The `shipdetector` Processing provider."""

from __future__ import annotations

from qgis.core import QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from ..engine.protocol import FILE_FORMATS
from .algorithms.ais import MatchAlgorithm
from .algorithms.batch import BatchAlgorithm
from .algorithms.detect import DetectAlgorithm
from .algorithms.evaluate import EvaluateAlgorithm
from .algorithms.export import ExportAlgorithm
from .algorithms.finetune import FinetuneAlgorithm
from .algorithms.preview import PreviewAlgorithm
from .algorithms.report import ReportAlgorithm
from .algorithms.scales import ScalesAlgorithm
from .branding import icon, tr


class ShipDetectorProvider(QgsProcessingProvider):
    def id(self) -> str:
        return "shipdetector"

    def name(self) -> str:
        return tr("Ship Detector")

    def icon(self) -> QIcon:
        return icon()

    def loadAlgorithms(self) -> None:
        detecting = (
            DetectAlgorithm,
            BatchAlgorithm,
            PreviewAlgorithm,
            ExportAlgorithm,
            MatchAlgorithm,
            ReportAlgorithm,
        )
        for algorithm in (*detecting, FinetuneAlgorithm, EvaluateAlgorithm, ScalesAlgorithm):
            self.addAlgorithm(algorithm())

    def supportedOutputVectorLayerExtensions(self) -> list[str]:
        return list(FILE_FORMATS.values())

    def supportsNonFileBasedOutput(self) -> bool:
        return False
