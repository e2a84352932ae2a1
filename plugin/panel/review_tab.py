"""The Review tab: go through the ships, and decide on each with one key."""

from __future__ import annotations

from functools import partial

from qgis.core import QgsProject
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import QEvent
from qgis.PyQt.QtWidgets import QComboBox, QWidget

from ...engine.review import ACCEPTED, REJECTED
from ..branding import tr
from ..review.hull import Hull
from ..review.result import ShipResult
from .gallery import Gallery
from .keys import Keys
from .review_map import ReviewMap
from .widgets import Text, button, column, narrow, remember, row


class ReviewTab(QWidget):
    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__(enabled=False)
        self.result: ShipResult | None = None
        self.map, self.gallery, self.hint = ReviewMap(canvas), Gallery(), Text()
        self._panning, self._stale = True, True
        self.order = narrow(QComboBox())
        self.order.addItems([tr("Least sure first"), tr("Longest first"), tr("By position")])
        self.classes = narrow(QComboBox(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert))
        self.classes.setToolTip(tr("Type a class and press Enter (C), or press its number in this list (1-9)"))
        self.classes.lineEdit().setPlaceholderText(tr("Class (C)"))
        self._make_buttons()
        rows = row(self.accept, self.reject, self.undo), row(self.draw, self.accept_view), self.mark
        column(self, row(self.order, self.classes), self.gallery, *rows, self.hint).setSpacing(3)
        self._connect(canvas)
        self.open(None)

    def open(self, result: ShipResult | None) -> None:
        self.map.leave()
        self.result, self._stale = result, True
        self.gallery.open(result)
        self.classes.clear()
        self.setEnabled(result is not None)
        self._show_hint()
        if result:
            result.reloaded.connect(self._arrange)
            result.changed.connect(self._show_change)
            result.reshaped.connect(self._redraw_chips)
            if self.isVisible():
                self._enter()

    def showEvent(self, event: QEvent) -> None:
        if not event.spontaneous():
            self._enter()

    def hideEvent(self, event: QEvent) -> None:
        if not event.spontaneous():
            self.map.leave()

    def shut_down(self) -> None:
        self.open(None)
        self._keys.close()
        QgsProject.instance().layersAdded.disconnect(self._redraw_chips)
        for item in (self.map.done, self.map.tool.outline, self.map.tool.grips):
            self.map.canvas.scene().removeItem(item)
        self.map.tool.deleteLater()

    def _make_buttons(self) -> None:
        many = tr("Select several with Shift or Ctrl, or all with Ctrl+A")
        self.accept = button(tr("Accept (A)"), "/mIconSuccess.svg", partial(self._decide, ACCEPTED), many)
        self.reject = button(tr("Reject (R)"), "/mTaskCancel.svg", partial(self._decide, REJECTED), many)
        self.undo = button(tr("Undo (Z)"), "/mActionUndo.svg", self._undo)
        tip = tr("Click a missed ship's bow, its stern, then its side")
        self.draw = button(tr("Draw ship (D)"), "/mActionCapturePolygon.svg", self._toggle_drawing, tip)
        self.draw.setCheckable(True)
        tip = tr("Accept every unreviewed ship on the map's current view")
        self.accept_view = button(tr("Accept view (V)"), "/mActionSelectAll.svg", self._accept_view, tip)
        tip = tr("Says that no ship here lacks a box, so that fine-tuning may learn the rest as background")
        self.mark = button(tr("Mark this view as fully reviewed (M)"), "/mActionMapIdentification.svg", self._mark, tip)

    def _connect(self, canvas: QgsMapCanvas) -> None:
        buttons = {"A": self.accept, "R": self.reject, "Del": self.reject, "Z": self.undo, "Ctrl+Z": self.undo}
        buttons.update(D=self.draw, V=self.accept_view, M=self.mark)
        actions = {key: each.click for key, each in buttons.items()}
        actions.update({key: partial(self._step, 1) for key in ("N", "Right")})
        actions.update({key: partial(self._step, -1) for key in ("P", "Left")})
        actions.update({str(number): partial(self._classify_as_listed, number - 1) for number in range(1, 10)})
        actions.update(C=self._type_class, O=self._next_order, U=self._advance, Esc=self._escape)
        self._keys = Keys(self, actions)
        self._keys.listen(self.gallery, lambda: True)
        self._keys.listen(canvas, self.map.tool.isActive)
        for each in set(buttons.values()):
            each.setFocusProxy(self.gallery)
        remember("order", self.order.currentIndexChanged[int], self.order.setCurrentIndex, int)
        self.order.currentIndexChanged.connect(self._reorder)
        self.classes.lineEdit().returnPressed.connect(self._classify_as_typed)
        self.classes.view().pressed.connect(lambda index: self._classify_as_listed(index.row()))
        self.gallery.selectionModel().currentChanged.connect(self._show_current)
        self.gallery.pressed.connect(self.map.take_tool)
        self.map.tool.picked.connect(self._pick)
        self.map.tool.drawn.connect(self._add)
        self.map.tool.reshaped.connect(self._reshape)
        self.map.tool.stepped.connect(self._show_hint)
        QgsProject.instance().layersAdded.connect(self._redraw_chips)

    def _enter(self) -> None:
        if self.result:
            self.map.enter(self.result)
            self._arrange() if self._stale else self._pick(self.gallery.current())
            self.gallery.setFocus()

    def _arrange(self) -> None:
        """The order holds while ships are decided on, so that none jumps away."""
        self._stale = not self.isVisible()
        if not self.result or self._stale:
            return
        current, ships = self.gallery.current(), self.result.ships
        self.gallery.list.arrange(list(ships.values()), self.order.currentIndex())
        self._pick(current if current in ships else self._next_unreviewed())
        self.map.show_reviewed()
        self._show_change()

    def _reorder(self) -> None:
        self.gallery.selectionModel().clear()
        self._arrange()
        self.map.show_ship(self.gallery.current(), pan=True)
        self.gallery.setFocus()

    def _next_order(self) -> None:
        self.order.setCurrentIndex((self.order.currentIndex() + 1) % self.order.count())

    def _show_change(self) -> None:
        if self.result:
            listed = [self.classes.itemText(index) for index in range(self.classes.count())]
            # New ones go last, so that each keeps its number.
            self.classes.addItems([name for name in self.result.classes() if name not in listed])
            self.classes.setCurrentIndex(-1)
            self.undo.setEnabled(self.result.can_undo)
            self.gallery.redraw()
            self._show_hint()

    def _show_current(self) -> None:
        self.map.show_ship(self.gallery.current(), self._panning)

    def _show_hint(self) -> None:
        clicks, ships = self.map.tool.clicks, self.result.ships if self.result else {}
        ship = ships.get(self.gallery.current() or 0) or next(iter(ships.values()), None)  # a hidden gallery lags
        self.draw.setChecked(clicks is not None)
        if not self.result:
            self.hint.say(tr("Detect ships first, or add a result to the project."))
        elif clicks is not None:
            self.hint.say((tr("Click the bow."), tr("Click the stern."), tr("Click the ship's side."))[clicks])
        elif ship and not self.result.imagery(ship.source):
            self.hint.say(tr("Add the imagery to the project to see the ships."))
        else:
            self.hint.say(tr("← → to step. Drag the white box to fix it."))

    def _redraw_chips(self) -> None:
        if self.gallery.chips:
            self.gallery.chips.forget()
            self.gallery.redraw()

    def _pick(self, fid: int | None) -> None:
        """Make it the ship at hand, and leave the map where it is."""
        self._panning = False
        self.gallery.go_to(fid)
        self._show_current()
        self._panning = True

    def _step(self, by: int) -> None:
        if fids := self.gallery.list.fids:
            self.gallery.go_to(fids[min(max(self.gallery.currentIndex().row() + by, 0), len(fids) - 1)])

    def _next_unreviewed(self) -> int | None:
        fids, start = self.gallery.list.fids, self.gallery.currentIndex().row() + 1
        ships = self.result.ships if self.result else {}
        return next((fid for fid in fids[start:] + fids[:start] if ships[fid].status == "unreviewed"), None)

    def _advance(self) -> None:
        self.gallery.go_to(self._next_unreviewed())

    def _decide(self, status: str) -> None:
        if self.result and self.result.decide(self.gallery.selected(), status):
            self._advance()

    def _type_class(self) -> None:
        self.classes.setFocus()
        self.classes.lineEdit().selectAll()

    def _classify_as_typed(self) -> None:
        self._classify(" ".join(self.classes.currentText().split()))

    def _classify_as_listed(self, index: int) -> None:
        self._classify(self.classes.itemText(index))

    def _classify(self, name: str) -> None:
        self.gallery.setFocus()
        if name and self.result and self.result.classify(self.gallery.selected(), name):
            self._advance()

    def _undo(self) -> None:
        if self.result and (fids := self.result.undo()):
            if self.gallery.chips and len(fids) == 1:
                self.gallery.chips.forget(fids[0])
            self.gallery.go_to(fids[0])
            self.map.show_ship(self.gallery.current(), pan=False)

    def _toggle_drawing(self) -> None:
        drawing = self.map.tool.clicks is None
        self.map.take_tool()
        self.map.tool.set_drawing(drawing)

    def _escape(self) -> None:
        self.map.tool.set_drawing(False)

    def _add(self, hull: Hull) -> None:
        if self.result:
            self._pick(self.result.add(hull))

    def _reshape(self, hull: Hull) -> None:
        if self.result and self.gallery.chips and (fid := self.gallery.current()) is not None:
            self.result.reshape(fid, hull)
            self.gallery.chips.forget(fid)
            self._pick(fid)

    def _unreviewed_in_view(self) -> list[int]:
        if not (self.result and (view := self.map.view())):
            return []
        return [fid for fid in self.result.within(view) if self.result.ships[fid].status == "unreviewed"]

    def _accept_view(self) -> None:
        if self.result and self.result.decide(fids := self._unreviewed_in_view(), ACCEPTED):
            self.hint.say(tr("Ships accepted: {0:,}").format(len(fids)))

    def _mark(self) -> None:
        if self.result and (view := self.map.view()) and self.result.mark_reviewed(view):
            left = len(self._unreviewed_in_view())
            warning = tr("Marked. Unreviewed boxes here, which teach nothing until decided: {0:,}").format(left)
            self.hint.say(warning if left else tr("Marked as fully reviewed."))
