"""Drawing the area to search."""

from __future__ import annotations

from qgis.core import QgsFeature, QgsGeometry, QgsPointXY, QgsVectorLayer, QgsWkbTypes
from qgis.gui import QgsMapCanvas, QgsMapMouseEvent, QgsMapTool, QgsRubberBand
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor, QKeyEvent

AREA_COLOUR = "#2ec7ff"


def rubber_band(canvas: QgsMapCanvas, colour: str, width: int = 2, opacity: int = 0) -> QgsRubberBand:
    band, fill = QgsRubberBand(canvas, QgsWkbTypes.GeometryType.PolygonGeometry), QColor(colour)
    fill.setAlpha(opacity)
    band.setStrokeColor(QColor(colour))
    band.setFillColor(fill)
    band.setWidth(width)
    return band


class AreaTool(QgsMapTool):
    """Click the corners, and right-click or double-click to end."""

    drawn = pyqtSignal()

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__(canvas)
        self.layer: QgsVectorLayer | None = None
        self.band = rubber_band(canvas, AREA_COLOUR, opacity=25)
        self._corners: list[QgsPointXY] = []
        self._before: QgsMapTool | None = None
        self.setCursor(Qt.CursorShape.CrossCursor)

    def begin(self) -> None:
        if not self.isActive():
            self._before = self.canvas().mapTool()
        self._corners = []
        self.canvas().setMapTool(self)
        self.canvas().setFocus()

    def end(self) -> None:
        if self.isActive():
            self.canvas().setMapTool(self._before) if self._before else self.canvas().unsetMapTool(self)

    def close(self) -> None:
        self.end()
        self.canvas().scene().removeItem(self.band)
        self.deleteLater()

    def deactivate(self) -> None:
        self.band.reset(QgsWkbTypes.GeometryType.PolygonGeometry)
        if self.layer:
            self.band.setToGeometry(next(self.layer.getFeatures()).geometry(), self.layer)
        super().deactivate()

    def canvasMoveEvent(self, event: QgsMapMouseEvent) -> None:
        if self._corners:
            self.band.setToGeometry(QgsGeometry.fromPolygonXY([[*self._corners, event.mapPoint()]]), None)

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._corners.append(event.mapPoint())
        else:
            self._finish()

    def canvasDoubleClickEvent(self, event: QgsMapMouseEvent) -> None:
        self._finish()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.end()

    def _finish(self) -> None:
        area = QgsGeometry.fromPolygonXY([self._corners]).makeValid()
        if len(self._corners) >= 3 and area.area() > 0:
            self.layer, feature = QgsVectorLayer("MultiPolygon", "area", "memory"), QgsFeature()
            self.layer.setCrs(self.canvas().mapSettings().destinationCrs())
            area.convertGeometryCollectionToSubclass(QgsWkbTypes.GeometryType.PolygonGeometry)
            feature.setGeometry(area)
            self.layer.dataProvider().addFeature(feature)
            self.drawn.emit()
        self.end()
