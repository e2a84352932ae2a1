"""Saving part of a web layer as a file that the worker can open."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path

from osgeo import gdal
from qgis.core import (
    QgsDistanceArea,
    QgsNetworkAccessManager,
    QgsNetworkReplyContent,
    QgsPointXY,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsRasterBlockFeedback,
    QgsRasterFileWriter,
    QgsRasterLayer,
    QgsRasterPipe,
    QgsRectangle,
)
from qgis.PyQt.QtCore import Qt, QThread
from qgis.PyQt.QtNetwork import QNetworkReply, QNetworkRequest

from ..engine.gdal_session import close
from .branding import tr
from .sources import dated_by, file_stem

MOST_DOWNLOAD_PIXELS = 10**9


class ServiceSource:
    """An XYZ, WMTS or WMS layer, saved over an extent in the layer's CRS."""

    def __init__(
        self, layer: QgsRasterLayer, extent: QgsRectangle, resolution_m: float, context: QgsProcessingContext
    ) -> None:
        self._address, self._stem, self._crs = layer.source(), file_stem(layer), layer.crs()
        self._transforms = context.transformContext()
        self._provider = layer.dataProvider().clone()
        self._provider.moveToThread(None)  # so that the task's thread may adopt it
        step = self._map_units_per_pixel(extent, resolution_m)
        # On the tiles' own pixel grid, so that nothing is resampled.
        origin = layer.extent()
        left = origin.xMinimum() + math.floor((extent.xMinimum() - origin.xMinimum()) / step) * step
        top = origin.yMaximum() - math.floor((origin.yMaximum() - extent.yMaximum()) / step) * step
        self._size = math.ceil((extent.xMaximum() - left) / step), math.ceil((top - extent.yMinimum()) / step)
        self._extent = QgsRectangle(left, top - self._size[1] * step, left + self._size[0] * step, top)
        if math.prod(self._size) > MOST_DOWNLOAD_PIXELS:
            message = tr(
                "{0:,} x {1:,} pixels is over the limit of one billion for a web layer. Choose a smaller extent."
            )
            raise QgsProcessingException(message.format(*self._size))

    def fetch(self, folder: Path, feedback: QgsProcessingFeedback) -> str:
        path = str(folder / f"{self._stem}.tif")
        feedback.setProgressText(tr("Downloading {0:,} x {1:,} pixels").format(*self._size))
        self._provider.moveToThread(QThread.currentThread())
        pipe, download, writer = QgsRasterPipe(), QgsRasterBlockFeedback(), QgsRasterFileWriter(path)
        pipe.set(self._provider)
        set_options = getattr(writer, "setCreationOptions", None) or writer.setCreateOptions  # before QGIS 3.44
        set_options(["TILED=YES", "BIGTIFF=IF_SAFER"])
        feedback.canceled.connect(download.cancel, Qt.ConnectionType.DirectConnection)
        download.progressChanged.connect(feedback.setProgress, Qt.ConnectionType.DirectConnection)
        with _failed_requests() as unanswered:
            failed = int(writer.writeRaster(pipe, *self._size, self._extent, self._crs, self._transforms, download))
        if feedback.isCanceled():
            raise QgsProcessingException(tr("Cancelled."))
        if failed:
            raise QgsProcessingException(
                tr("Cannot save the imagery in {0}. Check that the disk has room.").format(folder)
            )
        self._check_delivered(path, bool(unanswered or download.errors()), feedback)
        return dated_by(self._address, path)

    def _map_units_per_pixel(self, extent: QgsRectangle, resolution_m: float) -> float:
        ruler = QgsDistanceArea()
        ruler.setSourceCrs(self._crs, self._transforms)
        ruler.setEllipsoid("EPSG:7030")
        centre, reach = extent.center(), extent.height() / 100
        step = resolution_m * reach / ruler.measureLine(centre, QgsPointXY(centre.x(), centre.y() + reach))
        return float(min(self._provider.nativeResolutions() or [step], key=lambda zoom: abs(math.log(zoom / step))))

    def _check_delivered(self, path: str, server_failed: bool, feedback: QgsProcessingFeedback) -> None:
        """QGIS reports success, and writes a transparent image, when the server does not answer."""
        dataset = gdal.Open(path)
        blank = dataset.GetRasterBand(dataset.RasterCount).GetHistogram(-0.5, 0.5, 1, approx_ok=0)[0]
        close(dataset)
        share = blank / math.prod(self._size)
        if share == 1 or (share and server_failed):
            message = tr(
                "The server of '{0}' sent no imagery for {1:.0%} of the extent, so it was not searched. "
                "Check the connection, and that the layer draws there at this resolution."
            )
            raise QgsProcessingException(message.format(self._stem, share))
        if share:
            message = tr("'{0}' has no imagery for {1:.1%} of the extent. That part is not searched.")
            feedback.pushWarning(message.format(self._stem, share))


@contextmanager
def _failed_requests() -> Iterator[set[str]]:
    """The addresses that this thread asked for in vain. "Not found" is how a server says that it has no tile."""
    failed: set[str] = set()
    answers = (QNetworkReply.NetworkError.NoError, QNetworkReply.NetworkError.ContentNotFoundError)

    def note(reply: QgsNetworkReplyContent) -> None:
        # Some refuse with a page, such as one about a quota, and call that success.
        is_success = reply.attribute(QNetworkRequest.Attribute.HttpStatusCodeAttribute) == HTTPStatus.OK
        is_page = is_success and re.search(rb"html|json|xml", bytes(reply.rawHeader(b"Content-Type")))
        (failed.discard if reply.error() in answers and not is_page else failed.add)(reply.request().url().toString())

    finished = QgsNetworkAccessManager.instance().finished[QgsNetworkReplyContent]
    finished.connect(note)
    try:
        yield failed
    finally:
        finished.disconnect(note)
