"""What the model will see, and what the search will cost, kept up with the form."""

from __future__ import annotations

import html
from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingUtils
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtGui import QPixmap, QShowEvent
from qgis.PyQt.QtWidgets import QLabel, QSizePolicy, QWidget

from ..branding import tr
from ..sources import is_local
from .form import DetectForm
from .run import Run
from .widgets import ALERT_STYLE, Text, column, once_settled

PICTURE_HEIGHT = 104
MOST_POLYGONS = 200


class Preview(QWidget):
    settled = pyqtSignal()

    def __init__(self, form: DetectForm) -> None:
        super().__init__()
        self._form, self._stale, self._path = form, True, QgsProcessingUtils.generateTempFilename("preview.png")
        self.run: Run | None = None
        # At its own size and cropped to fit, so that a ship is as large as the model sees it.
        self.picture = QLabel(alignment=Qt.AlignmentFlag.AlignCenter, visible=False)
        self.picture.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.picture.setFixedHeight(PICTURE_HEIGHT)
        self.facts, self.alert = Text(), Text(ALERT_STYLE)
        column(self, self.picture, self.facts, self.alert, margin=0)
        self._timer = once_settled(self, 250, self.refresh)
        form.changed.connect(self._outdate)

    def refresh(self) -> None:
        if self.run or not (self._stale and self.isVisible() and self._form.isEnabled()):
            return
        self._stale, values = False, self._form.values()
        if (missing := self._form.missing()) or not is_local(values["INPUT"]):
            self._show(None, missing or tr("Detect downloads this area of the layer, and then searches it."), "")
            return
        self._said: list[str] = []
        self._warned: list[str] = []
        self.run = Run()
        self.run.said.connect(self._said.append)
        self.run.warned.connect(self._warned.append)
        self.run.ended.connect(self._finish)
        # A layer may have to be copied first, on this thread, and that would be at every change.
        aoi = values["AOI"]
        light = aoi is not None and aoi.providerType() in ("ogr", "memory") and 0 <= aoi.featureCount() <= MOST_POLYGONS
        values.update(LAND=None, AOI=aoi if light else None)
        self.run.start("preview", {**values, "OUTPUT": self._path}, hidden=True)

    def showEvent(self, event: QShowEvent) -> None:
        self._timer.start()

    def _outdate(self) -> None:
        self._stale = True
        self._timer.start()

    def _finish(self, results: dict[str, Any] | None) -> None:
        error, self.run = self.run.error if self.run else "", None
        if results:
            size_m, (device, _, why) = results["PIXEL_SIZE_M"], results["DEVICE_USED"].partition(" ")
            size = tr("{0:.3g} m pixels").format(size_m) if size_m else tr("Unknown pixel size")
            cost = tr("about {0} on the {1}").format(_duration(results["SECONDS"]), device)
            picture = QPixmap()
            picture.loadFromData(Path(self._path).read_bytes())  # by name, Qt would give its cached copy
            self._show(picture, f"{size} · {results['MODEL_USED']} · {cost}", "\n\n".join(self._warned))
            self.picture.setToolTip(_plain(tr("A sample of what the model will see: {0}").format(" ".join(self._said))))
            self.facts.setToolTip(_plain(why.strip("()")) if why else "")
        else:
            self._show(None, "", error)
        self.settled.emit()
        self._timer.start()

    def _show(self, picture: QPixmap | None, facts: str, alert: str) -> None:
        self.picture.setPixmap(picture or QPixmap())
        self.picture.setVisible(picture is not None)
        self.facts.say(facts)
        self.alert.say(alert)


def _plain(text: str) -> str:
    return f"<p>{html.escape(text)}</p>"


def _duration(seconds: float) -> str:
    if seconds < 90:
        return tr("{0} s").format(max(round(seconds), 1) if seconds < 15 else 5 * round(seconds / 5))
    return tr("{0:.0f} min").format(seconds / 60) if seconds < 5400 else tr("{0:.1f} h").format(seconds / 3600)
