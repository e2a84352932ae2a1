import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from ship_detector.engine import boxes, levels
from ship_detector.engine.detections import make_detections
from ship_detector.engine.grid import Grid
from ship_detector.engine.levels import Level
from ship_detector.engine.merge import SAME_SHIP_IOU, fuse, settle
from ship_detector.engine.windows import ALIGN_PX, Window, cores
from support import ArraySource, paint

angle = st.one_of(st.floats(-7, 7), st.sampled_from([0, np.pi / 2, np.pi]))
box = st.tuples(st.floats(0, 120), st.floats(0, 120), st.floats(1, 90), st.floats(1, 40), angle)
crowd = st.lists(st.tuples(box, st.floats(0.05, 1)), min_size=1, max_size=40)


def detections(pairs):
    return make_detections(np.array([pair[0] for pair in pairs]), np.array([pair[1] for pair in pairs]))


def merge(found):
    return settle(found)[0]


def ordered(found):
    return sorted(found["box"].tolist())


@given(box, box)
def test_overlap_is_that_of_the_polygons(first, second):
    first, second = np.array([first]), np.array([second])
    expected = shapely.intersection(boxes.polygons(first), boxes.polygons(second), grid_size=1e-8)[0].area
    assert boxes.intersection_areas(first, second)[0] == pytest.approx(expected, abs=1e-4)


@given(box)
def test_a_box_survives_every_way_of_writing_it(values):
    x, y, length, width, turn = values
    forms = boxes.canonical(np.array([values, (x, y, width, length, turn + np.pi / 2)]))
    forms = np.vstack([forms, boxes.from_corners(boxes.corners(forms)[:, ::-1])])
    assert np.allclose(forms[:, 2], max(length, width))
    assert ((forms[:, 4] >= 0) & (forms[:, 4] < np.pi)).all()
    assert np.allclose(boxes.iou(forms, np.array([values] * 4)), 1)


@given(st.integers(0, 300), st.integers(0, 300), st.integers(1, 900), st.integers(1, 900), st.integers(32, 500))
def test_cores_cover_a_region_exactly_once(left, top, width, height, largest):
    counts = np.zeros((top + height, left + width), int)
    for core in cores(Window(left, top, left + width, top + height), largest):
        assert 0 < core.width <= largest and 0 < core.height <= largest
        assert core.left % ALIGN_PX == core.top % ALIGN_PX == 0
        counts[core.top : core.bottom, core.left : core.right] += 1
    assert (counts[top:, left:] == 1).all()


@given(st.floats(0.2, 5), st.floats(0.2, 5), st.floats(-0.6, 0.6), st.floats(0, 7))
def test_the_grid_is_square_on_the_ground(across, down, shear, turn):
    rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    steps = rotation @ np.array([[across, shear * down], [0, -down]])
    grid = Grid.from_ground_steps(300, 200, steps)
    pixels = np.array([[0, 0], [300, 0], [0, 200], [300, 200.0]])
    placed = grid.from_raster(pixels)
    assert np.allclose(grid.to_raster(placed), pixels)
    assert np.allclose([placed.min(0), placed.max(0)], [[0, 0], [grid.width, grid.height]], atol=1e-6)
    assert np.allclose(np.hypot(*(placed - placed[0]).T) * grid.pixel_size_m, np.hypot(*steps @ pixels.T), rtol=0.03)


@pytest.mark.parametrize("striped", [False, True])
@pytest.mark.parametrize("scale", [1, 1 / 3, 1.41])
@pytest.mark.parametrize("shape", [(1, 1, 0), (0.7, 1.4, 0), (1, 1, -0.3), (1.2, 0.8, 0.2)])
def test_a_level_shows_things_where_the_grid_says(striped, scale, shape, monkeypatch):
    monkeypatch.setattr(levels, "CHUNK_SIDE_PX", 100)
    grid = Grid(400, 300, *shape)
    pixels = paint([], (400, 300))
    pixels[110:130, 230:270] = 230
    level = Level(ArraySource(pixels, striped), grid, scale)
    whole = np.zeros((level.extent.height, level.extent.width))
    for core in cores(level.extent, 96):
        window = core.grown(20).clipped(level.extent)
        whole[core.slices_in(level.extent)] = level.read(window)[..., 0][core.slices_in(window)]
    weights = np.maximum(whole - 45, 0)
    centre = [np.average(axis + 0.5, weights=weights) for axis in np.indices(whole.shape)[::-1]]
    assert centre == pytest.approx(grid.from_raster(np.array([250.0, 120])) * scale, abs=0.2)


