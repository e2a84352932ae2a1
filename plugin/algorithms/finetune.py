"""`shipdetector:finetune`."""

from __future__ import annotations

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputHtml,
    QgsProcessingOutputNumber,
    QgsProcessingOutputString,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterNumber,
)

from ...engine.training_jobs import DEFAULT_MINUTES, FinetuneJob
from ..branding import tr
from ..client import run_in_worker
from .base import Algorithm, Inputs, Values, device, number, text
from .labelled import add_labelled_parameters, read_labelled


class FinetuneAlgorithm(Algorithm):
    def name(self) -> str:
        return "finetune"

    def displayName(self) -> str:
        return tr("Fine-tune a model")

    def shortHelpString(self) -> str:
        return tr(
            "Tunes a model on your labelled ships, and scores it before and after on a part that it never sees. "
            "The folder that it writes is a model for Detect ships, with a report that says whether it is better.\n"
            "Labels may be boxes, hull outlines or bow-to-stern lines, or a reviewed result: accepted and added are "
            "ships, rejected are not, and unreviewed are ignored. Every ship in the area, or else on the whole raster, "
            "must be labelled. About 150 ships give a verdict that can be trusted.\n"
            "A cancelled run carries on when it is run again with the same inputs and folder."
        )

    def initAlgorithm(self, config: Values | None = None) -> None:
        add_labelled_parameters(self)
        self.add(number("MINUTES", tr("Minutes to spend"), DEFAULT_MINUTES))
        self.add(
            text("BASE", tr("Start from: a model's name, its folder or an architecture")),
            device(),
            QgsProcessingParameterNumber("SEED", tr("Seed"), defaultValue=0, minValue=0),
            QgsProcessingParameterBoolean("OVERWRITE", tr("Overwrite an existing model"), False),
            advanced=True,
        )
        self.add(QgsProcessingParameterFolderDestination("OUTPUT", tr("Model")))
        self.addOutput(QgsProcessingOutputHtml("REPORT", tr("Report")))
        self.addOutput(QgsProcessingOutputString("VERDICT", tr("Verdict")))
        self.addOutput(QgsProcessingOutputString("SUMMARY", tr("The verdict in words")))
        self.addOutput(QgsProcessingOutputNumber("AP50_BEFORE", tr("AP50 before")))
        self.addOutput(QgsProcessingOutputNumber("AP50_AFTER", tr("AP50 after")))

    def prepare_job(self, inputs: Inputs) -> None:
        self._job = FinetuneJob(
            read_labelled(inputs),
            inputs.destination("OUTPUT") or "",
            base=inputs.model("BASE"),
            minutes=inputs.number("MINUTES"),
            seed=int(inputs.number("SEED") or 0),
            device=inputs.device(),
            overwrite=inputs.flag("OVERWRITE"),
        )

    def processAlgorithm(
        self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        answer = run_in_worker(self._job, feedback).answer
        scores = answer["scores"]
        return {
            "OUTPUT": answer["model"],
            "REPORT": answer["report"],
            "VERDICT": scores["verdict"],
            "SUMMARY": scores["summary"],
            **{f"AP50_{when.upper()}": scores[when] and scores[when]["ap50"] for when in ("before", "after")},
        }
