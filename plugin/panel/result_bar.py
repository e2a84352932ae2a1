"""Under every tab: which result is at hand, its confidence, its counts and lengths, and its export."""

from __future__ import annotations

import math
from collections import Counter
from pathlib import Path
from typing import Any

from qgis.core import QgsMapLayer, QgsProject, QgsVectorLayer
from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QComboBox, QFileDialog, QLabel, QSlider, QWidget

from ...engine.errors import ShipDetectorError
from ...engine.protocol import FILE_FORMATS
from ..branding import tr
from ..review.edits import EditWatcher
from ..review.links import result_path
from ..review.result import ShipResult
from .plots import LengthHistogram
from .run import Run
from .widgets import ALERT_STYLE, BOLD, Text, button, column, narrow, once_settled, row


class ResultBar(QWidget):
    opened = pyqtSignal(object)  # a ShipResult, or None
    exported = pyqtSignal(str)

    def __init__(self) -> None:
        super().__init__(visible=False)
        self.result: ShipResult | None = None
        self.run: Run | None = None
        self._watchers: dict[str, EditWatcher] = {}
        self.layers = narrow(QComboBox(toolTip=tr("The result to review")))
        tip = tr("Save the ships that are counted here in another file or format")
        self.export_button = button(tr("Export…"), "/mActionFileSaveAs.svg", self._export, tip)
        self.slider = QSlider(Qt.Orientation.Horizontal, maximum=99, pageStep=5)
        self.slider.setToolTip(tr("Lower it to see fainter ships, and more false alarms. Decided ships always stay."))
        self.value, self.counts, self.alert = QLabel(), Text(BOLD), Text(ALERT_STYLE)
        self.histogram = LengthHistogram()
        top = row(self.layers, self.export_button)
        top.setStretch(0, 1)
        confidence = row(QLabel(tr("Confidence")), self.slider, self.value)
        column(self, top, confidence, self.counts, self.histogram, self.alert).setSpacing(3)

        self._unsaved = once_settled(self, 80, self._save_confidence)
        self.slider.valueChanged.connect(self._slide)
        self.layers.currentIndexChanged.connect(self._open_chosen)
        project = QgsProject.instance()
        project.layersAdded.connect(self._list)
        project.layerWillBeRemoved[str].connect(self._unlist)
        self._list(list(project.mapLayers().values()))

    def show_layer(self, layer: QgsVectorLayer) -> None:
        """Make it the result at hand, as it now is on disk."""
        if self.result and self.result.layer is layer:
            self.result.reload()
        else:
            layer.reload()
            layer.triggerRepaint()
            self.layers.setCurrentIndex(self.layers.findData(layer.id()))

    def lock(self, path: str) -> None:
        """Against changes while a search is being saved in this file; with no path, no longer."""
        if self.result:
            self.result.locked = self.result.path == path

    def flush(self) -> None:
        if self._unsaved.isActive():
            self._save_confidence()

    def shut_down(self) -> None:
        QgsProject.instance().layersAdded.disconnect(self._list)
        QgsProject.instance().layerWillBeRemoved[str].disconnect(self._unlist)
        self.layers.clear()
        while self._watchers:
            self._watchers.popitem()[1].close()

    def _list(self, layers: list[QgsMapLayer]) -> None:
        for layer in filter(result_path, layers):
            self._watchers[layer.id()] = EditWatcher(layer, self._adopt)
            self.layers.addItem(layer.name(), layer.id())

    def _unlist(self, layer_id: str) -> None:
        self.layers.removeItem(self.layers.findData(layer_id))
        if watcher := self._watchers.pop(layer_id, None):
            watcher.close()

    def _adopt(self, layer: QgsVectorLayer, classed: set[int], shaped: set[int]) -> None:
        """The result that was edited becomes the one at hand."""
        self.layers.setCurrentIndex(self.layers.findData(layer.id()))
        if self.result:
            self.result.adopt(classed, shaped)

    def _open_chosen(self) -> None:
        layer = QgsProject.instance().mapLayer(self.layers.currentData() or "")
        if self.result and self.result.layer is layer:
            return
        if self.result and not sip.isdeleted(self.result.layer):
            self.flush()
            self.result.close()
        self.result = None
        self.alert.say()
        try:
            self.result = ShipResult(layer, path) if (path := result_path(layer)) else None
        except ShipDetectorError as error:
            self.alert.say(str(error))
        if self.result:
            self.result.reloaded.connect(self._show_result)
            self.result.changed.connect(self._show_change)
            self.result.failed.connect(self.alert.say)
            self._show_result()
        self.setVisible(layer is not None)
        self.opened.emit(self.result)

    def _show_result(self) -> None:
        if self.result and not self._unsaved.isActive():
            self.slider.blockSignals(True)
            self.slider.setMinimum(max(math.floor(100 * self.result.lowest + 1e-6), 1))
            self.slider.setValue(round(100 * self.result.confidence))
            self.slider.blockSignals(False)
            # A filter may name what only `ships` has, so what would pass it among the candidates is unknown.
            self.slider.setEnabled(not self.result.layer.subsetString())
            self._count(self.result.confidence)

    def _show_change(self) -> None:
        if self.result:
            self.alert.say()
            self._count(self.result.confidence)

    def _slide(self, percent: int) -> None:
        self.alert.say()
        self._count(percent / 100)
        self._unsaved.start()

    def _save_confidence(self) -> None:
        self._unsaved.stop()
        if self.result:
            self.result.set_confidence(self.slider.value() / 100)

    def _count(self, confidence: float) -> None:
        shown = self.result.shown_at(confidence) if self.result else []
        ships, tally = [ship for ship in shown if ship.status != "rejected"], Counter(ship.status for ship in shown)
        parts = [(tr("{0:,} to review"), tally["unreviewed"]), (tr("{0:,} rejected"), tally["rejected"])]
        total = tr("1 ship") if len(ships) == 1 else tr("{0:,} ships").format(len(ships))
        words = [total, *(text.format(count) for text, count in parts if count)]
        if self.result and self.result.partly_searched:
            words.append(tr("only part searched"))
        if self.result and self.result.unsearched:
            words.append(tr("rasters that failed: {0:,}").format(len(self.result.unsearched.split(" | "))))
        self.counts.say(" · ".join(words))
        self.value.setText(f"{confidence:.2f}")
        if lengths := [ship.length_m for ship in ships if ship.length_m]:
            self.histogram.show_lengths(lengths, tr("m"))
        else:
            self.histogram.show_lengths([ship.length_px for ship in ships if ship.length_px], tr("px"))

    def _export(self) -> None:
        if not self.result:
            return
        self.flush()
        filters = {f"{name} (*.{suffix})": suffix for name, suffix in FILE_FORMATS.items()}
        start = Path(self.result.path).with_name(f"{Path(self.result.path).stem}_export")
        dialog = QFileDialog(self, tr("Export ships"), str(start), ";;".join(filters))
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix("gpkg")
        dialog.filterSelected.connect(lambda chosen: dialog.setDefaultSuffix(filters[chosen]))
        if not (dialog.exec() and self.result):
            return
        self.export_button.setEnabled(False)
        self.run = Run()
        self.run.ended.connect(self._finish_export)
        self.run.start("export", {"INPUT": self.result.layer, "OUTPUT": dialog.selectedFiles()[0], "OVERWRITE": True})

    def _finish_export(self, results: dict[str, Any] | None) -> None:
        self.alert.say(self.run.error if self.run and not results else "")
        self.run = None
        self.export_button.setEnabled(True)
        if results:
            self.exported.emit(results["OUTPUT"].partition("|")[0])
