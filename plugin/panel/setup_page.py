"""The page that installs the detector's packages, and says what is in use."""

from __future__ import annotations

import re
from collections.abc import Callable

from qgis.core import Qgis, QgsApplication, QgsProcessingException
from qgis.gui import QgsFileWidget
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtGui import QShowEvent
from qgis.PyQt.QtWidgets import QCheckBox, QComboBox, QFormLayout, QPlainTextEdit, QProgressBar, QWidget

from ...engine.nvidia import find_gpu
from ...engine.requirements import lacking, package_of, requirements
from ..branding import tr
from ..installer.plan import RUNTIMES, Plan, possible_runtimes
from ..interpreter import SETTING, chosen_python, is_ready
from ..profile import environments
from ..workers import stop_workers
from .setup_tasks import DiagnosisTask, ReportingTask, SetupTask
from .widgets import ALERT_STYLE, BOLD, Text, button, column, narrow, row


class SetupPage(QWidget):
    left = pyqtSignal()

    def __init__(self, others_are_busy: Callable[[], bool]) -> None:
        super().__init__()
        self.task: ReportingTask | None = None
        self._others_are_busy = others_are_busy
        self.status, self.summary, self.alert = Text(BOLD), Text(), Text(ALERT_STYLE)
        self.runtime, self.training = narrow(QComboBox()), QCheckBox(tr("Also for fine-tuning"))
        self.wheels = QgsFileWidget()
        self.wheels.setStorageMode(QgsFileWidget.StorageMode.GetDirectory)
        self.wheels.lineEdit().setPlaceholderText(tr("None: download them"))
        self.choices = QWidget()
        form = QFormLayout(self.choices)
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow(tr("Runs on"), self.runtime)
        form.addRow(tr("Folder of wheels"), self.wheels)
        form.addRow(self.training)
        self.setup_button = button(tr("Set up"), "/mActionStart.svg", self._set_up)
        self.cancel_button = button(tr("Cancel"), "/mTaskCancel.svg", self._cancel)
        self.diagnose_button = button(tr("Diagnostics"), "/mIconInfo.svg", self.diagnose)
        self.back_button = button(tr("Go to Detect"), "/mActionArrowLeft.svg", self.left.emit)
        self.progress, self.log = QProgressBar(), QPlainTextEdit(readOnly=True)
        buttons = row(self.setup_button, self.cancel_button), row(self.diagnose_button, self.back_button)
        column(
            self, self.status, self.choices, self.summary, buttons[0], self.progress, self.alert, self.log, buttons[1]
        )
        for signal in (self.runtime.currentIndexChanged, self.training.toggled, self.wheels.fileChanged):
            signal.connect(self._describe)

    def showEvent(self, event: QShowEvent) -> None:
        if not self.runtime.count():  # not sooner, as asking the driver can take seconds
            for name in possible_runtimes(find_gpu()):
                self.runtime.addItem(RUNTIMES[name], name)
            if current := environments().current():
                self.runtime.setCurrentIndex(max(self.runtime.findData(current[1].runtime), 0))
                self.training.setChecked(current[1].training or self.training.isChecked())
        if not self.task:
            self._show_state(tr("The detector is set up.") if is_ready() else "")

    def plan(self) -> Plan:
        return Plan(self.runtime.currentData() or "cpu", self.training.isChecked(), self.wheels.filePath().strip())

    def diagnose(self) -> None:
        self._start(DiagnosisTask, tr("Testing…"))

    def shut_down(self) -> None:
        if task := self.task:
            self.task = None
            task.cancel()
            task.waitForFinished()

    def _describe(self) -> None:
        plan = self.plan()
        names = lacking("base", *["train"] * plan.training)
        names += [package_of(each) for each in requirements(plan.runtime) if plan.runtime != "cpu" or lacking("cpu")]
        hosts = "pypi.org" + (", download.pytorch.org" if plan.torch_index() else "")
        what = tr("{0}, with what they need").format(", ".join(names)) if names else tr("what QGIS lacks")
        if plan.wheels:
            text = tr("Set up installs {0}, from that folder. It downloads nothing.").format(what)
        else:
            text = tr("Set up downloads {0}: up to about {1:,} MB, from {2}.").format(what, plan.megabytes(), hosts)
        text += " " + tr("They go in a folder of this QGIS profile. QGIS's own packages are not changed.")
        if chosen_python():
            text += " " + tr("While the setting {0} names a Python, that one is used instead.").format(SETTING)
        self.summary.say(text)

    def _set_up(self) -> None:
        if self._others_are_busy():
            self.alert.say(tr("A search or a training is running. Let it finish, or stop it, and then set up."))
            return
        stop_workers()
        self._start(lambda: SetupTask(self.plan()), tr("Setting up…"))

    def _start(self, make: Callable[[], ReportingTask], doing: str) -> None:
        if self.task:
            return
        self.log.setPlainText(f"QGIS {Qgis.version()}")
        try:
            self.task = make()
        except QgsProcessingException as error:
            self.alert.say(str(error))
            return
        self.alert.say()
        self.task.said.connect(self.log.appendPlainText)
        self.task.progressChanged.connect(self._show_progress)
        self.task.taskCompleted.connect(self._finish)
        self.task.taskTerminated.connect(self._finish)
        self._show_state(doing)
        QgsApplication.taskManager().addTask(self.task)

    def _cancel(self) -> None:
        if self.task:
            self.task.cancel()

    def _finish(self) -> None:
        task, self.task = self.task, None
        if task is None:
            return
        if task.report:
            self.log.setPlainText(f"QGIS {Qgis.version()}\n{task.report}")
        if task.report and not task.error:
            facts = re.findall(r"^(?:Device in use|Test detection|Training device): .*", task.report, re.MULTILINE)
            self._show_state("\n".join([tr("The detector works."), *facts]))
        elif task.isCanceled():
            self._show_state(tr("Cancelled. Nothing was changed."))
        else:
            self._show_state(tr("The set-up failed. Nothing was changed.") if isinstance(task, SetupTask) else "")
            self.alert.say(task.error)

    def _show_progress(self, percent: float) -> None:
        self.progress.setValue(round(percent))

    def _show_state(self, status: str) -> None:
        running, ready = self.task is not None, is_ready()
        self.status.say(
            status or ("" if ready else tr("The detector needs some Python packages before its first search."))
        )
        for widget in (self.choices, self.setup_button, self.diagnose_button):
            widget.setEnabled(not running)
        self.back_button.setEnabled(ready and not running)
        self.cancel_button.setEnabled(running)
        self.progress.setValue(0)
        self.progress.setVisible(isinstance(self.task, SetupTask))
        self._describe()
