"""What the gate learns: to open somewhere on every ship, however small or dark, and elsewhere as seldom as it can."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..engine.boxes import LENGTH, Array
from ..engine.patches import CELL_PX, LONG_SHIP_PX
from .batch import Batch, covered, is_real

SHIP_GAIN = 5  # against one cell of background
PLAIN_SHIP_PX = 12  # the detector is seldom sure of a shorter one, and specks of foam are much like them
LEAST_MISTAKE = 0.2


def gate_loss(gate: nn.Module, batch: Batch) -> tuple[Tensor, Array]:
    """The loss, and where each patch went most wrong. Axes are crop, output, box and cell."""
    logits = gate(batch.images()).float().flatten(2)
    centres = torch.arange(CELL_PX / 2, batch.pixels.shape[1], CELL_PX, device=logits.device)
    anchors, shortest = torch.cartesian_prod(centres, centres).flip(1), logits.new_tensor([0, LONG_SHIP_PX])[:, None]

    boxes = torch.cat([batch.boxes, batch.ignored], 1)[:, None]
    near = covered(anchors, boxes, 1.5 * CELL_PX) & (boxes[..., LENGTH] > 0.75 * shortest)[..., None]
    known = batch.labelled_from_at(anchors)[:, None] <= shortest
    wrongly_open = functional.softplus(logits) * (known & ~near.any(2))

    on_ship, lengths = covered(anchors, batch.boxes[:, None], CELL_PX), batch.boxes[:, None, :, LENGTH]
    costs = functional.softplus(-logits)[:, :, None]
    best, cells = torch.where(on_ship, costs, 1e3).min(3)
    mean = (costs * on_ship).sum(3) / on_ship.sum(3).clamp(min=1)
    missed = (best + mean / 3) * ((lengths > shortest) & on_ship.any(3)) * (lengths / PLAIN_SHIP_PX).clamp(max=1) ** 3
    crowding = (is_real(batch.boxes).sum(1) / 3).clamp(min=1).sqrt()
    total = wrongly_open.sum((1, 2)) / SHIP_GAIN + missed.sum((1, 2)) / crowding

    errors = (wrongly_open.sum(1) / SHIP_GAIN).scatter_add(1, cells.flatten(1), missed.flatten(1)).detach()
    errors = errors * (errors.amax(1, keepdim=True) > LEAST_MISTAKE)
    return total.mean(), batch.worst_spots(anchors, errors, torch.zeros_like(errors), LEAST_MISTAKE)
