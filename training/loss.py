"""Ultralytics' oriented loss (task-aligned assignment, ProbIoU and distance bins), with regions that teach nothing.

Its `v8OBBLoss` cannot ignore a region, so its parts are put together here.

Whether a cell shows a ship is taught on its highest logit, and which class by a softmax over them.
So doubt between two classes does not lower a ship's confidence, and a ship needs no class.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from ultralytics.utils.loss import DFLoss
from ultralytics.utils.metrics import probiou
from ultralytics.utils.tal import rbox2dist

from ..engine.boxes import ANGLE, LENGTH, WIDTH, Array
from .batch import Batch
from .look_loss import second_look_loss
from .networks.head import Predictions
from .networks.network import Network
from .recipes import Recipe
from .targets import Targets, label_targets, teacher_targets

BOX_GAIN, AXIS_GAIN, BINS_GAIN, CLASS_GAIN = 7.5, 2.5, 1.5, 4
PRIOR_SHARE = 0.5  # of a common class's advantage, what sampling leaves; the network need not learn it
# Score mass per crop under which a batch counts as nearly empty; dividing by less would blow it up.
LEAST_WEIGHT = 4


class Loss(NamedTuple):
    total: Tensor
    mistakes: Array  # where each patch went most wrong
    targets: Targets


def network_loss(
    network: Network, teacher: Network | None, batch: Batch, recipe: Recipe, class_counts: Sequence[int]
) -> tuple[Tensor, Array]:
    """Of every head and of the second look, with the main head's mistakes."""
    ships, images = batch.ships(), batch.images()
    outputs = network.training_outputs(images, ships)
    predictions = outputs[0][1]
    with torch.no_grad():
        lesson = teacher_targets(teacher(images), batch, recipe.crowd) if teacher else None
    with torch.autocast(images.device.type, enabled=False):
        main, *others = (detection_loss(each, batch, recipe, class_counts) for _, each in outputs)
        total = sum((weight * loss.total for (weight, _), loss in zip(outputs[1:], others)), main.total)
        if lesson:
            total = total + _distance(predictions, lesson, recipe, class_counts)
        if look := network.second_look:
            on_ship, taught = main.targets.on_ship, main.targets.taught
            total = total + second_look_loss(look, images, batch.boxes, predictions, on_ship, taught)
    return total, main.mistakes


def detection_loss(predictions: Predictions, batch: Batch, recipe: Recipe, class_counts: Sequence[int] = (1,)) -> Loss:
    targets, mistakes = label_targets(predictions, batch, recipe.crowd)
    return Loss(_distance(predictions, targets, recipe, class_counts), mistakes, targets)


def _distance(predictions: Predictions, targets: Targets, recipe: Recipe, class_counts: Sequence[int]) -> Tensor:
    # It moves every class alike, or each ship would raise the class that leads until that one had them all.
    logits = predictions.logits.mean(2)
    logits = logits + (predictions.logits.amax(2) - logits).detach()
    score_loss = functional.binary_cross_entropy_with_logits(logits, targets.scores, targets.taught, reduction="sum")

    positive = targets.on_ship.nonzero(as_tuple=True)
    weights = (targets.scores * targets.taught)[positive]
    ship_loss = _geometry_loss(predictions, positive, targets.boxes[positive])
    if predictions.logits.shape[2] > 1:
        prior = PRIOR_SHARE * logits.new_tensor(class_counts).clamp(min=1).log()
        ship_loss = ship_loss + CLASS_GAIN * functional.cross_entropy(
            predictions.logits[positive] + prior, targets.labels[positive], ignore_index=-1, reduction="none"
        )
    total: Tensor = recipe.score_gain * score_loss + (weights * ship_loss).sum()
    return total / weights.sum().clamp(min=LEAST_WEIGHT * len(logits))


def _geometry_loss(predictions: Predictions, positive: tuple[Tensor, ...], wanted: Tensor) -> Tensor:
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
    cells, bins = positive[1], predictions.bins.shape[2] // 4
    cell_px = predictions.strides[cells]
    angles = (wanted[:, ANGLE:] + math.pi / 4) % math.pi - math.pi / 4  # the range of that head
    distances = rbox2dist(wanted[:, :4] / cell_px, predictions.anchors[cells] / cell_px, angles, reg_max=bins - 1)
    return loss + BINS_GAIN * DFLoss(bins)(predictions.bins[positive].view(-1, bins), distances).squeeze(1)
