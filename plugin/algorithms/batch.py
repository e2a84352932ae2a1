"""`shipdetector:batch`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

from qgis.core import (
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterMultipleLayers,
)

from ..branding import tr
from ..client import run_in_worker
from ..sources import raster_file
from .base import Algorithm, Inputs, Values, text
from .destination import Destination, add_destination
from .searching import add_search_parameters, read_job

SUFFIXES = (".tif", ".tiff", ".jp2", ".ntf", ".nitf", ".img", ".jpg", ".jpeg", ".png")


class BatchAlgorithm(Algorithm):
    def name(self) -> str:
        return "batch"

    def displayName(self) -> str:
        return tr("Detect ships in many rasters")

    def shortHelpString(self) -> str:
        return tr(
            "Searches a list of layers, or a folder and its subfolders, and writes one layer of ships: in the first "
            "raster's CRS, or in WGS 84 if they lie far apart. The summary has a row for each raster: its ships, the "
            "area searched, or why it failed.\n"
            "From a folder it takes TIFF, JPEG 2000, NITF, IMG, JPEG and PNG files and Sentinel-2 .SAFE products, "
            "or whatever matches the pattern.\n"
            "A raster that fails does not stop the rest. A cancelled run carries on when it is run again with the "
            "same output."
        )

    def initAlgorithm(self, config: Values | None = None) -> None:
        rasters, folder = QgsProcessing.SourceType.TypeRaster, QgsProcessingParameterFile.Behavior.Folder
        self.add(
            QgsProcessingParameterMultipleLayers("INPUT", tr("Imagery"), rasters, optional=True),
            QgsProcessingParameterFile("FOLDER", tr("Or a folder of imagery"), folder, optional=True),
            text("PATTERN", tr("Only names that match, such as *_visual.tif")),
        )
        add_search_parameters(self)
        add_destination(self)
        self.add(QgsProcessingParameterFileDestination("SUMMARY", tr("Summary"), "CSV (*.csv)"))
        self.addOutput(QgsProcessingOutputNumber("SEARCHED", tr("Rasters searched")))
        self.addOutput(QgsProcessingOutputNumber("FAILED", tr("Rasters that failed")))

    def prepare_job(self, inputs: Inputs) -> None:
        given = inputs.values.get("INPUT") or []
        layers = self.parameterAsLayerList(inputs.values, "INPUT", inputs.context)
        # QGIS drops what it cannot open without a word.
        if isinstance(given, list) and len(layers) < len(given):
            raise QgsProcessingException(tr("Some of the imagery cannot be opened. Check the list."))
        self._folder, self._pattern = inputs.path("FOLDER"), inputs.text("PATTERN").lower()
        self._destination = Destination(inputs)
        rasters = [raster_file(layer, inputs.feedback) for layer in layers]
        summary = inputs.destination("SUMMARY")
        self._job = replace(read_job(inputs, self._destination.path), rasters=rasters, summary=summary)

    def processAlgorithm(
        self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        rasters = [*self._job.rasters, *sorted(_rasters_in(self._folder, self._pattern) if self._folder else ())]
        if not rasters:
            raise QgsProcessingException(tr("There is no raster to search. Choose layers, or check the folder."))
        answer = run_in_worker(replace(self._job, rasters=rasters), feedback, partly=True).answer
        output, summary = self._destination.deliver(context), self._job.summary
        if context.willLoadLayerOnCompletion(output):
            details = QgsProcessingContext.LayerDetails(tr("Summary"), context.project(), "SUMMARY")
            context.addLayerToLoadOnCompletion(summary, details)
        return {"OUTPUT": output, "SUMMARY": summary, "SEARCHED": answer["searched"], "FAILED": answer["failed"]}


def _rasters_in(folder: str, pattern: str) -> Iterator[str]:
    def unreadable(error: OSError) -> None:
        raise QgsProcessingException(tr("Cannot list {0}: {1}.").format(error.filename, error.strerror))

    for parent, folders, files in os.walk(folder, onerror=unreadable):
        if parent.lower().endswith(".safe"):  # one product, not its bands
            paths, folders[:] = [Path(parent)], []
        else:
            paths = [Path(parent, name) for name in files if pattern or name.lower().endswith(SUFFIXES)]
        yield from (str(path) for path in paths if path.name[0] != "." and fnmatch(path.name.lower(), pattern or "*"))
