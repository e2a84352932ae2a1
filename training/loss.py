"""Ultralytics' oriented loss (task-aligned assignment, ProbIoU and distance bins), with regions that teach nothing.

Its `v8OBBLoss` cannot ignore a region, and pads every crop to the busiest one, which on a CPU
costs more than the network does. So its parts are applied here crop by crop.

Whether a cell shows a ship is taught on its highest logit, and which class by a softmax over them.
So doubt between two classes does not lower a ship's confidence, and a ship needs no class.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from ultralytics.utils.loss import DFLoss
from ultralytics.utils.metrics import probiou
from ultralytics.utils.tal import RotatedTaskAlignedAssigner, rbox2dist

from ..engine.boxes import ANGLE, LENGTH, WIDTH, Array
from .crops import Crop, Spot
from .look_loss import second_look_loss
from .networks.head import Predictions
from .networks.network import Network
from .recipes import Recipe

BOX_GAIN, AXIS_GAIN, BINS_GAIN, CLASS_GAIN = 7.5, 2.5, 1.5, 4
CELLS_PER_SHIP = 10
PRIOR_SHARE = 0.5  # of a common class's advantage, what sampling leaves; the network need not learn it
UNLIKE = 4  # times an ignored ship's length
LEAST_MISTAKE = 0.3  # summed squared error of the scores in a patch
# Score mass per crop under which a batch counts as nearly empty; dividing by less would blow it up.
LEAST_WEIGHT = 4


class Targets(NamedTuple):
    """For each cell of each crop."""

    boxes: Tensor
    scores: Tensor
    labels: Tensor  # -1 where there is no class to teach
    taught: Tensor  # its weight


class Loss(NamedTuple):
    total: Tensor
    mistakes: list[Spot]  # where each patch went most wrong
    on_ship: Tensor  # the cells assigned to a ship
    taught: Tensor  # the weight of each cell


def network_loss(
    network: Network, images: Tensor, crops: Sequence[Crop], recipe: Recipe, class_counts: Sequence[int]
) -> tuple[Tensor, list[Spot]]:
    """Of every head and of the second look, with the main head's mistakes."""
    outputs = network.training_outputs(images, [torch.from_numpy(crop.boxes) for crop in crops])
    with torch.autocast(images.device.type, enabled=False):
        main, *others = (detection_loss(each, crops, recipe, class_counts) for _, each in outputs)
        total = sum((weight * loss.total for (weight, _), loss in zip(outputs[1:], others)), main.total)
        if look := network.second_look:
            total = total + second_look_loss(look, images, outputs[0][1], main.on_ship, main.taught, crops)
    return total, main.mistakes


def detection_loss(
    predictions: Predictions, crops: Sequence[Crop], recipe: Recipe, class_counts: Sequence[int] = (1,)
) -> Loss:
    # It moves every class alike, or each ship would raise the class that leads until that one had them all.
    logits = predictions.logits.mean(2)
    logits = logits + (predictions.logits.amax(2) - logits).detach()
    targets, mistakes = _targets(predictions, logits.detach().sigmoid(), crops, recipe.crowd)
    taught = targets.taught
    score_loss = functional.binary_cross_entropy_with_logits(logits, targets.scores, taught, reduction="sum")

    positive = targets.scores > 0
    weights = (targets.scores * taught)[positive]
    ship_loss = _geometry_loss(predictions, positive, targets.boxes[positive])
    if predictions.logits.shape[2] > 1:
        prior = PRIOR_SHARE * logits.new_tensor(class_counts).clamp(min=1).log()
        ship_loss = ship_loss + CLASS_GAIN * functional.cross_entropy(
            predictions.logits[positive] + prior, targets.labels[positive], ignore_index=-1, reduction="none"
        )
    total = recipe.score_gain * score_loss + (weights * ship_loss).sum()
    total = total / weights.sum().clamp(min=LEAST_WEIGHT * len(crops))
    return Loss(total, mistakes, positive, taught)


def _geometry_loss(predictions: Predictions, positive: Tensor, wanted: Tensor) -> Tensor:
    boxes = predictions.boxes[positive]
    loss: Tensor = BOX_GAIN * (1 - probiou(boxes, wanted).squeeze(1))
    slenderness = (wanted[:, LENGTH] / wanted[:, WIDTH]).log()
    if predictions.axes is not None:
        doubled = 2 * wanted[:, ANGLE]
        error = predictions.axes[positive] - torch.stack([doubled.cos(), doubled.sin()], 1)
        # A square has no axis to get right, and a slender hull depends on it.
        return loss + AXIS_GAIN * error.norm(dim=1) * slenderness.clamp(0.1, 2)
    loss = loss + (2 * (boxes[:, ANGLE] - wanted[:, ANGLE])).sin().square() * (-slenderness.square() / 9).exp()
    if predictions.bins is None or not len(wanted):
        return loss
    cells, bins = positive.nonzero()[:, 1], predictions.bins.shape[2] // 4
    cell_px = predictions.strides[cells]
    angles = (wanted[:, ANGLE:] + math.pi / 4) % math.pi - math.pi / 4  # the range of that head
    distances = rbox2dist(wanted[:, :4] / cell_px, predictions.anchors[cells] / cell_px, angles, reg_max=bins - 1)
    return loss + BINS_GAIN * DFLoss(bins)(predictions.bins[positive].view(-1, bins), distances).squeeze(1)


