"""Starting and stopping child processes alike on every system. Standard library only, so QGIS can import it."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

NO_WINDOW: int = getattr(subprocess, "CREATE_NO_WINDOW", 0)


def kill_tree(process: subprocess.Popen[Any]) -> None:
    """Of a process that was started in a new session. On Windows, a venv's Python is itself a launcher's child."""
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            words = [Path(os.environ["SYSTEMROOT"], "System32", "taskkill.exe"), "/T", "/F", "/PID", str(process.pid)]
            subprocess.run(words, capture_output=True, creationflags=NO_WINDOW)
        else:
            os.killpg(process.pid, signal.SIGKILL)
