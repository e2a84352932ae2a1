"""A model at half its size, to ship with the plugin. Its weights are stored in 16 bits, and widened when loaded."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from safetensors.torch import load_file, save

from ..engine.cards import CARD_FILE, ONNX_FILE, WEIGHTS_FILE, write_card
from ..engine.errors import ModelError
from ..engine.identity import TRAINED_IMAGERY
from .base import Base

LOCAL_FACTS = ("identity", "imagery", TRAINED_IMAGERY)  # they describe the maker's own files


def bundle_model(name: str, output: Path, half_precision: bool) -> None:
    model = Base.find(name)
    if not (model.card and model.folder):
        raise ModelError(f"{name} is not a trained model. Give a model folder.")
    training = {key: value for key, value in model.card.training.items() if key not in LOCAL_FACTS}
    half_precision &= model.card.half_precision
    card = replace(model.card, name=output.resolve().name, half_precision=half_precision, training=training)
    output.mkdir(parents=True, exist_ok=True)
    for part in (ONNX_FILE, *card.parts):
        (output / part).write_bytes(_stored_in_half((model.folder / part).read_bytes()))
    weights = load_file(model.folder / WEIGHTS_FILE)
    # Biases and statistics are few, and a variance may not fit.
    halved = {key: each.half() if each.ndim > 1 else each for key, each in weights.items()}
    (output / WEIGHTS_FILE).write_bytes(save(halved))
    write_card(card, output / CARD_FILE)


def _stored_in_half(content: bytes) -> bytes:
    """ONNX Runtime folds the casts away as it loads the graph."""
    model = onnx.load_from_string(content)
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and len(tensor.dims) > 1:
            name, stored = tensor.name, f"{tensor.name}.half"
            tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor).astype(np.float16), stored))
            model.graph.node.insert(0, onnx.helper.make_node("Cast", [stored], [name], to=onnx.TensorProto.FLOAT))
    halved: bytes = model.SerializeToString()
    return halved
