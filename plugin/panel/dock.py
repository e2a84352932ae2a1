"""The dock: start a run, follow it, and put its result on the map."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsApplication, QgsProject, QgsRasterLayer, QgsVectorLayer
from qgis.gui import QgisInterface, QgsDockWidget
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import (
    QFrame,
    QHBoxLayout,
    QLabel,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from ..branding import icon, tr
from ..sources import is_file_layer
from ..styles import style_ships
from .form import DetectForm
from .run import Run

ALERT_STYLE = "background: #fff3cd; color: #4d3b00; border: 1px solid #e0b400; border-radius: 3px; padding: 6px"


class DetectDock(QgsDockWidget):
    def __init__(self, iface: QgisInterface) -> None:
        super().__init__(tr("Detect Ships"))
        self.setObjectName("ShipDetectorDock")
        self._iface = iface
        self.run: Run | None = None
        self.form = DetectForm(iface.mapCanvas())
        self.detect_button = QPushButton(icon(), tr("Detect"), clicked=self.detect)
        self.cancel_button = QPushButton(QgsApplication.getThemeIcon("/mTaskCancel.svg"), tr("Cancel"))
        self.cancel_button.clicked.connect(self._cancel)
        self.progress = QProgressBar()
        self.status, self.alert, self.details = _label("font-weight: bold"), _label(ALERT_STYLE), _label("")
        self._lay_out()
        self._show_running(False)

    def detect_active_layer(self) -> None:
        """What the toolbar button does. A web layer waits for Detect, since that starts a download."""
        if self.run:
            return
        if isinstance(self._iface.activeLayer(), QgsRasterLayer):
            self.form.imagery.setLayer(self._iface.activeLayer())
        layer = self.form.imagery.currentLayer()
        if layer is None or is_file_layer(layer):
            self.detect()
        else:
            self._begin(tr("Zoom to the area, choose a resolution, and press Detect."))

    def detect(self) -> None:
        missing = self.form.missing()
        self._begin(missing or tr("Starting…"))
        if missing:
            return
        self.run = Run()
        self.run.progressChanged.connect(self._show_progress)
        self.run.status.connect(self.status.setText)
        self.run.said.connect(self._add_detail)
        self.run.warned.connect(self._add_alert)
        self.run.ended.connect(self._finish)
        self._show_running(True)
        self.run.start(self.form.values())

    def shut_down(self) -> None:
        if self.run:
            self.run.ended.disconnect()
            self.run.stop()

    def _begin(self, status: str) -> None:
        self.status.setText(status)
        self.progress.setValue(0)
        for label in (self.alert, self.details):
            label.clear()
            label.hide()

    def _cancel(self) -> None:
        if self.run:
            self.run.cancel()

    def _finish(self, result: str) -> None:
        run, self.run = self.run, None
        self._show_running(False)
        if result:
            layer = QgsVectorLayer(result, Path(result).stem, "ogr")
            style_ships(layer)
            # On top: the usual place, beside the selected layer, may be under the imagery.
            QgsProject.instance().addMapLayer(layer, addToLegend=False)
            QgsProject.instance().layerTreeRoot().insertLayer(0, layer).setExpanded(True)
            self.status.setText(tr("Ships found: {0:,}").format(layer.featureCount()))
        elif run:
            self.status.setText(tr("No result"))
            self._add_alert(run.error)

    def _show_progress(self, percent: float) -> None:
        self.progress.setValue(round(percent))

    def _add_detail(self, text: str) -> None:
        _append(self.details, text)

    def _add_alert(self, text: str) -> None:
        _append(self.alert, text)

    def _show_running(self, running: bool) -> None:
        self.form.setEnabled(not running)
        self.detect_button.setEnabled(not running)
        self.cancel_button.setEnabled(running)
        self.progress.setVisible(running)

    def _lay_out(self) -> None:
        buttons = QHBoxLayout()
        buttons.addWidget(self.detect_button, 2)
        buttons.addWidget(self.cancel_button, 1)
        page = QWidget()
        column = QVBoxLayout(page)
        column.addWidget(self.form)
        column.addLayout(buttons)
        for widget in (self.progress, self.status, self.alert, self.details):
            column.addWidget(widget)
        column.addStretch()
        self._begin("")
        scroll = QScrollArea(widgetResizable=True, frameShape=QFrame.Shape.NoFrame, minimumWidth=310)
        scroll.setWidget(page)
        self.setWidget(scroll)


def _label(style: str) -> QLabel:
    # Plain, because file and layer names are shown here.
    label = QLabel(textFormat=Qt.TextFormat.PlainText, wordWrap=True, styleSheet=style, minimumWidth=1)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return label


def _append(label: QLabel, text: str) -> None:
    label.setText(f"{label.text()}\n\n{text}".strip())
    label.setVisible(bool(label.text()))
