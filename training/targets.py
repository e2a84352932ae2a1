"""What each cell should give: by the labels, or by a teacher."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor
from ultralytics.utils.tal import RotatedTaskAlignedAssigner

from ..engine.boxes import LENGTH, WIDTH, Array
from .batch import Batch, covered, is_real
from .networks.head import Predictions

CELLS_PER_SHIP = 10
UNLIKE = 4  # times an ignored ship's length
LEAST_MISTAKE = 0.3  # summed squared error of the scores in a patch
# The assigner pads each crop to the busiest, which costs more than the network does. So crops go in groups.
GROUP_FROM_SHIPS = (1, 9, 65)
LEAST_TEACHER_SCORE = 0.05  # under it, a teacher's box means nothing


class Targets(NamedTuple):
    """For each cell of each crop."""

    boxes: Tensor
    scores: Tensor
    labels: Tensor  # -1 where there is no class to teach
    on_ship: Tensor  # whether its box is taught
    taught: Tensor  # its weight


@torch.no_grad()
def label_targets(predictions: Predictions, batch: Batch, crowd: float) -> tuple[Targets, Array]:
    """With the spots where the predictions are furthest from them."""
    anchors, stride, scores = predictions.anchors, int(predictions.strides.min()), predictions.logits.amax(2).sigmoid()
    lengths = predictions.boxes[..., LENGTH : WIDTH + 1].amax(2)

    def in_any(crops: Tensor, cells: Tensor) -> Tensor:
        return torch.zeros_like(scores).index_add_(0, crops, cells.float()) > 0

    ships = is_real(batch.boxes).nonzero(as_tuple=True)
    near_ship = in_any(ships[0], covered(anchors, batch.boxes[ships], stride))
    chosen, wanted = _assign(scores, predictions.boxes, anchors, batch.boxes, near_ship, stride)
    boxes = batch.boxes.take_along_dim(chosen[..., None], 1)

    # A far longer box on an ignored ship is still wrong: a marina from afar looks like a hull.
    places = is_real(batch.ignored).nonzero(as_tuple=True)
    ignored = batch.ignored[places]
    alike = lengths[places[0]] < UNLIKE * ignored[:, LENGTH, None].clamp(min=2 * stride)
    unknown = in_any(places[0], covered(anchors, ignored, stride) & alike) | (lengths < batch.labelled_from_at(anchors))
    taught = _weights(batch, anchors, crowd) * (near_ship | ~unknown)

    # Cells on a ship count only for what they miss: a second box there is merged away.
    errors = torch.where(near_ship, wanted - scores, scores).clamp(min=0).square() * taught
    sizes = torch.maximum(lengths, boxes[..., LENGTH] * near_ship)
    targets = Targets(boxes, wanted, batch.labels.gather(1, chosen), wanted > 0, taught)
    return targets, batch.worst_spots(anchors, errors, sizes, LEAST_MISTAKE)


def teacher_targets(teacher: Predictions, batch: Batch, crowd: float) -> Targets:
    """Every cell is taught, so that a boat with no label is learnt as the teacher sees it."""
    scores = teacher.logits.amax(2).sigmoid()
    no_class = torch.full_like(scores, -1, dtype=torch.long)
    weights = _weights(batch, teacher.anchors, crowd)
    return Targets(teacher.boxes, scores, no_class, scores > LEAST_TEACHER_SCORE, weights)


def _weights(batch: Batch, anchors: Tensor, crowd: float) -> Tensor:
    """Counted ship by ship, one marina would outweigh a hundred patches of lone ships and of land."""
    weights: Tensor = (crowd / batch.ships_in_patch(anchors).clamp(min=crowd)) ** 0.75
    return weights


def _assign(
    scores: Tensor, boxes: Tensor, anchors: Tensor, ships: Tensor, near_ship: Tensor, stride: int
) -> tuple[Tensor, Tensor]:
    """For each cell, the index of its ship and the score that it should give."""
    chosen, wanted = torch.zeros_like(scores, dtype=torch.long), torch.zeros_like(scores)
    counts = is_real(ships).sum(1).cpu()
    groups = torch.bucketize(counts, torch.tensor(GROUP_FROM_SHIPS), right=True)
    for group in groups[counts > 0].unique():
        crops = (groups == group).nonzero()[:, 0]
        most, crops = int(counts[crops].max()), crops.to(scores.device)
        if not len(cells := near_ship[crops].any(0).nonzero()[:, 0]):
            continue
        assigner = RotatedTaskAlignedAssigner(
            topk=min(CELLS_PER_SHIP, len(cells)), num_classes=1, alpha=0.5, beta=6.0, stride=[stride]
        )
        place, own = (crops[:, None], cells), ships[crops, :most]
        real = is_real(own)[..., None].float()
        # The assigner scores a cell by its overlap with the box, which is next to none where a ship is thinner than it.
        own[..., LENGTH : WIDTH + 1].clamp_(min=stride)
        *_, given, _, chosen[place] = assigner(
            scores[place][..., None], boxes[place], anchors[cells], torch.zeros_like(real), own, real
        )
        wanted[place] = given[..., 0]
    return chosen, wanted
