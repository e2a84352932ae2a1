"""What the gate learns: to open somewhere on every ship, however small or dark, and elsewhere as seldom as it can."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..engine.boxes import LENGTH
from ..engine.patches import CELL_PX, LONG_SHIP_PX
from .crops import Crop, Spot, seed_of
from .loss import covered

SHIP_GAIN = 5  # against one cell of background
PLAIN_SHIP_PX = 12  # the detector is seldom sure of a shorter one, and specks of foam are much like them
LEAST_MISTAKE = 0.2


def gate_loss(gate: nn.Module, images: Tensor, crops: Sequence[Crop]) -> tuple[Tensor, list[Spot]]:
    """The loss, and where each crop went most wrong."""
    # Crops come again, so each time they are seen turned another way.
    turns, mirrored = seed_of(crops) % 4, [3] * (seed_of(crops) // 4 % 2)
    seen = images.flip(mirrored).rot90(turns, (2, 3)).contiguous(memory_format=torch.channels_last)
    logits = gate(seen).float().rot90(-turns, (2, 3)).flip(mirrored).flatten(2)
    rows, columns = np.mgrid[CELL_PX // 2 : images.shape[2] : CELL_PX, CELL_PX // 2 : images.shape[3] : CELL_PX]
    rows, columns = rows.ravel(), columns.ravel()
    anchors = images.new_tensor(np.column_stack([columns, rows]))
    opening, closing = functional.softplus(-logits), functional.softplus(logits)
    shortest = images.new_tensor([0, LONG_SHIP_PX])[:, None]
    total, mistakes = logits.new_zeros(()), []
    for index, crop in enumerate(crops):
        boxes = images.new_tensor(np.concatenate([crop.boxes, crop.ignored]))
        ships, lengths = len(crop.boxes), boxes[:, LENGTH]
        near = covered(anchors, boxes, 3 * CELL_PX // 2) & (lengths > 0.75 * shortest)[:, None]
        known = images.new_tensor(crop.labelled_from_px[rows, columns]) <= shortest
        wrongly_open = closing[index] * (known & ~near.any(2))
        total = total + wrongly_open.sum()
        errors = wrongly_open.detach().sum(0) / SHIP_GAIN
        if ships:
            on_ship = covered(anchors, boxes[:ships], CELL_PX)
            costs = opening[index, :, :, None]
            best, cells = torch.where(on_ship, costs, 1e3).min(1)
            mean = (costs * on_ship).sum(1) / on_ship.sum(0).clamp(min=1)
            missed = (best + mean / 3) * ((lengths[:ships] > shortest) & on_ship.any(0))
            missed = missed * (lengths[:ships] / PLAIN_SHIP_PX).clamp(max=1) ** 3
            total = total + SHIP_GAIN * missed.sum() / max(ships / 3, 1) ** 0.5
            errors = errors.index_add(0, cells.flatten(), missed.detach().flatten())
        cell = int(errors.argmax())
        if errors[cell] > LEAST_MISTAKE and (spot := crop.spot_at(columns[cell], rows[cell])):
            mistakes.append(spot._replace(mistake=float(errors.sum())))
    return total / (SHIP_GAIN * len(crops)), mistakes
