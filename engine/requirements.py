"""The packages that each part needs, and which of them this Python lacks. Standard library only."""

from __future__ import annotations

import re
import site
import sys
from importlib import metadata
from importlib.machinery import PathFinder
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[1] / "resources" / "requirements"
# Some hosts install a package with no record of it, so it is looked for by its module.
MODULES = {"Pillow": "PIL", "python-dateutil": "dateutil", "Jinja2": "jinja2", "PyYAML": "yaml"}


def requirements(*parts: str) -> list[str]:
    lines = (line for part in parts for line in (FOLDER / f"{part}.txt").read_text().splitlines())
    return [line for line in lines if not line.startswith("#")]


def package_of(requirement: str) -> str:
    return re.split(r"[\[<>=]", requirement)[0]


def installed_version(package: str) -> str | None:
    """None if it is absent, and empty if its version is unknown."""
    # Not on all of sys.path: other plugins put packages there, which a child process will not see.
    homes = (sys.prefix, sys.base_prefix, site.getusersitepackages(), *site.getsitepackages())
    folders = [folder for folder in sys.path if folder.startswith(homes) and "plugins" not in Path(folder).parts]
    if PathFinder.find_spec(MODULES.get(package, package), folders) is None:
        return None
    return next((found.version or "" for found in metadata.distributions(name=package, path=folders)), "")


def lacking(*parts: str) -> list[str]:
    """The packages that are absent or too old."""

    def is_lacking(requirement: str) -> bool:
        version, least = installed_version(package_of(requirement)), re.split("[>=]=", requirement)[1].partition(",")[0]
        return version is None or (bool(version) and _numbers(version) < _numbers(least))

    return [package_of(each) for each in requirements(*parts) if is_lacking(each)]


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]
