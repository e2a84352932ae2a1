"""`shipdetector:evaluate`."""

from __future__ import annotations

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
    QgsProcessingParameterFileDestination,
)

from ...engine.training_jobs import EvaluateJob
from ..branding import tr
from ..client import run_in_worker
from .base import Algorithm, Inputs, Values, device, number, polygons, text
from .labelled import add_labelled_parameters, read_labelled

SCORES = ("ships", "precision", "recall", "f1", "ap50", "ap50_95", "ar50_95", "length_error", "axis_error_deg")


class EvaluateAlgorithm(Algorithm):
    def name(self) -> str:
        return "evaluate"

    def displayName(self) -> str:
        return tr("Score against labels")

    def shortHelpString(self) -> str:
        return tr(
            "Scores a model, or a layer of detections, against labelled ships: precision, recall, F1, AP50 and "
            "AP50-95, by class and by size, with the errors of length and axis. The report has curves, and pictures "
            "of hits, misses and false alarms.\n"
            "A model needs the imagery. A layer of detections does not, but gets its pictures from it. "
            "Use labels that the model was not trained on."
        )

    def initAlgorithm(self, config: Values | None = None) -> None:
        add_labelled_parameters(self)
        self.add(
            text("MODEL", tr("Model: a name, a folder or an ONNX file")),
            polygons("RESULT", tr("Or a layer of detections")),
        )
        self.add(number("CONFIDENCE", tr("Lowest confidence (default: the model's own)")), device(), advanced=True)
        self.add(QgsProcessingParameterFileDestination("OUTPUT", tr("Report"), "HTML (*.html)", optional=True))
        for name in SCORES:
            self.addOutput(QgsProcessingOutputNumber(name.upper(), name))

    def prepare_job(self, inputs: Inputs) -> None:
        self._job = EvaluateJob(
            read_labelled(inputs),
            inputs.model("MODEL"),
            inputs.layer_file("RESULT"),
            inputs.number("CONFIDENCE"),
            device=inputs.device(),
            report=inputs.destination("OUTPUT"),
        )

    def processAlgorithm(
        self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        answer = run_in_worker(self._job, feedback).answer
        return {"OUTPUT": self._job.report, **{name.upper(): answer[name] for name in SCORES}}
