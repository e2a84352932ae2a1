import json
import shutil

import numpy as np
import onnxruntime
import pytest

from ship_detector.engine.cards import BUNDLED, DEFAULT_MODEL
from ship_detector.engine.detectors.onnx import OnnxDetector
from ship_detector.engine.detectors.sessions import CPU, CUDA
from ship_detector.engine.errors import ModelError
from support import Outcome, constant_model, paint, write_raster

PIXELS = paint([], (200, 200))


def raw(*columns, rows):
    return np.pad(np.array(columns).T, ((0, 0), (0, 50 - len(columns)))).reshape(1, rows, 50)


def test_both_layouts_with_a_seven_are_decoded(tmp_path):
    two_classes = raw([50, 60, 10, 40, 0.1, 0.8, 0.25], rows=7)
    end_to_end = np.pad([[[50, 60, 10, 40, 0.8, 1, 0.25]]], ((0, 0), (0, 299), (0, 0)))
    for output, most in ((two_classes, np.inf), (end_to_end, 300)):
        detector = OnnxDetector(constant_model(tmp_path / "m.onnx", output, ("tug", "tanker")))
        (found,) = detector.detect(PIXELS, 0.05)
        assert found["box"] == pytest.approx([50, 60, 40, 10, 0.25 + np.pi / 2])
        assert detector.card.classes[found["label"]] == "tanker"
        assert (detector.most_detections, detector.window_px) == (most, 256)


@pytest.mark.parametrize(
    ("output", "options", "message"),
    [
        (np.zeros((1, 5, 100)), {}, r"shape \(1, 5, 100\)"),
        (np.zeros((1, 300, 6)), {"task": "detect"}, "'detect' model"),
        (np.full((1, 6, 100), np.nan), {}, "not boxes"),
        (np.zeros((1, 6, 100)), {"names": ()}, "names no classes"),
    ],
)
def test_other_models_are_refused_by_name(output, options, message, tmp_path):
    with pytest.raises(ModelError, match=message):
        OnnxDetector(constant_model(tmp_path / "m.onnx", output, **options)).detect(PIXELS, 0.5)


def test_a_dota_model_reports_only_its_ships(tmp_path):
    output = raw([50, 60, 40, 10, 0.9, 0, 0], [150, 60, 40, 10, 0, 0.9, 0], rows=7)
    model = constant_model(tmp_path / "m.onnx", output, ("large vehicle", "ship"))
    outcome = Outcome(write_raster(tmp_path / "a.tif", PIXELS), tmp_path / "a.gpkg", model=model, scales=[1])
    assert [ship.values["class"] for ship in outcome.ships] == ["ship"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "later Ship Detector"),
        ({"classes": "ship"}, "classes"),
        ({"confidence": "x"}, "not a valid"),
    ],
)
def test_a_bad_card(change, message, tmp_path):
    card = shutil.copytree(BUNDLED / DEFAULT_MODEL, tmp_path / "m") / "card.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | change))
    with pytest.raises(ModelError, match=message):
        OnnxDetector(str(card.parent))


def test_cuda_that_is_listed_but_falls_back_is_not_called_cuda(monkeypatch):
    real = onnxruntime.InferenceSession
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA, CPU])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None)
    monkeypatch.setattr(onnxruntime, "InferenceSession", lambda model, options, *_, **__: real(model, options))
    assert OnnxDetector().device == "CPU (not CUDA: the NVIDIA driver, CUDA or cuDNN did not load)"
    with pytest.raises(ModelError, match="Cannot use CUDA"):
        OnnxDetector(device="cuda")
