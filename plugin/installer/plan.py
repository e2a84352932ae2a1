"""What a set-up will install."""

from __future__ import annotations

import platform
import sys
from dataclasses import dataclass

from ...engine.nvidia import Gpu
from ...engine.requirements import installed_version, requirements

RUNTIMES = {"cpu": "CPU", "gpu": "CUDA", "directml": "DirectML"}
# About the most that is downloaded, in MB. What QGIS already has is not.
DETECTION_MB = {"cpu": 150, "gpu": 2100, "directml": 160}
TRAINING_MB = {"cpu": 350, "gpu": 3500, "directml": 350}
# PyPI's torch is the CUDA build on Linux, and the CPU build on Windows.
TORCH_INDEX = "https://download.pytorch.org/whl/"
OTHER_TORCH = {("linux", False): "cpu", ("win32", True): "cu126"}


@dataclass(frozen=True)
class Plan:
    runtime: str = "cpu"
    training: bool = False
    wheels: str = ""  # a folder to install from, in place of the network

    def requirements(self) -> list[str]:
        # QGIS's GDAL was compiled against this numpy.
        pinned = [f"numpy=={version}"] if (version := installed_version("numpy")) else []
        return [*pinned, *requirements("base", self.runtime, *["train"] * self.training)]

    def megabytes(self) -> int:
        return DETECTION_MB[self.runtime] + TRAINING_MB[self.runtime] * self.training

    def torch_index(self) -> str | None:
        build = OTHER_TORCH.get((sys.platform, self.runtime == "gpu"))
        return TORCH_INDEX + build if build and self.training and not self.wheels else None


def possible_runtimes(gpu: Gpu | None, system: str = sys.platform, machine: str = platform.machine()) -> list[str]:
    """The one that suits this machine first."""
    if system == "darwin" or machine.lower() not in ("x86_64", "amd64"):
        return ["cpu"]
    usual = ["directml", "cpu"] if system == "win32" else ["cpu"]
    return ["gpu", *usual] if gpu and gpu.runs_cuda else [*usual, "gpu"]
