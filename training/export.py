"""A trained network as a model folder: ONNX to run, safetensors to train further, and a card."""

from __future__ import annotations

import io
import warnings
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import torch
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel
from safetensors.torch import save
from torch import Tensor, nn

from ..engine.boxes import Array
from ..engine.cards import CARD_FILE, HALF_FILE, ONNX_FILE, SECOND_LOOK_FILE, WEIGHTS_FILE, ModelCard, write_card
from ..engine.detectors.sessions import open_session
from ..engine.errors import ModelError
from .networks.folding import fold
from .networks.gate import Gate
from .networks.network import Network, inference_form
from .networks.second_look import SecondLook, cut_chips

SCORE_TOLERANCE, PIXEL_TOLERANCE = 1e-3, 0.05
UNCALIBRATED = (0.4, 0.6, 0.0)  # the weights of the detector and of the second look
MISMATCH = "The ONNX export does not match the trained network. Try torch 2.10, and report this."


class _UltralyticsLayout(nn.Module):
    """(batch, 4 + classes + 1, cells): centre and size, class scores, angle."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> Tensor:
        predictions = self.network(images)
        boxes, scores = predictions.boxes.transpose(1, 2), predictions.logits.transpose(1, 2).sigmoid()
        return torch.cat([boxes[:, :4], scores, boxes[:, 4:]], 1)


class _LookAtPixels(nn.Module):
    def __init__(self, look: SecondLook) -> None:
        super().__init__()
        self.look = look

    def forward(self, image: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
        looked: tuple[Tensor, Tensor] = self.look(cut_chips(image, boxes) / 255, boxes)
        return looked


class _GateOnPixels(nn.Module):
    """Reads each row's colours as they lie in memory, since reordering them would cost as much as a layer."""

    def __init__(self, gate: Gate) -> None:
        super().__init__()
        self.gate = deepcopy(gate).cpu()
        weight = self.gate.stem.get_parameter("0.weight").detach().permute(0, 2, 3, 1).flatten(2)[:, None] / 255
        shape = weight.shape[2], weight.shape[3]
        self.gate.stem[0] = nn.Conv2d(1, len(weight), shape, shape, bias=False)
        self.gate.stem[0].weight = nn.Parameter(weight.contiguous())

    def forward(self, pixels: Tensor) -> Tensor:
        scores: Tensor = self.gate(pixels.flatten(1)[None, None].float()).sigmoid()[0]
        return scores


def noise_crops() -> Array:
    """To check an export on, where no training crops are at hand."""
    return np.random.default_rng(0).integers(256, size=(2, 192, 192, 3), dtype=np.uint8)


def export_model(network: Network, card: ModelCard, crops: Array, folder: Path) -> ModelCard:
    """Write the model, once its ONNX form agrees with torch on `crops`, (count, rows, columns, 3) 8-bit."""
    model, merged = (_UltralyticsLayout(inference_form(network)).eval() for _ in range(2))
    fold(merged.network)
    axes = {"images": {0: "batch", 2: "rows", 3: "columns"}, "boxes": {0: "batch", 2: "cells"}}
    graph = _trace(merged, [torch.zeros(1, 3, 64, 96)], axes)  # not the crops' size, so the check covers free sizes
    onnx.helper.set_model_props(graph, {"stride": str(network.coarsest_stride())})
    files = {ONNX_FILE: graph.SerializeToString(), HALF_FILE: _in_half_precision(graph).SerializeToString()}
    _check_agreement(model, files[ONNX_FILE], torch.from_numpy(crops).permute(0, 3, 1, 2).contiguous() / 255)
    if look := model.network.second_look:
        files[SECOND_LOOK_FILE] = _export_second_look(look, crops[0])
    files[WEIGHTS_FILE] = save({name: each.contiguous() for name, each in model.network.state_dict().items()})
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    card = replace(card, half_precision=True, second_look=(card.second_look or UNCALIBRATED) if look else ())
    write_card(card, folder / CARD_FILE)
    return card


