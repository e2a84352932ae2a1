"""Two small plots, in the colours of the theme, which a label is given and a bare widget is not."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence

from qgis.PyQt.QtCore import QPointF, QRectF, Qt
from qgis.PyQt.QtGui import QPainter, QPaintEvent, QPen, QPolygonF
from qgis.PyQt.QtWidgets import QLabel

from ..branding import tr

BINS_A_DECADE = 12
TICKS = (2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000)


class LengthHistogram(QLabel):
    """On a log scale, since a port has both dinghies and tankers."""

    def __init__(self) -> None:
        super().__init__(toolTip=tr("The lengths of the ships that are counted"))
        self.setFixedHeight(3 * self.fontMetrics().height())
        self.counts: Counter[int] = Counter()
        self._unit = ""

    def show_lengths(self, lengths: Sequence[float], unit: str) -> None:
        self.counts, self._unit = Counter(math.floor(_place(length)) for length in lengths), unit
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.counts:
            return
        first, last = min([*self.counts, _place(4)]) - 1, max([*self.counts, _place(400)]) + 2
        painter, text_px = QPainter(self), self.fontMetrics().height()
        step, floor, most = self.width() / (last - first), self.height() - text_px, max(self.counts.values())
        for place, count in self.counts.items():
            height = max(floor * count / most, 2)
            painter.fillRect(
                QRectF((place - first) * step, floor - height, step - 1, height), self.palette().highlight()
            )
        painter.drawLine(0, floor, self.width(), floor)
        ticks = [tick for tick in TICKS if first + 1 <= _place(tick) <= last - 2]
        for tick in ticks:
            box = QRectF((_place(tick) - first) * step - 40, floor, 80, text_px)
            painter.drawText(
                box, Qt.AlignmentFlag.AlignCenter, f"{tick} {self._unit}" if tick == ticks[-1] else str(tick)
            )


def _place(length: float) -> float:
    return BINS_A_DECADE * math.log10(max(length, 1))


class LossCurve(QLabel):
    def __init__(self) -> None:
        super().__init__(minimumHeight=110, visible=False)
        self.points: list[tuple[float, float]] = []

    def add(self, fraction: float, loss: float) -> None:
        if not self.points or fraction - self.points[-1][0] > 0.001:
            self.points.append((fraction, loss))
            self.show()
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        painter, area = QPainter(self), QRectF(self.rect()).adjusted(1, 1, -1, -1)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.fillRect(area, self.palette().base())
        if self.points:
            label = tr("Training loss: {0:.2f}").format(self.points[-1][1])
            painter.drawText(area.adjusted(6, 0, 0, -4), Qt.AlignmentFlag.AlignBottom, label)
            top = 1.08 * max(loss for _, loss in self.points) or 1
            painter.setPen(QPen(self.palette().highlight(), 2))
            line = [QPointF(area.width() * x, area.height() * (1 - loss / top)) for x, loss in self.points]
            painter.drawPolyline(QPolygonF(line))
