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
from osgeo import gdal

from ship_detector.engine.boxes import polygons
from ship_detector.engine.cli import main
from ship_detector.engine.detections import make_detections
from ship_detector.engine.errors import LayerError, OutputError
from ship_detector.engine.gdal_session import close, transaction
from ship_detector.engine.identity import file_identity
from ship_detector.engine.merge import settle
from ship_detector.engine.protocol import Done, Job, decode_event
from ship_detector.engine.review import ACCEPTED, REJECTED, Review
from ship_detector.engine.training_jobs import EvaluateJob, Labelled, Pair
from ship_detector.training.datasets import read_labelled
from ship_detector.training.evaluation import evaluate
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


def test_a_review_does_not_pass_to_a_mosaic_of_other_images(reviewed, tmp_path):
    mosaic, path = tmp_path / "mosaic.vrt", tmp_path / "mosaic.gpkg"
    close(gdal.BuildVRT(str(mosaic), [str(reviewed[0])]))
    assert Outcome(mosaic, path).ok
    Review(str(path)).decide([1], ACCEPTED)
    assert Outcome(mosaic, path, update=True).ok
    write_raster(reviewed[0], paint([[400, 400, 50, 12, 0]]))
    assert "another image named mosaic.vrt" in Outcome(mosaic, path, overwrite=True).errors


@pytest.mark.parametrize("options", [[], ["TILED=YES", "COMPRESS=DEFLATE"], ["COMPRESS=LZW", "BLOCKYSIZE=9999"]])
def test_pyramids_and_tags_do_not_make_another_image(options, tmp_path):
    path = str(write_raster(tmp_path / "a.tif", paint(FOUR, (900, 2100)), options=options))
    before, dataset = file_identity(path), gdal.Open(path, gdal.GA_Update)
    dataset.BuildOverviews("AVERAGE", [2, 4])
    dataset.SetMetadataItem("NOTE", "seen")
    close(dataset)
    assert file_identity(path) == before
    (dataset := gdal.Open(path, gdal.GA_Update)).SetGeoTransform((500_007, 0.5, 0, 6_650_000, 0, -0.5))
    close(dataset)
    assert file_identity(path) != before
    assert file_identity(str(write_raster(path, paint(FOUR, (900, 2100)) + 1, options=options))) != before


def test_the_identity_that_results_have_stored_stays_the_same(tmp_path):
    pixels = (np.arange(300 * 400 * 3) % 251).astype(np.uint8).reshape(300, 400, 3)
    (tmp_path / "a.ppm").write_bytes(b"P6 400 300 255 " + pixels.tobytes())
    write_raster(tmp_path / "a.tif", pixels, options=["TILED=YES"])
    close(gdal.BuildVRT(str(tmp_path / "a.vrt"), [str(tmp_path / "a.tif")]))
    identities = [file_identity(str(tmp_path / f"a.{suffix}"))[:12] for suffix in ("ppm", "tif", "vrt", "lost")]
    assert identities == ["3e6f3b611bf9", "111702cb2b9d", "111702cb2b9d", ""]


def run_sql(path, *statements):
    with transaction(gdal.OpenEx(str(path), gdal.OF_VECTOR | gdal.OF_UPDATE)) as dataset:
        for statement in statements:
            dataset.ExecuteSQL(statement)


@pytest.mark.parametrize("how", ["overwrite", "update"])
def test_searching_again_keeps_a_box_with_a_note_and_restores_a_deleted_field(how, reviewed):
    raster, path = reviewed
    noted, _ = (ship.fid for ship in Review(str(path)).read().ships if ship.status == "unreviewed")
    run_sql(path, "ALTER TABLE ships DROP COLUMN model")
    run_sql(path, 'ALTER TABLE ships ADD COLUMN "my note" TEXT')
    run_sql(path, f"""UPDATE ships SET "my note" = 'ask' WHERE fid = {noted}""")
    outcome = Outcome(raster, path, **{how: True})
    undecided = [row.values for row in outcome.ships if row.values["status"] == "unreviewed"]
    assert [(each["my note"], each["model"]) for each in undecided] == [("ask", None), (None, "brightness")]
    assert "1 earlier boxes were kept" in outcome.warnings
    assert "\n4 ships in" in Outcome(raster, path, update=True, extent=WEST).log


