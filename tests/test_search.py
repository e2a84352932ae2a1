import itertools

import numpy as np
import pytest
import shapely

from ship_detector.engine.boxes import iou
from ship_detector.engine.errors import RasterError
from ship_detector.engine.grid import Grid
from ship_detector.engine.scales import check_pixel_size, plan_scales
from ship_detector.engine.search import Search, SearchState
from support import ArraySource, BrightnessDetector, paint

CARD = BrightnessDetector.card


def find(pixels, pixel_size_m=None, detector=None, area=None):
    grid = Grid(*pixels.shape[1::-1], pixel_size_m=pixel_size_m)
    search = Search(ArraySource(pixels), grid, detector or BrightnessDetector(), plan_scales(grid, CARD), 0.5, area)
    return np.concatenate(list(search.run(SearchState())))


@pytest.mark.parametrize("length", [8, 40, 125, 170])
def test_a_ship_on_the_corner_of_four_windows_is_found_once(length):
    for dx, dy in itertools.product((-40, -9, 0, 23), repeat=2):
        ship = np.array([[384 + dx, 384 + dy, length, length / 4 + 2, 0.3]])
        found = find(paint(ship, (768, 768)))
        assert len(found) == 1
        assert iou(found["box"], ship)[0] > (0.8 if length > 8 else 0.5)
        assert not found["truncated"][0]


@pytest.mark.parametrize(("length", "pixel_size_m"), [(300, 0.5), (1100, 0.3), (1500, 0.3), (1500, None)])
def test_a_long_ship_is_one_box_beside_a_dinghy(length, pixel_size_m):
    found = find(paint([[1000, 700, length, length / 6, 0.4], [200, 1200, 6, 3, 0]], (2000, 1400)), pixel_size_m)
    assert sorted(found["box"][:, 2]) == [pytest.approx(6, abs=1), pytest.approx(length, rel=0.05)]


def marina():
    return [[20 + 30 * column, 12 + 16 * row, 22, 8, 0.1] for row in range(40) for column in range(25)]


@pytest.mark.parametrize("window_px", [256, 416, 1024])
def test_every_boat_of_a_marina_is_found_on_any_grid(window_px):
    assert len(find(paint(marina(), (770, 650)), detector=BrightnessDetector(window_px=window_px))) == 1000


def test_a_model_with_a_fixed_list_still_finds_them_all():
    class Capped(BrightnessDetector):
        most_detections = 300

        def detect(self, pixels, confidence):
            return super().detect(pixels, confidence)[:300]

    assert len(find(paint(marina(), (770, 650)), detector=Capped(window_px=1024))) == 1000


def test_truncated_marks_the_edge_and_nodata_only():
    pixels = paint([[10, 100, 60, 14, 0], [300, 100, 60, 14, 0], [590, 100, 60, 14, 0.2], [750, 300, 60, 14, 0]])
    pixels[:, 600:][:200] = 0
    pixels[250:350, 680:820] *= pixels[250:350, 680:820] > 100  # a whole ship on black water
    found = find(pixels)
    assert found["truncated"][np.argsort(found["box"][:, 0])].tolist() == [True, False, True, False]


def test_an_area_reads_only_what_it_touches():
    source, area = ArraySource(paint([[100, 100, 40, 12, 0], [230, 100, 40, 12, 0]], (3000, 3000))), (50, 50, 200, 200)
    search = Search(source, Grid(3000, 3000), BrightnessDetector(), [1], 0.5, shapely.box(*area))
    assert np.concatenate(list(search.run(SearchState())))["box"][:, 0] == pytest.approx([100], abs=1)
    assert max(max(window) for window in source.reads) < 300


@pytest.mark.parametrize("pixel_size_m", [0.02, 0.1, 0.3, 0.5, 1, 3, 10])
def test_the_scales_cover_every_ship(pixel_size_m):
    scales = plan_scales(Grid(50_000, 50_000, pixel_size_m=pixel_size_m), CARD)
    assert 400 / pixel_size_m * scales[-1] <= CARD.ship_length_px[1] * 1.01
    assert scales[0] >= 1 or 3 / pixel_size_m * scales[0] > 2 * CARD.ship_length_px[0]


def test_pixel_sizes_outside_the_model_are_flagged_or_refused():
    assert check_pixel_size(0.5, CARD) is None
    assert "outside the 0.1-2 m" in check_pixel_size(10, CARD)
    with pytest.raises(RasterError, match="too coarse"):
        check_pixel_size(300, CARD)
