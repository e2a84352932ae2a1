"""`shipdetector:detect`."""

from __future__ import annotations

import tempfile
from dataclasses import replace
from pathlib import Path

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingParameterRasterLayer,
    QgsProcessingUtils,
)

from ..branding import tr
from ..client import Follower, run_in_worker
from ..sources import FileSource, imagery_identity, is_file_layer
from .base import Algorithm, Inputs, Values, number
from .destination import Destination, add_destination
from .searching import DEFAULT_RESOLUTION_M, add_search_parameters, read_job, read_raster, read_service


class DetectAlgorithm(Algorithm):
    def name(self) -> str:
        return "detect"

    def displayName(self) -> str:
        return tr("Detect ships")

    def shortHelpString(self) -> str:
        return tr(
            "Finds ships in optical imagery, and gives one oriented polygon for each, with its length, width and "
            "axis. Bands, stretch and scales are chosen from the raster, and the log says what was chosen.\n"
            "An XYZ, WMTS or WMS layer needs an extent or an area of interest, and is downloaded at the resolution "
            "given under the advanced parameters.\n"
            "A cancelled run keeps what it found, and carries on when it is run again with the same output. "
            "Overwriting or updating a GeoPackage keeps the ships that were accepted, rejected or added."
        )

    def initAlgorithm(self, config: Values | None = None) -> None:
        self.add(QgsProcessingParameterRasterLayer("INPUT", tr("Imagery")))
        add_search_parameters(self)
        self.add(number("RESOLUTION", tr("Resolution in metres, for a web layer"), DEFAULT_RESOLUTION_M), advanced=True)
        add_destination(self)

    def prepare_job(self, inputs: Inputs) -> None:
        layer, self._destination = read_raster(inputs), Destination(inputs)
        self._job = replace(read_job(inputs, self._destination.path), identity=imagery_identity(layer))
        self._source = FileSource(layer) if is_file_layer(layer) else read_service(inputs, layer)

    def processAlgorithm(
        self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        with tempfile.TemporaryDirectory(dir=QgsProcessingUtils.tempFolder()) as folder:
            raster = self._source.fetch(Path(folder), feedback)
            run_in_worker(replace(self._job, rasters=[raster], live=isinstance(feedback, Follower)), feedback)
        return {"OUTPUT": self._destination.deliver(context)}
