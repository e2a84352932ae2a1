"""Setting up and diagnosing, in the background."""

from __future__ import annotations

import subprocess
from contextlib import suppress

from qgis.core import QgsTask
from qgis.PyQt.QtCore import pyqtSignal

from ...engine.errors import SetupError
from ...engine.processes import kill_tree, start_logged
from ..branding import ROOT, tr
from ..installer.building import Builder
from ..installer.plan import Plan
from ..interpreter import child_variables, chosen_python, find_python, host_python, is_ready
from ..network import network_variables
from ..profile import environments


class ReportingTask(QgsTask):
    """Make it on the main thread, where it reads QGIS's settings."""

    said = pyqtSignal(str)
    report = error = ""


class SetupTask(ReportingTask):
    def __init__(self, plan: Plan) -> None:
        super().__init__(tr("Setting up Ship Detector"))
        self._environments = environments()
        self._builder = Builder(host_python(), plan, child_variables() | network_variables(), self._follow)

    def run(self) -> bool:
        try:
            self.report = self._builder.build(self._environments)
        except SetupError as error:
            self.error = str(error)
        return not self.error

    def cancel(self) -> None:
        self._builder.cancel()
        super().cancel()

    def _follow(self, fraction: float, line: str) -> None:
        self.setProgress(100 * fraction)
        self.said.emit(line)


class DiagnosisTask(ReportingTask):
    def __init__(self) -> None:
        super().__init__(tr("Ship Detector's diagnostics"))
        self._words = [
            find_python(),
            "-m",
            "engine",
            "doctor",
            *["--training"] * (not chosen_python() and is_ready(training=True)),
        ]
        self._variables = child_variables()

    def run(self) -> bool:
        try:
            process = start_logged(self._words, ROOT, self._variables)
        except OSError as error:
            self.error = tr("Cannot run {0}: {1}").format(self._words[0], error)
            return False
        while process.returncode is None:
            if self.isCanceled():
                kill_tree(process)
            with suppress(subprocess.TimeoutExpired):
                self.report = process.communicate(timeout=0.1)[0]
        self.error = tr("The test failed. The log says why.") if process.returncode else ""
        return not self.error