@torch.no_grad()
def _targets(
    predictions: Predictions, scores: Tensor, crops: Sequence[Crop], crowd: float
) -> tuple[Targets, list[Spot]]:
    boxes, anchors, stride = predictions.boxes, predictions.anchors, int(predictions.strides.min())
    no_class = torch.full_like(scores, -1, dtype=torch.long)
    targets = Targets(torch.zeros_like(boxes), torch.zeros_like(scores), no_class, torch.ones_like(scores))
    lengths = boxes[..., LENGTH : WIDTH + 1].amax(2)
    columns, rows = anchors.long().cpu().numpy().T
    mistakes: list[Spot] = []
    for index, crop in enumerate(crops):
        ships = boxes.new_tensor(crop.boxes)
        on_ship = covered(anchors, ships, stride).any(1)
        if on_ship.any():
            chosen, targets.scores[index, on_ship] = _assign(
                scores[index, on_ship], boxes[index, on_ship], anchors[on_ship], ships, stride
            )
            targets.boxes[index, on_ship] = ships[chosen]
            targets.labels[index, on_ship] = no_class.new_tensor(crop.labels)[chosen]
        # A far longer box on an ignored ship is still wrong: a marina from afar looks like a hull.
        ignored = boxes.new_tensor(crop.ignored)
        alike = lengths[index, :, None] < UNLIKE * ignored[:, LENGTH].clamp(min=2 * stride)
        unknown = (covered(anchors, ignored, stride) & alike).any(1)
        unknown |= lengths[index] < boxes.new_tensor(crop.labelled_from_px[rows, columns])
        # Counted ship by ship, one marina would outweigh a hundred patches of lone ships and of land.
        targets.taught[index] = boxes.new_tensor((crowd / crop.ships_in_patch(columns, rows).clip(min=crowd)) ** 0.75)
        targets.taught[index, unknown & ~on_ship] = 0
        # Cells on a ship count only for what they miss: a second box there is merged away.
        errors = torch.where(on_ship, targets.scores[index] - scores[index], scores[index])
        errors = errors.clamp(min=0).square() * targets.taught[index]
        sizes = torch.maximum(lengths[index], targets.boxes[index, :, LENGTH])
        mistakes += _worst_spots(crop, errors.cpu().numpy(), sizes.cpu().numpy(), columns, rows)
    return targets, mistakes


def _worst_spots(crop: Crop, errors: Array, lengths: Array, columns: Array, rows: Array) -> Iterator[Spot]:
    """Of each patch that went wrong, from the error and the box's length at each cell."""
    for owner in crop.patches:
        own = errors * (crop.owners[rows, columns] == owner)
        if own.sum() > LEAST_MISTAKE and (spot := crop.spot_at(columns[own.argmax()], rows[own.argmax()])):
            yield spot._replace(mistake=float(own.sum()), length_px=float(lengths[own.argmax()]))


def covered(anchors: Tensor, boxes: Tensor, stride: int) -> Tensor:
    """Which anchors (rows) lie on or beside which boxes (columns)."""
    x, y = (anchors[:, None] - boxes[:, :2]).unbind(2)
    cos, sin = boxes[:, ANGLE].cos(), boxes[:, ANGLE].sin()
    reach = (boxes[:, LENGTH : WIDTH + 1] + stride) / 2
    return ((x * cos + y * sin).abs() <= reach[:, 0]) & ((y * cos - x * sin).abs() <= reach[:, 1])


def _assign(scores: Tensor, boxes: Tensor, anchors: Tensor, ships: Tensor, stride: int) -> tuple[Tensor, Tensor]:
    """For each cell, the index of its ship and the score that it should give."""
    assigner = RotatedTaskAlignedAssigner(
        topk=min(CELLS_PER_SHIP, len(anchors)), num_classes=1, alpha=0.5, beta=6.0, stride=[stride]
    )
    classes = ships.new_zeros(1, len(ships), 1)
    # The assigner widens very thin boxes in place, so it gets a copy.
    *_, target_scores, _, chosen = assigner(
        scores[None, :, None], boxes[None], anchors, classes, ships[None].clone(), torch.ones_like(classes)
    )
    return chosen[0], target_scores[0, :, 0]
