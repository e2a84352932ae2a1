"""What a network costs to run."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch.utils.flop_counter import FlopCounterMode

from .network import Network, inference_form

SIDE_PX = 640


class Cost(NamedTuple):
    parameters: int
    gflops: float  # twice the multiply-adds


def measure_cost(network: Network) -> Cost:
    """Of the inference form on one square picture, before any layers are folded together, as the paper counts."""
    form = inference_form(network).to("meta")
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        form(torch.zeros(1, 3, SIDE_PX, SIDE_PX, device="meta"))
    return Cost(sum(weights.numel() for weights in form.parameters()), round(counter.get_total_flops() / 1e9, 3))
