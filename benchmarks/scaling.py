"""How time and memory grow with the scene, what Processing adds, and how fast a run stops.

    python -m benchmarks.scaling [--megapixels 60] [--striped]

Every figure is of a whole process with default settings, on the synthetic harbour repeated.
"""

from __future__ import annotations

import argparse
import math
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def build_scene(folder: Path, megapixels: float, striped: bool) -> Path:
    """In a child, because the peak memory reported for a process includes that of its parent."""
    path, options = folder / f"{megapixels:g}.tif", ["--side", str(round(math.sqrt(megapixels * 1e6)))]
    cost([sys.executable, "-m", "training.synthetic", path, *options, *["--striped"] * striped], folder)
    return path


def start(words: list[str | Path], folder: Path) -> subprocess.Popen[bytes]:
    environment = {**os.environ, "QT_QPA_PLATFORM": "offscreen", "QGIS_CUSTOM_CONFIG_PATH": str(folder)}
    return subprocess.Popen(words, cwd=ROOT, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def cost(words: list[str | Path], folder: Path) -> Cost:
    started = time.perf_counter()
    _, status, usage = os.wait4(start(words, folder).pid, 0)
    if status:
        sys.exit(f"Failed: {words}")
    return Cost(time.perf_counter() - started, usage.ru_maxrss / 1024)


def detect(scene: Path) -> list[str | Path]:
    return [sys.executable, "-m", "engine", "detect", scene, "--output", scene.with_suffix(".gpkg"), "--overwrite"]


def processing(scene: Path) -> list[str | Path]:
    return ["qgis_process", "run", "shipdetector:detect", "--", f"INPUT={scene}", f"OUTPUT={scene}.gpkg"]


def seconds_to_stop(scene: Path, after_seconds: float) -> float:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would pass on "ignore"
    process = start(detect(scene), scene.parent)
    time.sleep(after_seconds)
    asked = time.perf_counter()
    process.send_signal(signal.SIGINT)
    process.wait()
    return time.perf_counter() - asked


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megapixels", type=float, default=60, help="of the middle scene; the large one has ten times")
    parser.add_argument("--striped", action="store_true", help="untiled files")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, sizes = Path(name), (1, arguments.megapixels, 10 * arguments.megapixels)
        (settings := folder / "profiles" / "default" / "QGIS").mkdir(parents=True)
        shutil.copy(ROOT / "resources" / "profile.ini", settings / "QGIS3.ini")
        scenes = [build_scene(folder, size, arguments.striped) for size in sizes]
        costs = [cost(detect(scene), folder) for scene in scenes]
        for size, (seconds, megabytes) in zip(sizes, costs):
            print(f"{size:g} Mpx: {seconds:.1f} s, {megabytes:.0f} MB")
        print("Ten times the scene: {:.2f}x the time, {:.2f}x the memory".format(*(b / a for a, b in zip(*costs[1:]))))
        for size, scene, direct in list(zip(sizes, scenes, costs))[:2]:
            ratio = cost(processing(scene), folder).seconds / direct.seconds
            print(f"qgis_process at {size:g} Mpx, QGIS's start included: {ratio:.2f}x the command line")
        print(f"Slowest of three stops: {max(seconds_to_stop(scenes[1], after) for after in (1, 2.3, 3.6)):.2f} s")


if __name__ == "__main__":
    main()
