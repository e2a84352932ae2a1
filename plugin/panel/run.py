"""One background run of the detection algorithm, seen as Qt signals."""

from __future__ import annotations

from typing import Any

from qgis.core import (
    QgsApplication,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProject,
)
from qgis.PyQt.QtCore import pyqtSignal


class Run(QgsProcessingFeedback):
    said = pyqtSignal(str)
    warned = pyqtSignal(str)
    status = pyqtSignal(str)
    ended = pyqtSignal(str)  # the result layer's source, or nothing if there is none

    def __init__(self) -> None:
        super().__init__()
        self.error = ""
        self._context = QgsProcessingContext()
        self._context.setProject(QgsProject.instance())

    def start(self, values: dict[str, Any]) -> None:
        algorithm = QgsApplication.processingRegistry().algorithmById("shipdetector:detect")
        self._task = QgsProcessingAlgRunnerTask(algorithm, values, self._context, self)
        if self._task.isCanceled():  # the algorithm refused its parameters
            self.ended.emit("")
            return
        self._task.executed.connect(self._on_executed)
        QgsApplication.taskManager().addTask(self._task)

    def stop(self) -> None:
        """Cancel, and wait until the task no longer needs this object."""
        self._task.cancel()
        self._task.waitForFinished()

    def _on_executed(self, succeeded: bool, results: dict[str, Any]) -> None:
        self.ended.emit(results["OUTPUT"] if succeeded else "")

    def pushInfo(self, info: str) -> None:
        self.said.emit(info)

    def pushWarning(self, warning: str) -> None:
        self.warned.emit(warning)

    def setProgressText(self, text: str) -> None:
        self.status.emit(text)

    def reportError(self, error: str, fatalError: bool = False) -> None:  # noqa: N803
        # QGIS puts a traceback before the message of a Python algorithm's exception.
        self.error = self.error or error.strip().rpartition("QgsProcessingException: ")[2]
