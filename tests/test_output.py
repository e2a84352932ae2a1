import contextlib
import csv
import sqlite3

import numpy as np
import pytest
import shapely
from osgeo import gdal

from ship_detector.engine import filling
from ship_detector.engine.schema import SHIP_FIELDS
from support import Outcome, layer_metadata, paint, read_layer, write_raster

pytestmark = pytest.mark.usefixtures("exact_detector")
TWO = [[100, 100, 40, 12, 0], [300, 200, 80, 20, 1]]


@pytest.fixture
def scene(tmp_path):
    path = write_raster(tmp_path / "scène.tif", paint(TWO))
    gdal.Open(str(path), gdal.GA_Update).SetMetadataItem("TIFFTAG_DATETIME", "2023:07:31 09:21:35")
    return path


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".shp", ".SHP", ".fgb", ".kml", ".csv"])
def test_every_format_holds_the_ships_and_their_provenance(suffix, scene, tmp_path):
    path = tmp_path / "new folder" / f"out{suffix}"
    for overwrite in (False, True):
        ships = Outcome(scene, path, overwrite=overwrite).ships
    assert sorted(float(ship.values["length_m"]) for ship in ships) == pytest.approx([20, 40], abs=1)
    assert set(SHIP_FIELDS) <= set(ships[0].values)
    assert ships[0].values["source"] == "scène.tif" and "09:21:35" in ships[0].values["acquired"]
    assert ships[0].shape.centroid.x == pytest.approx(3 if suffix == ".kml" else 500_100, rel=0.001)
    metadata = layer_metadata(path if suffix == ".gpkg" else f"{path}.searched.gpkg")
    assert {"model_sha256", "version", "device", "bands", "stretch", "scales", "acquired"} <= set(metadata)
    assert not list(path.parent.glob("*.incomplete"))
    assert "already finished" in Outcome(scene, path, resume=True).log


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".shp", ".fgb", ".csv"])
@pytest.mark.parametrize("boxes", [[], TWO])
def test_formats_without_a_crs_or_without_ships(suffix, boxes, tmp_path):
    path = write_raster(tmp_path / "a.tif", paint(boxes), place=None)
    assert len(Outcome(path, tmp_path / f"a{suffix}").ships) == len(boxes)


def test_geojson_in_a_crs_without_a_code_is_written_in_degrees(tmp_path):
    path = write_raster(tmp_path / "a.tif", paint(TWO), ("+proj=tmerc +lon_0=7 +datum=WGS84", (0, 1, 0, 0, 0, -1)))
    assert Outcome(path, tmp_path / "a.geojson").ships[0].shape.centroid.x == pytest.approx(7, abs=0.01)


def test_a_name_does_not_become_a_formula(tmp_path):
    assert Outcome(write_raster(tmp_path / "=1+1.tif", paint(TWO)), tmp_path / "a.csv").ok
    with (tmp_path / "a.csv").open(encoding="utf-8-sig") as file:
        assert {row["source"] for row in csv.DictReader(file)} == {"'=1+1.tif"}


def test_overwriting_is_asked_for_and_spares_other_layers(scene, tmp_path):
    path = tmp_path / "a.gpkg"
    assert Outcome(scene, path).ok
    gdal.VectorTranslate(str(tmp_path / "copy.gpkg"), str(path), layers=["ships"])
    gdal.VectorTranslate(str(path), str(tmp_path / "copy.gpkg"), layerName="mine", accessMode="update")
    before = path.read_bytes()
    assert "already exists" in Outcome(scene, path).errors
    assert "had other settings" in Outcome(scene, path, resume=True, min_length_m=30).errors
    assert not Outcome(scene, path, overwrite=True, bands=[7]).ok
    assert path.read_bytes() == before
    assert len(Outcome(scene, path, overwrite=True, min_length_m=30).ships) == 1
    assert len(read_layer(path, "mine")) == 2
    assert layer_metadata(path, "ships")["complete"] == "yes"


