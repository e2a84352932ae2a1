"""How much of the picture one cell of each level can see, and how much it does see (Luo et al. 2016)."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakTensorKeyDictionary

from ...engine.boxes import Array
from ..networks.network import Network, inference_form

ENERGY = 0.997
TRACED_SIDE_PX = 2048


class Field(NamedTuple):
    stride: int
    theoretical_px: float  # the side of a square; infinite where attention sees the whole window
    effective_px: float  # the diameter of a circle as large as the pixels that hold 99.7% of the gradient
    gradient: Array


class _Reach(TorchFunctionMode):
    """Follows the side of the receptive field through every operation, whatever the architecture."""

    def __init__(self) -> None:
        super().__init__()
        self.sides: WeakTensorKeyDictionary = WeakTensorKeyDictionary()

    def __torch_function__(self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        inputs = [each for each in _tensors([*args, *(kwargs or {}).values()]) if each in self.sides]
        if inputs and (outputs := _tensors([result])):
            side = max(self.sides[each] for each in inputs) + _growth(function.__name__, args, kwargs or {})
            for output in outputs:
                self.sides[output] = side
        return result


def _tensors(values: Sequence[Any]) -> list[Tensor]:
    flat = [each for value in values for each in (value if isinstance(value, (list, tuple)) else [value])]
    return [each for each in flat if isinstance(each, Tensor)]


def _growth(operation: str, args: Sequence[Any], kwargs: dict[str, Any]) -> float:
    if "matmul" in operation or "attention" in operation:
        return math.inf
    if operation == "conv2d":
        cells = args[1].shape[-1] - 1
    elif "pool2d" in operation:
        cells = int(np.max(args[1])) - 1
    elif operation == "interpolate" and kwargs["mode"] == "bilinear":
        cells = 1
    else:
        return 0
    return float(cells * round(TRACED_SIDE_PX / args[0].shape[-1]))


def theoretical_sides(network: Network) -> list[float]:
    images = torch.zeros(1, 3, TRACED_SIDE_PX, TRACED_SIDE_PX, device="meta")
    form = inference_form(network).to("meta")
    with _Reach() as reach:
        reach.sides[images] = 1
        levels = form.levels(images)
    return [reach.sides[level] for level in levels]


def receptive_fields(network: Network, side_px: int, samples: int, device: torch.device) -> list[Field]:
    """At the input of the head, from the gradient of the middle cell on pictures of Gaussian noise."""
    form = inference_form(network).requires_grad_(False).to(device)
    generator = torch.Generator().manual_seed(0)
    totals = torch.zeros(len(form.head.strides), side_px, side_px, dtype=torch.float64)
    for _ in range(samples):
        images = (0.5 + 0.2 * torch.randn(1, 3, side_px, side_px, generator=generator)).to(device).requires_grad_()
        for total, level in zip(totals, form.levels(images)):
            middle = level[..., level.shape[2] // 2, level.shape[3] // 2].sum()
            total += torch.autograd.grad(middle, images, retain_graph=True)[0].abs().sum((0, 1)).cpu()
    gradients = totals.numpy()
    return list(
        map(Field, form.head.strides, theoretical_sides(network), map(effective_diameter, gradients), gradients)
    )


def effective_diameter(gradient: Array) -> float:
    energy = np.cumsum(np.sort(gradient.ravel())[::-1])
    return 2 * math.sqrt((int(np.searchsorted(energy, ENERGY * energy[-1])) + 1) / math.pi)


def plot_fields(fields: Sequence[Field]) -> Figure:
    figure = Figure((3.3 * len(fields) + 0.8, 3.7), layout="constrained")
    row = figure.subplots(1, len(fields), squeeze=False)[0]
    for axes, field in zip(row, fields):
        half = len(field.gradient) / 2
        shares = (field.gradient / (field.gradient.max() or 1)).clip(min=1e-5)
        image = axes.imshow(shares, norm=LogNorm(1e-5, 1), cmap="magma", extent=(-half, half, half, -half))
        axes.add_patch(
            Circle((field.stride / 2,) * 2, field.effective_px / 2, fill=False, color="white", linewidth=0.8)
        )
        theory = "the whole window" if math.isinf(field.theoretical_px) else f"{field.theoretical_px:.0f} px"
        level = field.stride.bit_length() - 1
        axes.set_title(f"P{level}: effective {field.effective_px:.0f} px\ntheoretical {theory}", fontsize=10)
    figure.colorbar(image, ax=row, label="Share of the highest gradient")
    return figure
