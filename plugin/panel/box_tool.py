"""The map tool of a review: it picks a ship, drags its box into shape, draws a new one, and otherwise pans."""

from __future__ import annotations

from collections.abc import Callable

from qgis.core import QgsFeatureRequest, QgsGeometry, QgsRectangle, QgsVectorLayer, QgsWkbTypes
from qgis.gui import QgsMapCanvas, QgsMapMouseEvent, QgsMapTool, QgsRubberBand
from qgis.PyQt.QtCore import QPoint, Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor

from ..review.hull import Frame, Hull
from .area_tool import rubber_band

GRIP_PX, DRAG_PX = 7, 4
POLYGON, POINT = QgsWkbTypes.GeometryType.PolygonGeometry, QgsWkbTypes.GeometryType.PointGeometry
Drag = Callable[[complex], Hull]


class BoxTool(QgsMapTool):
    picked = pyqtSignal(int)
    reshaped = pyqtSignal(object)
    drawn = pyqtSignal(object)
    stepped = pyqtSignal()  # drawing began, ended or moved on by a click

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__(canvas)
        self.layer: QgsVectorLayer = None  # set while the tool is active
        self.clicks: int | None = None  # so far, while drawing
        self.outline, self.grips = rubber_band(canvas, "white"), QgsRubberBand(canvas, POINT)
        self.grips.setIcon(QgsRubberBand.IconType.ICON_FULL_BOX)
        self.grips.setIconSize(GRIP_PX)
        self.grips.setFillColor(QColor("white"))
        self.grips.setStrokeColor(QColor("black"))
        self._hull: Hull | None = None
        self._draft: Hull | None = None
        self._pressed: QPoint | None = None
        self._drag: Drag | None = None
        self._moving = False
        self.set_drawing(False)

    def hold(self, hull: Hull | None) -> None:
        """The ship whose box can be dragged."""
        self._hull = hull
        self._show(hull)

    def set_drawing(self, drawing: bool) -> None:
        self.clicks, self._draft = 0 if drawing else None, None
        self.setCursor(Qt.CursorShape.CrossCursor if drawing else Qt.CursorShape.ArrowCursor)
        self._show(None if drawing else self._hull)
        self.stepped.emit()

    def deactivate(self) -> None:
        self.set_drawing(False)
        super().deactivate()

    def canvasPressEvent(self, event: QgsMapMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._pressed, self._moving = event.pos(), False
            self._drag = self._grip_at(event) if self.clicks is None else None

    def canvasMoveEvent(self, event: QgsMapMouseEvent) -> None:
        if self._pressed is not None:
            self._moving |= (event.pos() - self._pressed).manhattanLength() > DRAG_PX
        if self._moving and self._drag and self._hull:
            self._show(self._drag(self._ground(event, self._hull.frame)))
        elif self._moving:
            self.canvas().panAction(event)
        elif self._draft:
            self._show(self._drafted(self._draft, event))
        elif self.clicks is None:
            self.setCursor(Qt.CursorShape.SizeAllCursor if self._grip_at(event) else Qt.CursorShape.ArrowCursor)

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        moved, self._moving, self._pressed = self._moving, False, None
        if moved and self._drag and self._hull:
            hull = self._drag(self._ground(event, self._hull.frame))
            self._show(self._hull)
            if self._is_visible(hull):
                self.reshaped.emit(hull)
        elif moved:
            self.canvas().panActionEnd(event.pos())
        elif event.button() != Qt.MouseButton.LeftButton:
            self.set_drawing(False)
        elif self.clicks is None:
            self._pick(event)
        else:
            self._draw(event)

    def _draw(self, event: QgsMapMouseEvent) -> None:
        if self._draft is None:
            self._draft = Hull(Frame(self.layer.crs(), self.toLayerCoordinates(self.layer, event.mapPoint())), 0, 0, 0)
        elif not self._is_visible(hull := self._drafted(self._draft, event)):
            return
        elif self.clicks == 1:
            self._draft = hull
        else:
            self.set_drawing(False)
            self.drawn.emit(hull)
            return
        self.clicks = (self.clicks or 0) + 1
        self.stepped.emit()

    def _drafted(self, draft: Hull, event: QgsMapMouseEvent) -> Hull:
        point = self._ground(event, draft.frame)
        return draft._replace(stern=point, beam=abs(point) / 4) if self.clicks == 1 else draft.widened_to(point)

    def _pick(self, event: QgsMapMouseEvent) -> None:
        reach, point = self.searchRadiusMU(self.canvas()), event.mapPoint()
        near = self.toLayerCoordinates(self.layer, QgsRectangle.fromCenterAndSize(point, 2 * reach, 2 * reach))
        request = QgsFeatureRequest(near).setNoAttributes().setFlags(QgsFeatureRequest.Flag.ExactIntersect)
        place = QgsGeometry.fromPointXY(near.center())
        found = [(f.geometry().distance(place), f.geometry().area(), f.id()) for f in self.layer.getFeatures(request)]
        if found:
            self.picked.emit(min(found)[2])

    def _grip_at(self, event: QgsMapMouseEvent) -> Drag | None:
        if (hull := self._hull) is None:
            return None
        drags: list[Drag] = [
            lambda to: hull._replace(bow=to),
            lambda to: hull._replace(stern=to),
            *[hull.widened_to] * 2,
        ]
        distances = [(self._on_screen(hull, grip) - event.pos()).manhattanLength() for grip in _grips(hull)]
        # On a box a few pixels wide, the middle must still move it.
        if min(distances) <= min(1.5 * GRIP_PX, (self._on_screen(hull, hull.centre) - event.pos()).manhattanLength()):
            return drags[distances.index(min(distances))]
        start = self._ground(event, hull.frame)
        if hull.outline().contains(hull.frame.on_map(start)):
            return lambda to: hull._replace(bow=hull.bow + to - start, stern=hull.stern + to - start)
        return None

    def _is_visible(self, hull: Hull) -> bool:
        bow, stern, left, right = (self._on_screen(hull, grip) for grip in _grips(hull))
        return bow != stern and left != right

    def _on_screen(self, hull: Hull, point: complex) -> QPoint:
        return self.toCanvasCoordinates(self.toMapCoordinates(self.layer, hull.frame.on_map(point)))

    def _ground(self, event: QgsMapMouseEvent, frame: Frame) -> complex:
        return frame.ground(self.toLayerCoordinates(self.layer, event.mapPoint()))

    def _show(self, hull: Hull | None) -> None:
        self.outline.reset(POLYGON)
        self.grips.reset(POINT)
        if hull:
            self.outline.setToGeometry(hull.outline(), self.layer)
            points = [hull.frame.on_map(grip) for grip in _grips(hull)]
            self.grips.setToGeometry(QgsGeometry.fromMultiPointXY(points), self.layer)


def _grips(hull: Hull) -> tuple[complex, ...]:
    return hull.bow, hull.stern, hull.centre + hull.abeam, hull.centre - hull.abeam
