"""The parts that make a bundled model: the second look, the gate, made-up sea, mining and calibration."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import shapely
import torch

from ship_detector.engine.boxes import iou, polygons
from ship_detector.engine.cards import BUNDLED, DEFAULT_MODEL, GATE_FILE, HALF_FILE, locate_model
from ship_detector.engine.detections import make_detections
from ship_detector.engine.detectors.onnx import OnnxDetector
from ship_detector.engine.metrics import Comparison
from ship_detector.training import bundle as bundle_command
from ship_detector.training import gate as gate_command
from ship_detector.training.appearance import imitate_sensor
from ship_detector.training.base import Base
from ship_detector.training.batch import Batch
from ship_detector.training.calibration import calibrated
from ship_detector.training.checkpoint import Checkpoint
from ship_detector.training.crops import Crop, mosaic
from ship_detector.training.export import export_gate, export_model, noise_crops
from ship_detector.training.gating import gate_threshold, ship_scores
from ship_detector.training.loss import detection_loss
from ship_detector.training.mining import with_false_alarms
from ship_detector.training.networks.gate import Gate
from ship_detector.training.networks.registry import build_network
from ship_detector.training.networks.second_look import cut_chips
from ship_detector.training.quay import add_quay
from ship_detector.training.recipes import GATE, GENERAL
from ship_detector.training.sampling import CropSampler
from ship_detector.training.staging import Hull, Stage
from ship_detector.training.synthetic import draw_harbour
from ship_detector.training.trainer import Budget, Trainer
from support import BrightnessDetector, paint, scene_of, scene_point, working

SHIPS = np.array([[150, 150, 60, 16, 0.5], [450, 300, 30, 10, 2], [700, 550, 100, 20, 1]], float)


def test_a_ship_lies_level_in_its_chip_at_any_angle_and_size():
    image = torch.tensor(paint(SHIPS)).permute(2, 0, 1)[None].float()
    for chip in cut_chips(image, torch.tensor(SHIPS).float())[:, 0] > 130:
        rows, columns = chip.nonzero().T
        assert chip[rows.min() + 1 : rows.max(), columns.min() + 1 : columns.max()].all()
        assert 28 < len(columns.unique()) < 42 and 9 < len(rows.unique()) < 16


def test_the_bundled_second_look_mends_boxes_and_doubts_those_on_water():
    pixels, truth = draw_harbour()
    boats, look = truth[-8:-1], OnnxDetector(device="cpu").second_look
    rough = boats * (1, 1, 1.2, 0.8, 1) + np.array([1, 1, 0, 0, 0.08])
    mended = look(pixels, make_detections(rough, np.full(7, 0.6)))
    assert iou(mended["box"], boats).mean() > iou(rough, boats).mean() + 0.08 and mended["score"].min() > 0.6
    assert look(pixels, make_detections(np.array([[900, 680, 40, 12, 1]]), np.array([0.6])))["score"] < 0.2


def red_hull(rng):
    return Hull(working(scene_of(SHIPS, paint(SHIPS) * np.uint8([1, 0, 0]))), rng.integers(len(SHIPS)))


def stages(count):
    rngs = map(np.random.default_rng, range(count))
    return [Stage(192, 160, partial(red_hull, rng), rng) for rng in rngs]


def test_hulls_on_made_up_sea_keep_their_labels():
    crops = [stage.at_sea() for stage in stages(16)]
    centres = [crop.pixels[int(y), int(x)] for crop in crops for x, y, _, width, _ in crop.boxes if width > 5]
    assert len(centres) > 5 and all(red > 2 * green for red, green, _ in np.array(centres, int))


def test_moored_hulls_keep_their_labels_and_lie_on_the_water_beside_the_quay(monkeypatch):
    quays = []

    def record(sea, land, along, inland, *others):
        before = sea.copy()
        add_quay(sea, land, along, inland, *others)
        quays.append((sea != before).any(2))

    monkeypatch.setattr("ship_detector.training.staging.add_quay", record)
    crops = [stage.at_quay(np.full((192, 192, 3), (0, 255, 0), np.uint8)) for stage in stages(16)]
    (rows, columns), labelled, shown, ashore, gaps = np.mgrid[:192, :192] + 0.5, 0, 0, 0, []
    for crop, quay in zip(crops, quays):
        red, green, _ = crop.pixels.astype(int).transpose(2, 0, 1)
        hulls, shapes = (red > 60) & (green < 10), polygons(np.concatenate([crop.boxes, crop.ignored]))
        assert shapely.union_all(shapes).area >= 0.9 * shapely.area(shapes).sum()
        outside = ~shapely.intersects_xy(shapely.union_all(shapes).buffer(1), columns, rows)
        assert not (hulls & outside)[20:-20, 20:-20].any()  # at the edge, a box ends where its keel leaves
        asked = shapely.intersects_xy(shapely.union_all(polygons(crop.boxes)), columns, rows)
        labelled, shown, ashore = labelled + asked.sum(), shown + (hulls & asked).sum(), ashore + (quay & asked).sum()
        gaps += [np.hypot(columns - x, rows - y)[quay].min() / width for x, y, _, width, _ in crop.boxes]
    assert shown > 0.4 * labelled > 0 and ashore < 0.03 * labelled and np.median(gaps) < 1.5


def test_a_hull_that_the_raster_cuts_is_not_staged():
    scene = working(scene_of(np.array([[5, 300, 100, 20, 0], [300, 300, 100, 20, 0]], float)))
    rngs = list(map(np.random.default_rng, range(6)))
    staged = [sum(len(Stage(192, 160, partial(Hull, scene, n), rng).at_sea().boxes) for rng in rngs) for n in (0, 1)]
    assert staged[0] == 0 < staged[1]


@pytest.mark.parametrize(
    ("doubt", "used"),
    [
        ({}, True),
        ({"labelled_from_px": 60}, False),
        ({"complete": shapely.box(0, 0, 300, 300)}, False),
        ({"visible": shapely.box(0, 0, 300, 300)}, False),
    ],
)
def test_a_quay_is_made_only_of_imagery_known_to_have_no_ship(doubt, used):
    scenes = [working(scene_of(SHIPS)), working(replace(scene_of(SHIPS[:0]), **doubt))]
    crop = CropSampler(scenes, replace(GENERAL, open_sea=0, quays=1, mosaics=0), 0).draw(0)
    assert bool(crop.patches) != used


def test_a_mosaic_keeps_labels_on_their_ships_and_knows_where_each_part_came_from():
    sampler = CropSampler([working(scene_of(SHIPS))], replace(GENERAL, any_sensor=False, mosaics=1), 0)
    placed = [(crop, box) for crop in map(sampler.draw, range(10)) for box in crop.boxes if box[3] > 6]
    assert len({(x > 96, y > 96) for _, (x, y, *_) in placed}) == 4
    for crop, (x, y, *_) in placed:
        assert shapely.intersects_xy(polygons(SHIPS), *scene_point(crop, x, y)).any()
        assert crop.pixels[int(y), int(x)].mean() > np.median(crop.pixels[crop.owners == crop.owners[int(y), int(x)]])


def test_a_crowded_quarter_does_not_lessen_the_weight_of_the_others():
    quarters = [Crop.empty(96) for _ in range(4)]
    for quarter in quarters:
        quarter.owners[:] = 0
    quarters[0].boxes = np.array([[8 + 10 * place, 48, 30, 8, np.pi / 2] for place in range(9)])
    quarters[0].labels = np.zeros(9, int)
    predictions = build_network(DEFAULT_MODEL)(torch.rand(1, 3, 192, 192))
    weights = detection_loss(predictions, Batch.of([mosaic(quarters)]), GENERAL).targets.taught[0]
    crowded = (predictions.anchors < 96).all(1)
    assert weights[crowded].max() < 0.5 and weights[~crowded].min() == 1


def test_another_sensor_varies_the_contrast_and_keeps_the_ship():
    pixels = paint(SHIPS[:1], (256, 256))
    seen = [imitate_sensor(pixels, np.random.default_rng(seed)) for seed in range(40)]
    contrasts = [each[150, 150].mean() - each[30, 30].mean() for each in seen]
    assert 0 < min(contrasts) < max(contrasts) / 2
    assert all(each.shape == pixels.shape and each.dtype == np.uint8 and each[30, 30].any() for each in seen)


def test_a_gate_learns_to_open_on_ships_only(tmp_path):
    torch.manual_seed(0)
    scenes, recipe = [working(scene_of(SHIPS))], replace(GATE, batch=8, crop_px=96, warm_up_steps=1, any_sensor=False)
    trained = Trainer(Gate(), scenes, recipe, torch.device("cpu"), 0).fit(
        Budget(steps=100), Checkpoint(tmp_path / "state", "a"), lambda _: None
    )
    gate = export_gate(trained, paint([], (64, 64)))
    on_water = ship_scores(gate, [working(scene_of(SHIPS, paint([])))], 160)
    assert gate_threshold(gate, scenes, 160, 0) > 3 * on_water.max()


def test_an_inherited_gate_opens_wider_for_ships_that_it_does_not_know():
    gate, card = (BUNDLED / DEFAULT_MODEL / GATE_FILE).read_bytes(), locate_model(None)[1]
    faint = (paint(SHIPS) > 130).astype(np.uint8) + 30
    assert gate_threshold(gate, [working(scene_of(SHIPS, faint))], 160, 0) < card.gate_threshold / 3


def test_the_gate_command_gives_a_whole_model(harbour, harbour_labels, tmp_path):
    words = ["--base", DEFAULT_MODEL, "--raster", harbour, "--labels", harbour_labels, "--minutes", 0.03]
    assert gate_command.main([*map(str, words), "--output", str(tmp_path)]) == 0
    detector = OnnxDetector(str(tmp_path), "cpu")
    assert detector.gate and detector.second_look and detector.sha256 != OnnxDetector(device="cpu").sha256


def test_false_alarms_become_hard_negatives_but_not_beside_a_ship():
    beside, apart = [170, 120, 20, 8, 0], [700, 100, 20, 8, 0]
    scene = scene_of(SHIPS, paint([*SHIPS, beside, apart]))
    (mined,) = with_false_alarms([scene], BrightnessDetector(), lambda _: None)
    assert mined.rejected[:, :2] == pytest.approx(np.array([apart[:2]]), abs=1)


def test_calibration_undoes_a_known_distortion():
    rng, count = np.random.default_rng(0), 4000
    logits = rng.uniform(-1, 3, count)
    boxes = np.column_stack([50.0 * np.arange(count), np.zeros(count), np.tile([20, 8, 0], (count, 1))])
    truth = boxes[rng.random(count) < 1 / (1 + np.exp(-(2 * logits - 1)))]
    names = np.full(count, ""), np.full(len(truth), "")
    found = Comparison(boxes, 1 / (1 + np.exp(-logits)), names[0], truth, np.zeros(len(truth), bool), names[1])
    card = replace(locate_model(None)[1], second_look=(0.4, 0.6, 0))
    assert calibrated(card, [found]).second_look == pytest.approx((0.8, 1.2, -1), abs=0.12)
    assert calibrated(card, []) == card


def test_a_bundle_is_half_the_size_finds_the_same_and_tells_nothing_of_local_files(tmp_path):
    base, (pixels, _) = Base.find(DEFAULT_MODEL), draw_harbour()
    card = replace(base.card, gate_threshold=0, training={"imagery": ["secret.tif"], "steps": 3})
    whole, small = tmp_path / "whole", tmp_path / "small"
    export_model(base.trained_network(), card, noise_crops(), whole)
    assert bundle_command.main([str(whole), "--one-precision", "--output", str(small)]) == 0
    assert all(file.stat().st_size < 0.55 * (whole / file.name).stat().st_size for file in small.glob("[ms]*"))
    assert not (small / HALF_FILE).exists() and Base.find(str(small)).card.training == {"steps": 3}
    Base.find(str(small)).trained_network()
    first, second = (OnnxDetector(str(folder), "cpu").detect(pixels, 0.5) for folder in (whole, small))
    assert len(first) > 10 and abs(len(first) - len(second)) <= 2
    assert np.sort(second["score"])[-10:] == pytest.approx(np.sort(first["score"])[-10:], abs=0.01)
