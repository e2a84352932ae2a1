"""The ships of a result as a list of chips."""

from __future__ import annotations

import math
from collections.abc import Callable

from qgis.PyQt.QtCore import QAbstractListModel, QModelIndex, QRect, QRectF, QSize, Qt
from qgis.PyQt.QtGui import QColor, QPainter, QPen
from qgis.PyQt.QtWidgets import QAbstractItemView, QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from ...engine.protocol import PLAIN_CLASS
from ...engine.review import Ship
from ..branding import tr
from ..review.result import ShipResult
from ..styles import COLOURS, status_names
from .chips import CHIP, Chips

MARGIN = 3
SIGNS = {"accepted": "✓", "rejected": "✗", "added": "+"}  # so that colour is not the only sign
DOUBT, LENGTH, POSITION = range(3)


def _order(ships: list[Ship], order: int) -> Callable[[Ship], object]:
    if order == DOUBT:
        return lambda ship: ship.confidence or 2
    if order == LENGTH:
        return lambda ship: -(ship.length_m or ship.length_px or 0)
    # To and fro in bands, so that the next ship is always near.
    tops = [ship.top for ship in ships]
    highest = max(tops, default=0)
    band = (highest - min(tops, default=0)) / max(math.sqrt(len(ships) / 4), 1) or 1

    def along_bands(ship: Ship) -> tuple[int, float]:
        number = int((highest - ship.top) / band)
        return number, -ship.left if number % 2 else ship.left

    return along_bands


class ShipList(QAbstractListModel):
    def __init__(self) -> None:
        super().__init__()
        self.fids: list[int] = []
        self.rows: dict[int, int] = {}

    def arrange(self, ships: list[Ship], order: int) -> None:
        self.beginResetModel()
        self.fids = [ship.fid for ship in sorted(ships, key=_order(ships, order))]  # type: ignore[arg-type]
        self.rows = {fid: row for row, fid in enumerate(self.fids)}
        self.endResetModel()

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.fids)

    def data(self, index: QModelIndex, role: int = 0) -> None:
        """The delegate draws from the result itself."""


class Gallery(QListView):
    def __init__(self) -> None:
        super().__init__(flow=QListView.Flow.LeftToRight, isWrapping=True, uniformItemSizes=True)
        self.result: ShipResult | None = None
        self.chips: Chips | None = None
        self.list, self._delegate = ShipList(), ChipDelegate(self)
        self.setModel(self.list)
        self.setItemDelegate(self._delegate)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setMinimumHeight(CHIP.height() + 40)
        self.setAccessibleName(tr("Ships"))

    def open(self, result: ShipResult | None) -> None:
        if self.chips:
            self.chips.close()
        self.result, self.chips = result, result and Chips(result, self.devicePixelRatioF())
        self.list.arrange([], DOUBT)
        if self.chips:
            self.chips.ready.connect(self.redraw)

    def redraw(self) -> None:
        self.viewport().update()

    def current(self) -> int | None:
        return self.list.fids[self.currentIndex().row()] if self.currentIndex().isValid() else None

    def selected(self) -> list[int]:
        spans = self.selectionModel().selection()
        chosen = [fid for span in spans for fid in self.list.fids[span.top() : span.bottom() + 1]]
        return chosen or ([] if (current := self.current()) is None else [current])

    def go_to(self, fid: int | None) -> None:
        if fid in self.list.rows:
            index = self.list.index(self.list.rows[fid])
            self.selectionModel().setCurrentIndex(index, self.selectionModel().SelectionFlag.ClearAndSelect)
            self.scrollTo(index)


class ChipDelegate(QStyledItemDelegate):
    def __init__(self, gallery: Gallery) -> None:
        super().__init__(gallery)
        self._gallery = gallery

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex) -> QSize:
        return CHIP + QSize(2 * MARGIN, 2 * MARGIN + option.fontMetrics.height())

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex) -> None:
        gallery = self._gallery
        ship = gallery.result and gallery.result.ships.get(gallery.list.fids[index.row()])
        if not (ship and gallery.chips):
            return
        selected, colour = (
            option.state & QStyle.StateFlag.State_Selected,
            QColor(COLOURS.get(ship.status or "", COLOURS["added"])),
        )
        place = QRect(option.rect.left() + MARGIN, option.rect.top() + MARGIN, CHIP.width(), CHIP.height())
        painter.save()
        painter.fillRect(option.rect, option.palette.highlight() if selected else option.palette.base())
        painter.fillRect(place, QColor(40, 40, 40))
        if chip := gallery.chips.get(ship.fid):
            painter.setOpacity(0.4 if ship.status == "rejected" else 1)
            painter.drawImage(QRectF(place), chip[0])
            painter.setOpacity(1)
            painter.setPen(QPen(colour, 1))
            painter.drawRect(chip[1].translated(place.left(), place.top()))
        if sign := SIGNS.get(ship.status or ""):
            badge = QRect(place.left(), place.top(), *[option.fontMetrics.height()] * 2)
            painter.fillRect(badge, colour)
            painter.setPen(Qt.GlobalColor.black)
            painter.drawText(badge, Qt.AlignmentFlag.AlignCenter, sign)
        painter.setPen((option.palette.highlightedText() if selected else option.palette.text()).color())
        caption = option.fontMetrics.elidedText(_caption(ship), Qt.TextElideMode.ElideRight, place.width())
        painter.drawText(place.left(), place.bottom() + 1 + option.fontMetrics.ascent(), caption)
        painter.restore()


def _caption(ship: Ship) -> str:
    length = tr("{0:.0f} m").format(ship.length_m) if ship.length_m else tr("{0:.0f} px").format(ship.length_px or 0)
    score = status_names()["added"] if ship.confidence is None else f"{ship.confidence:.2f}"
    return " · ".join([length, score, *([] if ship.kind in (None, PLAIN_CLASS) else [str(ship.kind)])])
