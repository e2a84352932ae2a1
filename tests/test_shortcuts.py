"""What makes a search fast must not change what it finds."""

from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from ship_detector.engine.boxes import iou
from ship_detector.engine.cards import BUNDLED, DEFAULT_MODEL, HALF_FILE, ONNX_FILE
from ship_detector.engine.detectors.batches import Batches
from ship_detector.engine.detectors.onnx import OnnxDetector
from ship_detector.engine.detectors.sessions import open_session
from ship_detector.engine.grid import Grid
from ship_detector.engine.levels import Level
from ship_detector.engine.patches import CELL_PX, cover
from ship_detector.engine.reduced import ReducedLevel
from ship_detector.engine.search import Search, SearchState
from ship_detector.engine.windows import Window, cores
from ship_detector.training.synthetic import draw_harbour
from support import ArraySource, BrightnessDetector, Outcome, paint, share_in_common


@given(arrays(bool, st.tuples(st.integers(1, 24), st.integers(1, 24))), st.integers(0, 2))
def test_patches_hold_each_open_cell_once_and_never_cost_more_than_one(cells, margin):
    count, parts = np.zeros(cells.shape, int), cover(cells, margin)
    for part in parts:
        count[part.top : part.bottom, part.left : part.right] += 1
    assert (count[cells] == 1).all() and count.max() <= 1
    assert sum(part.grown(margin).area for part in parts) <= Window(0, 0, *cells.shape).grown(margin).area


def test_a_ring_of_quays_does_not_search_its_basin():
    cells = np.ones((40, 40), bool)
    cells[2:-2, 2:-2] = False
    assert sum(part.area for part in cover(cells, 1)) == cells.sum()


class Gated(BrightnessDetector):
    """Its gate opens only on the rightmost cell of each row of a ship, and it counts the pixels searched."""

    card, searched_px = replace(BrightnessDetector.card, gate_threshold=0.5), 0

    def gate(self, pixels):
        starts = [np.arange(0, side, CELL_PX) for side in pixels.shape[:2]]
        cells = np.maximum.reduceat(np.maximum.reduceat(pixels[..., 0] > 130, starts[0], 0), starts[1], 1)
        return np.stack([cells & ~np.pad(cells, ((0, 0), (0, 1)))[:, 1:]] * 2).astype(float)

    def detect(self, pixels, confidence):
        self.searched_px += pixels[..., 0].size
        return super().detect(pixels, confidence)


def search(source, detector, scales=(1,), **options):
    grid = Grid(*source.pixels.shape[1::-1])
    return Search(source, grid, detector, scales, 0.5, **options)


@given(st.integers(100, 660), st.integers(100, 660), st.integers(10, 125), st.floats(0, 3.1))
def test_a_ship_that_opens_the_gate_at_one_end_is_found_whole(x, y, length, angle):
    ship, detector = np.array([[x, y, length, length / 5 + 3, angle]]), Gated()
    source = ArraySource(paint(ship, (768, 768)))
    (found,), (dense,) = (
        np.concatenate(list(search(source, each, dense=each is not detector).run(SearchState())))
        for each in (detector, Gated())
    )
    assert iou(found["box"][None], dense["box"][None]) > 0.95
    assert detector.searched_px < 0.6 * 768**2


