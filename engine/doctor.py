"""What is installed, which device really runs the model, and a trial search. It must run with anything missing."""

from __future__ import annotations

import platform
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from .cards import BUNDLED, bundled_models
from .errors import ModelError, ShipDetectorError
from .nvidia import OLDEST_DRIVER, find_gpu
from .processes import NO_WINDOW
from .requirements import installed_version, lacking, package_of, requirements
from .version import VERSION

SAMPLE = BUNDLED.parent / "sample.tif"
SAMPLE_SHIPS = 80  # of its 91
REMEDY = "In QGIS, use Set up in the panel. With pip, install this package with the extra [cpu] or [gpu]."


def examine(say: Callable[[str], None], training: bool = False) -> bool:
    """Whether detection works, and with `training`, whether that can start too."""
    say(f"Ship Detector {VERSION}, on {platform.platform()}")
    say(f"Python {platform.python_version()}, at {sys.executable}")
    for title, parts in (("Packages", ("base",)), ("Training packages", ("train",))):
        versions = {name: installed_version(name) for name in map(package_of, requirements(*parts))}
        say(f"{title}: " + ", ".join(f"{name} {'missing' if v is None else v}" for name, v in versions.items()))
    say(f"Models: {', '.join(bundled_models())}")
    gpu = find_gpu()
    say(f"NVIDIA GPU: {gpu.name}, driver {gpu.driver}" if gpu else "NVIDIA GPU: none found, or it has no driver")
    if gpu and not gpu.runs_cuda:
        say(f"That driver is too old for CUDA 12. Update it to {OLDEST_DRIVER} or later.")
    if missing := lacking("base", "cpu"):
        say(f"Missing or too old: {', '.join(missing)}. {REMEDY}")
    try:
        _try_detection(say)
        if training:
            _try_training(say)
    except Exception as error:  # a broken library may raise anything
        say(f"Problem: {type(error).__name__}: {' '.join(str(error).split())[:300].rstrip('.')}. {remedy_for(error)}")
        return False
    return True


def remedy_for(error: Exception) -> str:
    name = (getattr(error, "name", None) or "").partition(".")[0]
    if isinstance(error, ShipDetectorError):
        return ""
    if name == "osgeo":
        return "Use a Python that has GDAL's bindings, such as QGIS's own, or a venv made with --system-site-packages."
    if "different Team IDs" in str(error):
        return "macOS lets QGIS's Python load no other packages. Name a conda Python in ship_detector/python."
    if re.search("DLL load failed|WinError 1114", str(error)):
        return "Install Microsoft's latest Visual C++ Redistributable, or name a conda Python in ship_detector/python."
    if "_gdal_array" in str(error) or "numpy.core" in str(error):
        return "GDAL was built for another numpy. Install the version of numpy that came with it."
    if name in ("torch", "torchvision", "ultralytics", "onnx", "safetensors", "matplotlib", "cv2", "yaml"):
        return "In QGIS, use Set up in the panel, and tick fine-tuning. With pip, install the extra [train]."
    return REMEDY


def _try_detection(say: Callable[[str], None]) -> None:
    import onnxruntime
    from osgeo import gdal, gdal_array  # noqa: F401 (it fails to load beside the wrong numpy)

    from .api import detect
    from .detectors.loaded import shared_detectors

    say(f"GDAL {gdal.__version__}")
    say(f"ONNX Runtime {onnxruntime.__version__}, built with: {', '.join(onnxruntime.get_available_providers())}")
    say(f"Device in use: {shared_detectors().get(None, 'auto').device}")
    with tempfile.TemporaryDirectory() as folder:
        started = time.monotonic()
        ships = detect(SAMPLE, Path(folder) / "ships.gpkg")
    if len(ships) < SAMPLE_SHIPS:
        raise ModelError(f"The test found {len(ships)} ships, not over {SAMPLE_SHIPS}. Try the CPU, and report this.")
    say(f"Test detection: {len(ships)} ships on a synthetic harbour, in {time.monotonic() - started:.1f} s")


def _try_training(say: Callable[[str], None]) -> None:
    words = [sys.executable, "-m", "training.readiness"]
    answer = subprocess.run(words, cwd=BUNDLED.parents[1], capture_output=True, text=True, creationflags=NO_WINDOW)
    if answer.returncode:
        raise ImportError(answer.stderr.strip().rpartition("\n")[2], name="torch")
    say(answer.stdout.strip())
