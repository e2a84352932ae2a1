"""The plugin's icon and its translatable text."""

from __future__ import annotations

from pathlib import Path

from qgis.PyQt.QtCore import QCoreApplication
from qgis.PyQt.QtGui import QIcon

ROOT = Path(__file__).resolve().parents[1]


def icon() -> QIcon:
    return QIcon(str(ROOT / "resources" / "icon.svg"))


def tr(text: str) -> str:
    return str(QCoreApplication.translate("ShipDetector", text))
