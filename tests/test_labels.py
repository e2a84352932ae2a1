"""Labels as analysts make them."""

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from osgeo import gdal
from PIL import Image

from ship_detector.engine.boxes import corners, enclosing_boxes, half_axes, iou, polygons
from ship_detector.engine.errors import LayerError
from ship_detector.engine.imagery import Imagery
from ship_detector.engine.raster import Raster
from ship_detector.engine.training_jobs import Labelled, Pair
from ship_detector.engine.windows import Window
from ship_detector.training.datasets import read_labelled
from ship_detector.training.datasets.classes import classes_to_teach, name_the_unnamed, unnamed_are_a_class
from ship_detector.training.datasets.fitting import separate_ships
from ship_detector.training.datasets.folders import TRAINING
from support import on_map, paint, write_layer, write_raster

SHIPS = np.array([[100 + 150 * index, 200, 100, 22, 0.3 + index] for index in range(5)]) % (1e4, 1e4, 1e4, 1e4, np.pi)
OUTLINES = on_map(polygons(SHIPS))
HULL = np.array([(-1, -0.8), (-0.9, -1), (0.6, -1), (1, 0), (0.6, 1), (-0.9, 1), (-1, 0.8)])


@pytest.fixture
def read(tmp_path):
    raster = str(write_raster(tmp_path / "port.tif", paint(SHIPS)))

    def run(labels, area=None, **options):
        return read_labelled(Labelled([Pair(raster, str(labels), area and str(area))], **options), None, TRAINING)

    return run


def in_frame(points, box):
    return box[:2] + np.array(points) @ np.concatenate(half_axes(box[None]))


@given(st.floats(5, 900), st.floats(3, 8), st.floats(0, 3.1))
def test_a_hull_outline_gives_its_box(length, slenderness, angle):
    box = np.array([500, 500, length, length / slenderness, angle])
    assert iou(enclosing_boxes(np.array([shapely.Polygon(in_frame(HULL, box))])), box[None])[0] > 0.99


def test_parts_are_one_ship_only_if_they_make_one_hull():
    def count(*bounds):
        return len(separate_ships(shapely.MultiPolygon([shapely.box(*each) for each in bounds])))

    assert count((0, 0, 10, 20), (14, 0, 100, 20)) == 1  # under a bridge
    assert count((0, 0, 100, 20), (0, 22, 100, 42)) == count((0, 0, 100, 20), (103, 0, 200, 20)) == 2


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "EPSG:2154"])
def test_every_kind_of_shape_in_any_crs(crs, read, tmp_path):
    halves = [[(-1, -1), (-0.02, -1), (-0.02, 1), (-1, 1)], [(0.02, -1), (1, -1), (1, 1), (0.02, 1)]]
    shapes = [
        shapely.Polygon(in_frame(HULL, SHIPS[0])),
        shapely.Polygon(corners(SHIPS)[1][[0, 2, 1, 3]]),  # a bow tie
        shapely.MultiPolygon([shapely.Polygon(in_frame(half, SHIPS[2])) for half in halves]),
        shapely.LineString(in_frame([(1, 0), (-1, 0)], SHIPS[3])),
        shapely.LineString(in_frame([*HULL, HULL[0]], SHIPS[4])),
    ]
    drawn = write_layer(tmp_path / "a.gpkg", shapely.force_3d(on_map(np.array(shapes))))
    gdal.VectorTranslate(str(tmp_path / "b.gpkg"), str(drawn), dstSRS=crs)
    reading = read(tmp_path / "b.gpkg")
    assert iou(reading.scenes[0].boxes, SHIPS) == pytest.approx(1, abs=0.07)
    assert "1 lines were given the usual beam" in str(reading.notes)


def test_a_line_takes_its_beam_from_a_field(read, tmp_path):
    line = on_map(shapely.LineString(in_frame([(1, 0), (-1, 0)], SHIPS[0])))
    (scene,) = read(write_layer(tmp_path / "a.gpkg", [line], Beam=["7,5"])).scenes
    assert scene.boxes[0, 3] == pytest.approx(15, rel=0.01)


def test_each_unused_label_has_its_reason(read, tmp_path):
    odd = [shapely.Point(9, 9), shapely.box(2000, 0, 2050, 10), shapely.box(-40, 0, 10, 10), shapely.box(5, 5, 6, 6)]
    reading = read(write_layer(tmp_path / "a.gpkg", [*OUTLINES, OUTLINES[0], None, *on_map(np.array(odd))]))
    assert reading.ships == 5
    assert +reading.skipped == {
        "a duplicate of another label": 1,
        "a point, or no shape": 2,
        "outside the imagery, or of another raster": 1,
    }
    assert sorted((+reading.ignored).values()) == [1, 1]


def test_labels_on_nodata_are_not_ships(read, tmp_path):
    write_raster(tmp_path / "port.tif", paint(SHIPS) * (np.arange(900) > 320)[:, None].astype(np.uint8))
    reading = read(write_layer(tmp_path / "a.gpkg", OUTLINES))
    assert (reading.ships, reading.ignored["on nodata"]) == (3, 2)


@pytest.mark.parametrize(
    ("crs", "words"),
    [("EPSG:32633", "true CRS"), ("EPSG:4326", "true CRS"), ("EPSG:3857", "true CRS"), (None, "no CRS")],
)
def test_labels_in_the_wrong_crs_are_an_error(crs, words, read, tmp_path):
    with pytest.raises(LayerError, match=words):
        read(write_layer(tmp_path / "a.gpkg", OUTLINES, crs))