def export_gate(gate: Gate, pixels: Array) -> bytes:
    axes = {"pixels": {0: "rows", 1: "columns"}, "scores": {1: "cell_rows", 2: "cell_columns"}}
    content: bytes = _trace(_GateOnPixels(gate), [torch.zeros(64, 96, 3, dtype=torch.uint8)], axes).SerializeToString()
    with torch.no_grad():
        expected = deepcopy(gate).cpu().eval()(torch.from_numpy(pixels).permute(2, 0, 1)[None] / 255).sigmoid()
    if not np.allclose(open_session(content).run(None, {"pixels": pixels})[0], expected[0], atol=SCORE_TOLERANCE):
        raise ModelError(MISMATCH)
    return content


def _export_second_look(look: SecondLook, pixels: Array) -> bytes:
    model, boxes = _LookAtPixels(look), torch.tensor([[40, 50, 30, 9, 0.4], [90, 70, 99, 20, 2], [5, 5, 12, 4, 1]])
    count = {0: "count"}
    image = torch.from_numpy(pixels).permute(2, 0, 1)[None].float().contiguous()
    axes = {"image": {2: "rows", 3: "columns"}, "boxes": count, "corrected": count, "logits": count}
    content: bytes = _trace(model, [torch.zeros(1, 3, 64, 96), boxes[:2]], axes).SerializeToString()
    exported = open_session(content).run(None, {"image": image.numpy(), "boxes": boxes.numpy()})
    with torch.no_grad():
        pairs = zip(exported, model(image, boxes))
    if not all(np.allclose(got, expected, atol=PIXEL_TOLERANCE) for got, expected in pairs):
        raise ModelError(MISMATCH)
    return content


def _trace(model: nn.Module, inputs: Sequence[Tensor], axes: Mapping[str, Mapping[int, str]]) -> onnx.ModelProto:
    """`axes` names the inputs and then the outputs, each with its free axes."""
    graph, names = io.BytesIO(), list(axes)
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but needs no further package and writes no source paths.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            model.eval(),
            tuple(inputs),
            graph,  # type: ignore[arg-type]
            input_names=names[: len(inputs)],
            output_names=names[len(inputs) :],
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,
        )
    return onnx.load_from_string(graph.getvalue())


def _in_half_precision(graph: onnx.ModelProto) -> onnx.ModelProto:
    """All that leads to a convolution. Decoding stays as it is: 16 bits cannot place a box in a large window."""
    needed, decoding = set[str](), []
    for node in reversed(graph.graph.node):
        if node.op_type == "Conv" or needed.intersection(node.output):
            needed.update(node.input)
        else:
            decoding.append(node.name)
    half = OnnxModel(convert_float_to_float16(deepcopy(graph), keep_io_types=True, node_block_list=decoding))
    half.remove_cascaded_cast_nodes()  # it passes each result between two such steps through 16 bits
    half.topological_sort(is_deterministic=True)
    converted: onnx.ModelProto = half.model
    return converted


def _check_agreement(model: nn.Module, graph: bytes, images: Tensor) -> None:
    exported = open_session(graph).run(None, {"images": images.numpy()})[0]
    with torch.no_grad():
        expected = model(images).numpy()
    scores_agree = np.allclose(exported[:, 4:-1], expected[:, 4:-1], atol=SCORE_TOLERANCE)
    boxes_agree = np.allclose(exported[:, :4], expected[:, :4], rtol=2e-3, atol=PIXEL_TOLERANCE)
    # An angle is arbitrary where there is no ship, so it is weighed by the score.
    turn = np.abs(np.sin(exported[:, -1] - expected[:, -1])) * expected[:, 4:-1].max(1)
    if not (scores_agree and boxes_agree and turn.max() < 0.01):
        raise ModelError(MISMATCH)
