"""What the second look learns from: the detector's own boxes in each batch, right and wrong."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from ultralytics.utils.metrics import probiou

from ..engine.boxes import ANGLE, LENGTH, WIDTH, canonical
from .batch import covered, is_real
from .networks.head import Predictions
from .networks.second_look import SecondLook, cut_chips_of_batch

SHIPS_PER_CROP, OTHERS_PER_CROP = 8, 4
CORRECTABLE_IOU = 0.25
WORTHLESS_IOU, PERFECT_IOU = 0.35, 0.75  # the score to give rises from 0 to 1 between these
BOX_GAIN = 4
OVERLAP_SAMPLES = 48  # along each side
FAR_SPECK = (-1e3, -1e3, 1, 1, 0)


def second_look_loss(
    look: SecondLook, images: Tensor, ships: Tensor, predictions: Predictions, on_ship: Tensor, taught: Tensor
) -> Tensor:
    """`on_ship` marks the cells assigned to a ship, and `taught` is the weight of each cell in the detector's loss."""
    # Chance comes from the pixels, so that a resumed run makes the same choices.
    owners, boxes = _proposals(predictions, on_ship, taught, int((255 * images[..., ::16]).round().long().sum()))
    wanted = _nearest_ships(boxes, ships[owners])
    chips = cut_chips_of_batch(images, owners, boxes)
    corrected, logits = look(chips.contiguous(memory_format=torch.channels_last), boxes)

    before, after = sampled_iou(torch.stack([boxes, corrected.detach()]), wanted)
    quality = ((after - WORTHLESS_IOU) / (PERFECT_IOU - WORTHLESS_IOU)).clamp(0, 1)
    correctable = ((boxes[:, ANGLE] - wanted[:, ANGLE]).sin().abs() < 0.6) & (before > CORRECTABLE_IOU)
    misfit = (_misfit(corrected, wanted) * correctable).mean()
    return functional.binary_cross_entropy_with_logits(logits, quality) + BOX_GAIN * misfit


def sampled_iou(first: Tensor, second: Tensor) -> Tensor:
    """Within about 0.02 of the engine's, which takes longer over a large batch than a GPU takes to learn it."""
    steps = (torch.arange(OVERLAP_SAMPLES, device=first.device) + 0.5) / OVERLAP_SAMPLES - 0.5
    x, y, length, width, angle = first[..., None].unbind(-2)
    along, across = steps.repeat(len(steps)) * length, steps.repeat_interleave(len(steps)) * width
    cos, sin = angle.cos(), angle.sin()
    points = torch.stack([x + along * cos - across * sin, y + along * sin + across * cos], -1)
    area, other = (boxes[..., LENGTH] * boxes[..., WIDTH] for boxes in (first, second))
    shared = torch.minimum(covered(points, second, 0).float().mean(-1) * area, other)
    return shared / (area + other - shared)


@torch.no_grad()
def _proposals(predictions: Predictions, on_ship: Tensor, taught: Tensor, seed: int) -> tuple[Tensor, Tensor]:
    """The crop of each, and its box. Some are disturbed, as on imagery that the detector has not seen."""
    scores, crops = predictions.logits.amax(2).sigmoid(), len(taught)
    chance = torch.Generator(taught.device).manual_seed(seed)
    ships = torch.multinomial((on_ship * taught).flatten() + 1e-12, SHIPS_PER_CROP * crops, True, generator=chance)
    wrong = (~on_ship * taught * scores**3).flatten().nan_to_num() + 1e-20
    others = torch.multinomial(wrong, OTHERS_PER_CROP * crops, generator=chance)
    cells = torch.cat([ships, others])
    boxes = canonical(predictions.boxes.flatten(0, 1)[cells].nan_to_num(1).cpu().numpy())
    rng = np.random.default_rng(seed)
    noise = rng.normal(0, 0.22, boxes.shape) * rng.random((len(boxes), 1)) ** 2
    along, across = noise[:, 0] * boxes[:, LENGTH] / 2, noise[:, 1] * boxes[:, WIDTH] / 2
    shift = (along + 1j * across) * np.exp(1j * boxes[:, ANGLE])
    boxes[:, :2] += np.column_stack([shift.real, shift.imag])
    boxes[:, ANGLE] += noise[:, 4] * boxes[:, WIDTH] / boxes[:, LENGTH]
    boxes[:, LENGTH : WIDTH + 1] = (boxes[:, LENGTH : WIDTH + 1] * np.exp(noise[:, 2:4])).clip(min=1)
    return cells // taught.shape[1], taught.new_tensor(canonical(boxes))


def _nearest_ships(boxes: Tensor, ships: Tensor) -> Tensor:
    """Of its crop's ships, the one that each box overlaps most, or in an empty crop a speck far away."""
    ships = torch.where(is_real(ships)[..., None], ships, ships.new_tensor(FAR_SPECK))
    overlaps = probiou(boxes.repeat_interleave(ships.shape[1], 0), ships.flatten(0, 1)).view(ships.shape[:2])
    return ships.take_along_dim(overlaps.argmax(1)[:, None, None], 1)[:, 0]


def _misfit(boxes: Tensor, wanted: Tensor) -> Tensor:
    """Close to 1 - IoU for near boxes: how far each side lies from where it should, and how far the ends swing."""
    x, y = (boxes[:, :2] - wanted[:, :2]).unbind(1)
    cos, sin, sizes = wanted[:, ANGLE].cos(), wanted[:, ANGLE].sin(), wanted[:, LENGTH : WIDTH + 1]
    shifts = torch.stack([x * cos + y * sin, y * cos - x * sin], 1) / sizes
    growths = (boxes[:, LENGTH : WIDTH + 1] / sizes).log() / 2
    turns = (boxes[:, ANGLE] - wanted[:, ANGLE] + math.pi / 2) % math.pi - math.pi / 2
    swings = turns.abs() * (sizes[:, 0] / sizes[:, 1]).clamp(max=10) / 2.5
    return ((shifts + growths).abs() + (shifts - growths).abs()).sum(1) + swings
