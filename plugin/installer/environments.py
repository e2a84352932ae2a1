"""The private environments in a profile. A new one comes into use only once it has passed its test."""

from __future__ import annotations

import json
import os
import shutil
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

from .plan import Plan

RECORD = "current.json"
ABANDONED_SECONDS = 24 * 3600  # until then, another QGIS may still be building it


def python_in(folder: Path) -> Path:
    return folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


class Environments:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def current(self) -> tuple[Path, Plan] | None:
        """Its Python and what it holds; None too if QGIS or the plugin has changed so that it no longer fits."""
        try:
            record = json.loads((self.folder / RECORD).read_bytes())
            python, plan = python_in(self.folder / record["name"]), Plan(**record["plan"])
            return (python, plan) if python.is_file() and record["fits"] == _fit(plan) else None
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def new_folder(self) -> Path:
        self.folder.mkdir(parents=True, exist_ok=True)
        return Path(tempfile.mkdtemp(prefix="", dir=self.folder))

    def adopt(self, folder: Path, plan: Plan) -> None:
        replaced = self.current()
        (partial := folder / RECORD).write_text(
            json.dumps({"name": folder.name, "plan": asdict(plan), "fits": _fit(plan)})
        )
        partial.replace(self.folder / RECORD)
        for other in self.folder.iterdir():
            was_current = replaced and other in replaced[0].parents
            if other.is_dir() and other != folder and (was_current or _is_abandoned(other)):
                shutil.rmtree(other, ignore_errors=True)  # Windows keeps what is in use, until the next time


def _fit(plan: Plan) -> list[str]:
    return [sys.prefix, "{}.{}".format(*sys.version_info), *plan.requirements()]


def _is_abandoned(folder: Path) -> bool:
    return time.time() - folder.stat().st_mtime > ABANDONED_SECONDS
