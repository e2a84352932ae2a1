"""`shipdetector:report`."""

from __future__ import annotations

from qgis.core import (
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterMultipleLayers,
)

from ...engine.protocol import ReportJob
from ..branding import tr
from ..client import run_in_worker
from ..sources import file_of, raster_file
from .base import Algorithm, Inputs, Values, polygons, text


class ReportAlgorithm(Algorithm):
    def name(self) -> str:
        return "report"

    def displayName(self) -> str:
        return tr("Write a contact report")

    def shortHelpString(self) -> str:
        return tr(
            "Writes one HTML file to print or send on: a map, the area searched, counts by length and AIS status, a "
            "picture and measurements for each ship, and how they were found. Rejected boxes are left out.\n"
            "The pictures come from the imagery, which is found without being given if it lies beside the layer."
        )

    def initAlgorithm(self, config: Values | None = None) -> None:
        rasters = QgsProcessing.SourceType.TypeRaster
        self.add(
            polygons("INPUT", tr("Ships"), optional=False),
            QgsProcessingParameterMultipleLayers("IMAGERY", tr("Imagery"), rasters, optional=True),
            text("TITLE", tr("Title")),
            QgsProcessingParameterFileDestination("OUTPUT", tr("Report"), "HTML (*.html)"),
        )

    def prepare_job(self, inputs: Inputs) -> None:
        layers = self.parameterAsLayerList(inputs.values, "IMAGERY", inputs.context)
        self._job = ReportJob(
            inputs.layer_file("INPUT") or "",
            inputs.destination("OUTPUT") or "",
            [raster_file(layer, inputs.feedback) for layer in layers],
            inputs.text("TITLE"),
            overwrite=True,  # QGIS's dialog has asked
            origin=file_of(inputs.layer("INPUT")),
        )

    def processAlgorithm(
        self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        run_in_worker(self._job, feedback)
        return {"OUTPUT": self._job.output}