def test_a_striped_source_is_decoded_once_from_top_to_bottom():
    source = ArraySource(paint([], (700, 700)), striped=True)
    level = Level(source, Grid(700, 700), 1)
    for core in cores(level.extent, 128):
        level.read(core.grown(32).clipped(level.extent))
    assert [row for window in source.reads for row in range(window.top, window.bottom)] == list(range(700))


@given(crowd)
def test_merging_leaves_no_duplicates_and_is_stable(pairs):
    merged = merge(detections(pairs))
    first, second = np.triu_indices(len(merged), 1)
    assert len(merged)
    assert (boxes.iou(merged["box"][first], merged["box"][second]) <= SAME_SHIP_IOU + 1e-9).all()
    assert ordered(merge(merged)) == ordered(merged)


@given(crowd)
def test_fusing_keeps_what_plain_greedy_suppression_keeps(pairs):
    found, kept = detections(pairs), []
    for index in np.argsort(-found["score"], kind="stable"):
        if not (boxes.iou(found["box"][kept], found["box"][[index] * len(kept)]) > SAME_SHIP_IOU).any():
            kept.append(index)
    assert sorted(fuse(found)["score"]) == sorted(found["score"][kept])


@given(crowd, st.floats(0, 150))
def test_settled_ships_end_above_the_frontier_and_nothing_below_is_lost(pairs, frontier):
    found = detections(pairs)
    final, pending = settle(found, frontier)
    assert (boxes.envelopes(final["box"])[:, 3] < frontier).all()
    below = found[boxes.envelopes(found["box"])[:, 1] >= frontier]
    assert all(row in ordered(pending) for row in ordered(below))


def test_boats_side_by_side_at_45_degrees_stay_apart():
    step = 4.5 / np.sqrt(2)
    row = [((index * step, -index * step, 12, 4, np.pi / 4), 0.8) for index in range(10)]
    assert len(merge(fuse(detections(row)))) == 10


def test_a_tug_survives_and_deck_cargo_does_not():
    tanker, tug, cargo = (0, 0, 330, 58, 0), (40, 30, 30, 11, 0), (-60, 5, 24, 9, 0)
    merged = merge(detections([(tanker, 0.7), (tug, 0.6), (cargo, 0.9)]))
    assert ordered(merged) == [list(tanker), list(tug)]


def test_cut_pieces_and_second_sightings_do_not_outvote_their_ship():
    pieces = [((x, 0, 250, 150, 0), 0.9) for x in (-400, -140, 140, 400)]
    found = detections([((0, 0, 1100, 160, 0), 0.7), *pieces, *[((x, 0, 40, 12, 0), 0.75) for x in (0, 1, 90, 91)]])
    found["cut"][1:5] = True
    assert merge(found)["score"].tolist() == [0.7]


def test_a_doubtful_long_box_does_not_swallow_certain_boats():
    assert len(merge(detections([((0, 0, 200, 40, 0), 0.2), ((0, 0, 30, 10, 1.5), 0.9)]))) == 2


@pytest.mark.parametrize("frontier", [-100, 0, 20, 100])
def test_a_pontoon_is_not_a_ship_even_when_its_boats_come_in_late(frontier):
    boats = [((0, y, 30, 10, 0), score) for y, score in zip(range(-60, 61, 20), [0.5, 0.5, 0.8, 0.8, 0.8, 0.8, 0.8])]
    found = detections([((0, 0, 160, 40, np.pi / 2), 0.6), *boats])
    late = boxes.envelopes(found["box"])[:, 1] >= frontier
    final, pending = settle(found[~late], frontier)
    assert ordered(np.concatenate([final, merge(np.concatenate([pending, found[late]]))])) == ordered(found[1:])


@pytest.mark.parametrize("share", [0.3, 0.5, 0.9])
def test_a_whole_box_beats_a_cut_one(share):
    found = detections([((50 * share, 0, 100 * share, 20, 0), 0.9), ((50, 0, 100, 20, 0), 0.7)])
    found["cut"][0] = True
    assert merge(found)["score"].tolist() == [0.7]


@pytest.mark.parametrize("spread", [20_000, 5])
def test_fifty_thousand_boxes_merge_without_listing_every_pair(spread, monkeypatch):
    rng, pairs = np.random.default_rng(0), []
    found = make_detections(rng.uniform((0, 0, 20, 6, 0), (spread, spread, 60, 16, 3), (50_000, 5)), rng.random(50_000))
    measure = boxes.intersection_areas
    monkeypatch.setattr(boxes, "intersection_areas", lambda a, b: pairs.append(len(a)) or measure(a, b))
    assert (len(merge(fuse(found))) > 45_000) == (spread > 5)
    assert sum(pairs) < 1_500_000
