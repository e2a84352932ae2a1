"""What a set-up will install."""

from __future__ import annotations

import platform
import sys
from dataclasses import dataclass

from ...engine.nvidia import Gpu, find_gpu
from ...engine.requirements import installed_version, lacking, requirements

RUNTIMES = {"cpu": "CPU", "gpu": "CUDA", "directml": "DirectML"}
# About the most that is downloaded, in MB. What QGIS already has is not.
DETECTION_MB = {"cpu": 150, "gpu": 2100, "directml": 160}
TRAINING_MB = {"cpu": 350, "gpu": 3500, "directml": 350}
# PyPI's torch is the CUDA build on Linux, and the CPU build on Windows.
TORCH_INDEX = "https://download.pytorch.org/whl/"
OTHER_TORCH = {("linux", False): "cpu", ("win32", True): "cu126"}
# Later ones on PyPI need CUDA 13, and so a driver of 580 or more.
CUDA_12_RUNTIME = "onnxruntime-gpu<1.27"
CUDA_12_TORCH = ["torch<2.11", "torchvision<0.26"]


@dataclass(frozen=True)
class Plan:
    runtime: str = "cpu"
    training: bool = False
    wheels: str = ""  # a folder to install from, in place of the network

    def requirements(self) -> list[str]:
        # QGIS's GDAL was compiled against this numpy, or one like it.
        version = installed_version("numpy")
        pins = (
            []
            if version is None
            else [f"numpy=={version}" if version and "numpy" not in lacking("base") else "numpy<2"]
        )
        if self.runtime == "gpu":
            pins += [CUDA_12_RUNTIME, *CUDA_12_TORCH * self.training]
        return [*pins, *requirements("base", self.runtime, *["train"] * self.training)]

    def megabytes(self) -> int:
        return DETECTION_MB[self.runtime] + TRAINING_MB[self.runtime] * self.training

    def torch_index(self) -> str | None:
        build = OTHER_TORCH.get((sys.platform, self.runtime == "gpu"))
        if build == "cu126" and (gpu := find_gpu()) and gpu.capability >= 10:
            build = "cu128"  # which has kernels for the RTX 50 series, and none for the GTX 10
        return TORCH_INDEX + build if build and self.training and not self.wheels else None


def possible_runtimes(gpu: Gpu | None, system: str = sys.platform, machine: str = platform.machine()) -> list[str]:
    """The one that suits this machine first."""
    if system == "darwin" or machine.lower() not in ("x86_64", "amd64"):
        return ["cpu"]
    usual = ["directml", "cpu"] if system == "win32" else ["cpu"]
    return ["gpu", *usual] if gpu and gpu.runs_cuda else [*usual, "gpu"]
