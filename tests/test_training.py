"""Crops, the loss and the training loop."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
import torch
from hypothesis import given
from hypothesis import strategies as st

from ship_detector.engine.boxes import iou
from ship_detector.engine.cards import DEFAULT_MODEL
from ship_detector.engine.detectors.onnx import OnnxDetector
from ship_detector.engine.errors import OutputError
from ship_detector.engine.levels import Level
from ship_detector.engine.windows import Window
from ship_detector.training import crops
from ship_detector.training.base import Base
from ship_detector.training.batch import Batch
from ship_detector.training.checkpoint import Checkpoint
from ship_detector.training.loss import detection_loss
from ship_detector.training.networks.registry import build_network
from ship_detector.training.networks.second_look import SecondLook
from ship_detector.training.recipes import PAPER, SCRATCH
from ship_detector.training.sampling import CropSampler, PatchSampler
from ship_detector.training.synthetic import draw_harbour
from ship_detector.training.trainer import Budget, Trainer
from support import BrightnessDetector, paint, scene_of, scene_point, working

SHIP = np.array([[300.0, 200, 90, 24, 0.5]])
QUICK = replace(SCRATCH, batch=4, crop_px=96, warm_up_steps=1)
CPU = torch.device("cpu")


def crop_of(ships, target=(96, 96), scale=1, angle=0, flip=False, names=("ship",), **options):
    crop, spot = crops.Crop.empty(192), crops.Spot(0, ships[0, :2], scale)
    scene = working(scene_of(ships, **options), classes=names)
    crops.paint(crop, scene, spot, crops.placement(spot, np.array(target), angle, flip), 160)
    return crop


@given(st.floats(0.3, 1.6), st.floats(0, 7), st.booleans(), st.integers(0, crops.TURNS - 1))
def test_labels_follow_the_pixels(scale, angle, flip, turn):
    crop = crop_of(SHIP, (88, 102), scale, angle, flip).turned(turn)
    drawn = BrightnessDetector().detect(crop.pixels, 0)["box"]
    assert iou(crop.boxes, drawn)[0] > 0.8
    assert crop.boxes[0, :2] == pytest.approx(drawn[0, :2], abs=0.8)
    assert scene_point(crop, *crop.boxes[0, :2]) == pytest.approx(SHIP[0, :2], abs=3)


@given(st.sampled_from([0.5, 1, 2]), st.lists(st.integers(0, 340), min_size=4, max_size=4), st.booleans())
def test_streamed_windows_are_those_that_detection_reads(scale, numbers, striped):
    scene = scene_of([], np.random.default_rng(0).integers(1, 256, (700, 900, 3), np.uint8))
    scene.source.striped = striped
    level = Level(scene.source, scene.grid, scale)
    window = Window(*numbers[:2], numbers[0] + numbers[2] + 1, numbers[1] + numbers[3] + 1).clipped(level.extent)
    assert np.abs(working(scene, scale, room=4e5).read(window).astype(int) - level.read(window)).max() <= 1


def test_the_cache_keeps_what_fits_and_no_more():
    for room, reads_again in ((1e8, False), (3e5, True)):
        scene = scene_of(SHIP)
        streamed = working(scene, room=room)
        streamed.read(streamed.extent)
        scene.source.reads.clear()
        streamed.read(streamed.extent)
        assert bool(scene.source.reads) == reads_again


def score_gradient_at(crop, point, classes=1):
    """Above 0 if the loss teaches "background" there, and below 0 if it teaches "ship"."""
    torch.manual_seed(0)
    predictions = build_network(DEFAULT_MODEL, classes)(torch.from_numpy(crop.pixels).permute(2, 0, 1)[None] / 255)
    (gradient,) = torch.autograd.grad(detection_loss(predictions, Batch.of([crop]), SCRATCH)[0], predictions.logits)
    return gradient[0, (predictions.anchors - torch.tensor(point)).norm(dim=1) < 7].sum(0).squeeze().tolist()


def test_a_cut_or_difficult_ship_is_never_background():
    level = SHIP * (1, 1, 1, 1, 0)
    mostly_in, mostly_out = crop_of(level, target=(20, 96)), crop_of(level, target=(-20, 96))
    assert mostly_in.boxes[0, :3] == pytest.approx([32.5, 96, 65], abs=2)
    assert score_gradient_at(mostly_out, (10, 96)) == 0 < score_gradient_at(mostly_out, (100, 96))
    assert score_gradient_at(crop_of(SHIP, difficult=np.array([True])), (96, 96)) == 0


def test_a_boat_thinner_than_a_cell_is_taught_as_firmly_as_one_as_wide():
    predictions = Base.find(DEFAULT_MODEL).network(["ship"])(torch.zeros(1, 3, 192, 192))
    predictions.boxes.data[:] = torch.tensor([98, 98, 12, 4, 0])
    predictions.logits.data[:] = 0
    boats = [np.array([[98, 98, 12, width, 0.0]]) for width in (1, 4)]
    crops_by_width = [replace(crops.Crop.empty(192), boxes=boat, labels=np.array([0])) for boat in boats]
    thin, wide = (detection_loss(predictions, Batch.of([crop]), SCRATCH).targets.scores for crop in crops_by_width)
    assert thin.max() == wide.max() > 0.9


def test_a_stretch_of_deck_with_neither_end_is_no_target():
    crop, spot, ship = crops.Crop.empty(96), crops.Spot(0, SHIP[0, :2], 1), SHIP * (1, 1, 1.5, 1, 0)
    crops.paint(crop, working(scene_of(ship)), spot, crops.placement(spot, np.array([48, 48]), 0, False), 160)
    assert len(crop.ignored) == 1 and not len(crop.boxes)


def test_a_mistake_on_a_long_ship_is_not_replayed_in_a_quarter():
    sampler = CropSampler([working(scene_of(SHIP))], replace(SCRATCH, mosaics=1), 0)
    sampler.remember_mistakes(np.array([[0, 100, 500, 1, 1, 30], [0, 700, 500, 1, 1, 150]]))
    points = {tuple(spot.point) for number in range(15) for spot, _ in sampler.draw(number).patches.values()}
    assert (100, 500) in points and (700, 500) not in points


def test_unlabelled_small_boats_are_not_background():
    assert score_gradient_at(crop_of(SHIP, labelled_from_px=200), (30, 160)) == 0
    assert score_gradient_at(crop_of(SHIP), (30, 160)) > 0


def test_only_the_labelled_area_and_rejected_boxes_are_background():
    crop = crop_of(SHIP, complete=shapely.box(0, 0, 900, 150), rejected=np.array([[240.0, 260, 30, 20, 0]]))
    assert score_gradient_at(crop, (96, 20)) > 0 and score_gradient_at(crop, (36, 156)) > 0
    assert score_gradient_at(crop, (150, 170)) == 0
    assert len(crop.boxes) == 1  # a ship is one wherever it lies


def test_rejected_boxes_are_looked_at_often():
    rejected = np.array([[2500.0, 2500, 30, 10, 0]] * 10)
    sampler = CropSampler([working(scene_of(SHIP, paint(SHIP, (3000, 3000)), rejected=rejected))], QUICK, 0)
    assert 10 < sum(tuple(sampler.draw(number).patches[0][0].point) == (2500, 2500) for number in range(100)) < 45


def test_a_class_is_taught_against_the_others():
    def pull_towards_tug(name):
        crop = crop_of(SHIP * (1, 1, 0.25, 0.35, 0), names=("ferry", "tug"), classes=np.array([name]))
        ferry, tug = score_gradient_at(crop, (96, 96), classes=2)
        return ferry - tug

    assert pull_towards_tug("tug") > pull_towards_tug("") > pull_towards_tug("ferry")


def test_a_score_does_not_depend_on_the_far_side_of_the_window():
    detector, pixels = OnnxDetector(), np.hstack([draw_harbour()[0][96:352, :192], paint([], (768, 256))])
    before = detector.detect(pixels, 0.3)
    pixels[:, 700:] = 255
    after = detector.detect(pixels, 0.3)
    assert len(before) and after["score"][after["box"][:, 0] < 400] == pytest.approx(before["score"], abs=1e-5)


@pytest.mark.parametrize(("connection", "classes"), [(None, ["ship"]), ("e421c", ["tug", "ferry", "barge"])])
def test_tuning_starts_from_what_the_bundled_onnx_gives(connection, classes):
    network, pixels = (
        Base.find(DEFAULT_MODEL).connected(connection).network(classes).eval(),
        draw_harbour()[0][96:352, :192],
    )
    scores = network(torch.tensor(pixels).permute(2, 0, 1)[None] / 255).logits[0].amax(1).sigmoid().detach().numpy()
    assert OnnxDetector().detect(pixels, 0)["score"] == pytest.approx(scores, abs=1e-3)


def trainer_of(architecture=DEFAULT_MODEL, recipe=QUICK):
    torch.manual_seed(0)
    network = build_network(architecture)
    network.second_look = SecondLook()
    return Trainer(network, [working(scene_of(SHIP * (1, 1, 0.5, 0.5, 1)))], recipe, CPU, 0)


@pytest.mark.parametrize("architecture", [DEFAULT_MODEL, "lim-yolo@0.125"])
def test_training_learns_where_the_ship_is(architecture, tmp_path):
    trainer = trainer_of(architecture)
    images = torch.tensor(np.stack([crop_of(SHIP, (60, 120), 0.5, angle).pixels for angle in range(4)]))

    def score_on_the_ship():
        found = trainer.network(images.permute(0, 3, 1, 2) / 255)
        return found.logits[:, (found.anchors - torch.tensor([60, 120])).norm(dim=1) < 20].sigmoid().amax(1).mean()

    before = score_on_the_ship()
    trainer.fit(Budget(steps=30), Checkpoint(tmp_path / "state", "a"), lambda _: None)
    assert score_on_the_ship() > 4 * before


def test_a_resumed_run_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    monkeypatch.setattr("ship_detector.training.trainer.CPU_SHARDS", 1)  # two would race to update the statistics
    monkeypatch.setattr("ship_detector.training.trainer.CHECKPOINT_SECONDS", -1)
    monkeypatch.setattr("ship_detector.training.trainer.CHECKPOINT_SHARE", float("inf"))
    unbroken = trainer_of().fit(Budget(steps=6), Checkpoint(tmp_path / "whole", "a"), lambda _: None)

    def stop_halfway(progress):
        if progress.steps == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trainer_of().fit(Budget(steps=6), Checkpoint(tmp_path / "state", "a"), stop_halfway)
    steps = []
    resumed = trainer_of().fit(Budget(steps=6), Checkpoint(tmp_path / "state", "a"), lambda p: steps.append(p.steps))
    assert steps == [4, 5, 6]
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict())
    with pytest.raises(OutputError, match="other imagery"):
        Checkpoint(tmp_path / "state", "b").notes()


@pytest.mark.parametrize(("precision", "likeness"), [(torch.float16, 0.98), (torch.bfloat16, 0.9)])
def test_the_mixed_precision_path_gives_the_same_gradients(precision, likeness, tmp_path):
    """On the CPU, which is where tests run. It shows that the casts and the scaling are right, not that CUDA works."""
    gradients = []
    for mixed in (False, True):
        trainer = trainer_of("lim-yolo-n@0.5+e421c", replace(QUICK, crop_px=64))
        trainer.precision = precision if mixed else None
        trainer.scaler = torch.GradScaler("cpu", init_scale=64, enabled=trainer.precision == torch.float16)
        trainer.fit(Budget(steps=1), Checkpoint(tmp_path / str(mixed), "a"), lambda _: None)
        gradients.append(torch.cat([weights.grad.flatten() for weights in trainer.network.head.parameters()]))
    assert not torch.equal(*gradients) and torch.cosine_similarity(*gradients, dim=0) > likeness
    # The head's size is looser, as clipping goes by the norm of the whole network's gradient.
    assert 0.5 < gradients[0].norm() / gradients[1].norm() < 2


def test_a_batch_that_does_not_fit_is_taken_in_parts(tmp_path):
    trainer, sizes = trainer_of(), []

    def limited(_, inputs):
        if len(inputs[0]) > 1:
            raise torch.OutOfMemoryError
        sizes.append(len(inputs[0]))

    trainer.network.first.register_forward_pre_hook(limited)
    trainer.fit(Budget(steps=2), Checkpoint(tmp_path / "state", "a"), lambda _: None)
    assert sum(sizes) == 2 * QUICK.batch


def test_the_papers_protocol():
    ships = np.array([[100, 100, 60, 14, 0], [900, 200, 300, 50, 1]], float)
    pixels = np.random.default_rng(0).integers(1, 256, (700, 3000, 3), np.uint8)
    sampler = PatchSampler([working(scene_of(ships, pixels))], PAPER, 0)
    assert [window.left for _, window in sampler.patches] == [0, 768]  # the others hold no ship
    epoch = {len(crop.boxes): crop for crop in map(sampler.draw, (2, 3))}
    assert (epoch[1].pixels[:700] == pixels[:, 768:1792]).all() and not epoch[1].pixels[700:].any()
    assert epoch[2].boxes == pytest.approx(ships, abs=1e-6)
    (adam,) = trainer_of(recipe=PAPER).optimizers
    assert type(adam) is torch.optim.Adam and PAPER.batch == 2
    rates = [adam.defaults["lr"] * PAPER.rate_factor(0, spent) for spent in (0, 0.5, 1)]
    assert rates == pytest.approx([1e-3, 5.5e-4, 1e-4])
