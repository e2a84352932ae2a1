"""On the real imagery in ../shared, where it is present."""

import numpy as np
import pytest
from osgeo import gdal
from PIL import Image

from ship_detector.engine.training_jobs import EvaluateJob, Labelled
from ship_detector.training.datasets import read_labelled
from ship_detector.training.evaluation import evaluate
from support import SHARED, Outcome, layer_metadata, needs_shared, share_in_common, write_raster

pytestmark = needs_shared
VALIDATION, RASTERS = SHARED / "ships" / "val", SHARED / "rasters"


def images(pattern):
    return Labelled(dataset=str(VALIDATION), images=[pattern], one_class=True)


def test_marinas_and_harbours():
    scores = evaluate(EvaluateJob(images("isaid_*")), lambda _: None)
    assert scores["ap50"] >= 0.91 and scores["ap50_95"] >= 0.63 and scores["f1"] >= 0.90


def test_land_has_few_false_alarms():
    scores = evaluate(EvaluateJob(images("land_*")), lambda _: None)
    assert scores["false_alarms"] / scores["megapixels"] <= 0.5


def test_a_sentinel2_ship_is_found_by_the_model_for_it(tmp_path):
    (ship,) = Outcome(next(RASTERS.glob("s2_12band_ship_*.tif")), tmp_path / "a.gpkg").ships
    assert ship.values["model"] == "n21c-10m" and 100 < ship.values["length_m"] < 160


def test_long_ships():
    assert evaluate(EvaluateJob(images("hrscfull_*"), shortest_px=100), lambda _: None)["ap50"] >= 0.87


@pytest.fixture(scope="module")
def marina(tmp_path_factory):
    pixels = np.asarray(Image.open(VALIDATION / "images" / "isaid_09521.jpg"))
    path = write_raster(tmp_path_factory.mktemp("marina") / "marina.tif", pixels)
    return path, Outcome(path, path.with_suffix(".gpkg")).ships


def test_moving_the_window_grid(marina, tmp_path, monkeypatch):
    monkeypatch.setattr("ship_detector.engine.detectors.onnx.WINDOW_PX", 640)
    assert share_in_common(marina[1], Outcome(marina[0], tmp_path / "a.gpkg").ships) >= 0.99


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "EPSG:32633"])
def test_the_same_marina_in_another_crs(crs, marina, tmp_path):
    size = {"xRes": 6e-6, "yRes": 6e-6} if crs == "EPSG:4326" else {}
    gdal.Warp(str(tmp_path / "a.tif"), str(marina[0]), dstSRS=crs, resampleAlg="cubic", **size)
    assert share_in_common(marina[1], Outcome(tmp_path / "a.tif", tmp_path / "a.gpkg").ships) >= 0.9


def test_sentinel2_with_and_without_the_offset(tmp_path):
    results = []
    for offset in (0, 1000):
        path, shift = tmp_path / f"{offset}.tif", [[0, 10_000, offset, 10_000 + offset]]
        gdal.Translate(str(path), str(SHARED / "sentinel2/val/algiers.tif"), scaleParams=shift)
        results.append(Outcome(path, path.with_suffix(".gpkg"), confidence=0.3).ships)
    assert share_in_common(*results) == 1


def test_ships_at_4_m_from_a_sensor_that_was_not_trained_on(tmp_path):
    ships = Outcome(RASTERS / "wv2_rotterdam_rgb_4m5.tif", tmp_path / "a.gpkg").ships
    assert sum(100 < ship.values["length_m"] < 220 for ship in ships) == 3


@pytest.mark.parametrize("name", ["land_drone_alpha", "land_naip_airport_rgbn"])
def test_no_ship_on_land_from_other_sensors(name, tmp_path):
    assert not Outcome(RASTERS / f"{name}.tif", tmp_path / "a.gpkg").ships


MISSED = pytest.param(None, marks=pytest.mark.xfail(strict=True, reason="the second look doubts its cluttered deck"))


@pytest.mark.parametrize("name", ["pan_u16", "ms_f64"])
@pytest.mark.parametrize("confidence", [0.1, MISSED])
def test_the_vessel_at_the_rotterdam_quay(name, confidence, tmp_path):
    ships = Outcome(RASTERS / f"wv2_rotterdam_{name}.tif", tmp_path / "a.gpkg", confidence=confidence).ships
    assert any(125 < ship.values["length_m"] < 165 and 100 < ship.values["axis_deg"] < 120 for ship in ships)


@pytest.mark.parametrize(
    ("name", "bands", "pixel_size_m", "warned"),
    [
        ("land_drone_alpha.tif", "1,2,3", 0.353, False),
        ("land_naip_airport_rgbn.tif", "1,2,3", 0.6, False),
        ("odd_gcp_only.tif", "1 ", 202, True),
        ("odd_spot_chicago_pan_feet.tif", "1 ", 10, False),
        ("s2_12band_ship_209075000_2022-08-12.tif", "4,3,2", 10, False),
    ],
)
def test_awkward_rasters_are_understood(name, bands, pixel_size_m, warned, tmp_path):
    outcome = Outcome(RASTERS / name, tmp_path / "a.gpkg")
    metadata = layer_metadata(tmp_path / "a.gpkg")
    assert metadata["bands"].startswith(bands)
    assert float(metadata["pixel_size_m"]) == pytest.approx(pixel_size_m, rel=0.01)
    assert ("is outside" in outcome.warnings) == warned


@pytest.mark.parametrize("length_px", [1100, 1500])
def test_a_real_tanker_in_fine_pixels_is_one_box(length_px, tmp_path):
    scenes = read_labelled(images("vhr_*"), None, ()).scenes
    lone = next(scene for scene in scenes if len(scene.boxes) == 1 and scene.boxes[0, 2] > 260)
    picture, zoom = Image.open(lone.source.path), length_px / lone.boxes[0, 2]
    pixels = np.asarray(picture.resize((round(picture.width * zoom), round(picture.height * zoom))))
    ships = Outcome(write_raster(tmp_path / "a.tif", pixels, place=None), tmp_path / "a.gpkg", pixel_size_m=0.3).ships
    ship = max(ships, key=lambda ship: ship.values["length_px"])
    assert ship.values["length_px"] == pytest.approx(length_px, rel=0.1)
    assert sum(ship.shape.contains(other.shape.centroid) for other in ships) == 1
