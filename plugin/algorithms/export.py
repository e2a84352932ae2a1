"""`shipdetector:export`."""

from __future__ import annotations

from qgis.core import (
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingParameterVectorLayer,
)

from ...engine.protocol import ExportJob
from ..branding import tr
from ..client import run_in_worker
from ..sources import file_of
from .base import Algorithm, Inputs, Values
from .destination import Destination, add_destination


class ExportAlgorithm(Algorithm):
    def name(self) -> str:
        return "export"

    def displayName(self) -> str:
        return tr("Export ships")

    def shortHelpString(self) -> str:
        return tr(
            "Copies a result to another file or format: the ships that its layer shows, without those that were "
            "rejected, and with the record of where and how it was searched. In a CSV, text that a spreadsheet "
            "would run as a formula is made plain."
        )

    def initAlgorithm(self, config: Values | None = None) -> None:
        kinds = [QgsProcessing.SourceType.TypeVectorPolygon]
        self.add(QgsProcessingParameterVectorLayer("INPUT", tr("Result"), kinds))
        add_destination(self, searches=False)

    def prepare_job(self, inputs: Inputs) -> None:
        layer = inputs.layer("INPUT")
        if layer is None or not (source := file_of(layer)) or layer.isModified():
            raise QgsProcessingException(tr("Choose a layer that a detection wrote, and save its edits."))
        self._destination = Destination(inputs)
        path = source.partition("|")[0]
        self._job = ExportJob(path, self._destination.path, layer.subsetString(), inputs.flag("OVERWRITE"))

    def processAlgorithm(
        self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        run_in_worker(self._job, feedback)
        return {"OUTPUT": self._destination.deliver(context)}