def test_classes_forgive_case_and_spaces_in_any_script(read, tmp_path):
    layer = write_layer(tmp_path / "a.gpkg", OUTLINES, **{"Тип судна": ["Баржа", " баржа ", "Баржа", "货 船", None]})
    scenes = read(layer, class_field="тип  судна").scenes
    assert scenes[0].classes.tolist() == ["Баржа"] * 3 + ["货 船", ""]
    assert classes_to_teach(scenes) == ("Баржа", "货 船")
    assert not unnamed_are_a_class(scenes)
    mostly_unnamed = read(layer, class_field="Тип судна", unknown_class="БАРЖА").scenes
    assert unnamed_are_a_class(mostly_unnamed)
    assert classes_to_teach(name_the_unnamed(mostly_unnamed)) == ("ship", "货 船")
    with pytest.raises(LayerError, match="Тип судна"):
        read(layer, class_field="kind")


def test_a_reviewed_result_works_as_it_is(read, tmp_path):
    status = ["accepted", " Added", "rejected", "unreviewed", "accepted"]
    layer = write_layer(
        tmp_path / "a.gpkg", OUTLINES, name="ships", status=status, source=["port.tif"] * 4 + ["day2.tif"]
    )
    write_layer(layer, [on_map(shapely.box(0, 0, 800, 700))], name="ships_searched")
    (scene,) = read(layer).scenes
    assert scene.difficult.tolist() == [False, False, True]
    assert np.vstack([scene.boxes, scene.rejected]) == pytest.approx(SHIPS[[0, 1, 3, 2]], abs=1e-3)
    assert scene.area.bounds == pytest.approx((0, 0, 800, 700))

    write_layer(layer, [on_map(shapely.box(0, 0, 180, 700))], name="ships_reviewed")
    assert read(layer).scenes[0].counted.tolist() == [True, False, False]
    area = write_layer(tmp_path / "area.geojson", [on_map(shapely.box(180, 0, 900, 700))])
    assert read(layer, area).scenes[0].counted.tolist() == [False, True, False]


def test_a_status_of_another_meaning_is_no_review(read, tmp_path):
    assert read(write_layer(tmp_path / "a.gpkg", OUTLINES, status=["moored"] * 5)).ships == 5


def write_folder(folder, text, labels="labelTxt", part="", pixels=None, suffix=".png"):
    for name in ("images", labels):
        (folder / name / part).mkdir(parents=True)
    Image.fromarray(paint(SHIPS) if pixels is None else pixels).save(folder / "images" / part / f"port_1{suffix}")
    points = corners(SHIPS)[0] / ((900, 700) if labels == "labels" else 1)
    (folder / labels / part / "port_1.txt").write_bytes(text.format(" ".join(map(str, points.ravel()))).encode())
    return read_labelled(Labelled(dataset=str(folder)), None, TRAINING)


@pytest.mark.parametrize(
    "text", ["\ufeff{0} ship 0\r\n\r\n", "imagesource:x\nGSD:null\n\n  {0}\tship\n", "{0} ship 0\n{0} plane 0"]
)
def test_dota_files_as_people_save_them(text, tmp_path):
    (scene,) = write_folder(tmp_path, text).scenes
    assert scene.boxes == pytest.approx(SHIPS[:1]) and scene.classes.tolist() == ["ship"] and scene.ships == 1


def test_a_yolo_folder(tmp_path):
    (tmp_path / "data.yaml").write_text("path: /elsewhere\nnames: [tug, fishing boat]\n")
    (scene,) = write_folder(tmp_path, "1 {0}\n", "labels", "train").scenes
    assert scene.boxes == pytest.approx(SHIPS[:1]) and scene.classes.tolist() == ["fishing boat"]


@pytest.mark.parametrize(
    ("labels", "text", "words"),
    [
        ("labelTxt", "{0} ship 0\n1,2,3,4\n", "line 2"),
        ("labels", "0 .5 .5 .1 .1", "upright"),
        ("labels", "0" + " 90" * 8, "0 to 1"),
    ],
)
def test_a_bad_label_names_its_line(labels, text, words, tmp_path):
    with pytest.raises(LayerError, match=words):
        write_folder(tmp_path, text, labels)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_11_bit_pixels_are_those_that_detection_sees(suffix, tmp_path):
    values = paint(SHIPS)[..., 0].astype(np.uint16) * 8 + np.random.default_rng(0).integers(
        9, size=(700, 900), dtype=np.uint16
    )
    (scene,) = write_folder(tmp_path, "{0} ship 0", pixels=values, suffix=suffix).scenes
    whole = Window(0, 0, 900, 700)
    seen = scene.pixels.read(whole)
    assert (seen == Imagery(Raster(scene.source.path), None).read(whole)).all() and np.ptp(seen) > 150


def test_a_large_untiled_raster_is_copied_into_tiles_unchanged(read, tmp_path, monkeypatch):
    monkeypatch.setattr("ship_detector.training.datasets.rasters.MOST_UNTILED_PIXELS", 1000)
    pixels = paint(SHIPS).astype(np.uint16) * np.array([3, 5, 7], np.uint16)
    pixels[:50] = 9
    write_raster(tmp_path / "port.tif", pixels, nodata=9, names=["B02", "B03", "B04"])
    source, whole = read(write_layer(tmp_path / "a.gpkg", OUTLINES)).scenes[0].source, Window(0, 0, 900, 700)
    before, was_striped = source.read(whole), source.striped
    source.prepare_random_reads(tmp_path)
    assert was_striped and not source.striped and (source.read(whole) == before).all()