def test_a_note_alone_survives_overwriting(tmp_path, exact_detector):
    raster, path = write_raster(tmp_path / "port.tif", paint(FOUR)), tmp_path / "a.gpkg"
    assert Outcome(raster, path).ok
    run_sql(path, "ALTER TABLE ships ADD COLUMN note TEXT")
    run_sql(path, "UPDATE ships SET note = 'ask' WHERE fid = 1")
    assert [row.values["note"] for row in Outcome(raster, path, overwrite=True).ships] == ["ask", None, None, None]


def test_a_ship_drawn_with_another_tool_gets_what_it_lacks(reviewed):
    path = reviewed[1]
    run_sql(path, "ALTER TABLE ships DROP COLUMN lon")
    run_sql(path, "UPDATE ships SET status = NULL, source = NULL, class = 'barge' WHERE fid = 5")
    Review(str(path)).adopt([5], {5: ({"length_m": 9.0, "lon": 3.0}, {"source": "port.tif", "class": "ship"})})
    assert Review(str(path)).ships([5])[0][1:7] == ("added", None, "barge", 9, None, "port.tif")


def labels_on(raster, path):
    return read_labelled(Labelled([Pair(str(raster), str(path))]), None, ()).ships


def test_labels_and_pictures_go_with_their_own_image(tmp_path, exact_detector, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for day, boxes in enumerate((FOUR, FOUR[:3] + np.array([0, 90, 0, 0, 0]))):
        (tmp_path / f"day{day}").mkdir()
        write_raster(f"day{day}/port.tif", paint(boxes) + day)
    assert Outcome(["day0/port.tif", "day1/port.tif"], "both.gpkg").ok
    assert Outcome("day0/port.tif", "day0/one.gpkg").ok
    for path in ("both.gpkg", "day0/one.gpkg"):
        Review(path).decide(list(range(9)), ACCEPTED)
    renamed = shutil.copy("day1/port.tif", "renamed.tif")
    assert [labels_on(each, "both.gpkg") for each in (tmp_path / "day0/port.tif", renamed)] == [4, 3]
    with pytest.raises(LayerError, match="several images of this place"):
        labels_on(write_raster("third.tif", paint(FOUR) + 2), "both.gpkg")

    shutil.copy(renamed, "day0/port.tif")
    with pytest.raises(LayerError, match="another image named port"):
        labels_on("day0/port.tif", "day0/one.gpkg")
    assert main(["report", "day0/one.gpkg", "--output", "a.html"]) == 0
    assert "no pictures of 4" in capsys.readouterr().err


def test_an_unreviewed_result_is_no_truth(tmp_path, exact_detector):
    raster, path = write_raster(tmp_path / "port.tif", paint(FOUR)), tmp_path / "a.gpkg"
    assert Outcome(raster, path).ok
    with pytest.raises(LayerError, match="No label has been reviewed"):
        evaluate(EvaluateJob(Labelled([Pair(str(raster), str(path))])), lambda _: None)


def test_a_result_of_a_later_format_is_left_alone(reviewed):
    raster, path = reviewed
    with transaction(gdal.OpenEx(str(path), gdal.OF_VECTOR | gdal.OF_UPDATE)) as dataset:
        dataset.GetLayerByName("ships_searched").SetMetadataItem("format_version", "2")
    before = read_layer(path)
    assert "a later Ship Detector" in Outcome(raster, path, update=True).errors
    with pytest.raises(OutputError, match="a later Ship Detector"):
        Review(str(path)).decide([1], REJECTED)
    assert read_layer(path) == before


def test_a_copy_without_the_metadata_opens(reviewed, tmp_path):
    close(gdal.VectorTranslate(str(tmp_path / "copy.gpkg"), str(reviewed[1]), options=["-nomd"]))
    assert Review(str(tmp_path / "copy.gpkg")).read()[:3] == Review(str(reviewed[1])).read()[:3]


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
