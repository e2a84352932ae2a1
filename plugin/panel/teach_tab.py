"""The Teach tab: fine-tune on a review, and see whether it helped."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from qgis.core import QgsGeometry, QgsMapLayerProxyModel, QgsRasterLayer
from qgis.gui import QgsSpinBox
from qgis.PyQt.QtCore import QEvent, Qt, QUrl, pyqtSignal
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import QFormLayout, QLabel, QLineEdit, QProgressBar, QWidget

from ...engine.protocol import PLAIN_CLASS, Answer, Event, Learning
from ...engine.training_jobs import DEFAULT_MINUTES, FEWEST_SHIPS, SHIPS_FOR_A_VERDICT
from ..branding import tr
from ..interpreter import is_ready
from ..profile import user_models
from ..review.result import ShipResult, geometry_of
from ..sources import imagery_identity, is_file_layer
from .cards import scores_table
from .form import DetectForm
from .plots import LossCurve
from .run import Run
from .widgets import ALERT_STYLE, BOLD, Text, button, column, layer_box, remember, row


class TeachTab(QWidget):
    trained = pyqtSignal()
    unequipped = pyqtSignal()
    chosen = pyqtSignal(str)

    def __init__(self, form: DetectForm) -> None:
        super().__init__()
        self._form = form
        self.result: ShipResult | None = None
        self.run: Run | None = None
        self.labels, self.status, self.alert = Text(), Text(BOLD), Text(ALERT_STYLE)
        self.name = QLineEdit()
        self.minutes = QgsSpinBox(minimum=1, maximum=1440, value=DEFAULT_MINUTES, suffix=tr(" min"))
        self.minutes.setClearValue(DEFAULT_MINUTES)
        remember("minutes", self.minutes.valueChanged[int], self.minutes.setValue, int)
        self.start_button = button(tr("Fine-tune from this layer"), "/mActionStart.svg", self._start)
        tip = tr("End the training now, and keep what it has learnt")
        self.stop_button = button(tr("Stop"), "/mActionStop.svg", self._stop, tip)
        self.progress, self.curve = QProgressBar(), LossCurve()
        self.scores = QLabel(textFormat=Qt.TextFormat.RichText)
        self.use_button = button(tr("Detect with it"), "/mIconSuccess.svg", lambda: self.chosen.emit(self._output.name))
        self.report_button = button(tr("Open report"), "/mIconHtml.svg", self._open_report)
        self.stand_in = layer_box(QgsMapLayerProxyModel.Filter.RasterLayer)
        self.stand_in.setAllowEmptyLayer(True, tr("Choose a file of the same imagery"))
        self.stand_in.setExcludedProviders(["wms", "arcgismapserver"])
        self.stand_in.setLayer(None)
        self._fields = fields = QFormLayout()
        fields.addRow(tr("Imagery"), self.stand_in)
        fields.addRow(tr("New model"), self.name)
        fields.addRow(tr("Time"), self.minutes)
        buttons, offers = row(self.start_button, self.stop_button), row(self.use_button, self.report_button)
        parts = (self.labels, fields, buttons, self.progress, self.status, self.scores, offers, self.curve, self.alert)
        column(self, *parts).addStretch()
        self._offer(False)
        self.open(None)

    def open(self, result: ShipResult | None) -> None:
        self.result = result
        if result:
            result.reloaded.connect(self._show_state)
            result.changed.connect(self._show_state)
        self._show_state()

    def showEvent(self, event: QEvent) -> None:
        self._show_state()

    def _show_state(self) -> None:
        if not self.isVisible():
            return
        tally = self.result.tally() if self.result else None
        ships = tally["accepted"] + tally["added"] if tally else 0
        if not self.result or tally is None:
            self.labels.say(tr("Detect and review ships first."))
        else:
            text = tr(
                "It learns from the ships that you accepted or added ({0:,}) and the boxes that you rejected ({1:,})."
            )
            lines = [text.format(ships, tally["rejected"])]
            if ships < FEWEST_SHIPS:
                lines.append(tr("It needs at least {0} ships.").format(FEWEST_SHIPS))
            elif not self.result.reviewed:
                lines.append(tr("No view is marked as fully reviewed, so any ship with no box is learnt as water."))
            elif (marked := self._ships_in_marked_views(self.result)) < SHIPS_FOR_A_VERDICT:
                text = tr("Marked views hold {0:,}; a verdict takes about {1}.")
                lines.append(text.format(marked, SHIPS_FOR_A_VERDICT))
            self.labels.say(" ".join(lines))
            self.name.setPlaceholderText(user_models().free_path(self._default_name(self.result)).name)
        asking = bool(self.result and not all(self._imagery(self.result)))
        for widget in (self.stand_in, self._fields.labelForField(self.stand_in)):
            widget.setVisible(asking)
        self.start_button.setEnabled(not self.run and ships >= FEWEST_SHIPS)
        for field in (self.name, self.minutes):
            field.setEnabled(not self.run)
        self.stop_button.setEnabled(bool(self.run))
        self.progress.setVisible(bool(self.run))

    @staticmethod
    def _default_name(result: ShipResult) -> str:
        return Path(result.path).stem.replace("_ships", "")

    @staticmethod
    def _ships_in_marked_views(result: ShipResult) -> int:
        views = QgsGeometry.unaryUnion(list(map(geometry_of, result.reviewed)))
        return sum(result.ships[fid].status in ("accepted", "added") for fid in result.within(views))

    @staticmethod
    def _imagery(result: ShipResult) -> list[QgsRasterLayer | None]:
        """For each raster with a decision, its layer if that is a file in the project."""
        layers = map(result.imagery, {ship.source for ship in result.ships.values() if ship.status != "unreviewed"})
        return [layer if layer and is_file_layer(layer) else None for layer in layers]

    def _start(self) -> None:
        if not (result := self.result):
            return
        if not is_ready(training=True):
            self.unequipped.emit()
            return
        self.alert.say()
        imagery = {layer or self.stand_in.currentLayer() for layer in self._imagery(result)}
        if None in imagery:
            self.alert.say(tr("Add the imagery to the project, and choose it. Export a web layer to a GeoTIFF first."))
            return
        first, *others = sorted(imagery, key=lambda layer: layer.source())
        self._output = user_models().free_path(self.name.text().strip() or self._default_name(result))
        searched, form = json.loads(result.searches[-1]["settings"]), self._form.values()
        base = user_models().before_learning(form["MODEL"], set(map(imagery_identity, imagery)))
        values = {"INPUT": first, "MORE_IMAGERY": others, "LABELS": result.layer, "UNKNOWN_CLASS": PLAIN_CLASS}
        values.update({key.upper(): ",".join(map(str, searched.get(key, ()))) for key in ("bands", "stretch")})
        values.update(PIXEL_SIZE=searched.get("pixel_size_m"), BASE=base, DEVICE=form["DEVICE"])
        # The folder holds no model, at most a cancelled training, which goes on if its labels are the same.
        values.update(MINUTES=self.minutes.value(), OUTPUT=str(self._output), OVERWRITE=True)
        self.curve.points.clear()
        self.curve.hide()
        self.progress.setValue(0)
        self.status.say(tr("Starting…"))
        self._offer(False)
        self.run = Run()
        self.run.happened.connect(self._follow)
        self.run.said.connect(self.status.say)
        self.run.warned.connect(self.alert.add)
        self.run.ended.connect(self._finish)
        self._show_state()
        self.run.start("finetune", values)

    def _stop(self) -> None:
        if self.run and self.curve.points:
            self.run.finish_early = True
            self.stop_button.setEnabled(False)
        elif self.run:
            self.run.cancel()

    def _follow(self, event: Event) -> None:
        if isinstance(event, Learning) and self.run:
            self.curve.add(event.fraction, event.loss)
            self.progress.setValue(round(100 * event.fraction))
            self.status.say(str(event))
        elif isinstance(event, Answer):
            self.scores.setText(scores_table(event.values["scores"]))

    def _finish(self, results: dict[str, Any] | None) -> None:
        run, self.run = self.run, None
        if results:
            self._report = results["REPORT"]
            self.status.say(results["SUMMARY"])
            self.alert.say(self.alert.text().replace(results["SUMMARY"], "").strip())
            self.name.clear()
            self._offer(True)
            self.trained.emit()
        elif run:
            self.status.say(tr("Cancelled.") if run.cancelled else tr("No model"))
            self.alert.say("" if run.cancelled else run.error)
        self._show_state()

    def _offer(self, offered: bool) -> None:
        for widget in (self.scores, self.use_button, self.report_button):
            widget.setVisible(offered)

    def _open_report(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(self._report))
