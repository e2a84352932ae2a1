"""Starts QGIS Desktop on a virtual screen, with a scenario."""

import argparse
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
    if sys.prefix != sys.base_prefix:  # the packages are in a venv, which QGIS's own Python does not see
        with (settings / "QGIS3.ini").open("a") as file:
            file.write(f"\n[ship_detector]\npython={sys.executable}\n")
    return os.environ | {
        "QT_QPA_PLATFORM": "offscreen",
        "QT_QPA_PLATFORM_PLUGIN_PATH": "",  # PyPI's OpenCV points it at a Qt of its own
        "DISPLAY": "",  # QGIS will not start with none set, even offscreen
        "QGIS_CUSTOM_CONFIG_PATH": str(folder),
        "QGIS_PLUGINPATH": str(ROOT / ".dev" / "plugins"),
        "XDG_CACHE_HOME": str(folder / "cache"),
        "no_proxy": "127.0.0.1",
    }


def run_scenario(script, folder, pictures=None, plugin_zip=None):
    """With a zip, the profile starts without the plugin."""
    environment = qgis_environment(folder) | {
        "QT_QPA_PLATFORM": "xcb",
        "PYTHONPATH": os.pathsep.join([str(HERE), os.environ.get("PYTHONPATH", "")]),
        "SCENARIO_FOLDER": str(folder),
        "SCENARIO_PYTHON": sys.executable,
        "SCENARIO_PICTURES": str(pictures.resolve()) if pictures else "",
    }
    if plugin_zip:
        environment["SCENARIO_ZIP"] = str(plugin_zip.resolve())
        del environment["QGIS_PLUGINPATH"]
        settings = folder / "profiles" / "default" / "QGIS" / "QGIS3.ini"
        settings.write_text(settings.read_text().replace("ship_detector=true", ""))
    words = ["Xvfb", "-displayfd", "1", "-screen", "0", "1366x768x24", "-nolisten", "tcp"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as screen:
        try:
            environment["DISPLAY"] = f":{screen.stdout.readline().strip()}"
            words = ["qgis", "--nologo", "--noversioncheck", "--code", HERE / script]
            qgis = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True)
        finally:
            screen.terminate()
    assert (folder / "seen.json").exists(), qgis.stderr[-4000:]
    seen = json.loads((folder / "seen.json").read_text())
    assert "exception" not in seen, seen["exception"]
    assert seen["finished"] and qgis.returncode == 0, qgis.stderr[-4000:]
    return seen


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario", type=Path)
    parser.add_argument("--pictures", type=Path, help="a folder for its screenshots")
    parser.add_argument("--zip", type=Path, help="a plugin for the scenario to install")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(run_scenario(given.scenario.resolve(), Path(scratch), given.pictures, given.zip), indent=1))
