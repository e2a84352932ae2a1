"""Ultralytics' own oriented detectors, built from the definitions that it ships, with room for a connection."""

from __future__ import annotations

from typing import Any

from torch import Tensor, nn
from ultralytics.nn.modules import SPPF, Concat
from ultralytics.nn.tasks import parse_model, yaml_model_load
from ultralytics.utils import ROOT
from ultralytics.utils.torch_utils import initialize_weights

from .head import BinnedHead
from .network import Network
from .renormalized import Connection, RenormalizedConnection

FAMILIES = {"yolov8": "v8", "yolo11": "11", "yolo26": "26"}
SIZES = "nsmlx"
# Ultralytics 8.4.25, and releases near it, built YOLOv8 and YOLO11 with no activation before the pooling.
LINEAR = "-linear"
STRIDES = (8, 16, 32)
LEAST_CHANNELS = 128  # at the deepest level; with fewer, the attention block has no head


class StockYolo(Network):
    def __init__(self, name: str, width: float, classes: int, connection: Connection | None) -> None:
        super().__init__()
        plain = name.removesuffix(LINEAR)
        family, size = plain[:-1], plain[-1]
        # By full path, so that a file of that name in the working folder is never read: its text would be run.
        definition = yaml_model_load(ROOT / "cfg" / "models" / FAMILIES[family] / f"{family}-obb.yaml")
        depth, stock_width, most_channels = definition["scales"][size]
        definition["scales"][size] = [depth, max(stock_width * width, LEAST_CHANNELS / most_channels), most_channels]
        layers = parse_model({**definition, "scale": size, "nc": classes, "end2end": False}, 3, verbose=False)[0]
        initialize_weights(layers)
        self.model: nn.Sequential = layers[:-1]
        if name != plain:
            next(layer for layer in layers if isinstance(layer, SPPF)).cv1.act = nn.Identity()
        self.head = BinnedHead(layers[-1], STRIDES)
        self._outputs: list[int] = layers[-1].f
        if connection:
            channels = [branch[0].conv.in_channels for branch in layers[-1].cv2]
            self.connection = RenormalizedConnection(connection, channels)
            # The top-down levels are the finest output, and what the bottom-up path is joined with.
            joins = [layer.f[-1] for layer in layers[self._outputs[0] :] if isinstance(layer, Concat)]
            self._connected = [self._outputs[0], *joins] if connection.top_down else self._outputs

    def levels(self, images: Tensor) -> list[Tensor]:
        results: list[Tensor] = []
        for index, layer in enumerate(self.model):
            sources: Any = layer.f
            joined = isinstance(sources, list)
            results.append(layer([results[i] for i in sources] if joined else results[sources] if index else images))
            if self.connection and index == max(self._connected):
                for place, level in zip(self._connected, self.connection([results[i] for i in self._connected])):
                    results[place] = level
        return [results[index] for index in self._outputs]
