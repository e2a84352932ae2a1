"""Which Python runs the worker."""

from __future__ import annotations

import sys
from pathlib import Path

from qgis.core import QgsProcessingException, QgsSettings

from .branding import tr

SETTING = "ship_detector/python"


def find_python() -> str:
    # On Windows and macOS, sys.executable is QGIS itself.
    prefix = Path(sys.prefix)
    candidates = [
        prefix / "python.exe",
        prefix / "bin" / "python{}.{}".format(*sys.version_info),
        prefix / "bin/python3",
    ]
    if chosen := QgsSettings().value(SETTING, ""):
        candidates = [Path(chosen)]
    for candidate in candidates:
        if candidate.is_file():
            return str(candidate)
    message = tr("There is no Python at {0}. Give the path of one in the QGIS setting {1}.")
    raise QgsProcessingException(message.format(candidates[-1], SETTING))
