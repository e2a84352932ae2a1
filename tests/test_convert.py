"""Ultralytics `.pt` files, made here."""

from pathlib import Path

import numpy as np
import pytest
import torch

from ship_detector.engine.detectors.onnx import OnnxDetector
from ship_detector.engine.errors import ModelError
from ship_detector.training import convert
from ship_detector.training.base import Base

# isort: split
from ultralytics.nn.tasks import OBBModel


def converted(checkpoint, folder):
    torch.save(checkpoint, folder / "theirs.pt")
    convert.main([str(folder / "theirs.pt"), "--output", str(folder / "ours")])
    return OnnxDetector(str(folder / "ours"), "cpu")


@pytest.mark.parametrize("name", ["yolov8n", "yolo11n", "yolo11n-linear", "yolo26n"])
def test_a_converted_model_gives_what_the_original_gives(name, tmp_path):
    torch.manual_seed(0)
    model = OBBModel(f"{name.removesuffix('-linear')}-obb.yaml", nc=3, verbose=False)
    if name.endswith("-linear"):
        model.model[9].cv1.act = torch.nn.Identity()
    pixels = np.random.default_rng(0).integers(256, size=(128, 160, 3), dtype=np.uint8)
    images = torch.tensor(pixels).permute(2, 0, 1)[None] / 255
    for module in model.modules():
        module.momentum = 1
    model.train()(torch.rand(4, 3, 192, 192) * torch.tensor([0.3, 0.6, 1, 1.3])[:, None, None, None])  # sets the norms
    model.names, model.end2end = {0: "plane", 1: "ship", 2: "harbor"}, False
    marker = tmp_path / "ran"
    model.yaml["activation"] = f"open({str(marker)!r}, 'w')"  # Ultralytics would evaluate this

    detector = converted({"ema": model.eval().half(), "model": None, "best_fitness": np.float64(0.5)}, tmp_path)
    expected = model.float()(images)[0][0].detach().numpy()
    found = detector.detect(pixels, 0)
    assert (detector.card.architecture, detector.card.classes, marker.exists()) == (name, ("ship",), False)
    assert found["score"] == pytest.approx(expected[5], rel=0.02) and np.ptp(np.log(expected[5])) > 1
    assert found["box"][:, :2] == pytest.approx(expected[:2].T, abs=0.1)
    assert Base.find(str(tmp_path / "ours")).network(["tug", "ferry"]).head.strides == [8, 16, 32]


def test_a_file_that_would_run_code_is_refused(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    with pytest.raises(ModelError, match="was not loaded"):
        converted({"model": Trap()}, tmp_path)
    assert not (tmp_path / "ran").exists() and not (tmp_path / "ours").exists()


@pytest.mark.parametrize("content", [{"model": torch.zeros(3)}, [1], {"model": torch.nn.Conv2d(3, 3, 1)}])
def test_other_files_get_a_message(content, tmp_path):
    with pytest.raises(ModelError):
        converted(content, tmp_path)
    (tmp_path / "theirs.pt").write_text("not a model")
    with pytest.raises(ModelError, match="not a complete"):
        convert.main([str(tmp_path / "theirs.pt"), "--output", str(tmp_path / "ours")])
