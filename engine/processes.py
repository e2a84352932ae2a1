"""Starting and stopping child processes alike on every system. Standard library only, so QGIS can import it."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

NO_WINDOW: int = getattr(subprocess, "CREATE_NO_WINDOW", 0)


def start_logged(words: Sequence[str | Path], folder: Path, variables: Mapping[str, str]) -> subprocess.Popen[str]:
    """A Python, with all of its output as text on one pipe, and ready for `kill_tree`."""
    return subprocess.Popen(
        words,
        cwd=folder,
        env={**variables, "PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
        creationflags=NO_WINDOW,
    )


def kill_tree(process: subprocess.Popen[Any]) -> None:
    """On Windows, a venv's Python is itself a launcher's child."""
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            words = [Path(os.environ["SYSTEMROOT"], "System32", "taskkill.exe"), "/T", "/F", "/PID", str(process.pid)]
            subprocess.run(words, capture_output=True, creationflags=NO_WINDOW)
        else:
            os.killpg(process.pid, signal.SIGKILL)
