"""A result layer with its file: the ships in memory, each change saved at once, and the way back."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from qgis.core import QgsFeatureRequest, QgsGeometry, QgsPointXY, QgsProject, QgsRasterLayer, QgsVectorLayer
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ...engine.errors import OutputError, ShipDetectorError
from ...engine.protocol import PLAIN_CLASS, SHIPS_LAYER
from ...engine.review import Change, Review, Ship
from ..branding import tr
from .hull import Hull
from .links import imagery_of, is_temporary, result_names


class ShipResult(QObject):
    reloaded = pyqtSignal()  # ships came or went
    changed = pyqtSignal()  # some ships did; none came or went
    reshaped = pyqtSignal()  # some ships were, with QGIS's own tools
    failed = pyqtSignal(str)

    def __init__(self, layer: QgsVectorLayer, path: str) -> None:
        """Raises if the file cannot be read."""
        super().__init__()
        self.layer, self.path, self._review = layer, path, Review(path)
        self.lowest = 1.0
        self.locked = False  # while a search is being saved in it
        self._changes: list[Change] = []
        self._read()
        layer.subsetStringChanged.connect(self.reload)

    def close(self) -> None:
        self.layer.subsetStringChanged.disconnect(self.reload)

    @property
    def partly_searched(self) -> bool:
        whole = {s["source"] for s in self.searches if not {"extent", "aoi"} & json.loads(s["settings"]).keys()}
        return any(search["source"] not in whole for search in self.searches)

    def reload(self) -> None:
        try:
            self._read()
        except ShipDetectorError as error:
            self.failed.emit(str(error))
        self._redraw()
        self.reloaded.emit()

    @property
    def can_undo(self) -> bool:
        return bool(self._changes)

    def shown_at(self, confidence: float) -> list[Ship]:
        every = (*self.ships.values(), *self.candidates)
        return [ship for ship in every if ship.status != "unreviewed" or (ship.confidence or 0) >= confidence]

    def classes(self) -> list[str]:
        return sorted({ship.kind for ship in self.ships.values() if ship.kind} | {PLAIN_CLASS}, key=str.casefold)

    def tally(self) -> Counter[str | None]:
        return Counter(ship.status for ship in self.ships.values())

    def hull(self, fid: int) -> Hull | None:
        outline = self.layer.getGeometry(fid)
        return Hull.around(outline, self.layer.crs()) if outline.area() > 0 else None

    def within(self, area: QgsGeometry) -> list[int]:
        """The ships whose centres are in an area of the layer's map."""
        features = self.layer.getFeatures(QgsFeatureRequest(area.boundingBox()).setNoAttributes())
        return [each.id() for each in features if each.id() in self.ships and area.contains(each.geometry().centroid())]

    def imagery(self, source: str | None) -> QgsRasterLayer | None:
        return imagery_of(self.layer, source or self.searches[-1]["source"])

    def search_at(self, point: QgsPointXY) -> dict[str, Any]:
        """The search nearest a place; of several there, the one whose imagery is on top."""
        place = QgsGeometry.fromPointXY(point)
        shown = QgsProject.instance().layerTreeRoot().checkedLayers()

        def rank(search: dict[str, Any]) -> tuple[float, int]:
            distance = geometry_of(search["footprint"]).distance(place)
            imagery = None if distance else self.imagery(search["source"])
            return distance, shown.index(imagery) if imagery in shown else len(shown)

        return min(self.searches, key=rank)

    def set_confidence(self, confidence: float) -> None:
        if confidence != self.confidence:
            self._try(lambda: self._review.set_confidence(confidence))
            self.reload()

    def decide(self, fids: list[int], status: str) -> bool:
        return bool(fids) and self._change(lambda: self._review.decide(fids, status), fids) is not None

    def classify(self, fids: list[int], name: str) -> bool:
        return bool(fids) and self._change(lambda: self._review.classify(fids, name), fids) is not None

    def reshape(self, fid: int, hull: Hull) -> None:
        values = self._described(hull)[0]
        self._change(lambda: self._review.reshape(fid, bytes(hull.outline().asWkb()), values), [fid])

    def add(self, hull: Hull) -> int | None:
        measurements, defaults = self._described(hull)
        change = self._change(lambda: self._review.add(bytes(hull.outline().asWkb()), measurements | defaults))
        return change.fids[0] if change else None

    def adopt(self, classed: set[int], shaped: set[int]) -> None:
        """Edits made with QGIS's own tools. As in the panel, to correct a ship is to accept it."""
        self.reload()
        described = {fid: self._described(hull) for fid in shaped if (hull := self.hull(fid))}
        if classed or shaped:
            self._change(lambda: self._review.adopt([*classed, *shaped], described))
        if shaped:
            self.reshaped.emit()
        self._changes.clear()  # undoing them could undo that edit too

    def mark_reviewed(self, area: QgsGeometry) -> bool:
        source = self.search_at(area.boundingBox().center())["source"]
        return self._change(lambda: self._review.mark_reviewed(bytes(area.asWkb()), source)) is not None

    def undo(self) -> list[int]:
        """Returns the ships that it touched."""
        if not self._changes:
            return []
        hidden = self._try(lambda: self._review.undo(self._changes[-1], self.confidence))
        if hidden is None:
            return []
        fids = self._changes.pop().fids
        self.reload() if hidden else self._refresh(fids)
        return fids

    def _described(self, hull: Hull) -> tuple[dict[str, Any], dict[str, Any]]:
        """Its measurements, and the other fields of a new ship there."""
        search = self.search_at(hull.frame.on_map(hull.centre))
        raster, units = self.imagery(search["source"]), None
        if raster and raster.width() and raster.crs() == self.layer.crs():
            units = raster.rasterUnitsPerPixelX(), raster.rasterUnitsPerPixelY()
        defaults = {"class": PLAIN_CLASS, "source": search["source"], "acquired": search["acquired"] or None}
        return hull.upright().measurements(float(search["pixel_size_m"] or 0), units), defaults

    def _read(self) -> None:
        contents = self._review.read(self.layer.subsetString())
        ships, self.candidates, self.confidence, self.searches, self.reviewed, self.unsearched = contents
        self.ships = {ship.fid: ship for ship in ships}
        # Under this the file has no boxes, though the imagery may have ships.
        floor = max(json.loads(search["settings"]).get("candidates", 1) for search in self.searches)
        scores = [ship.confidence for ship in (*ships, *self.candidates) if ship.confidence]
        self.lowest = min(self.lowest, floor, self.confidence, *scores)

    def _try(self, action: Callable[[], Any]) -> Any:
        if self.layer.isModified() or self.locked:
            unsaved = tr("The layer has unsaved edits. Save or discard them first.")
            self.failed.emit(tr("A search is being saved. Try again in a moment.") if self.locked else unsaved)
            return None
        try:
            return action()
        except ShipDetectorError as error:
            self.failed.emit(str(error))
            return None

    def _make_lasting(self) -> None:
        """QGIS deletes Processing's temporary outputs when it closes."""
        if not is_temporary(self.path):
            return
        target = next(path for path in result_names(Path(self.searches[-1]["source"]).stem) if not path.exists())
        self.path = self._review.move_to(str(target))
        self.layer.setDataSource(f"{target}|layername={SHIPS_LAYER}", target.stem, "ogr")

    def _change(self, action: Callable[[], Change], fids: Sequence[int] = ()) -> Change | None:
        def checked() -> Change:
            if set(self._review.ships(fids)) != set(map(self.ships.get, fids)):
                self.reload()
                raise OutputError(tr("Another run has changed this result. It is now shown as it is: decide again."))
            self._make_lasting()
            return action()

        change: Change | None = self._try(checked)
        if change:
            self._changes.append(change)
            self._refresh(change.fids)
        return change

    def _refresh(self, fids: list[int]) -> None:
        ships = self._review.ships(fids) if fids and not self.layer.subsetString() else []
        if not ships or len(ships) != len(fids) or not self.ships.keys() >= set(fids):
            self.reload()
            return
        self.ships.update((ship.fid, ship) for ship in ships)
        self._redraw()
        self.changed.emit()

    def _redraw(self) -> None:
        self.layer.reload()
        self.layer.triggerRepaint()


def geometry_of(wkb: bytes) -> QgsGeometry:
    geometry = QgsGeometry()
    geometry.fromWkb(wkb)
    return geometry
