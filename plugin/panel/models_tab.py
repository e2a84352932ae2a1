"""The Models tab: the bundled models and the analyst's own, each with its card."""

from __future__ import annotations

from collections.abc import Callable
from html import escape
from pathlib import Path

from qgis.PyQt.QtCore import QEvent, pyqtSignal
from qgis.PyQt.QtWidgets import QFileDialog, QListWidget, QMessageBox, QPushButton, QTextBrowser, QWidget

from ...engine.cards import bundled_models, locate_model
from ...engine.errors import ShipDetectorError
from ..branding import tr
from ..profile import user_models
from .cards import card_page
from .widgets import ALERT_STYLE, Text, button, column, row


class ModelsTab(QWidget):
    changed = pyqtSignal()
    chosen = pyqtSignal(str)

    def __init__(self) -> None:
        super().__init__()
        self.models, self.card, self.alert = QListWidget(), QTextBrowser(openLinks=False), Text(ALERT_STYLE)
        self.models.setFixedHeight(5 * self.fontMetrics().height())
        self.use_button = button(tr("Detect with it"), "/mIconSuccess.svg", lambda: self.chosen.emit(self._name()))
        self.import_button = button(tr("Import…"), "/mActionFileOpen.svg", self._import)
        tip = tr("Save it as one file to share, without its report, which shows your imagery")
        self.export_button = button(tr("Export…"), "/mActionFileSaveAs.svg", self._export, tip)
        self.remove_button = button(tr("Remove"), "/mActionDeleteSelected.svg", self._remove)
        buttons = row(self.import_button, self.export_button, self.remove_button)
        self.setup_button = QPushButton(tr("Set up…"), toolTip=tr("Install the packages for a GPU, or for fine-tuning"))
        self.diagnose_button = QPushButton(tr("Diagnostics"), toolTip=tr("Versions, and the device in use"))
        installation = row(self.setup_button, self.diagnose_button)
        column(self, self.models, buttons, self.alert, self.card, self.use_button, installation)
        self.models.currentRowChanged.connect(self._show_card)

    def showEvent(self, event: QEvent) -> None:
        self.list_models()

    def list_models(self, chosen: str = "") -> None:
        chosen, names = chosen or self._name(), [*bundled_models(), *user_models().names()]
        self.models.clear()
        self.models.addItems(names)
        self.models.setCurrentRow(names.index(chosen) if chosen in names else 0)

    def _name(self) -> str:
        return self.models.currentItem().text() if self.models.currentItem() else ""

    def _show_card(self) -> None:
        self.remove_button.setEnabled(self._name() not in bundled_models())
        try:
            card = locate_model(user_models().resolve(self._name()))[1]
        except ShipDetectorError as error:
            self.card.setPlainText(str(error))
        else:
            self.card.setHtml(card_page(card) if card else escape(tr("An ONNX file, which has no card.")))

    def _import(self) -> None:
        kinds = tr("Models") + " (*.zip *.onnx card.json)"
        if path := QFileDialog.getOpenFileName(self, tr("Import a model"), "", kinds)[0]:
            self._attempt(lambda: self.list_models(user_models().add(Path(path))))

    def _export(self) -> None:
        name = self._name()
        suffix = ".onnx" if name.endswith(".onnx") else ".zip"
        dialog = QFileDialog(self, tr("Export the model"), name.removesuffix(suffix) + suffix, f"*{suffix}")
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(suffix)
        if dialog.exec():
            self._attempt(lambda: user_models().export(name, Path(dialog.selectedFiles()[0])))

    def _remove(self) -> None:
        name = self._name()
        question = f"<p>{escape(tr('Delete the model {0} and its report for good?').format(name))}</p>"
        if QMessageBox.question(self, tr("Remove model"), question) == QMessageBox.StandardButton.Yes:
            self._attempt(lambda: user_models().remove(name))
            self.list_models()

    def _attempt(self, action: Callable[[], object]) -> None:
        self.alert.say()
        try:
            action()
        except ShipDetectorError as error:
            self.alert.say(str(error))
        self.changed.emit()
