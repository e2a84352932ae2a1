"""What the plugin keeps in the QGIS profile."""

from __future__ import annotations

import os
import sys
import zlib
from pathlib import Path

from qgis.core import QgsApplication

from .installer.environments import Environments
from .library import Library


def profile_folder(name: str) -> Path:
    return Path(QgsApplication.qgisSettingsDirPath()).absolute() / "ship_detector" / name


def panel_setting(name: str) -> str:
    return f"ship_detector/panel/{name}"


def user_models() -> Library:
    return Library(profile_folder("models"))


def environments() -> Environments:
    """Those of this QGIS, as another version may share the profile."""
    return Environments(profile_folder(f"python-{zlib.crc32(os.fsencode(sys.prefix)):08x}"))