@given(st.integers(3, 300), st.integers(3, 300))
def test_a_level_reduced_in_pieces_is_the_mean_of_its_pixels(columns, rows):
    pixels = np.random.default_rng(0).integers(0, 255, (rows, columns, 3), np.uint8)
    finer = Level(ArraySource(pixels), Grid(columns, rows), 1)
    reduced = ReducedLevel(finer, 1 / 3)
    for core in cores(finer.extent, 64):
        window = core.grown(32).clipped(finer.extent)
        reduced.take(finer.read(window), window, core)
    means = pixels[: rows // 3 * 3, : columns // 3 * 3].reshape(rows // 3, 3, columns // 3, 3, 3).mean((1, 3))
    assert np.abs(reduced.read(reduced.extent) - means).max() <= 1


def test_a_search_that_carries_on_from_any_step_finds_the_same():
    ships = [[300, 400 + 1000 * index, length, length / 7, 1.4] for index, length in enumerate([40, 300, 800] * 2)]
    source, state = ArraySource(paint(ships, (600, 6000))), SearchState()
    scales = (0.707, 0.707 / 3, 0.707 / 9)
    stages = [(found, deepcopy(state)) for found in search(source, BrightnessDetector(), scales).run(state)]
    assert sum(len(found) for found, _ in stages) == 6 and len(stages[-1][0]) < 6
    for done, (_, saved) in enumerate(stages[:-1], 1):
        rest = np.concatenate(list(search(source, BrightnessDetector(), scales).run(saved)))
        assert rest.tobytes() == np.concatenate([found for found, _ in stages[done:]]).tobytes()


def test_all_scales_come_from_one_pass_over_the_file():
    source = ArraySource(paint([[900, 3500, 900, 140, 1]], (2000, 5000)), striped=True)
    found = np.concatenate(list(search(source, BrightnessDetector(), (1, 1 / 3, 1 / 9)).run(SearchState())))
    assert found["box"][:, 2] == pytest.approx([900], rel=0.05)
    assert sum(window.area for window in source.reads) == 2000 * 5000


def test_the_bundled_gate_keeps_the_ships_of_a_dense_search(harbour, tmp_path):
    gated, dense = (Outcome(harbour, tmp_path / f"{dense}.gpkg", dense=dense).ships for dense in (False, True))
    assert share_in_common(gated, dense) >= 0.99


def test_the_bundled_gate_opens_for_a_dark_hull_and_not_for_plain_water():
    detector, noise = OnnxDetector(device="cpu"), np.random.default_rng(0).normal(0, 2, (256, 256, 1))
    hull = paint([[100, 120, 70, 14, 0.5]], (256, 256))[..., :1] > 130
    water, sea = ((np.where(mask, (22, 26, 30), (50, 75, 95)) + noise).astype(np.uint8) for mask in (False, hull))
    assert detector.gate(water).max() < detector.card.gate_threshold < detector.gate(sea)[0, 4:11, 3:10].max()


def model_input(count):
    pixels = draw_harbour()[0][96:224].transpose(2, 0, 1)[None].astype(np.float32) / 255
    return [np.ascontiguousarray(pixels[..., 60 * index :][..., :128]) for index in range(count)]


class Cramped:
    """A session on a card with room for so many windows."""

    def __init__(self, room):
        self.session, self.room, self.sizes = open_session((BUNDLED / DEFAULT_MODEL / ONNX_FILE).read_bytes()), room, []

    def __getattr__(self, name):
        return getattr(self.session, name)

    def run_with_iobinding(self, binding):
        self.session.run_with_iobinding(binding)
        self.sizes.append(binding.get_outputs()[0].shape()[0])
        if self.sizes[-1] > self.room:
            raise RuntimeError("BFCArena::AllocateRawInternal Failed to allocate memory for requested buffer of size 1")


@pytest.mark.parametrize(("room", "sizes"), [(4, {4}), (1, {4, 2, 1})])
def test_batches_keep_one_shape_and_shrink_when_memory_runs_out(room, sizes):
    card, images = Cramped(room), model_input(9)
    with ThreadPoolExecutor(6) as threads:
        outputs = list(threads.map(Batches(card, 4, shrinkable=True).run, images))
    for image, output in zip(images, outputs):
        assert output[0, 4] == pytest.approx(card.session.run(None, {"images": image})[0][0, 4], abs=1e-4)
    assert set(card.sizes) == sizes


def test_a_card_with_no_room_for_one_window_fails():
    with pytest.raises(RuntimeError, match="Failed to allocate"):
        Batches(Cramped(0), 4, shrinkable=True).run(model_input(1)[0])


def test_the_half_precision_model_places_boxes_far_into_a_window():
    image = np.tile(model_input(2)[1], 10)
    full, half = (
        open_session((BUNDLED / DEFAULT_MODEL / name).read_bytes()).run(None, {"images": image})[0][0]
        for name in (ONNX_FILE, HALF_FILE)
    )
    ships = (full[4] > 0.3) & (full[0] > 1100)
    assert ships.any() and np.abs(full - half)[:2, ships].max() < 0.1 and np.abs(full - half)[4].max() < 0.02
