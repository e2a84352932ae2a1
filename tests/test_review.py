"""Candidates, decisions, searching again, and what is exported."""

import csv
import shutil
import subprocess
import sys

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from ship_detector.engine.boxes import polygons
from ship_detector.engine.cli import main
from ship_detector.engine.detections import make_detections
from ship_detector.engine.errors import OutputError
from ship_detector.engine.merge import settle
from ship_detector.engine.protocol import Done, Job, decode_event
from ship_detector.engine.review import ACCEPTED, REJECTED, Review
from ship_detector.engine.training_jobs import Labelled, Pair
from ship_detector.training.datasets import read_labelled
from support import ROOT, Outcome, assert_same_ships, layer_metadata, on_map, paint, read_layer, write_raster

FOUR = np.array([[100, 100, 40, 12, 0], [300, 200, 80, 20, 1], [600, 100, 40, 12, 2], [700, 500, 60, 14, 0.5]])
WEST = (500_000, 6_649_000, 500_225, 6_650_000)
MISSED = on_map(polygons(np.array([[100.0, 600, 40, 12, 0]]))[0])


@pytest.fixture
def reviewed(tmp_path, exact_detector):
    """The first ship accepted as a tug, the second rejected, and one added."""
    raster, path = write_raster(tmp_path / "port.tif", paint(FOUR)), tmp_path / "a.gpkg"
    assert Outcome(raster, path).ok
    review = Review(str(path))
    first, second, *_ = sorted(review.read().ships, key=lambda ship: ship.left)
    review.classify([first.fid], "=tug'; DROP TABLE ships; --")
    review.decide([second.fid], REJECTED)
    review.add(MISSED.wkb, {"source": "port.tif", "class": "ship", "length_m": 20.0})
    review.mark_reviewed(shapely.box(*WEST).wkb, "port.tif")
    return raster, path


def statuses(path):
    return sorted(row.values["status"] for row in read_layer(path))


def decided(path):
    return [row for row in read_layer(path) if row.values["status"] != "unreviewed"]


@given(st.integers(0, 10**6))
def test_candidates_never_change_the_ships(seed):
    rng = np.random.default_rng(seed)
    boxes = rng.uniform((0, 0, 10, 5, 0), (150, 150, 120, 30, 3), (25, 5))
    found = make_detections(boxes, rng.uniform(0.1, 1, 25))
    found["cut"] = rng.random(25) < 0.2
    kept = settle(found, confidence=0.5)[0]
    assert kept[kept["score"] >= 0.5].tobytes() == settle(found[found["score"] >= 0.5])[0].tobytes()


def test_the_confidence_moves_boxes_between_the_layers_and_loses_none(harbour, tmp_path):
    path, usual = tmp_path / "a.gpkg", Outcome(harbour, tmp_path / "c.gpkg").ships
    middle = round(float(np.median([ship.values["confidence"] for ship in usual])), 4)
    ships = Outcome(harbour, path, confidence=middle, candidates=0.1).ships
    assert_same_ships(ships, Outcome(harbour, tmp_path / "b.gpkg", confidence=middle).ships)
    review, every = Review(str(path)), [*ships, *read_layer(path, "ships_candidates")]
    assert len(every) > len(ships) > 0
    review.set_confidence(0.1)
    assert sorted(map(str, read_layer(path))) == sorted(map(str, every))
    weakest = min(review.read().ships, key=lambda ship: ship.confidence)
    change = review.decide([weakest.fid], ACCEPTED)
    review.set_confidence(middle)
    assert len(read_layer(path)) == len(ships) + 1 and layer_metadata(path, "ships")["confidence"] == f"{middle:g}"
    assert review.undo(change, middle) == 1
    assert sorted(map(str, read_layer(path))) == sorted(map(str, ships))


def test_every_change_can_be_undone(reviewed):
    review, before = Review(str(reviewed[1])), read_layer(reviewed[1])
    fids = [ship.fid for ship in review.read().ships]
    changes = [
        review.decide(fids, REJECTED),
        review.reshape(fids[2], MISSED.wkb, {"length_m": 1.5, "lon": None}),
        review.classify(fids[1:], "渡轮"),
        review.add(MISSED.wkb, {}),
        review.mark_reviewed(MISSED.wkb, "port.tif"),
    ]
    assert statuses(reviewed[1]) == ["accepted"] * 3 + ["added"] * 2 + ["rejected"]
    for change in reversed(changes):
        review.undo(change, 0.5)
    assert read_layer(reviewed[1]) == before and len(review.read().reviewed) == 1


def test_a_missing_file_is_an_error(reviewed):
    reviewed[1].unlink()
    with pytest.raises(OutputError, match="Cannot save the change"):
        Review(str(reviewed[1])).decide([1], ACCEPTED)


@pytest.mark.parametrize("how", [{"overwrite": True}, {"update": True}, {"update": True, "extent": WEST}])
def test_searching_again_keeps_decisions_and_repeats_no_ship(how, reviewed):
    raster, path = reviewed
    before = decided(path)
    assert Outcome(raster, path, **how).ok
    assert decided(path) == before and statuses(path) == ["accepted", "added", "rejected", *["unreviewed"] * 2]
    assert sum(row.shape.area for row in read_layer(path, "ships_searched")) == pytest.approx(450 * 350)
    assert len(read_layer(path, "ships_reviewed")) == 1


