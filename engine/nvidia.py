"""What the NVIDIA driver says of this machine. Standard library only, so QGIS can import it."""

from __future__ import annotations

import re
import shutil
import subprocess
from contextlib import suppress
from typing import NamedTuple

from .processes import NO_WINDOW

OLDEST_DRIVER = 525  # for CUDA 12


class Gpu(NamedTuple):
    name: str
    driver: str
    capability: float = 0

    @property
    def runs_cuda(self) -> bool:
        return int(self.driver.partition(".")[0]) >= OLDEST_DRIVER


def find_gpu() -> Gpu | None:
    if not (tool := shutil.which("nvidia-smi")):
        return None
    # A driver from before 510 refuses the whole query if it asks for the capability.
    for fields in ("name,driver_version,compute_cap", "name,driver_version"):
        words = [tool, f"--query-gpu={fields}", "--format=csv,noheader"]
        with suppress(OSError, subprocess.SubprocessError):  # the tool may be there, and the driver not loaded
            answer = subprocess.run(
                words, capture_output=True, text=True, timeout=10, check=True, creationflags=NO_WINDOW
            )
            if found := re.match(r"(.*?), (\d+\.[\d.]+)(?:, (\d+\.\d+))?", answer.stdout):
                return Gpu(found[1], found[2], float(found[3] or 0))
    return None
