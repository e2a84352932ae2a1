"""Ultralytics' oriented loss (task-aligned assignment and ProbIoU), with regions that teach nothing.

Its `v8OBBLoss` cannot ignore a region, and pads every crop to the busiest one, which on a CPU
costs more than the network does. So its parts are applied here crop by crop.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional
from ultralytics.utils.metrics import probiou
from ultralytics.utils.tal import RotatedTaskAlignedAssigner

from ..engine.boxes import ANGLE, LENGTH, WIDTH
from .crops import Crop, Spot
from .networks.head import Predictions

BOX_GAIN, SCORE_GAIN, AXIS_GAIN = 7.5, 1.5, 2.5
CELLS_PER_SHIP = 10
CROWD = 3  # ships in a crop
FINEST_STRIDE = 4
UNLIKE = 4  # times an ignored ship's length
LEAST_MISTAKE = 0.3  # summed squared error of the scores in a crop
# Score mass per crop under which a batch counts as nearly empty; dividing by less would blow it up.
LEAST_WEIGHT = 4


def detection_loss(predictions: Predictions, crops: Sequence[Crop]) -> tuple[Tensor, list[Spot]]:
    """The loss, and where each crop went most wrong."""
    boxes, logits, axes, anchors = predictions
    target_boxes, target_scores = torch.zeros_like(boxes), torch.zeros_like(logits)
    # Counted ship by ship, one marina would outweigh a hundred crops of lone ships and of land.
    emphasis = logits.new_tensor([(CROWD / max(len(crop.boxes), CROWD)) ** 0.75 for crop in crops])[:, None]
    taught = emphasis[..., None].expand_as(logits).clone()
    mistakes = []
    with torch.no_grad():
        scores = logits.sigmoid()
        columns, rows = anchors.long().cpu().numpy().T
        for index, crop in enumerate(crops):
            ships = boxes.new_tensor(crop.boxes)
            on_ship = _covered(anchors, ships).any(1)
            if on_ship.any():
                target_boxes[index, on_ship], target_scores[index, on_ship] = _assign(
                    scores[index, on_ship], boxes[index, on_ship], anchors[on_ship], ships
                )
            # A far longer box on an ignored ship is still wrong: a marina from afar looks like a hull.
            ignored = boxes.new_tensor(crop.ignored)
            unknown = (_covered(anchors, ignored) & (boxes[index, :, LENGTH, None] < UNLIKE * ignored[:, LENGTH])).any(
                1
            )
            unknown |= boxes[index, :, LENGTH] < boxes.new_tensor(crop.labelled_from_px[rows, columns])
            taught[index, unknown & ~on_ship] = 0
            # Cells on a ship count only for what they miss: a second box there is merged away.
            errors = torch.where(on_ship, (target_scores[index] - scores[index]).amax(1), scores[index].amax(1))
            errors = errors.clamp(min=0).square() * taught[index, :, 0]
            cell, size = int(errors.argmax()), float(errors.sum())
            if size > LEAST_MISTAKE and (spot := crop.spot_at(columns[cell], rows[cell])):
                mistakes.append(spot._replace(mistake=size))

    score_loss = functional.binary_cross_entropy_with_logits(logits, target_scores, taught, reduction="sum")
    weights = target_scores.sum(2) * emphasis
    positive = weights > 0
    weights, wanted = weights[positive], target_boxes[positive]
    box_loss = 1 - probiou(boxes[positive], wanted).squeeze(1)
    doubled = 2 * wanted[:, ANGLE]
    axis_error = axes[positive] - torch.stack([doubled.cos(), doubled.sin()], 1)
    # A square has no axis to get right, and a slender hull depends on it.
    axis_loss = axis_error.norm(dim=1) * (wanted[:, LENGTH] / wanted[:, WIDTH]).log().clamp(0.1, 2)
    total = SCORE_GAIN * score_loss + (weights * (BOX_GAIN * box_loss + AXIS_GAIN * axis_loss)).sum()
    return total / weights.sum().clamp(min=LEAST_WEIGHT * len(crops)), mistakes


def _covered(anchors: Tensor, boxes: Tensor) -> Tensor:
    """Which anchors (rows) lie on or beside which boxes (columns)."""
    x, y = (anchors[:, None] - boxes[:, :2]).unbind(2)
    cos, sin = boxes[:, ANGLE].cos(), boxes[:, ANGLE].sin()
    reach = (boxes[:, LENGTH : WIDTH + 1] + FINEST_STRIDE) / 2
    return ((x * cos + y * sin).abs() <= reach[:, 0]) & ((y * cos - x * sin).abs() <= reach[:, 1])


def _assign(scores: Tensor, boxes: Tensor, anchors: Tensor, ships: Tensor) -> tuple[Tensor, Tensor]:
    assigner = RotatedTaskAlignedAssigner(
        topk=min(CELLS_PER_SHIP, len(anchors)), num_classes=scores.shape[1], alpha=0.5, beta=6.0, stride=[FINEST_STRIDE]
    )
    classes = ships.new_zeros(1, len(ships), 1)
    # The assigner widens very thin boxes in place, so it gets a copy and the true box is looked up.
    *_, target_scores, _, chosen = assigner(
        scores[None], boxes[None], anchors, classes, ships[None].clone(), torch.ones_like(classes)
    )
    return ships[chosen[0]], target_scores[0]
