"""Single keys for a review, which QGIS's own shortcuts would otherwise take."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from qgis.PyQt.QtCore import QEvent, QObject, Qt
from qgis.PyQt.QtGui import QKeySequence
from qgis.PyQt.QtWidgets import QWidget

SHIFT, CONTROL = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier


class Keys(QObject):
    def __init__(self, parent: QObject, actions: Mapping[str, Callable[[], object]]) -> None:
        """`actions` are by name, such as "A", "Shift+A" or "Esc"."""
        super().__init__(parent)
        self._actions = actions
        self._when: dict[QWidget, Callable[[], bool]] = {}

    def listen(self, widget: QWidget, when: Callable[[], bool]) -> None:
        self._when[widget] = when
        widget.installEventFilter(self)

    def close(self) -> None:
        while self._when:
            self._when.popitem()[0].removeEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() not in (QEvent.Type.KeyPress, QEvent.Type.ShortcutOverride) or not self._when[watched]():
            return False
        name = QKeySequence(event.key()).toString()
        # Some keyboards need Shift for a digit.
        shift = "Shift+" if event.modifiers() & SHIFT and not name.isdigit() else ""
        alt = "Alt+" if event.modifiers() & Qt.KeyboardModifier.AltModifier else ""
        action = self._actions.get(("Ctrl+" if event.modifiers() & CONTROL else "") + alt + shift + name)
        if action is None:
            return False
        event.accept()
        if event.type() == QEvent.Type.KeyPress:
            action()
        return True
