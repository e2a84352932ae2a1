"""What the NVIDIA driver says of this machine. Standard library only, so QGIS can import it."""

from __future__ import annotations

import shutil
import subprocess
from typing import NamedTuple

OLDEST_DRIVER = 525  # for CUDA 12


class Gpu(NamedTuple):
    name: str
    driver: str

    @property
    def runs_cuda(self) -> bool:
        return int(self.driver.partition(".")[0]) >= OLDEST_DRIVER


def find_gpu() -> Gpu | None:
    if not (tool := shutil.which("nvidia-smi")):
        return None
    words = [tool, "--query-gpu=name,driver_version", "--format=csv,noheader"]
    try:
        hidden = getattr(subprocess, "CREATE_NO_WINDOW", 0)
        answer = subprocess.run(words, capture_output=True, text=True, timeout=10, check=True, creationflags=hidden)
    except (OSError, subprocess.SubprocessError):  # the tool is there, and the driver is not loaded
        return None
    name, _, driver = answer.stdout.partition("\n")[0].rpartition(", ")
    return Gpu(name, driver) if driver.partition(".")[0].isdigit() else None
