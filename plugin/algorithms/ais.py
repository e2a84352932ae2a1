"""`shipdetector:matchais`."""

from __future__ import annotations

from qgis.core import (
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
    QgsProcessingOutputString,
    QgsProcessingParameterEnum,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterVectorLayer,
)

from ...engine.protocol import AIS_STATUSES, DATE_ORDERS, MatchJob
from ..branding import tr
from ..client import run_in_worker
from ..sources import file_of
from .base import Algorithm, Inputs, Values, is_as_on_disk, text
from .destination import Destination, add_destination

COUNTS = (*AIS_STATUSES, "undetected")


class MatchAlgorithm(Algorithm):
    def name(self) -> str:
        return "matchais"

    def displayName(self) -> str:
        return tr("Match ships with AIS")

    def shortHelpString(self) -> str:
        return tr(
            "Says which ships are on AIS and which are not, from your own files: CSV, zipped or not, or Parquet, "
            "with MMSI, time and position. The ships keep their fields, and gain a status, an MMSI, a name and more. "
            "The layer ais_undetected holds the vessels in the searched area that have no detection.\n"
            "The time of the image is taken from the field 'acquired', unless you give it. Times are in UTC."
        )

    def initAlgorithm(self, config: Values | None = None) -> None:
        self.add(
            QgsProcessingParameterVectorLayer("INPUT", tr("Ships"), [QgsProcessing.SourceType.TypeVectorPolygon]),
            QgsProcessingParameterMultipleLayers("AIS", tr("AIS files"), QgsProcessing.SourceType.TypeFile),
            text("TIME", tr("Time of the image, such as 2020-06-30T00:30:00Z")),
        )
        orders, label = ["auto", *DATE_ORDERS], tr("Order of day and month in the files")
        self.add(
            QgsProcessingParameterEnum("DATE_ORDER", label, orders, False, "auto", usesStaticStrings=True),
            advanced=True,
        )
        add_destination(self, searches=False)
        self.addOutput(QgsProcessingOutputString("SUMMARY", tr("What the files and the images gave")))
        for name in COUNTS:
            self.addOutput(QgsProcessingOutputNumber(name.upper(), name))

    def prepare_job(self, inputs: Inputs) -> None:
        self._destination = Destination(inputs)
        order = self.parameterAsEnumString(inputs.values, "DATE_ORDER", inputs.context)
        layer = inputs.layer("INPUT")
        whole = file_of(layer) if is_as_on_disk(layer) else None
        if whole and layer is not None and layer.subsetString():
            # The vessels of the hidden ships would go to their neighbours, or count as undetected.
            inputs.feedback.pushWarning(tr("The layer's filter is not used: every ship in its file is matched."))
        self._job = MatchJob(
            whole or inputs.layer_file("INPUT") or "",
            inputs.paths("AIS"),
            self._destination.path,
            inputs.text("TIME") or None,
            order if order in DATE_ORDERS else None,
            inputs.flag("OVERWRITE"),
            file_of(layer),
        )

    def processAlgorithm(
        self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        answer = run_in_worker(self._job, feedback).answer
        counts = {name.upper(): answer[name] for name in COUNTS}
        return {"OUTPUT": self._destination.deliver(context), "SUMMARY": "\n".join(answer["account"]), **counts}
