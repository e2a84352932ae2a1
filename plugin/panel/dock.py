"""The dock: its tabs, and what passes between them."""

from __future__ import annotations

from html import escape

from qgis.core import QgsRasterLayer
from qgis.gui import QgisInterface, QgsDockWidget, QgsScrollArea
from qgis.PyQt.QtWidgets import QFrame, QStackedWidget, QTabWidget, QWidget

from ..branding import tr
from ..interpreter import is_ready
from ..sources import is_local
from .detect_tab import DetectTab
from .layers import loaded_result
from .models_tab import ModelsTab
from .report_tab import ReportTab
from .result_bar import ResultBar
from .review_tab import ReviewTab
from .run import abandon_runs, any_running
from .setup_page import SetupPage
from .teach_tab import TeachTab
from .widgets import column

DETECT = 0


class ShipDock(QgsDockWidget):
    def __init__(self, iface: QgisInterface) -> None:
        super().__init__(tr("Detect Ships"))
        self.setObjectName("ShipDetectorDock")
        self._iface = iface
        self.detect, self.review = DetectTab(iface.mapCanvas()), ReviewTab(iface.mapCanvas())
        self.teach, self.models, self.bar = TeachTab(self.detect.form), ModelsTab(), ResultBar()
        self.report = ReportTab()
        self.tabs = QTabWidget(documentMode=True)
        names = (tr("Detect"), tr("Review"), tr("Report"), tr("Teach"), tr("Models"))
        for tab, name in zip((self.detect, self.review, self.report, self.teach, self.models), names):
            scroll = QgsScrollArea(widgetResizable=True, frameShape=QFrame.Shape.NoFrame)
            scroll.setWidget(tab)
            self.tabs.addTab(scroll, name)
        page = QWidget(minimumWidth=330)
        column(page, self.tabs, self.bar, margin=0).setStretch(0, 1)
        self.setup, self.pages = SetupPage(any_running), QStackedWidget()
        self.pages.addWidget(page)
        self.pages.addWidget(self.setup)
        self.setWidget(self.pages)
        if not is_ready():
            self.show_setup()

        self.setup.left.connect(self._leave_setup)
        self.models.setup_button.clicked.connect(lambda: self.show_setup())
        self.models.diagnose_button.clicked.connect(self._diagnose)
        self.teach.unequipped.connect(lambda: self.show_setup(training=True))
        self.detect.found.connect(self.bar.show_layer)
        self.detect.running.connect(self.bar.setDisabled)
        self.detect.saving.connect(self.bar.lock)
        self.tabs.currentChanged.connect(self._fit_bar)
        self.bar.exported.connect(self._announce_export)
        for tab in (self.review, self.report, self.teach):
            self.bar.opened.connect(tab.open)
            tab.open(self.bar.result)
        for signal in (self.teach.trained, self.models.changed):
            signal.connect(self.detect.form.list_models)
        self.teach.trained.connect(self._announce_model)
        for signal in (self.teach.chosen, self.models.chosen):
            signal.connect(self._detect_with)

    def open_on_active_layer(self) -> None:
        """What the toolbar button does: a first search of a file starts at once, and a download never does."""
        self.tabs.setCurrentIndex(DETECT)
        if self.setup.task or not is_ready():
            self.show_setup()
            return
        self.pages.setCurrentIndex(0)
        if self.detect.busy:
            return
        if isinstance(self._iface.activeLayer(), QgsRasterLayer):
            self.detect.form.imagery.setLayer(self._iface.activeLayer())
        raster = self.detect.form.imagery.currentLayer()
        self.detect.preview.refresh()
        if raster and (result := loaded_result(self.detect.output())) is not None:
            self.bar.show_layer(result)
        elif raster and is_local(raster):
            self.detect.detect()

    def show_setup(self, training: bool = False) -> None:
        self.pages.setCurrentWidget(self.setup)
        if training:
            self.setup.training.setChecked(True)
            self.setup.status.say(tr("Fine-tuning needs some more Python packages."))

    def shut_down(self) -> None:
        abandon_runs()
        self.setup.shut_down()
        self.detect.shut_down()
        self.bar.shut_down()
        self.review.shut_down()

    def _diagnose(self) -> None:
        self.show_setup()
        self.setup.diagnose()

    def _leave_setup(self) -> None:
        self.pages.setCurrentIndex(0)
        self.tabs.setCurrentIndex(DETECT)

    def _fit_bar(self, tab: int) -> None:
        self.bar.flush()
        self.bar.histogram.setVisible(tab == DETECT)  # the other tabs need the height

    def _detect_with(self, model: str) -> None:
        """On the imagery of the result at hand, if there is one."""
        self.detect.form.choose_model(model)
        self.tabs.setCurrentIndex(DETECT)
        if self.detect.busy:
            self.detect.alert.add(tr("The next search will use {0}.").format(model))
            return
        if self.bar.result and (imagery := self.bar.result.imagery(None)):
            self.detect.form.imagery.setLayer(imagery)
        if (raster := self.detect.form.imagery.currentLayer()) and is_local(raster):
            self.detect.detect()

    def _announce_model(self) -> None:
        self.models.list_models()
        if not self.teach.isVisible():
            self._iface.messageBar().pushSuccess(tr("Fine-tuning has ended"), tr("The Teach tab has the result."))

    def _announce_export(self, path: str) -> None:
        self._iface.messageBar().pushSuccess(tr("Ships exported"), escape(path))