@pytest.mark.parametrize("suffix", [".gpkg", ".shp"])
def test_a_failure_while_writing_leaves_the_old_result(suffix, scene, tmp_path, monkeypatch):
    path = tmp_path / f"a{suffix}"
    before = Outcome(scene, path).ships

    def fail(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(filling, "_metadata", fail)
    assert "No space left" in Outcome(scene, path, overwrite=True, min_length_m=30).errors
    assert read_layer(path) == before


def test_a_file_that_is_no_geopackage_is_not_replaced(scene, tmp_path):
    with sqlite3.connect(tmp_path / "a.gpkg") as database:
        database.execute("create table notes (text)")
    assert "Cannot update" in Outcome(scene, tmp_path / "a.gpkg", overwrite=True).errors


def test_a_batch_goes_on_past_a_bad_raster(scene, tmp_path):
    (tmp_path / "bad.tif").write_text("not an image")
    other = write_raster(tmp_path / "other.tif", paint(TWO[:1]), ("EPSG:3857", (334_000, 1, 0, 8_396_000, 0, -1)))
    rasters = [tmp_path / "bad.tif", scene, other]
    outcome = Outcome(rasters, tmp_path / "out")
    assert not outcome.ok and "2 of 3 rasters done; failed: bad.tif" in outcome.warnings
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["other.gpkg", "scène.gpkg"]
    assert Outcome(rasters, tmp_path / "out", resume=True).log.count("already finished") == 2

    assert not Outcome(rasters, tmp_path / "all.gpkg").ok
    ships = read_layer(tmp_path / "all.gpkg")
    assert [ship.values["source"] for ship in ships] == ["scène.tif", "scène.tif", "other.tif"]
    assert shapely.box(499_000, 6_649_000, 501_000, 6_651_000).contains(ships[2].shape)
    assert layer_metadata(tmp_path / "all.gpkg")["complete"] == "no"
    assert "is unchanged" in Outcome(rasters[:2], tmp_path / "all.gpkg", overwrite=True).errors
    assert read_layer(tmp_path / "all.gpkg") == ships


def test_a_thumbnail_does_not_fail_the_rasters_after_it(scene, tmp_path):
    thumbnail = write_raster(tmp_path / "browse.tif", paint(TWO), place=None)
    assert Outcome([thumbnail, scene], tmp_path / "a.gpkg").errors.startswith("browse.tif: It has no CRS")
    assert [ship.values["source"] for ship in read_layer(tmp_path / "a.gpkg")] == [scene.name] * 2


def test_ports_far_apart_share_a_layer_in_degrees(tmp_path):
    places = {
        "york": ("EPSG:32618", (580_000, 1, 0, 4.5e6, 0, -1)),
        "douala": ("EPSG:32632", (570_000, 1, 0, 4.4e5, 0, -1)),
    }
    york, douala = (write_raster(tmp_path / f"{name}.tif", paint(TWO), place) for name, place in places.items())
    ships = Outcome([york, douala], tmp_path / "both.gpkg").ships
    assert [round(ship.shape.centroid.x) for ship in ships] == [-74, -74, 10, 10]
    assert Outcome(york, tmp_path / "one.gpkg").ok
    assert "CRS of the existing layer" in Outcome(douala, tmp_path / "one.gpkg", update=True).errors


def test_a_jpeg_that_is_damaged_in_the_middle_is_not_empty_sea(scene, tmp_path):
    gdal.Translate(str(path := tmp_path / "a.jpg"), str(scene))
    assert len(Outcome(path, tmp_path / "sound.gpkg").ships) == 2
    content = path.read_bytes()
    path.write_bytes(content[:1024] + bytes(512) + content[1536:])
    assert "Corrupt JPEG" in Outcome(path, tmp_path / "damaged.gpkg").errors


def test_the_other_pages_of_a_tiff_are_named(scene, tmp_path):
    write_raster(scene, paint(TWO[:1]), options=["APPEND_SUBDATASET=YES"])
    second = Outcome(scene, tmp_path / "a.gpkg").warnings.partition("name it: ")[2]
    outcome = Outcome(second, tmp_path / "b.gpkg")
    assert len(outcome.ships) == 1 and not outcome.warnings


def test_rasters_of_one_name_do_not_share_an_output(scene, tmp_path):
    (tmp_path / "b").mkdir()
    twin = write_raster(tmp_path / "b" / scene.name, paint(TWO))
    assert "2 rasters would be written" in Outcome([scene, twin], tmp_path / "out").errors
    assert len({ship.values["source"] for ship in Outcome([scene, twin], tmp_path / "a.gpkg").ships}) == 2


def test_the_footprint_leaves_out_nodata_and_no_data_is_not_no_ships(tmp_path):
    pixels = paint(TWO)
    pixels[:, 448:] = 0
    assert Outcome(write_raster(tmp_path / "a.tif", pixels), tmp_path / "a.gpkg").ok
    assert read_layer(tmp_path / "a.gpkg", "ships_searched")[0].shape.area == pytest.approx(448 * 700 / 4)
    for dtype in (np.uint8, np.uint16):
        blank = write_raster(tmp_path / "b.tif", np.zeros((300, 300), dtype))
        assert "nothing was searched" in Outcome(blank, tmp_path / "b.gpkg").errors
    assert not list(tmp_path.glob("b.gpkg*"))


def test_another_dataset_keeps_its_prj(scene, tmp_path):
    other = write_raster(tmp_path / "other.tif", paint(TWO), ("EPSG:3857", (0, 1, 0, 0, 0, -1)))
    assert Outcome(other, tmp_path / "port.shp").ok
    before = (tmp_path / "port.prj").read_bytes()
    assert "different CRS" in Outcome(scene, tmp_path / "port.csv", overwrite=True).errors
    assert Outcome(other, tmp_path / "port.csv").ok
    assert (tmp_path / "port.prj").read_bytes() == before


def test_the_log_of_a_deleted_geopackage_does_not_come_back(scene, tmp_path):
    assert Outcome(scene, tmp_path / "a.gpkg").ok
    with contextlib.closing(sqlite3.connect(tmp_path / "a.gpkg")) as viewer:
        viewer.executescript("pragma journal_mode = wal; delete from ships")
        (tmp_path / "a.gpkg").unlink()
        assert len(Outcome(scene, tmp_path / "a.gpkg").ships) == 2


def test_a_batch_passes_over_repeats_and_rasters_outside_the_area(scene, tmp_path):
    far = write_raster(tmp_path / "far.tif", paint(TWO), ("EPSG:32631", (300_000, 1, 0, 6e6, 0, -1)))
    rasters, extent = [scene, far, f"{tmp_path}/./{scene.name}"], (500_000, 6_649_000, 501_000, 6_650_000)
    outcome = Outcome(rasters, tmp_path / "a.gpkg", extent=extent)
    assert len(outcome.ships) == 2 and "1 of 2 rasters done; 1 outside the area" in outcome.log
