import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from ship_detector.engine.cards import BUNDLED, WEIGHTS_FILE
from ship_detector.engine.detectors.onnx import OnnxDetector
from ship_detector.engine.errors import ModelError
from ship_detector.training import average


@pytest.fixture
def options(harbour, harbour_labels, tmp_path):
    return ["--raster", str(harbour), "--labels", str(harbour_labels), "--output", str(tmp_path / "mean")]


def test_the_average_lies_between_and_keeps_the_gate(options, tmp_path):
    shutil.copytree(BUNDLED / "lim-yolo-n", earlier := tmp_path / "earlier")
    weights, name = load_file(earlier / WEIGHTS_FILE), "second_look.output.bias"
    save_file({**weights, name: weights[name] + 0.4}, tmp_path / WEIGHTS_FILE)
    (tmp_path / WEIGHTS_FILE).replace(earlier / WEIGHTS_FILE)

    average.main(["lim-yolo-n", str(earlier), "--share", "0.75", *options])
    torch.testing.assert_close(load_file(tmp_path / "mean" / WEIGHTS_FILE), {**weights, name: weights[name] + 0.1})
    detector = OnnxDetector(str(tmp_path / "mean"), "cpu")
    assert detector.gate and detector.card.name == "mean" and not detector.card.scores


@pytest.mark.parametrize(("other", "cause"), [("n21c-10m", "differ in their networks"), ("yolo11n", "no weights")])
def test_unlike_models_are_refused(other, cause, options, tmp_path):
    with pytest.raises(ModelError, match=cause):
        average.main(["lim-yolo-n", other, *options])
    assert not (tmp_path / "mean").exists()
