"""What the second look learns from: the detector's own boxes in each batch, right and wrong."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..engine.boxes import ANGLE, LENGTH, WIDTH, Array, canonical, iou
from .crops import Crop, seed_of
from .networks.head import Predictions
from .networks.second_look import SecondLook, cut_chips

SHIPS_PER_CROP, OTHERS_PER_CROP = 8, 4
CORRECTABLE_IOU = 0.25
WORTHLESS_IOU, PERFECT_IOU = 0.35, 0.75  # the score to give rises from 0 to 1 between these
BOX_GAIN = 4


def second_look_loss(
    look: SecondLook, images: Tensor, predictions: Predictions, on_ship: Tensor, taught: Tensor, crops: Sequence[Crop]
) -> Tensor:
    """`on_ship` marks the cells assigned to a ship, and `taught` is the weight of each cell in the detector's loss."""
    owners, proposed = _proposals(predictions, on_ship, taught, seed_of(crops))
    wanted = np.concatenate([_nearest_ships(proposed[owners == index], crop.boxes) for index, crop in enumerate(crops)])
    boxes = images.new_tensor(proposed)
    parts = boxes.split(np.bincount(owners, minlength=len(crops)).tolist())
    chips = torch.cat([cut_chips(image[None], part) for image, part in zip(images, parts) if len(part)])
    corrected, logits = look(chips.contiguous(memory_format=torch.channels_last), boxes)

    overlap = iou(corrected.detach().cpu().numpy().astype(float), wanted)
    quality = images.new_tensor((overlap - WORTHLESS_IOU) / (PERFECT_IOU - WORTHLESS_IOU)).clamp(0, 1)
    aligned = np.abs(np.sin(proposed[:, ANGLE] - wanted[:, ANGLE])) < 0.6
    correctable = torch.from_numpy(aligned & (iou(proposed, wanted) > CORRECTABLE_IOU)).to(images.device)
    misfit = _misfit(corrected[correctable], images.new_tensor(wanted)[correctable]).sum() / len(boxes)
    return functional.binary_cross_entropy_with_logits(logits, quality) + BOX_GAIN * misfit


@torch.no_grad()
def _proposals(predictions: Predictions, on_ship: Tensor, taught: Tensor, seed: int) -> tuple[Array, Array]:
    """The crop of each, in order, and its box. Some are disturbed, as on imagery that the detector has not seen."""
    scores, crops = predictions.logits.amax(2).sigmoid(), len(taught)
    chance = torch.Generator(taught.device).manual_seed(seed)
    ships = torch.multinomial((on_ship * taught).flatten() + 1e-12, SHIPS_PER_CROP * crops, True, generator=chance)
    wrong = (~on_ship * taught * scores**3).flatten().nan_to_num() + 1e-20
    others = torch.multinomial(wrong, OTHERS_PER_CROP * crops, generator=chance)
    cells = torch.cat([ships, others]).sort().values
    boxes = canonical(predictions.boxes.flatten(0, 1)[cells].nan_to_num(1).cpu().numpy())
    rng = np.random.default_rng(seed)
    noise = rng.normal(0, 0.22, boxes.shape) * rng.random((len(boxes), 1)) ** 2
    along, across = noise[:, 0] * boxes[:, LENGTH] / 2, noise[:, 1] * boxes[:, WIDTH] / 2
    shift = (along + 1j * across) * np.exp(1j * boxes[:, ANGLE])
    boxes[:, :2] += np.column_stack([shift.real, shift.imag])
    boxes[:, ANGLE] += noise[:, 4] * boxes[:, WIDTH] / boxes[:, LENGTH]
    boxes[:, LENGTH : WIDTH + 1] = (boxes[:, LENGTH : WIDTH + 1] * np.exp(noise[:, 2:4])).clip(min=1)
    return (cells // taught.shape[1]).cpu().numpy(), canonical(boxes)


def _nearest_ships(boxes: Array, ships: Array) -> Array:
    """The ship that each box overlaps most, or in an empty crop a speck far away."""
    ships = np.concatenate([[(-1e3, -1e3, 1, 1, 0)], ships])
    overlaps = iou(np.repeat(boxes, len(ships), 0), np.tile(ships, (len(boxes), 1)))
    nearest: Array = ships[overlaps.reshape(len(boxes), len(ships)).argmax(1)]
    return nearest


def _misfit(boxes: Tensor, wanted: Tensor) -> Tensor:
    """Close to 1 - IoU for near boxes: how far each side lies from where it should, and how far the ends swing."""
    x, y = (boxes[:, :2] - wanted[:, :2]).unbind(1)
    cos, sin, sizes = wanted[:, ANGLE].cos(), wanted[:, ANGLE].sin(), wanted[:, LENGTH : WIDTH + 1]
    shifts = torch.stack([x * cos + y * sin, y * cos - x * sin], 1) / sizes
    growths = (boxes[:, LENGTH : WIDTH + 1] / sizes).log() / 2
    turns = (boxes[:, ANGLE] - wanted[:, ANGLE] + math.pi / 2) % math.pi - math.pi / 2
    swings = turns.abs() * (sizes[:, 0] / sizes[:, 1]).clamp(max=10) / 2.5
    return ((shifts + growths).abs() + (shifts - growths).abs()).sum(1) + swings
