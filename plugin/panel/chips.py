"""Small pictures of ships, all turned to lie left to right, drawn in the background as they come into view."""

from __future__ import annotations

from collections import OrderedDict

from qgis.core import QgsMapRendererSequentialJob, QgsMapSettings, QgsProject
from qgis.PyQt.QtCore import QObject, QPointF, QRectF, QSize, Qt, QTimer, pyqtSignal
from qgis.PyQt.QtGui import QImage, QPainter, QPolygonF, QTransform

from ..review.hull import Hull
from ..review.result import ShipResult

CHIP = QSize(136, 68)
SHIP_SHARE = 0.68  # of the chip's width or height
MOST_KEPT, MOST_WAITING, MOST_DRAWING = 1500, 60, 2


class Chips(QObject):
    ready = pyqtSignal(int)

    def __init__(self, result: ShipResult, pixel_ratio: float) -> None:
        super().__init__()
        self._result, self._size = result, CHIP * pixel_ratio
        self._kept: OrderedDict[int, tuple[QImage, QRectF]] = OrderedDict()
        self._waiting: list[int] = []
        self._jobs: dict[int, tuple[QgsMapRendererSequentialJob, Hull, QRectF]] = {}
        self._timer = QTimer(self, singleShot=True, timeout=self._advance)

    @property
    def busy(self) -> bool:
        return bool(self._waiting or self._jobs)

    def get(self, fid: int) -> tuple[QImage, QRectF] | None:
        """The picture, and the ship's box in a chip. Asking for one that is not ready has it drawn."""
        if fid in self._kept:
            self._kept.move_to_end(fid)
            return self._kept[fid]
        if fid not in self._jobs and fid not in self._waiting:
            self._waiting = [*self._waiting, fid][-MOST_WAITING:]  # the oldest have scrolled out of sight
            self._timer.start()
        return None

    def forget(self, fid: int | None = None) -> None:
        """One ship's picture, or all."""
        for each in [*self._kept, *self._jobs] if fid is None else [fid]:
            self._kept.pop(each, None)
            if each in self._jobs:
                self._jobs.pop(each)[0].cancel()

    def close(self) -> None:
        self._waiting.clear()
        self.forget()

    def _advance(self) -> None:
        for fid, (job, hull, box) in list(self._jobs.items()):
            if not job.isActive():
                del self._jobs[fid]
                self._keep(fid, self._turned(job, hull), box)
        while self._waiting and len(self._jobs) < MOST_DRAWING:
            self._start(self._waiting.pop(0))

    def _start(self, fid: int) -> None:
        ship = self._result.ships.get(fid)
        hull, imagery = (self._result.hull(fid), self._result.imagery(ship.source)) if ship else (None, None)
        if hull is None or imagery is None:
            self._keep(fid, QImage(), QRectF())
            return
        scale = SHIP_SHARE * min(CHIP.width() / hull.length, CHIP.height() / hull.beam)
        box = QRectF(0, 0, hull.length * scale, hull.beam * scale)
        box.moveCenter(QPointF(CHIP.width() / 2, CHIP.height() / 2))
        reach = (hull.bow - hull.centre) * CHIP.width() / box.width()
        view = Hull(hull.frame, hull.centre + reach, hull.centre - reach, CHIP.height() / scale)
        extent = view.outline().boundingBox()
        # No finer than the imagery, which QGIS would enlarge into blocks.
        native = ((ship and ship.length_px) or CHIP.width()) / hull.length * view.length
        step = view.corners()[0].distance(view.corners()[1]) / max(min(native, 1.5 * self._size.width()), 8)
        settings = QgsMapSettings()
        settings.setLayers([imagery])
        settings.setDestinationCrs(self._result.layer.crs())
        settings.setTransformContext(QgsProject.instance().transformContext())
        settings.setBackgroundColor(Qt.GlobalColor.black)
        settings.setFlag(QgsMapSettings.Flag.RenderPreviewJob)  # or it may change the layer's stretch
        settings.setOutputSize(QSize(int(extent.width() / step) + 2, int(extent.height() / step) + 2))
        settings.setExtent(extent)
        job = QgsMapRendererSequentialJob(settings)
        job.finished.connect(self._timer.start)
        self._jobs[fid] = (job, view, box)
        job.start()

    def _turned(self, job: QgsMapRendererSequentialJob, view: Hull) -> QImage:
        to_pixels, turn = job.mapSettings().mapToPixel(), QTransform()
        chip = QImage(self._size, QImage.Format.Format_RGB32)
        corners = QPolygonF([to_pixels.transform(corner).toQPointF() for corner in view.corners()])
        width, height = chip.width(), chip.height()
        frame = QPolygonF([QPointF(0, 0), QPointF(width, 0), QPointF(width, height), QPointF(0, height)])
        QTransform.quadToQuad(corners, frame, turn)
        chip.fill(Qt.GlobalColor.black)
        painter = QPainter(chip)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.setTransform(turn)
        painter.drawImage(0, 0, job.renderedImage())
        painter.end()
        return chip

    def _keep(self, fid: int, picture: QImage, box: QRectF) -> None:
        self._kept[fid] = picture, box
        if len(self._kept) > MOST_KEPT:
            self._kept.popitem(last=False)
        self.ready.emit(fid)
