import os
import resource
import subprocess
import sys

import numpy as np
import pytest
from osgeo import gdal
from PIL import Image

from ship_detector.engine.boxes import from_corners
from ship_detector.engine.cli import main
from ship_detector.engine.metrics import Comparison, Ranking
from ship_detector.engine.protocol import SHIP_COLOUR
from ship_detector.training.synthetic import ORIGIN, PIXEL_SIZE_M, draw_harbour
from support import ROOT, command, read_layer


def test_the_bundled_model_finds_the_synthetic_boats(harbour, tmp_path):
    run = command("detect", harbour, "--output", tmp_path / "a.gpkg")
    assert (run.returncode, run.stderr) == (0, "")
    ships = read_layer(tmp_path / "a.gpkg")
    outlines = (np.array([ship.shape.exterior.coords[:4] for ship in ships]) - ORIGIN) / PIXEL_SIZE_M * (1, -1)
    truth = draw_harbour()[1]
    boxes = (from_corners(outlines), np.ones(len(ships)), np.full(len(ships), ""))
    found = Comparison(*boxes, truth, np.zeros(len(truth), bool), np.full(len(truth), ""))
    assert Ranking([found]).score(0.5).f1 > 0.95
    assert main(["picture", str(harbour), str(tmp_path / "a.gpkg"), "--output", str(tmp_path / "a.png")]) == 0
    assert (np.asarray(Image.open(tmp_path / "a.png")) == SHIP_COLOUR).all(2).sum() > 100 * len(ships)
    for taken in (harbour, tmp_path / "a.png"):
        assert main(["picture", str(harbour), str(tmp_path / "a.gpkg"), "--output", str(taken)]) == 1


def test_onnx_runtime_keeps_no_device_id_and_no_reports(tmp_path):
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_"))}
    variables["HOME"] = str(tmp_path)
    subprocess.run([sys.executable, "-m", "engine", "doctor"], cwd=ROOT, env=variables, check=True)
    assert not list(tmp_path.rglob(".onnxruntime"))


@pytest.fixture(scope="module")
def bad(harbour, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bad")
    for name in ("cut.tif", "cut.jpg", "cut.png", "cut.jp2", "short.dat"):
        gdal.Translate(str(folder / name), str(harbour), options="-of ENVI" if ".dat" in name else "")
        content = (folder / name).read_bytes()
        (folder / name).write_bytes(content[: len(content) * 2 // 3])
    for name in ("text.tif", "text.onnx", "model.pt"):
        (folder / name).write_text("nothing of the kind")
    gdal.GetDriverByName("VRT").Create(str(folder / "huge.vrt"), 2_000_000, 2_000_000, 3)
    gdal.Translate(str(folder / "coarse.tif"), str(harbour), outputBounds=(3e5, 66e5, 63e4, 6372e3))
    gdal.Translate(str(folder / "gone.tif"), str(harbour))
    gdal.BuildVRT(str(folder / "mosaic.vrt"), [str(folder / "gone.tif")])
    (folder / "gone.tif").unlink()
    gdal.Translate(str(folder / "good.tif"), str(harbour))
    return folder


@pytest.mark.parametrize(
    ("words", "message"),
    [
        *((name, "Cannot read the raster") for name in ("cut.tif", "cut.jpg", "cut.png", "cut.jp2", "text.tif")),
        ("short.dat", "shorter than its header"),
        (f"good.tif --output {300 * 'x'}.gpkg", "too long"),
        ("absent.tif", "No such file"),
        ("mosaic.vrt", "gone.tif"),
        ("huge.vrt", "limit of 30 billion"),
        ("coarse.tif", "too coarse"),
        ("good.tif --model text.onnx", "Cannot load the model"),
        ("good.tif --model model.pt", "can run code"),
        ("good.tif --model absent", "no model at"),
        ("good.tif --bands 4,3,2", "no band 4"),
        ("good.tif --bands 1,2", "one band, or three"),
        ("good.tif --confidence 40", "from 0.01 to 1"),
        ("good.tif --pixel-size nan", "pixel size"),
        ("good.tif --extent -74,40,-73,41 --extent-crs EPSG:4326", "does not overlap"),
        ("good.tif --extent 1,2,3,4 --extent-crs nonsense", "EPSG:4326"),
        ("good.tif --output a.docx", "Cannot write '.docx'"),
        ("good.tif --output good.tif/a.gpkg", "Cannot keep"),
    ],
)
def test_bad_input_gets_one_line(words, message, bad, capfd, monkeypatch):
    monkeypatch.chdir(bad)
    assert main(["detect", "--output", "a.gpkg", *words.split()]) == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert message in line
    assert not list(bad.glob("a.*"))


@pytest.mark.parametrize("room", [20_000, 100_000, 135_000])
def test_running_out_of_room(room, harbour, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    run = command("detect", harbour, "--output", tmp_path / "a.gpkg", preexec_fn=limit)
    assert run.returncode == 1 and len(run.stderr.splitlines()) == 1 and "disk has room" in run.stderr
    assert not (tmp_path / "a.gpkg").exists()
    assert command("detect", harbour, "--output", tmp_path / "a.gpkg", "--resume").returncode == 0


@pytest.mark.parametrize(
    ("modules", "absent"),
    [
        ("engine.protocol, engine.cards, engine.errors, engine.training_jobs, engine.doctor", {"numpy", "osgeo"}),
        ("engine.review", {"shapely", "pyproj", "onnxruntime"}),
        ("engine.pipeline", {"torch", "qgis", "PyQt5"}),
        ("training, ship_detector.training.trainer, ship_detector.training.export, engine.search", {"osgeo", "qgis"}),
    ],
)
def test_imports_go_one_way(modules, absent):
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert not absent & set(loaded.split())
