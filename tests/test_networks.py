import json
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from safetensors.torch import load_file
from torch.nn import functional

from ship_detector.engine.cards import ModelCard
from ship_detector.engine.detectors.onnx import OnnxDetector
from ship_detector.engine.errors import ModelError
from ship_detector.training import describe
from ship_detector.training.base import Base
from ship_detector.training.checkpoint import Checkpoint
from ship_detector.training.export import export_model
from ship_detector.training.networks.kdn import KnowledgeDiscovery
from ship_detector.training.networks.registry import ARCHITECTURES, build_network
from ship_detector.training.networks.renormalized import Connection, RenormalizedConnection
from ship_detector.training.recipes import SCRATCH
from ship_detector.training.scoring import search_scenes
from ship_detector.training.trainer import Budget, Trainer
from support import paint, scene_of, working

CONNECTED = {
    "lim-yolo-n": "+e3.5-21c-td-sm-conv-norm-relu",
    "lim-yolo-n-p2345": "+wc",
    "lim-yolo-n-p23": "+c421c",
    "yolov8n": "+e521c-td",
    "yolo11n": "+c421c",
    "yolo26n": "+e421c-sl",
}


@pytest.mark.parametrize(
    ("name", "millions", "gflops"),
    [
        ("yolov9e", 58.99, 196.4),
        ("yolov9e-p2345", 57.41, 230.2),
        ("lim-yolo-nogn", 21.16, 189.4),
        ("lim-yolo", 21.16, 189.4),
        ("lim-yolo-p23", 16.15, 173.4),
        ("lim-yolo-rb", 21.16, 189.4),
        ("lim-yolo-rb-w", 22.84, 194.8),
    ],
)
def test_full_size_networks_cost_what_the_authors_report(name, millions, gflops, capsys):
    describe.main(["--model", name, "--json"])
    told = json.loads(capsys.readouterr().out)
    assert isinstance(told["parameters"], int) and told["parameters"] / 1e6 == pytest.approx(millions, abs=0.03)
    assert told["gflops"] == pytest.approx(gflops, rel=0.02)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_every_architecture_trains_exports_and_runs_in_the_engine(name, tmp_path):
    architecture, ship = f"{name}@0.1{CONNECTED.get(name, '')}", [[70, 50, 40, 12, 0.4]]
    scene = scene_of(ship, paint(ship, (150, 100)), classes=np.array(["b"]))
    torch.manual_seed(0)
    network, recipe = build_network(architecture, 2), replace(SCRATCH, batch=4, crop_px=64)
    trainer = Trainer(network, [working(scene, classes=("a", "b"))], recipe, torch.device("cpu"), 0)
    trained = trainer.fit(Budget(steps=1), Checkpoint(tmp_path / "state", ""), lambda _: None)
    reached = [bool(weights.grad.any()) for weights in trainer.parameters]
    assert np.isfinite(trainer.progress.loss) and np.mean(reached) > 0.6

    card = ModelCard(name, architecture, ("a", "b"))
    export_model(trained, card, trainer.sampler.draw(0).pixels[None], tmp_path)
    detector = OnnxDetector(str(tmp_path), "cpu")
    cells = sum((100 + -100 % detector.stride_px) * 160 // stride**2 for stride in network.head.strides)
    assert len(detector.detect(scene.source.pixels, 0)) == cells
    (found,) = search_scenes([scene], detector, lambda _: None, lowest=1e-7)
    assert set(found.classes) <= {"a", "b"} and np.isfinite(found.boxes).all()


@pytest.mark.parametrize(
    "name", ["lim-yolo-x", "lim-yolo-n+e4c", "lim-yolo-n+wc", "lim-yolo-n+c421c-sm", "lim-yolo-n@0", "kdn-n+e421c"]
)
def test_a_bad_name_is_refused(name):
    with pytest.raises(ModelError):
        Base.find(name)


def connected(suffix, channels=(3, 4, 5)):
    torch.manual_seed(0)
    levels = [torch.randn(2, width, 32 >> i, 48 >> i, requires_grad=True) for i, width in enumerate(channels)]
    connection = RenormalizedConnection(Connection.parse(suffix), channels)

    def aligned(source, target):
        """Resized and then projected, as the paper has it."""
        resized = functional.interpolate(levels[source], levels[target].shape[2:], mode="bilinear")
        return resized if source == target else connection.projections[f"{source}to{target}"](resized)

    return levels, connection(levels), aligned


@pytest.mark.parametrize(("suffix", "n"), [("421c", 4), ("521c", 5), ("3.5-21c", 3.5), ("1021c", 10), ("-1-21c", -1)])
@pytest.mark.parametrize(("form", "replaced"), [("e", 1), ("c", 3)])
def test_a_connection_is_the_three_bases_at_n_to_2_to_1(suffix, n, form, replaced):
    levels, outputs, aligned = connected(form + suffix)
    for target in range(replaced):
        f1, f2, f3 = (aligned(source, target) for source in range(3))
        torch.testing.assert_close(outputs[target], n * f1 + 2 * (f2 - f1) + (f3 - f2 - f1), atol=1e-5, rtol=1e-4)
    assert all(output is level for output, level in zip(outputs[replaced:], levels[replaced:]))


def test_the_weighted_connection_takes_the_columns_of_the_papers_matrix():
    matrix = [[1, 0.15, 0.1, 0.1], [1, 0.3, 0.3, 0.25], [1, 0.25, 0.25, 0.25], [0, 0.3, 0.35, 0.4]]
    _, outputs, aligned = connected("wc", (3, 4, 5, 6))
    for target, output in enumerate(outputs):
        expected = sum(row[target] * aligned(source, target) for source, row in enumerate(matrix) if row[target])
        torch.testing.assert_close(output, expected)


@pytest.mark.parametrize(
    ("suffix", "reached"), [("e521c", [True] * 3), ("e521c-sm", [True, True, False]), ("e521c-sl", [True, False, True])]
)
def test_the_finest_head_sends_gradients_to_the_levels_that_feed_it(suffix, reached):
    levels, outputs, _ = connected(suffix)
    gradients = torch.autograd.grad(outputs[0].sum(), levels, allow_unused=True)
    assert [gradient is not None for gradient in gradients] == reached
    assert (gradients[0] == 2).all()


def test_the_extras_follow_the_sum():
    plain, rectified, normalised = (connected(f"e421c{extra}")[1][0] for extra in ("", "-relu", "-norm"))
    torch.testing.assert_close(rectified, plain.relu())
    torch.testing.assert_close(normalised, functional.batch_norm(plain, None, None, training=True))


@pytest.mark.parametrize(("name", "last_block"), [("lim-yolo-n", "neck.bottom_up.1"), ("yolov8n", "model.21")])
def test_placement_decides_which_blocks_the_finest_head_trains(name, last_block):
    def trains_last_block(suffix):
        network = build_network(f"{name}@0.5{suffix}")
        network.levels(torch.rand(2, 3, 64, 64))[0].square().sum().backward()
        return next(network.get_submodule(last_block).parameters()).grad is not None

    assert [trains_last_block(suffix) for suffix in ("", "+e421c-td", "+e421c")] == [False, False, True]


def test_the_reversible_branch_trains_only_the_first_backbone_and_is_not_exported(tmp_path):
    network = build_network("lim-yolo-n-rb@0.5")
    _, (weight, auxiliary) = network.training_outputs(torch.rand(2, 3, 64, 64), [])
    auxiliary.logits.sum().backward()
    assert weight == 0.25
    assert {name.split(".")[0] for name, p in network.named_parameters() if p.grad is not None} == {
        "first",
        "auxiliary",
    }
    export_model(network, ModelCard("rb", "lim-yolo-n-rb@0.5", ("ship",)), np.ones((1, 64, 64, 3), np.uint8), tmp_path)
    assert set(load_file(tmp_path / "model.safetensors")) == set(build_network("lim-yolo-n@0.5").state_dict())
    assert not any("auxiliary" in node.name for node in onnx.load(tmp_path / "model.onnx").graph.node)
    assert Base.find(str(tmp_path)).network(["ship"]).auxiliary is not None


def test_kdn_weighs_the_levels_by_their_peaks_on_the_ships():
    levels = [torch.zeros(2, 2, 16 >> i, 16 >> i) for i in range(3)]
    levels[0][0, 1, 2, 3], levels[0][0, 0, 12, 12], levels[1][0, 0, 1, 1] = 4, 2, 1
    levels[2][0, 0, 0, 3] = 9  # on no ship
    ships = torch.tensor([[12, 10, 12, 4, 0], [50, 50, 8, 4, 1]])
    kdn, expected = KnowledgeDiscovery(), 3 * torch.tensor([3, 0.5, 0]).softmax(0)
    torch.testing.assert_close(kdn(levels, [ships, ships[:0]]), torch.stack([expected, torch.ones(3)]))
    for _ in range(200):
        factors = kdn(levels, [ships, ships[:0]])
    torch.testing.assert_close(factors[1], expected, atol=0.01, rtol=0)
    torch.testing.assert_close(kdn.mean(), expected, atol=0.01, rtol=0)
