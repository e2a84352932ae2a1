"""What an analyst does to a result layer with QGIS's own tools."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from qgis.core import QgsFeature, QgsGeometry, QgsVectorLayer
from qgis.PyQt.QtCore import QObject


class EditWatcher(QObject):
    def __init__(self, layer: QgsVectorLayer, saved: Callable[[QgsVectorLayer, set[int], set[int]], None]) -> None:
        """After each save, `saved` gets the ships that were given a class, and those that were given a shape."""
        super().__init__()
        self._layer, self._saved = layer, saved
        self._classed: set[int] = set()
        self._shaped: set[int] = set()
        self._connections = (
            (layer.committedAttributeValuesChanges, self._note_attributes),
            (layer.committedGeometriesChanges, self._note_geometries),
            (layer.committedFeaturesAdded, self._note_additions),
            (layer.afterCommitChanges, self._finish),
        )
        for signal, slot in self._connections:
            signal.connect(slot)

    def close(self) -> None:
        for signal, slot in self._connections:
            signal.disconnect(slot)

    def _note_attributes(self, _: str, changes: dict[int, dict[int, Any]]) -> None:
        kind, status = map(self._layer.fields().lookupField, ("class", "status"))
        self._classed.update(fid for fid, values in changes.items() if kind in values and status not in values)

    def _note_geometries(self, _: str, changes: dict[int, QgsGeometry]) -> None:
        self._shaped.update(changes)

    def _note_additions(self, _: str, features: list[QgsFeature]) -> None:
        self._shaped.update(feature.id() for feature in features)

    def _finish(self) -> None:
        classed, shaped = self._classed, self._shaped
        self._classed, self._shaped = set(), set()
        self._saved(self._layer, classed, shaped)
