"""The commands that tune, score and compare models."""

import json
import subprocess
import sys
import time

import numpy as np
import pytest
import shapely
from osgeo import gdal
from PIL import Image

from ship_detector.engine.boxes import corners, from_corners, polygons
from ship_detector.engine.cards import locate_model
from ship_detector.engine.detectors.onnx import OnnxDetector
from ship_detector.engine.errors import ShipDetectorError
from ship_detector.engine.training_jobs import Labelled, Pair
from ship_detector.training import ablate, evaluate, finetune, search
from ship_detector.training.datasets import read_labelled
from ship_detector.training.scoring import search_scenes
from ship_detector.training.synthetic import draw_harbour
from support import ROOT, Outcome, layer_metadata, on_map, paint, write_layer, write_raster

SHIPS = np.array([[30 + 55 * (index % 8), 30 + 50 * (index // 8), 30, 8, index] for index in range(48)], float)
SIZE = (448, 320)


def run(module, *words):
    return module.main(list(map(str, words)))


def port(folder, ships=SHIPS, pixels=None, **columns):
    raster = write_raster(folder / "port.tif", paint(ships, SIZE) if pixels is None else pixels)
    return "--raster", raster, "--labels", write_layer(folder / "labels.gpkg", on_map(polygons(ships)), **columns)


def write_dota(folder, shift=0):
    for part in ("images", "labelTxt"):
        (folder / part).mkdir(parents=True)
    ships = SHIPS[:16] + np.array([0, shift, 0, 0, 0])
    Image.fromarray(paint(ships, (448, 128))).save(folder / "images" / "port_1.png")
    np.savetxt(folder / "labelTxt" / "port_1.txt", corners(ships).reshape(-1, 8), "%.1f " * 8 + "ship 0")
    return folder


def test_a_tuned_model_is_whole_safe_to_share_and_sees_what_it_was_shown(tmp_path, capsys):
    pixels = np.dstack([paint([], SIZE), paint(SHIPS * (1, 1, 0.5, 0.25, 1), SIZE)[..., 0]]).astype(np.uint16) * 8
    data = port(tmp_path, SHIPS * (1, 1, 0.5, 0.25, 1), pixels, **{"class": ["<script>tug", "渡轮"] * 24})
    run(finetune, *data, "--bands", 4, "--stretch", "0,2047", "--steps", 1, "--output", tmp_path / "mine")
    said = capsys.readouterr()
    assert "48 ships used" in said.out and "Dilution: P2 (stride 4) 50%" in said.out and "too small to tell" in said.err
    names = {path.name for path in (tmp_path / "mine").iterdir()}
    assert names == {
        "card.json",
        "model.onnx",
        "model.safetensors",
        "report.html",
        *locate_model(str(tmp_path / "mine"))[1].parts,
    }
    assert not any(tmp_path.name.encode() in (tmp_path / "mine" / name).read_bytes() for name in names)

    card = locate_model(str(tmp_path / "mine"))[1]
    assert (card.classes, card.magnification, card.training["base"]) == (("<script>tug", "渡轮"), 2, "lim-yolo-n")
    assert "Non-commercial" in card.licence and card.scores["before"]["ships"] == card.scores["after"]["ships"] > 0
    page = (tmp_path / "mine" / "report.html").read_text()
    assert "<script>" not in page and "&lt;script&gt;tug" in page and "data:image/jpeg" in page

    assert Outcome(data[1], tmp_path / "a.gpkg", model=str(tmp_path / "mine")).ok
    used = layer_metadata(tmp_path / "a.gpkg")
    assert (used["bands"][0], used["stretch"][:9], used["scales"][:2]) == ("4", "0 to 2047", "2,")
    other = Outcome(write_raster(tmp_path / "b.tif", paint([])), tmp_path / "b.gpkg", model=str(tmp_path / "mine"))
    assert other.ok and "not used on this one" in other.warnings
    with pytest.raises(ShipDetectorError, match="already holds"):
        run(finetune, *data, "--steps", 1, "--output", tmp_path / "mine")


def test_a_killed_run_carries_on(tmp_path, capsys):
    words = [*port(tmp_path), "--base", "lim-yolo-n@0.25", "--output", tmp_path / "mine"]
    checkpoint = tmp_path / "mine" / "training.incomplete" / "checkpoint.safetensors"
    with subprocess.Popen([sys.executable, "-m", "training.finetune", *map(str, words)], cwd=ROOT) as child:
        while not checkpoint.exists() and child.poll() is None:
            time.sleep(0.1)
        child.kill()
    with pytest.raises(ShipDetectorError, match="other imagery, labels or settings"):
        run(finetune, *words, "--seed", 1)
    run(finetune, *words, "--minutes", 0.05)
    card = locate_model(str(tmp_path / "mine"))[1]
    assert (
        "Carrying on" in capsys.readouterr().out and card.training["minutes"] > 0.15 and card.scores["before"] is None
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--base", "resnet"], "no model and no architecture"),
        (["--minutes", "0"], "above 0"),
        (["--recipe", "fast"], "no recipe"),
        (["--raster", "b.tif", "--labels", "b.gpkg", "--labels", "c.gpkg"], "once for each raster"),
        ([], "Too few labels: 4"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(words, message, tmp_path):
    with pytest.raises(ShipDetectorError, match=message):
        run(finetune, *port(tmp_path, SHIPS[:4]), "--output", tmp_path / "mine", *words)
    assert not (tmp_path / "mine").exists()


def test_a_copy_of_a_training_image_cannot_validate(tmp_path):
    with pytest.raises(ShipDetectorError, match="in both"):
        folders = ["--dataset", write_dota(tmp_path / "a"), "--validation", write_dota(tmp_path / "b")]
        run(finetune, *folders, "--output", tmp_path / "m")


def test_a_picture_folder_trains_without_gdal_by_the_papers_recipe(tmp_path):
    write_dota(tmp_path / "train"), write_dota(tmp_path / "val", 3)
    program = "import sys, runpy; sys.modules['osgeo'] = sys.modules['pyproj'] = None; "
    program += "runpy.run_module('training.finetune', run_name='__main__')"
    words = f"--dataset {tmp_path} --base kdn-n@0.25 --recipe paper --steps 1 --output {tmp_path}/m".split()
    subprocess.run([sys.executable, "-c", program, *map(str, words)], cwd=ROOT, check=True)
    card = locate_model(str(tmp_path / "m"))[1]
    assert (card.training["crops"], card.scores["after"]["ships"], card.ship_length_px[1]) == (2, 16, 480)
    assert sum(card.training["kdn_factors"]) == pytest.approx(3, abs=0.01)
    assert "KDN factors" in (tmp_path / "m" / "report.html").read_text()


def test_scoring_finds_exactly_what_detection_does(harbour, harbour_labels, tmp_path):
    warped = str(tmp_path / "degrees.tif")
    gdal.Warp(warped, str(harbour), dstSRS="EPSG:4326", resampleAlg="cubic")
    (scene,) = read_labelled(Labelled([Pair(warped, str(harbour_labels))]), None, ()).scenes
    (found,) = search_scenes([scene], OnnxDetector(), lambda _: None, 0.3)
    rows = Outcome(warped, tmp_path / "a.gpkg", confidence=0.3).ships
    outlines = shapely.get_coordinates([row.shape for row in rows]).reshape(-1, 5, 2)[:, :4]
    assert len(rows) > 90 and found.scores.tolist() == [row.values["confidence"] for row in rows]
    assert found.boxes[:, :4] == pytest.approx(
        from_corners(scene.grid.from_raster(scene.georef.to_pixels(outlines)))[:, :4]
    )


def test_a_model_and_its_result_layer_score_alike(harbour, harbour_labels, tmp_path, capsys):
    def scores(*words):
        run(evaluate, "--labels", harbour_labels, *words)
        return json.loads(capsys.readouterr().out)

    result = Outcome(harbour, tmp_path / "a.gpkg").output
    model = scores("--raster", harbour, "--report", tmp_path / "a.html")
    assert model["ships"] == len(draw_harbour()[1]) and model["ap50"] > 0.9 and model["axis_error_deg"] < 5
    for layer in (scores("--result", result, "--raster", harbour), scores("--result", result)):
        assert [layer[key] for key in ("f1", "false_alarms")] == [model[key] for key in ("f1", "false_alarms")]
        assert layer["by_size"]["small"]["ships"] == model["by_size"]["small"]["ships"]
    half = Outcome(harbour, tmp_path / "b.gpkg", extent=(400_000, 6_649_000, 400_130, 6_650_000)).output
    partial = scores("--result", half)
    assert partial["ships"] < model["ships"] and partial["recall"] > 0.9
    with pytest.raises(ShipDetectorError, match="does not overlap"):
        scores("--raster", harbour, "--result", write_layer(tmp_path / "far.gpkg", on_map(polygons(SHIPS))))


def test_an_ablation_gives_equal_steps_and_resumes(tmp_path, capsys):
    names = ["single-n@0.25", "kdn-n@0.25"]
    words = [*names, *port(tmp_path), "--steps", 1, "--output", tmp_path / "runs"]
    run(ablate, *words)
    capsys.readouterr()
    run(ablate, *words, "--repeat", names[0], "--repeat-seeds", 1)
    said, table = capsys.readouterr(), (tmp_path / "runs" / "table.md").read_text()
    assert said.out == table and said.err.count("already finished") == 2 and said.err.count("from scratch, on") == 1
    assert table.count("\n| `") == 3 and "over 2 seeds" in table and "found the factors" in table
    with pytest.raises(ShipDetectorError, match="already holds"):
        run(ablate, *words, "--steps", 2)


def test_the_search_tries_each_n_beside_no_connection(tmp_path, capsys):
    run(search, *port(tmp_path), "--random", 1, "--between", "4.2,4.8", "--steps", 1, "--output", tmp_path / "runs")
    plain, tried = sorted(
        (locate_model(str(card))[1] for card in tmp_path.glob("runs/*/card.json")), key=lambda c: c.architecture
    )
    n = tried.architecture.removeprefix("lim-yolo-n+e").removesuffix("-21c")
    assert (
        plain.architecture == "lim-yolo-n" and 4.2 <= float(n) <= 4.8 and f"Best: n = {n}," in capsys.readouterr().out
    )
