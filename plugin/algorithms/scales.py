"""`shipdetector:scales`."""

from __future__ import annotations

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
    QgsProcessingOutputString,
    QgsProcessingParameterFileDestination,
)

from ...engine.training_jobs import ScalesJob
from ..branding import tr
from ..client import run_in_worker
from .base import Algorithm, Inputs, Values
from .labelled import add_labelled_parameters, read_labelled


class ScalesAlgorithm(Algorithm):
    def name(self) -> str:
        return "scales"

    def displayName(self) -> str:
        return tr("Analyse ship scales")

    def shortHelpString(self) -> str:
        return tr(
            "Measures labelled ships in pixels, as the LiM-YOLO paper does: their lengths and widths, how much each "
            "level of a feature pyramid dilutes the narrowest, and which levels suit them. The log has the figures, "
            "and the plot shows the joint histogram.\n"
            "The pixels are those of the imagery. Without it, give the pixel size under the advanced parameters."
        )

    def initAlgorithm(self, config: Values | None = None) -> None:
        add_labelled_parameters(self)
        self.add(QgsProcessingParameterFileDestination("OUTPUT", tr("Plot"), "HTML (*.html);;PNG (*.png);;SVG (*.svg)"))
        self.addOutput(QgsProcessingOutputNumber("SHIPS", tr("Ships")))
        self.addOutput(QgsProcessingOutputString("LEVELS", tr("Pyramid levels")))
        self.addOutput(QgsProcessingOutputNumber("MAGNIFICATION", tr("Magnification")))

    def prepare_job(self, inputs: Inputs) -> None:
        self._job = ScalesJob(read_labelled(inputs), inputs.destination("OUTPUT"))

    def processAlgorithm(
        self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        answer = run_in_worker(self._job, feedback).answer
        return {
            "OUTPUT": self._job.plot,
            "SHIPS": answer["ships"],
            "LEVELS": ",".join(answer["levels"]),
            "MAGNIFICATION": answer["magnification"],
        }
