import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from safetensors.torch import load_file

from ship_detector.engine.boxes import corners, iou
from ship_detector.engine.cards import BUNDLED, DEFAULT_MODEL, locate_model
from ship_detector.engine.detectors.onnx import OnnxDetector
from ship_detector.engine.errors import LayerError, ShipDetectorError
from ship_detector.training import crops, finetune
from ship_detector.training.datasets.dota import read_labels
from ship_detector.training.loss import detection_loss
from ship_detector.training.networks.registry import build_network
from ship_detector.training.scenes import Scene
from ship_detector.training.synthetic import draw_harbour
from ship_detector.training.trainer import Trainer
from support import BrightnessDetector, command, paint

SHIP = np.array([[300.0, 200, 90, 24, 0.5]])


def crop_of(ships, target=(96, 96), scale=1, angle=0, flip=False, **options):
    scene = Scene("scene", paint(ships), ships, options.pop("difficult", np.zeros(len(ships), bool)), **options)
    crop, spot = crops.empty_crop(), crops.Spot(0, ships[0, :2], scale)
    crops.paint(crop, scene, spot, crops.placement(spot, np.array(target), angle, flip))
    return crop


@given(st.floats(0.3, 1.6), st.floats(0, 7), st.booleans())
def test_labels_follow_the_pixels(scale, angle, flip):
    crop = crop_of(SHIP, scale=scale, angle=angle, flip=flip)
    drawn = BrightnessDetector().detect(crop.pixels, 0)["box"]
    assert iou(crop.boxes, drawn)[0] > 0.8
    assert crop.boxes[0, :2] == pytest.approx(drawn[0, :2], abs=0.8)
    assert crop.spot_at(96, 96).point == pytest.approx(SHIP[0, :2], abs=3)


def score_gradient_at(crop, point):
    """Above 0 if the loss teaches "background" there, and below 0 if it teaches "ship"."""
    torch.manual_seed(0)
    predictions = build_network(DEFAULT_MODEL)(torch.from_numpy(crop.pixels).permute(2, 0, 1)[None] / 255)
    (gradient,) = torch.autograd.grad(detection_loss(predictions, [crop])[0], predictions.logits)
    return gradient[0, (predictions.anchors - torch.tensor(point)).norm(dim=1) < 7].sum().item()


def test_a_cut_or_difficult_ship_is_never_background():
    level = SHIP * (1, 1, 1, 1, 0)
    mostly_in, mostly_out = crop_of(level, target=(20, 96)), crop_of(level, target=(-20, 96))
    assert mostly_in.boxes[0, :3] == pytest.approx([32.5, 96, 65], abs=2)
    assert score_gradient_at(mostly_out, (10, 96)) == 0 < score_gradient_at(mostly_out, (100, 96))
    assert score_gradient_at(crop_of(SHIP, difficult=np.array([True])), (96, 96)) == 0


def test_unlabelled_small_boats_are_not_background():
    assert score_gradient_at(crop_of(SHIP, labelled_from_px=200), (30, 160)) == 0
    assert score_gradient_at(crop_of(SHIP), (30, 160)) > 0


def test_a_score_does_not_depend_on_the_far_side_of_the_window():
    detector, pixels = OnnxDetector(), np.hstack([draw_harbour()[0][96:352, :192], paint([], (768, 256))])
    before = detector.detect(pixels, 0.3)
    pixels[:, 700:] = 255
    after = detector.detect(pixels, 0.3)
    assert len(before) and after["score"][after["box"][:, 0] < 400] == pytest.approx(before["score"], abs=1e-5)


def test_the_bundled_weights_are_those_of_the_bundled_onnx():
    network, pixels = build_network(DEFAULT_MODEL).eval(), draw_harbour()[0][96:352, :192]
    network.load_state_dict(load_file(BUNDLED / DEFAULT_MODEL / "model.safetensors"))
    scores = network(torch.tensor(pixels).permute(2, 0, 1)[None] / 255).logits.sigmoid().flatten().detach().numpy()
    assert OnnxDetector().detect(pixels, 0)["score"] == pytest.approx(scores, abs=1e-3)


def test_training_learns_where_the_ship_is(tmp_path, monkeypatch):
    monkeypatch.setattr("ship_detector.training.trainer.WARM_UP_STEPS", 1)
    torch.manual_seed(0)
    scene = Scene("a", paint(SHIP), SHIP, np.zeros(1, bool))
    trainer = Trainer(build_network(DEFAULT_MODEL), [scene], torch.device("cpu"), 0)
    images = torch.tensor(np.stack([crop_of(SHIP, (60, 120), 0.7, angle).pixels for angle in range(4)]))

    def score_on_the_ship():
        found = trainer.network(images.permute(0, 3, 1, 2) / 255)
        return found.logits[:, (found.anchors - torch.tensor([60, 120])).norm(dim=1) < 20].sigmoid().amax(1).mean()

    def stop_soon(progress):
        if progress.steps == 20:
            raise KeyboardInterrupt

    before = score_on_the_ship()
    with pytest.raises(KeyboardInterrupt):
        trainer.fit(10_000, tmp_path / "checkpoint.pt", stop_soon)
    assert score_on_the_ship() > 5 * before


def write_dota(folder, text=None):
    for part in ("images", "labelTxt"):
        (folder / part).mkdir(parents=True)
    Image.fromarray(paint(SHIP, (400, 300))).save(folder / "images" / "port_1.png")
    line = " ".join(f"{value:.1f}" for value in corners(SHIP).ravel())
    (folder / "labelTxt" / "port_1.txt").write_bytes((text or "gsd:0.5\n{0} ship 0\n").format(line).encode())
    return folder


def test_the_command_trains_resumes_and_writes_a_model_that_runs(tmp_path):
    words = ["--dataset", write_dota(tmp_path / "train"), "--base", DEFAULT_MODEL, "--output", tmp_path / "mine"]
    run = command(*words, "--minutes", 0.02, module="training.finetune")
    assert run.returncode == 0, run.stderr
    first = locate_model(str(tmp_path / "mine"))[1]
    finetune.main([*map(str, words), "--minutes", "0.001", "--validation", str(write_dota(tmp_path / "val"))])
    card = OnnxDetector(str(tmp_path / "mine")).card
    assert (card.name, card.training["crops"], card.scores["port"]["ships"]) == ("mine", first.training["crops"], 1)
    with pytest.raises(ShipDetectorError, match="in both"):
        finetune.main([*map(str, words), "--validation", str(tmp_path / "train")])


@pytest.mark.parametrize("text", ["\ufeff{0} ship 0\r\n\r\n", "imagesource:x\nGSD:null\n\n  {0}\tship\n"])
def test_label_files_as_people_save_them(text, tmp_path):
    boxes, difficult = read_labels(write_dota(tmp_path, text) / "images" / "port_1.png")
    assert boxes == pytest.approx(SHIP, abs=0.1) and not difficult.any()


def test_a_bad_label_names_its_line(tmp_path):
    with pytest.raises(LayerError, match="line 2"):
        read_labels(write_dota(tmp_path, "{0} ship 0\n1,2,3,4\n") / "images" / "port_1.png")
