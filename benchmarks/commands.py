"""Running commands as whole processes, as a user does."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = dict(os.environ)  # before Ultralytics, once imported, limits every child to one thread
ENVIRONMENT.pop("PYTHONDONTWRITEBYTECODE", None)  # a user's Python compiles each module only once


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # at the peak; never less than this process had when it started that one


def run_module(module: str, *words: object) -> str:
    command = [sys.executable, "-m", module, *map(str, words)]
    return subprocess.run(command, check=True, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True).stdout


def start(words: Sequence[str | Path], **variables: str) -> subprocess.Popen[bytes]:
    quiet = subprocess.DEVNULL
    return subprocess.Popen(words, cwd=ROOT, env={**ENVIRONMENT, **variables}, stdout=quiet, stderr=quiet)


def cost(words: Sequence[str | Path], **variables: str) -> Cost:
    started = time.perf_counter()
    _, status, usage = os.wait4(start(words, **variables).pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(map(str, words))}")
    return Cost(time.perf_counter() - started, usage.ru_maxrss / 1024)


def detect(scene: Path) -> list[str | Path]:
    return [sys.executable, "-m", "engine", "detect", scene, "--output", scene.with_suffix(".gpkg"), "--overwrite"]
