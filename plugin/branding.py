"""The plugin's icon and its translatable text."""

from __future__ import annotations

import gettext
from functools import cache
from pathlib import Path

from qgis.core import QgsApplication
from qgis.PyQt.QtGui import QIcon

ROOT = Path(__file__).resolve().parents[1]


def icon() -> QIcon:
    return QIcon(str(ROOT / "resources" / "icon.svg"))


def tr(text: str) -> str:
    return _catalogue().gettext(text)


@cache
def _catalogue() -> gettext.NullTranslations:
    return gettext.translation("ship_detector", ROOT / "resources" / "locale", [QgsApplication.locale()], fallback=True)