def test_an_update_replaces_only_where_it_searches(reviewed):
    raster, path = reviewed
    finding_none = {"extent": (500_150, 6_649_850, 500_450, 6_650_000), "max_length_m": 1}
    assert Outcome(raster, path, update=True, **finding_none).ok
    left = [row.shape.centroid.x for row in read_layer(path) if row.values["status"] == "unreviewed"]
    assert left == [pytest.approx(500_350, abs=1)]
    assert "Only a GeoPackage" in Outcome(raster, path.with_suffix(".shp"), update=True).errors


@pytest.mark.parametrize("how", ["overwrite", "update"])
def test_a_review_does_not_pass_to_a_later_image_of_the_same_name(how, reviewed):
    raster, path = reviewed
    before = read_layer(path)
    write_raster(raster, paint([[400, 400, 50, 12, 0]]))
    assert "another image named port.tif" in Outcome(raster, path, **{how: True}).errors
    assert read_layer(path) == before


def test_an_update_remembers_the_rasters_that_failed(reviewed, tmp_path):
    raster, path = reviewed
    Outcome([raster, tmp_path / "lost.tif"], path, update=True)
    assert Outcome(raster, path, update=True).ok and layer_metadata(path, "ships")["failed"] == "lost.tif"
    assert Outcome(shutil.copy(raster, tmp_path / "lost.tif"), path, update=True).ok
    assert layer_metadata(path, "ships")["complete"] == "yes"


def test_an_export_can_be_repeated_until_it_is_reviewed_itself(reviewed, tmp_path, capsys):
    words = ["export", str(reviewed[1]), "--output", str(tmp_path / "copy.gpkg"), "--overwrite"]
    assert [main(words) for _ in range(2)] == [0, 0]
    Review(str(tmp_path / "copy.gpkg")).decide([1], REJECTED)
    assert main(words) == 1 and "holds a review" in capsys.readouterr().err


def test_a_review_of_other_imagery_is_not_overwritten(reviewed, tmp_path):
    other, before = shutil.copy(reviewed[0], tmp_path / "next day.tif"), read_layer(reviewed[1])
    assert "holds a review of port.tif" in Outcome(other, reviewed[1], overwrite=True).errors
    assert read_layer(reviewed[1]) == before
    assert len(Outcome(other, reviewed[1], update=True).ships) == len(before) + len(FOUR)


@pytest.mark.parametrize("suffix", [".gpkg", ".csv", ".shp", ".kml"])
def test_an_export_leaves_out_what_was_rejected(suffix, reviewed, tmp_path):
    target = tmp_path / f"out{suffix}"
    words = ["export", str(reviewed[1]), "--output", str(target)]
    assert [main(words), main(words)] == [0, 1]
    assert statuses(target) == ["accepted", "added", "unreviewed", "unreviewed"]
    assert read_layer(target)[0].values["class"].startswith("'=tug'" if suffix == ".csv" else "=tug'")
    assert main([*words[:3], str(reviewed[1]), "--overwrite"]) == 1 and len(read_layer(reviewed[1])) == 5


def test_hidden_candidates_are_not_taught_as_background(tmp_path, exact_detector):
    raster, path = write_raster(tmp_path / "port.tif", paint(FOUR)), tmp_path / "a.gpkg"
    assert Outcome(raster, path).ok
    review = Review(str(path))
    review.decide([1], ACCEPTED)
    review.set_confidence(0.95)

    def ignored():
        return read_labelled(Labelled([Pair(str(raster), str(path))]), None, ()).scenes[0].difficult.sum()

    assert ignored() == 3
    review.mark_reviewed(shapely.box(*WEST).wkb, "port.tif")
    assert ignored() == 0


def test_the_summary_has_a_row_for_each_raster(tmp_path, exact_detector):
    (tmp_path / "bad.tif").write_text("not an image")
    rasters = [write_raster(tmp_path / "=1.tif", paint(FOUR)), tmp_path / "bad.tif"]
    for resume in (False, True):
        Outcome(rasters, tmp_path / "out", resume=resume, summary=str(tmp_path / "scenes.csv"))
        good, bad = csv.DictReader((tmp_path / "scenes.csv").read_text("utf-8-sig").splitlines())
        assert (good["source"], good["outcome"], good["ships"]) == ("'=1.tif", "searched", "4")
        assert float(good["searched_km2"]) == pytest.approx(0.45 * 0.35, rel=0.002)
        assert (bad["outcome"], bad["ships"]) == ("failed", "") and "Cannot read" in bad["message"]


def test_a_worker_serves_several_jobs_and_exits_when_idle(harbour, tmp_path):
    program, pipe = "from engine import worker; worker.serve(worker._load, 1)", subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", program], cwd=ROOT, stdin=pipe, stdout=pipe, text=True) as worker:
        for name in ("a.gpkg", "b.gpkg"):
            print(Job([str(harbour)], str(tmp_path / name)).to_json(), file=worker.stdin, flush=True)
            next(line for line in worker.stdout if decode_event(line) == Done())
        assert worker.wait(20) == 0
    assert read_layer(tmp_path / "a.gpkg") == read_layer(tmp_path / "b.gpkg") != []
