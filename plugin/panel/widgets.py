"""Small parts that every tab uses."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from qgis.core import QgsApplication, QgsSettings
from qgis.gui import QgsMapLayerComboBox
from qgis.PyQt.QtCore import Qt, QTimer
from qgis.PyQt.QtWidgets import QBoxLayout, QComboBox, QHBoxLayout, QLabel, QLayout, QPushButton, QVBoxLayout, QWidget

from ..profile import panel_setting

ALERT_STYLE = "background: #fff3cd; color: #4d3b00; border: 1px solid #e0b400; border-radius: 3px; padding: 6px"
BOLD = "font-weight: bold"


class Text(QLabel):
    """Plain, because file, layer and class names are shown in it; and hidden while it is empty."""

    def __init__(self, style: str = "") -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText, wordWrap=True, styleSheet=style, minimumWidth=1)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.hide()

    def say(self, text: str = "") -> None:
        self.setText(text)
        self.setVisible(bool(text))

    def add(self, text: str) -> None:
        if text not in self.text():
            self.say(f"{self.text()}\n\n{text}".strip())


def button(label: str, theme_icon: str, action: Callable[[], object], tip: str = "") -> QPushButton:
    result = QPushButton(QgsApplication.getThemeIcon(theme_icon), label, toolTip=tip)
    result.clicked.connect(lambda: action())
    return result


def narrow(box: QComboBox) -> Any:
    """So that a long name does not widen the dock."""
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setMinimumContentsLength(6)
    return box


def layer_box(kind: Any) -> QgsMapLayerComboBox:
    box = narrow(QgsMapLayerComboBox())
    box.setFilters(kind)
    return box


def row(*parts: QWidget | QLayout) -> QHBoxLayout:
    return _filled(QHBoxLayout(), parts)


def column(parent: QWidget, *parts: QWidget | QLayout, margin: int = 6) -> QVBoxLayout:
    layout = _filled(QVBoxLayout(parent), parts)
    layout.setContentsMargins(margin, margin, margin, margin)
    return layout


def _filled(layout: QBoxLayout, parts: tuple[QWidget | QLayout, ...]) -> Any:
    for part in parts:
        layout.addLayout(part) if isinstance(part, QLayout) else layout.addWidget(part)
    return layout


def once_settled(parent: QWidget, milliseconds: int, action: Callable[[], object]) -> QTimer:
    """Each `start()` puts the action off again."""
    timer = QTimer(parent, singleShot=True, interval=milliseconds)
    timer.timeout.connect(action)
    return timer


def remember(name: str, signal: Any, restore: Callable[[Any], object], kind: type) -> None:
    """Keep the value that a widget's signal gives from one session to the next."""
    key = panel_setting(name)
    if QgsSettings().contains(key):
        restore(QgsSettings().value(key, type=kind))
    signal.connect(lambda value: QgsSettings().setValue(key, value))
