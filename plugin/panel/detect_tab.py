"""The Detect tab: start a search, follow it, and put its result on the map."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import QgsProject, QgsVectorLayer
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QProgressBar, QWidget

from ...engine.cards import bundled_models, locate_model
from ...engine.errors import ShipDetectorError
from ...engine.protocol import LOWEST_CANDIDATE, Event, Found, Progress
from ...engine.review import Review
from ..branding import icon, tr
from ..profile import user_models
from ..review.links import link, output_for
from .form import DetectForm
from .layers import LiveLayer, load_result, loaded_result
from .preview import Preview
from .run import Run
from .widgets import ALERT_STYLE, BOLD, Text, button, column, once_settled, row

PREVIEW_WAIT_MS = 2000


class DetectTab(QWidget):
    found = pyqtSignal(QgsVectorLayer)
    running = pyqtSignal(bool)
    saving = pyqtSignal(str)  # the file, and then nothing

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__()
        self.run: Run | None = None
        self._canvas, self.form = canvas, DetectForm(canvas)
        self.preview = Preview(self.form)
        self.detect_button = button(tr("Detect"), "", self.detect)
        self.detect_button.setIcon(icon())
        self.cancel_button = button(tr("Cancel"), "/mTaskCancel.svg", self._cancel)
        self.progress, self.status, self.alert = QProgressBar(), Text(BOLD), Text(ALERT_STYLE)
        buttons = row(self.detect_button, self.cancel_button)
        parts = (self.form, self.preview, buttons, self.progress, self.status, self.alert, self.form.advanced)
        column(self, *parts).addStretch()
        self._waiting = once_settled(self, PREVIEW_WAIT_MS, self._start)
        self.preview.settled.connect(self._start_if_waiting)
        self._show_running(False)

    @property
    def busy(self) -> bool:
        return self.run is not None or self._waiting.isActive()

    def output(self) -> Path:
        return output_for(self.form.imagery.currentLayer())

    def detect(self) -> None:
        if self.busy:
            return
        missing = self._obstacle()
        self.status.say(missing or tr("Starting…"))
        self.alert.say()
        if missing:
            return
        self._show_running(True)
        # A preview is about to free the warm worker, which is quicker than starting another.
        self._waiting.start() if self.preview.run else self._start()

    def shut_down(self) -> None:
        self._waiting.stop()
        self.form.setEnabled(False)  # so that no preview starts
        self.form.area_tool.close()
        if self.run:
            self.run = None
            self._live.remove()

    def _obstacle(self) -> str:
        if missing := self.form.missing():
            return missing
        result = loaded_result(self.output())
        unsaved = result is not None and result.isModified()
        return tr("The result has unsaved edits. Save or discard them first.") if unsaved else ""

    def _start_if_waiting(self) -> None:
        if self._waiting.isActive():
            self._waiting.stop()
            self._start()

    def _start(self) -> None:
        if missing := self._obstacle():
            self._show_running(False)
            self.status.say(missing)
            return
        values, self._output = self.form.values(), self.output()
        self._raster_id, self._live = values["INPUT"].id(), LiveLayer(values["INPUT"].crs())
        values.update(OUTPUT=str(self._output), UPDATE=True, CANDIDATES=LOWEST_CANDIDATE)
        in_part = values["EXTENT"] is not None or values["AOI"] is not None
        values["CONFIDENCE"] = self._confidence_in_force(values["MODEL"], in_part)
        self.run = Run()
        self.run.progressChanged.connect(self._show_progress)
        self.run.status.connect(self.status.say)
        self.run.happened.connect(self._follow)
        self.run.warned.connect(self._warn)
        self.run.ended.connect(self._finish)
        self.run.start("detect", values)

    def _confidence_in_force(self, model: str, in_part: bool) -> float | None:
        """Where the slider was left, unless another model, whose scores mean something else, replaces every box."""
        try:
            earlier = Review(str(self._output)).read("0")
            path, card = locate_model(user_models().resolve(model))
        except ShipDetectorError:  # there is no result yet, or the run will say what is wrong
            return None
        same = earlier.searches[-1]["model"] in ([card.name if card else path.stem] if model else bundled_models())
        return earlier.confidence if same or in_part else None

    def _cancel(self) -> None:
        if self.run:
            self.run.cancel()
        else:
            self._waiting.stop()
            self._show_running(False)
            self.status.say(tr("Cancelled."))

    def _follow(self, event: Event) -> None:
        if self.run and isinstance(event, Found):
            self._live.add(event.outlines)
        elif self.run and isinstance(event, Progress):
            self.status.say(str(event))
            if event.fraction >= 1:
                self.saving.emit(str(self._output))

    def _warn(self, text: str) -> None:
        if text.partition(": ")[2] not in self.preview.alert.text() or ": " not in text:
            self.alert.add(text)

    def _finish(self, results: dict[str, Any] | None) -> None:
        run, self.run = self.run, None
        self._show_running(False)
        self.saving.emit("")
        self._live.remove()
        self._canvas.refresh()  # removing a layer does not
        if results:
            layer = loaded_result(self._output)
            layer = load_result(self._output) if layer is None else layer
            if raster := QgsProject.instance().mapLayer(self._raster_id):
                link(layer, str(self._output), raster)
            self.status.say(tr("Saved as {0}").format(self._output.name))
            self.found.emit(layer)
        elif run and run.cancelled:
            self.status.say(tr("Cancelled. Detect carries on from here."))
        elif run:
            self.status.say(tr("No result"))
            self.preview.alert.say()
            self.alert.add(run.error)
        self.preview.refresh()

    def _show_progress(self, percent: float) -> None:
        self.progress.setValue(round(percent))

    def _show_running(self, running: bool) -> None:
        for widget in (self.form, self.form.advanced, self.detect_button):
            widget.setEnabled(not running)
        self.running.emit(running)
        self.cancel_button.setEnabled(running)
        self.progress.setValue(0)
        self.progress.setVisible(running)
