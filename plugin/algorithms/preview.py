"""`shipdetector:preview`."""

from __future__ import annotations

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
    QgsProcessingOutputString,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterRasterLayer,
)

from ...engine.protocol import PreviewJob
from ..branding import tr
from ..client import run_in_worker
from ..sources import raster_file
from .base import Algorithm, Inputs, Values
from .searching import add_search_parameters, read_raster, read_settings


class PreviewAlgorithm(Algorithm):
    def name(self) -> str:
        return "preview"

    def displayName(self) -> str:
        return tr("Preview a search")

    def shortHelpString(self) -> str:
        return tr(
            "Says what Detect ships would do with the same parameters, without searching: the bands, stretch, model "
            "and device, and about how long it would take. The picture is a sample of what the model would see."
        )

    def initAlgorithm(self, config: Values | None = None) -> None:
        self.add(QgsProcessingParameterRasterLayer("INPUT", tr("Imagery")))
        add_search_parameters(self)
        self.add(QgsProcessingParameterFileDestination("OUTPUT", tr("Picture"), "PNG (*.png)"))
        self.addOutput(QgsProcessingOutputNumber("PIXEL_SIZE_M", tr("Pixel size in metres")))
        self.addOutput(QgsProcessingOutputNumber("SECONDS", tr("Estimated seconds")))
        self.addOutput(QgsProcessingOutputString("MODEL_USED", tr("Model")))
        self.addOutput(QgsProcessingOutputString("DEVICE_USED", tr("Device")))

    def prepare_job(self, inputs: Inputs) -> None:
        raster = raster_file(read_raster(inputs), inputs.feedback)
        self._job = PreviewJob(raster, inputs.destination("OUTPUT") or "", read_settings(inputs), inputs.device())

    def processAlgorithm(
        self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        answer = run_in_worker(self._job, feedback).answer
        return {
            "OUTPUT": self._job.picture,
            "PIXEL_SIZE_M": answer["pixel_size_m"],
            "SECONDS": answer["seconds"],
            "MODEL_USED": answer["model"],
            "DEVICE_USED": answer["device"],
        }
