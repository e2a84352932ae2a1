"""Starts QGIS Desktop on a virtual screen, with a scenario. As a command, it takes the manual's pictures."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]


def qgis_environment(folder):
    settings = folder / "profiles" / "default" / "QGIS"
    settings.mkdir(parents=True, exist_ok=True)
    shutil.copy(ROOT / "resources" / "profile.ini", settings / "QGIS3.ini")
    return os.environ | {
        "QT_QPA_PLATFORM": "offscreen",
        "DISPLAY": "",  # QGIS will not start with none set, even offscreen
        "QGIS_CUSTOM_CONFIG_PATH": str(folder),
        "QGIS_PLUGINPATH": str(ROOT / ".dev" / "plugins"),
        "XDG_CACHE_HOME": str(folder / "cache"),
        "no_proxy": "127.0.0.1",
    }


def run_scenario(script, folder, **variables):
    environment = qgis_environment(folder) | {f"SCENARIO_{key.upper()}": str(v) for key, v in variables.items()}
    environment |= {"SCENARIO_FOLDER": str(folder), "SCENARIO_SCRIPTS": str(HERE), "QT_QPA_PLATFORM": "xcb"}
    words = ["Xvfb", "-displayfd", "1", "-screen", "0", "1366x768x24", "-nolisten", "tcp"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as screen:
        try:
            environment["DISPLAY"] = f":{screen.stdout.readline().strip()}"
            words = ["qgis", "--nologo", "--noversioncheck", "--code", script]
            qgis = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True, timeout=400)
        finally:
            screen.terminate()
    assert (folder / "seen.json").exists(), qgis.stderr[-4000:]
    seen = json.loads((folder / "seen.json").read_text())
    assert "exception" not in seen, seen["exception"]
    assert seen["finished"] and qgis.returncode == 0, qgis.stderr[-4000:]
    return seen


def run_whole_loop(folder, **variables):
    for name, options in (("harbour", []), ("large", ["--side", "5000"])):
        command = [sys.executable, "-m", "training.synthetic", folder / f"{name}.tif", *options]
        subprocess.run(command, cwd=ROOT, check=True)
    return run_scenario(HERE / "whole_loop.py", folder, **variables)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        run_whole_loop(Path(scratch), pictures=Path(sys.argv[1]).resolve())
