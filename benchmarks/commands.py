"""Running the project's commands as whole processes, as a user does."""

from __future__ import annotations

import subprocess
import sys


def run_module(module: str, *words: object) -> str:
    command = [sys.executable, "-m", module, *map(str, words)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
