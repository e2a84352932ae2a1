"""The map during a review: its tool, the ship at hand, and the areas that are done."""

from __future__ import annotations

from qgis.core import QgsCoordinateTransform, QgsCsException, QgsGeometry, QgsProject
from qgis.gui import QgsMapCanvas, QgsMapTool

from ..review.result import ShipResult, geometry_of
from ..styles import COLOURS
from .area_tool import rubber_band
from .box_tool import POLYGON, BoxTool

SHIP_ON_SCREEN = (0.06, 0.16, 0.7)  # of the map's shorter side: the least, what a zoom aims for, and the most


class ReviewMap:
    def __init__(self, canvas: QgsMapCanvas) -> None:
        self.canvas, self.tool = canvas, BoxTool(canvas)
        self.done = rubber_band(canvas, COLOURS["accepted"], width=1, opacity=14)
        self._result: ShipResult | None = None
        self._before: QgsMapTool | None = None

    def enter(self, result: ShipResult) -> None:
        self._result, self.tool.layer = result, result.layer
        self.take_tool()
        self.show_reviewed()

    def take_tool(self) -> None:
        if not self.tool.isActive():
            self._before = self.canvas.mapTool()
            self.canvas.setMapTool(self.tool)

    def leave(self) -> None:
        self.tool.hold(None)
        self.done.reset(POLYGON)
        if self.tool.isActive():
            self.canvas.setMapTool(self._before) if self._before else self.canvas.unsetMapTool(self.tool)
        self._result = self.tool.layer = None

    def show_reviewed(self) -> None:
        self.done.reset(POLYGON)
        if self._result and self._result.reviewed:
            areas = QgsGeometry.unaryUnion(list(map(geometry_of, self._result.reviewed)))
            self.done.setToGeometry(areas, self._result.layer)

    def show_ship(self, fid: int | None, pan: bool) -> None:
        hull = self._result.hull(fid) if self._result and fid is not None else None
        self.tool.hold(hull)
        if hull and pan:
            extent = self.canvas.mapSettings().layerExtentToOutputExtent(self.tool.layer, hull.outline().boundingBox())
            view, (least, aim, most) = self.canvas.extent(), SHIP_ON_SCREEN
            share = max(extent.width(), extent.height()) / min(view.width(), view.height())
            # The scale is the analyst's, as long as the ship can be judged at it.
            self.canvas.zoomByFactor(1 if least <= share <= most else share / aim, extent.center())

    def view(self) -> QgsGeometry | None:
        """What is on screen, on the result's map, if it can be put there."""
        if not self._result:
            return None
        settings = self.canvas.mapSettings()
        area = QgsGeometry.fromQPolygonF(settings.visiblePolygon()).convexHull().densifyByCount(8)
        try:
            area.transform(
                QgsCoordinateTransform(settings.destinationCrs(), self._result.layer.crs(), QgsProject.instance())
            )
        except QgsCsException:
            return None
        return area
