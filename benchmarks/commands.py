"""Running the project's commands as whole processes, as a user does."""

from __future__ import annotations

import os
import subprocess
import sys

ENVIRONMENT = dict(os.environ)  # before Ultralytics, once imported, limits every child to one thread


def run_module(module: str, *words: object) -> str:
    command = [sys.executable, "-m", module, *map(str, words)]
    return subprocess.run(command, check=True, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True).stdout
