"""The Report tab: match the ships with AIS, and write the contact report."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from qgis.core import QgsVectorLayer
from qgis.gui import QgsFileWidget
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import QComboBox, QFileDialog, QFormLayout, QLineEdit, QProgressBar, QWidget

from ...engine.protocol import AIS_STATUSES, DATE_ORDERS
from ..branding import tr
from ..review.result import ShipResult
from ..sources import is_file_layer
from ..styles import ais_status_names
from .layers import load_match
from .run import Run
from .widgets import ALERT_STYLE, BOLD, Text, button, column, narrow, row


class ReportTab(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.result: ShipResult | None = None
        self.run: Run | None = None
        kinds = "AIS (*.csv *.zip *.gz *.parquet *.tsv *.txt);;*"
        self.files = QgsFileWidget(storageMode=QgsFileWidget.StorageMode.GetMultipleFiles, filter=kinds)
        self.time = QLineEdit(toolTip=tr("When the image was taken, in UTC"))
        self.dates = narrow(QComboBox(toolTip=tr("For files with dates such as 01/02/2024")))
        self.dates.addItems([tr("Automatic"), tr("Day first"), tr("Month first")])
        self.match_button = button(tr("Match with AIS"), "/mActionLink.svg", self._match)
        tip = tr("One HTML file with a map, counts and a picture of each ship. With AIS files, it matches them first")
        self.report_button = button(tr("Contact report…"), "/mIconHtml.svg", self._report, tip)
        self.cancel_button = button(tr("Cancel"), "/mTaskCancel.svg", self._cancel)
        self.progress, self.status, self.details, self.alert = QProgressBar(), Text(BOLD), Text(), Text(ALERT_STYLE)
        fields = QFormLayout()
        fields.addRow(tr("AIS files"), self.files)
        fields.addRow(tr("Image time"), self.time)
        fields.addRow(tr("Dates"), self.dates)
        buttons, waiting = row(self.match_button, self.report_button), row(self.progress, self.cancel_button)
        column(self, fields, buttons, waiting, self.status, self.alert, self.details).addStretch()
        self.files.fileChanged.connect(self._show_state)
        self.open(None)

    def open(self, result: ShipResult | None) -> None:
        self._cancel()
        self.result = result
        times = {search["acquired"] for search in result.searches} if result else set()
        known = next(iter(times)) if len(times) == 1 else tr("Each image's own")
        self.time.clear()
        self.time.setPlaceholderText(known if times and all(times) else tr("Such as 2020-06-30 00:30:00"))
        self._say("" if result else tr("Detect ships first, or add a result to the project."))
        self._show_state()

    def _say(self, status: str) -> None:
        self.status.say(status)
        self.details.say()
        self.alert.say()

    def _show_state(self) -> None:
        ready = self.result is not None and self.run is None
        self.match_button.setEnabled(ready and bool(self.files.filePath()))
        self.report_button.setEnabled(ready)
        for widget in (self.progress, self.cancel_button):
            widget.setVisible(self.run is not None)

    def _match(self, then_report: str = "") -> None:
        if not (result := self.result):
            return
        output = Path(result.path).with_name(f"{Path(result.path).stem}_ais.gpkg")

        def finish(results: dict[str, Any]) -> None:
            names = {**ais_status_names(), "undetected": tr("On AIS but not detected")}
            counts = {key: results[key.upper()] for key in (*AIS_STATUSES, "undetected")}
            self.status.say("\n".join(f"{names[key]}: {count:,}" for key, count in counts.items()))
            self.details.say(results["SUMMARY"].replace("\n", "\n\n"))
            layer = load_match(output)
            if then_report:
                self._write(layer, then_report)

        self._say(tr("Reading AIS…"))
        values = {"AIS": QgsFileWidget.splitFilePaths(self.files.filePath()), "TIME": self.time.text()}
        values["DATE_ORDER"] = ("auto", *DATE_ORDERS)[self.dates.currentIndex()]
        self._start("matchais", {"INPUT": result.layer, "OUTPUT": str(output), "OVERWRITE": True, **values}, finish)

    def _report(self) -> None:
        if not self.result:
            return
        start = str(Path(self.result.path).with_suffix(".html"))
        dialog = QFileDialog(self, tr("Save the contact report"), start, "HTML (*.html)")
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix("html")
        if not (dialog.exec() and self.result):
            return
        if self.files.filePath():  # anew, since the review may have moved on
            self._match(then_report=dialog.selectedFiles()[0])
        else:
            self._say("")
            self._write(self.result.layer, dialog.selectedFiles()[0])

    def _write(self, layer: QgsVectorLayer, path: str) -> None:
        result = self.result
        imagery = {result.imagery(search["source"]) for search in result.searches} if result else set()
        values = {"INPUT": layer, "IMAGERY": [each for each in imagery if each and is_file_layer(each)], "OUTPUT": path}
        self._start("report", values, lambda _: QDesktopServices.openUrl(QUrl.fromLocalFile(path)))

    def _start(self, name: str, values: dict[str, Any], finish: Callable[[dict[str, Any]], object]) -> None:
        self.run = run = Run()

        def end(results: dict[str, Any] | None) -> None:
            self.run = None
            self._show_state()
            if run.cancelled:
                self._say(tr("Cancelled."))
            elif results:
                finish(results)
            else:
                self._say(tr("No result"))
                self.alert.say(run.error)

        self.progress.setValue(0)
        run.progressChanged.connect(self._show_progress)
        run.warned.connect(self.alert.add)
        run.ended.connect(end)
        self._show_state()
        run.start(name, values)

    def _show_progress(self, percent: float) -> None:
        self.progress.setValue(round(percent))

    def _cancel(self) -> None:
        if self.run:
            self.run.cancel()
