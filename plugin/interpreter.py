"""Which Python runs the worker: the one in a setting, the private environment, or QGIS's own."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from qgis.core import QgsProcessingException, QgsProjUtils, QgsSettings

from ..engine.requirements import lacking
from .branding import tr
from .profile import environments

SETTING = "ship_detector/python"
HOST_ONLY = ("PYTHONHOME", "PROJ_DATA", "PROJ_LIB", "GDAL_DATA", "GDAL_DRIVER_PATH")


def host_python() -> str:
    """QGIS's own. On Windows and macOS, sys.executable is QGIS itself."""
    name, prefix = "python{}.{}".format(*sys.version_info), Path(sys.prefix)
    places = [
        prefix / "python.exe",
        prefix / "bin" / name,
        prefix / "bin/python3",
        Path(sys.executable).with_name(name),
    ]
    for place in places:
        if place.is_file():
            return str(place)
    message = tr("QGIS's Python is not in {0}. Give the path of one that has GDAL in the QGIS setting {1}.")
    raise QgsProcessingException(message.format(prefix, SETTING))


def chosen_python() -> str:
    return str(QgsSettings().value(SETTING, "") or "")


def find_python() -> str:
    if chosen := chosen_python():
        if not Path(chosen).is_file():
            message = tr("There is no Python at {0}. Correct or clear the QGIS setting {1}.")
            raise QgsProcessingException(message.format(chosen, SETTING))
        return chosen
    return str(current[0]) if (current := environments().current()) else host_python()


def is_ready(training: bool = False) -> bool:
    """As far as can be told without starting it."""
    if chosen_python():
        return True
    if (current := environments().current()) is None:
        return not lacking("base", "cpu", *["train"] * training)
    return not training or current[1].training or not lacking("train")


def child_variables() -> dict[str, str]:
    # QGIS's PYTHONPATH would let its packages shadow those of another interpreter.
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    chosen = Path(chosen_python())
    if chosen.name and not _is_built_on_host(chosen):
        return {name: value for name, value in variables.items() if name not in HOST_ONLY}
    if sys.platform == "darwin":  # the application sets these for itself, and not in the environment
        variables.setdefault("PYTHONHOME", sys.base_prefix)
        for folder in QgsProjUtils.searchPaths():
            if Path(folder, "proj.db").exists():
                variables = {"PROJ_DATA": folder, "PROJ_LIB": folder, **variables}
    return variables


def _is_built_on_host(python: Path) -> bool:
    """Whether it is QGIS's own Python, or a venv made from that."""
    settings = python.parent.parent / "pyvenv.cfg"
    return str(Path(sys.prefix)) in (settings.read_text(errors="replace") if settings.exists() else str(python))
