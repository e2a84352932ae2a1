"""The zip, the wheel, and the manual's commands as someone who installed that wheel would run them."""

import configparser
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import zipfile

import pytest

from desktop.launch import qgis_environment, run_scenario
from ship_detector.engine.cards import bundled_models
from ship_detector.engine.console import Parser
from support import ROOT, read_layer

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SOURCES = {
    f"ship_detector/{path.relative_to(ROOT).as_posix()}"
    for pattern in ("engine/**/*.py", "plugin/**/*.py", "training/**/*.py", "resources/**/*.*", "metadata.txt")
    for path in ROOT.glob(pattern)
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [line for line in (line.partition("  #")[0].strip() for line in lines) if line]


@pytest.fixture(scope="module")
def plugin_zip(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, ROOT / ".ci" / "package.py", folder], check=True)
    return next(folder.glob("*.zip"))


def test_the_zip_keeps_the_repositorys_rules(plugin_zip):
    with zipfile.ZipFile(plugin_zip) as archive:
        names, metadata = set(archive.namelist()), configparser.ConfigParser()
        metadata.read_string(archive.read("ship_detector/metadata.txt").decode())
        cards = "".join(archive.read(name).decode() for name in names if name.endswith(".json"))
    assert plugin_zip.stat().st_size <= 25_000_000
    assert SOURCES | {"ship_detector/LICENSE", "ship_detector/__init__.py"} <= names
    assert all(name.startswith("ship_detector/") and not name.endswith((".pyc", ".so", ".dll")) for name in names)
    assert {"name", "qgisminimumversion", "description", "about", "version", "author"} <= set(metadata["general"])
    assert not re.search(r'"[0-9a-f]{16,}"', cards), "the repository's scan would take that for a secret"
    assert sum(path.stat().st_size for path in (ROOT / "resources" / "models").rglob("*.*")) < 20e6


def test_the_zip_installs_sets_up_and_detects(plugin_zip, tmp_path, monkeypatch):
    (tmp_path / "unused-1-py3-none-any.whl").touch()  # this QGIS has every package, so the folder need hold none
    monkeypatch.setenv("SCENARIO_WHEELS", str(tmp_path))
    seen = run_scenario("first_install.py", tmp_path, plugin_zip=plugin_zip)
    assert seen["cancelled"].startswith("Cancelled") and seen["set up"][0].startswith("The detector works")
    assert f"at {tmp_path}" in seen["diagnostics"] and seen["ships"] > 80


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The wheel, and the folder of commands of a venv that has it."""
    folder, ignored = (
        tmp_path_factory.mktemp("wheel"),
        shutil.ignore_patterns(".*", "runs", "build", "dist", "*.egg-info"),
    )
    shutil.copytree(ROOT, folder / "source", ignore=ignored)
    pip = ["-m", "pip", "--quiet", "--isolated"]
    building = ["wheel", "--no-index", "--no-deps", "--no-build-isolation", "./source"]
    subprocess.run([sys.executable, *pip, *building], cwd=folder, check=True)
    subprocess.run(
        [sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", folder / "venv"], check=True
    )
    wheel = next(folder.glob("*.whl"))
    subprocess.run([folder / "venv/bin/python", *pip, "install", "--no-index", f"{wheel}[cpu]"], check=True)
    return wheel, folder / "venv" / "bin"


def test_the_wheel_holds_every_module_and_model(installed):
    with zipfile.ZipFile(installed[0]) as wheel:
        assert set(wheel.namelist()) >= SOURCES
        metadata = wheel.read(next(name for name in wheel.namelist() if name.endswith("METADATA"))).decode()
    named = {
        extra
        for page in PAGES
        for extras in re.findall(r"\[([a-z,]+)\](?![(\w])", page.read_text())
        for extra in extras.split(",")
    }
    assert {"cpu", "gpu", "train"} <= named <= {*re.findall(r"Provides-Extra: (\w+)", metadata), "cuda", "cudnn"}


def test_the_tutorial_and_the_manuals_commands_work(installed, tmp_path):
    variables = qgis_environment(tmp_path) | {"PATH": f"{installed[1]}{os.pathsep}{os.environ['PATH']}"}

    def run(line):
        done = subprocess.run(["bash", "-c", line], cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"

    for line in commands(ROOT / "docs" / "tutorial.md"):
        run(re.sub(r"--minutes \d+", "--steps 1", line))
    assert len(read_layer(tmp_path / "tuned.gpkg")) > 80

    (tmp_path / "archive").mkdir()
    for name in ("port.tif", "other.tif", "archive/a.tif"):
        shutil.copy(tmp_path / "harbour.tif", tmp_path / name)
    with zipfile.ZipFile(tmp_path / "AIS_2020_06_30.zip", "w") as archive:
        ship = read_layer(tmp_path / "tuned.gpkg")[0].values
        archive.writestr(
            "day.csv", f"MMSI,BaseDateTime,LAT,LON\n257000001,2020-06-30T00:30:00,{ship['lat']},{ship['lon']}"
        )
    shutil.copy(tmp_path / "ships.gpkg", tmp_path / "reviewed.gpkg")
    for page in ("detecting", "ais", "troubleshooting"):
        for line in commands(ROOT / "docs" / f"{page}.md"):
            if not re.search("--scheduler|plugins enable", line):  # this profile has it enabled
                run(
                    f"rm -f {taken[2]}; {line}"
                    if (taken := re.search(r"(--output |OUTPUT=)(ships.\w+)", line))
                    else line
                )
    (tmp_path / "ships.gpkg").unlink()
    run(f"python -c {shlex.quote(blocks(ROOT / 'docs' / 'python.md', 'python')[0])}")


class ParsedError(Exception):
    pass


@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
def test_every_other_command_in_the_manual_is_one_that_exists(monkeypatch):
    """Those that train for minutes or hours are read by their own parsers, and stopped there."""

    def read_and_stop(parser, argv):
        read(parser, argv)
        raise ParsedError

    read, checked = Parser.read, 0
    monkeypatch.setattr(Parser, "read", read_and_stop)
    for line in (line for page in PAGES for line in commands(page)):
        line = line.replace("ship-detector ", "python -m engine ").replace("-m ship_detector.", "-m ")
        words = shlex.split(line.removeprefix(".dev/run "))
        if words[0] == "make":
            subprocess.run([*words, "--dry-run"], cwd=ROOT, check=True, capture_output=True)
        elif words[:2] == ["python", "-m"] and re.match(r"engine|training\.(?!synthetic)", words[2]):
            monkeypatch.setattr(sys, "argv", words[2:])
            with pytest.raises(ParsedError):
                runpy.run_module(f"ship_detector.{words[2]}", run_name="__main__")
            checked += 1
    assert checked > 20


def test_the_manuals_links_lead_somewhere():
    for page in PAGES:
        for file, section in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if section else []
            assert not section or section in [
                re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles
            ]
    assert all(name in (ROOT / "docs" / "models.md").read_text() for name in bundled_models())
