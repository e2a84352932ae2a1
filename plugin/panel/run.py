"""One background run of an algorithm, seen as Qt signals."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsApplication, QgsProcessingAlgRunnerTask, QgsProcessingContext, QgsProject, QgsTask
from qgis.PyQt.QtCore import pyqtSignal

from ...engine.protocol import Event
from ..client import Follower

_running: set[Run] = set()  # a task does not keep its feedback or its context alive


class Run(Follower):
    said = pyqtSignal(str)
    warned = pyqtSignal(str)
    status = pyqtSignal(str)
    happened = pyqtSignal(object)
    ended = pyqtSignal(object)  # the algorithm's results, or None

    def __init__(self) -> None:
        super().__init__()
        self.error, self._refused, self.hidden = "", False, False
        self._context = QgsProcessingContext()
        self._context.setProject(QgsProject.instance())

    def start(self, name: str, values: dict[str, Any], hidden: bool = False) -> None:
        algorithm = QgsApplication.processingRegistry().algorithmById(f"shipdetector:{name}")
        self.hidden, flags = hidden, []
        if hasattr(QgsTask.Flag, "Silent"):  # from QGIS 3.26
            flags = [QgsTask.Flag.CanCancel | QgsTask.Flag.Silent]
            if hidden:
                flags[0] |= QgsTask.Flag.Hidden | QgsTask.Flag.CancelWithoutPrompt
        self._task = QgsProcessingAlgRunnerTask(algorithm, values, self._context, self, *flags)
        if self._task.isCanceled():  # the algorithm refused its parameters
            self._refused = True
            self.ended.emit(None)
            return
        _running.add(self)
        self._task.executed.connect(self._on_executed)
        QgsApplication.taskManager().addTask(self._task)

    @property
    def cancelled(self) -> bool:
        return self.isCanceled() and not self._refused

    def abandon(self) -> None:
        """Cancel in silence, and wait until the task no longer needs this object."""
        self.ended.disconnect()
        self._task.cancel()
        self._task.waitForFinished()

    def _on_executed(self, succeeded: bool, results: dict[str, Any]) -> None:
        _running.discard(self)
        self.ended.emit(results if succeeded else None)

    def follow(self, event: Event) -> None:
        self.happened.emit(event)

    def pushInfo(self, info: str) -> None:
        self.said.emit(info)

    def pushWarning(self, warning: str) -> None:
        self.warned.emit(warning)

    def setProgressText(self, text: str) -> None:
        self.status.emit(text)

    def reportError(self, error: str, fatalError: bool = False) -> None:  # noqa: N803
        # QGIS puts a traceback before the message of a Python algorithm's exception.
        self.error = self.error or error.strip().rpartition("QgsProcessingException: ")[2]


def any_running() -> bool:
    return any(not run.hidden for run in _running)


def abandon_runs() -> None:
    while _running:
        _running.pop().abandon()
