import zipfile

import numpy as np
import pytest
from osgeo import gdal

from ship_detector.engine.bands import choose_bands
from ship_detector.engine.gdal_session import close
from ship_detector.engine.imagery import Imagery
from ship_detector.engine.levels import has_data
from ship_detector.engine.raster import Raster
from ship_detector.training.synthetic import draw_harbour
from support import Outcome, layer_metadata, paint, share_in_common, write_raster

PICTURE = draw_harbour()[0][:560, :520]


def seen(path, **options):
    raster = Raster(str(path))
    return Imagery(raster, 0.5, **options).read(raster.extent).astype(int)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    return Outcome(write_raster(folder / "rgb.tif", PICTURE), folder / "rgb.gpkg").ships


def sensor(gain, offset=0, dtype=np.uint16):
    """The picture as a sensor records it: linear in light, above a haze."""
    return (((PICTURE / 255) ** 1.6 * 0.9 + 0.05) * gain + offset).astype(dtype)


def stack(red_green_blue, count):
    bands = np.random.default_rng(0).integers(1, 2000, (*PICTURE.shape[:2], count), np.uint16)
    bands[..., np.array(red_green_blue) - 1] = sensor(2047)
    return bands


FORMS = {
    "11 bit": lambda: sensor(2047),
    "12 bit": lambda: sensor(4095),
    "16 bit": lambda: PICTURE.astype(np.uint16) * 257,
    "signed": lambda: sensor(3000, -200, np.int16),
    "float": lambda: sensor(0.4, dtype=np.float32),
    "panchromatic": lambda: sensor(2047).mean(2).astype(np.uint16),
    "BGRN": lambda: stack((3, 2, 1), 4),
    "8 bands": lambda: stack((5, 3, 2), 8),
    "12 bands": lambda: stack((4, 3, 2), 12),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_depth_and_band_layout_gives_the_same_ships(form, reference, tmp_path):
    ships = Outcome(write_raster(tmp_path / "a.tif", FORMS[form]()), tmp_path / "a.gpkg").ships
    assert share_in_common(reference, ships) >= 0.9


@pytest.mark.parametrize(
    ("name", "driver"),
    [("a.cog.tif", "COG"), ("a.jp2", "JP2OpenJPEG"), ("a.vrt", "VRT"), ("a.jpg", "JPEG"), ("항구 صورة.PNG", "PNG")],
)
def test_any_container_gives_the_same_ships(name, driver, reference, tmp_path):
    gdal.Translate(str(tmp_path / name), str(write_raster(tmp_path / "a.tif", PICTURE)), format=driver)
    assert share_in_common(reference, Outcome(tmp_path / name, tmp_path / "배 a.gpkg").ships) >= 0.9


def test_a_raster_in_a_zip(reference, tmp_path):
    with zipfile.ZipFile(tmp_path / "a b.zip", "w") as archive:
        archive.write(write_raster(tmp_path / "a.tif", PICTURE), "a.tif")
    assert share_in_common(reference, Outcome(f"/vsizip/{tmp_path}/a b.zip/a.tif", tmp_path / "a.gpkg").ships) == 1


def test_an_offset_changes_nothing(tmp_path):
    plain, raised = (seen(write_raster(tmp_path / f"{n}.tif", sensor(3000) + np.uint16(n))) for n in (0, 1000))
    assert np.abs(plain - raised).max() <= 1
    assert (plain == 255).mean() < 0.001


def test_open_water_stays_dark(tmp_path):
    sea = np.random.default_rng(0).normal(300, 8, (600, 600)).astype(np.uint16)
    assert np.percentile(seen(write_raster(tmp_path / "sea.tif", sea)), 99) < 70


def test_cloud_does_not_darken_the_harbour(tmp_path):
    clear = sensor(2500)
    cloud = np.linspace(0, 6, 900).clip(0, 1)[None, :, None] * np.random.default_rng(0).normal(9000, 30, (560, 900, 1))
    cloudy = np.hstack([clear, (cloud + 200).repeat(3, 2).astype(np.uint16)])
    difference = seen(write_raster(tmp_path / "a.tif", cloudy))[:, :520] - seen(write_raster(tmp_path / "b.tif", clear))
    assert np.abs(difference).mean() < 8


@pytest.mark.parametrize(
    ("dtype", "fill", "nodata"),
    [("u2", 0, None), ("u2", 65535, 65535), ("f4", np.nan, None), ("f4", -9999, None), ("f8", -1.7e308, -1.7e308)],
)
def test_fill_is_no_data_and_does_not_move_the_stretch(dtype, fill, nodata, tmp_path):
    values = sensor(2047).astype(dtype)
    filled = np.hstack([values, np.full_like(values, fill)])
    pixels = seen(write_raster(tmp_path / "a.tif", filled, nodata=nodata))
    assert has_data(pixels[:, :520]).all() and not has_data(pixels[:, 520:]).any()
    assert np.abs(pixels[:, :520] - seen(write_raster(tmp_path / "b.tif", values))).max() <= 2


def test_undeclared_white_fill_does_not_move_the_stretch(tmp_path):
    filled = np.hstack([sensor(2047), np.full((560, 60, 3), 65535, np.uint16)])
    plain = seen(write_raster(tmp_path / "b.tif", sensor(2047)))
    assert np.abs(seen(write_raster(tmp_path / "a.tif", filled))[:, :520] - plain).max() <= 2


def test_a_sliver_of_data_in_a_large_raster_is_found(tmp_path, exact_detector):
    values = np.zeros((6000, 6000), np.uint16)
    values[3340:3500, 3340:3500] = paint([[80, 80, 40, 12, 0]], (160, 160))[..., 0]
    assert len(Outcome(write_raster(tmp_path / "a.tif", values), tmp_path / "a.gpkg").ships) == 1


def test_nodata_in_one_band_is_still_water(tmp_path):
    assert has_data(seen(write_raster(tmp_path / "a.tif", PICTURE * np.uint8([0, 1, 1]), nodata=0))).all()


@pytest.mark.parametrize("kind", ["alpha", "mask", "infrared"])
def test_alpha_masks_unless_it_is_infrared(kind, tmp_path):
    fourth = PICTURE[..., 0] // 2 if kind == "infrared" else np.full(PICTURE.shape[:2], 255, np.uint8)
    fourth[300:] = 0
    path = write_raster(tmp_path / "a.tif", np.dstack([PICTURE, fourth]), options=["PHOTOMETRIC=RGB", "ALPHA=YES"])
    if kind == "mask":
        gdal.Translate(str(tmp_path / "b.tif"), str(path), bandList=[1, 2, 3], maskBand=4)
        path = tmp_path / "b.tif"
    present = has_data(seen(path))
    assert present[:300].all() and (present[300:] == (kind == "infrared")).all()


def test_a_palette_is_expanded(tmp_path):
    path = write_raster(tmp_path / "a.tif", np.array([[0, 1, 2]] * 3, np.uint8))
    table, dataset = gdal.ColorTable(), gdal.Open(str(path), gdal.GA_Update)
    for index, colour in enumerate([(10, 40, 60), (250, 240, 230), (9, 9, 9)]):
        table.SetColorEntry(index, colour)
    dataset.GetRasterBand(1).SetColorTable(table)
    dataset.GetRasterBand(1).SetNoDataValue(2)
    close(dataset)
    assert seen(path)[0].tolist() == [[10, 40, 60], [250, 240, 230], [0, 0, 0]]


@pytest.mark.parametrize(
    ("names", "eight_bit", "pixel_size_m", "expected"),
    [
        (["B02", "B03", "B04", "B08"], False, 10, (3, 2, 1)),
        (["B4, central wavelength 665 nm", "B3, central", "B2, central", "B8"], False, 10, (1, 2, 3)),
        (["Blue", "green", "Red edge", " RED "], False, 3, (4, 2, 1)),
        (["b1", "b2", "b3", "b4"], True, 0.6, (1, 2, 3)),
        ([""] * 4, True, 0.6, (1, 2, 3)),
        ([""] * 8, False, 3, (6, 4, 2)),
        ([""] * 8, False, 1.2, (5, 3, 2)),
        ([""] * 2, False, 1, (1,)),
    ],
)
def test_band_choice(names, eight_bit, pixel_size_m, expected):
    assert choose_bands(names, ["Undefined"] * len(names), eight_bit, pixel_size_m, ()).numbers == expected


def test_choices_can_be_overridden_and_are_recorded(tmp_path, exact_detector):
    path = write_raster(tmp_path / "a.tif", np.dstack([paint([])[..., :2], paint([[99, 99, 40, 12, 0]])[..., 0]]))
    assert len(Outcome(path, tmp_path / "a.gpkg", bands=[3], stretch=[0, 300], scales=[1, 0.5]).ships) == 1
    metadata = layer_metadata(tmp_path / "a.gpkg")
    assert [metadata[key] for key in ("bands", "stretch", "scales")] == [
        "3 (as asked)",
        "0 to 300, gamma 1.00",
        "1,0.5",
    ]
    assert not Outcome(path, tmp_path / "b.gpkg", bands=[3], stretch=[0, 3000]).ships
