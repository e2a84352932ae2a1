"""A trained network as a model folder: ONNX to run, safetensors to train further, and a card."""

from __future__ import annotations

import io
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from safetensors.torch import save
from torch import Tensor, nn

from ..engine.boxes import Array
from ..engine.cards import CARD_FILE, ONNX_FILE, WEIGHTS_FILE, ModelCard, write_card
from ..engine.errors import ModelError
from .networks.network import Network, inference_form, merge_parallel_convolutions

SCORE_TOLERANCE, PIXEL_TOLERANCE = 1e-3, 0.05


class _UltralyticsLayout(nn.Module):
    """(batch, 4 + classes + 1, cells): centre and size, class scores, angle."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> Tensor:
        predictions = self.network(images)
        boxes, scores = predictions.boxes.transpose(1, 2), predictions.logits.transpose(1, 2).sigmoid()
        return torch.cat([boxes[:, :4], scores, boxes[:, 4:]], 1)


def export_model(network: Network, card: ModelCard, crops: Array, folder: Path) -> None:
    """Write the model, once its ONNX form agrees with torch on `crops`, (count, rows, columns, 3) 8-bit."""
    model, merged = (_UltralyticsLayout(inference_form(network)).eval() for _ in range(2))
    merge_parallel_convolutions(merged.network)
    images = torch.from_numpy(crops).permute(0, 3, 1, 2).contiguous() / 255
    graph = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but needs no further package and writes no source paths.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            merged,
            (torch.zeros(1, 3, 64, 96),),  # not the size of the crops, so the check covers free sizes too
            graph,  # type: ignore[arg-type]
            input_names=["images"],
            output_names=["boxes"],
            dynamic_axes={"images": {0: "batch", 2: "rows", 3: "columns"}, "boxes": {0: "batch", 2: "cells"}},
            opset_version=17,
            dynamo=False,
        )
    _check_agreement(model, graph.getvalue(), images)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / ONNX_FILE).write_bytes(graph.getvalue())
    (folder / WEIGHTS_FILE).write_bytes(save({k: v.contiguous() for k, v in model.network.state_dict().items()}))
    write_card(card, folder / CARD_FILE)


def _check_agreement(model: nn.Module, graph: bytes, images: Tensor) -> None:
    session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    exported = session.run(None, {"images": images.numpy()})[0]
    with torch.no_grad():
        expected = model(images).numpy()
    scores_agree = np.allclose(exported[:, 4:-1], expected[:, 4:-1], atol=SCORE_TOLERANCE)
    boxes_agree = np.allclose(exported[:, :4], expected[:, :4], rtol=2e-3, atol=PIXEL_TOLERANCE)
    # An angle is arbitrary where there is no ship, so it is weighed by the score.
    turn = np.abs(np.sin(exported[:, -1] - expected[:, -1])) * expected[:, 4:-1].max(1)
    if not (scores_agree and boxes_agree and turn.max() < 0.01):
        raise ModelError("The ONNX export does not match the trained network. Use the versions in environment.yml.")
