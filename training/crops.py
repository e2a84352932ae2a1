"""Random training crops: where to look, at what scale, and which labels go with the result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from ..engine.boxes import LENGTH, WIDTH, Array, corners, from_corners, half_axes
from .appearance import add_lettering, vary_appearance
from .scenes import Scene

CROP_PX = 192
# A longer ship belongs to a coarser scale of the search. Well past this length it is taught as "no box
# at this scale", which is what stops its hatches and deck cargo from coming out as boats.
LONGEST_SHIP_PX = 160
OVERSIZE_PX = 210
SHORTEST_SHIP_PX = 5
LARGE_SHIP_PX = 90

SHIP_SHARE, HARD_SHARE = 0.56, 0.26  # the rest of the crops fall anywhere
HARD_SPOTS = 6000
WORST_MISTAKE = 12  # more is as likely a missing label
MAX_PATCHES = 4
VISIBLE_SHARE = 0.55  # of a cut ship, for it to be a target; less is ignored
_KEEL = np.linspace(-1, 1, 33)


class Spot(NamedTuple):
    scene: int
    point: Array
    scale: float
    mistake: float = 0  # how badly the network did there


@dataclass
class Crop:
    pixels: Array
    boxes: Array  # ships to find
    ignored: Array  # boxes that are neither ship nor background
    labelled_from_px: Array  # for each pixel, the length under which an unlabelled ship may lie there
    owners: Array  # for each pixel, the index of its patch, or -1
    patches: list[tuple[Spot, Array]]  # with the matrix from scene to crop

    def spot_at(self, x: int, y: int) -> Spot | None:
        if self.owners[y, x] < 0:
            return None
        spot, matrix = self.patches[self.owners[y, x]]
        return spot._replace(point=cv2.invertAffineTransform(matrix) @ (x, y, 1))


class CropSampler:
    def __init__(self, scenes: Sequence[Scene]) -> None:
        self.scenes = scenes
        self.hard_spots: list[Spot] = []
        # Less than proportional, so that a few marinas do not crowd out every other kind of ship.
        self._by_ships = np.cumsum([np.count_nonzero(~scene.difficult) ** 0.45 for scene in scenes])
        self._by_size = np.cumsum([scene.pixels.size**0.5 for scene in scenes])

    def remember_mistakes(self, spots: Sequence[Spot]) -> None:
        self.hard_spots = [*self.hard_spots, *spots][-HARD_SPOTS:]
        self._by_mistake = np.cumsum([min(spot.mistake, WORST_MISTAKE) for spot in self.hard_spots])

    def draw(self, rng: np.random.Generator) -> Crop:
        crop = empty_crop()
        # Gaps are mostly filled with further patches. Some stay, to teach that black is no ship.
        for _ in range(MAX_PATCHES if rng.random() < 0.85 else 1):
            free = np.flatnonzero(crop.owners < 0)
            if len(free) < 0.2 * CROP_PX**2:
                break
            spot = self._choose(rng)
            target = np.array(divmod(rng.choice(free), CROP_PX)[::-1]) * 0.75 + CROP_PX / 8
            angle = rng.integers(4) * np.pi / 2 if rng.random() < 0.25 else rng.uniform(0, 2 * np.pi)
            paint(crop, self.scenes[spot.scene], spot, placement(spot, target, angle, flip=rng.random() < 0.5))
        if not len(crop.boxes) and rng.random() < 0.1:
            add_lettering(crop.pixels, rng)
        crop.pixels = vary_appearance(crop.pixels, rng)
        crop.pixels[crop.owners < 0] = 0
        return crop

    def _choose(self, rng: np.random.Generator) -> Spot:
        kind = rng.random()
        if kind < SHIP_SHARE:
            index = _weighted(self._by_ships, rng)
            scene = self.scenes[index]
            ship = rng.choice(scene.boxes[~scene.difficult])
            scale = _scale_for(ship[LENGTH], rng)
            # On a ship too long for the crop, look anywhere along the deck.
            shift = rng.uniform(-1, 1) if ship[LENGTH] * scale > OVERSIZE_PX else 0
            return Spot(index, ship[:2] + shift * half_axes(ship[None])[0][0], scale)
        if kind < SHIP_SHARE + HARD_SHARE and self.hard_spots:
            spot = self.hard_spots[_weighted(self._by_mistake, rng)]
            return spot._replace(scale=spot.scale * _log_uniform(0.85, 1.18, rng))
        index = _weighted(self._by_size, rng)
        point = rng.uniform(0.1, 0.9, 2) * self.scenes[index].pixels.shape[1::-1]
        return Spot(index, point, _log_uniform(0.7, 1.3, rng) if rng.random() < 0.65 else _log_uniform(0.1, 0.6, rng))


def empty_crop() -> Crop:
    shape, none = (CROP_PX, CROP_PX), np.empty((0, 5))
    return Crop(np.zeros((*shape, 3), np.uint8), none, none, np.zeros(shape, np.float32), np.full(shape, -1), [])


def placement(spot: Spot, target: Array, angle: float, flip: bool) -> Array:
    """The matrix from scene to crop that puts the spot on `target`."""
    cos, sin = np.cos(angle), np.sin(angle)
    linear = spot.scale * np.array([[cos, -sin], [sin, cos]]) * (-1 if flip else 1, 1)
    # A whole-pixel shift keeps unturned, unscaled crops as sharp as the windows seen in detection.
    return np.column_stack([linear, np.round(target - linear @ spot.point)])


def paint(crop: Crop, scene: Scene, spot: Spot, matrix: Array) -> None:
    """Fill what is still empty of the crop from the scene, and carry the labels over."""
    pixels, covered = _warp(scene.pixels, matrix, spot.scale)
    mine = covered & (crop.owners < 0)
    np.copyto(crop.pixels, pixels, where=mine[..., None])
    crop.owners[mine] = len(crop.patches)
    crop.patches.append((spot, matrix))

    reach = CROP_PX + scene.boxes[:, LENGTH] * spot.scale
    near = np.abs(scene.boxes[:, :2] @ matrix[:, :2].T + matrix[:, 2] - CROP_PX / 2).max(1) < reach / 2
    boxes = from_corners(corners(scene.boxes[near]) @ matrix[:, :2].T + matrix[:, 2])
    oversize = boxes[:, LENGTH] > OVERSIZE_PX
    visible, share = _visible_parts(boxes, mine)
    target = (share >= VISIBLE_SHARE) & ~scene.difficult[near]
    target &= (boxes[:, LENGTH] >= SHORTEST_SHIP_PX) & (boxes[:, LENGTH] <= LONGEST_SHIP_PX)
    crop.boxes = np.concatenate([crop.boxes, visible[target]])
    crop.ignored = np.concatenate([crop.ignored, boxes[~target & ~oversize]])
    if scene.labelled_from_px:
        unlabelled = mine.astype(np.uint8)
        for outline in corners(boxes):
            cv2.fillConvexPoly(unlabelled, outline.round().astype(np.int32), (0,))
        crop.labelled_from_px[unlabelled > 0] = scene.labelled_from_px * spot.scale


def _visible_parts(boxes: Array, mask: Array) -> tuple[Array, Array]:
    """Each box shortened to the stretch of its keel that lies in the mask, and that stretch's share."""
    along = half_axes(boxes)[0]
    points = np.floor(boxes[:, None, :2] + _KEEL[:, None] * along[:, None]).astype(int).clip(-1, CROP_PX) + 1
    seen = np.pad(mask, 1)[points[..., 1], points[..., 0]]
    first, last = _KEEL[seen.argmax(1)], -_KEEL[seen[:, ::-1].argmax(1)]
    parts = boxes.copy()
    parts[:, :2] += along * ((first + last) / 2)[:, None]
    parts[:, LENGTH] = np.maximum(boxes[:, LENGTH] * (last - first) / 2, boxes[:, WIDTH])
    return parts, seen.mean(1)


def _warp(image: Array, matrix: Array, scale: float) -> tuple[Array, Array]:
    frame = np.array([[0, 0, 1], [1, 0, 1], [0, 1, 1], [1, 1, 1]]) * (CROP_PX, CROP_PX, 1)
    reach = frame @ cv2.invertAffineTransform(matrix).T
    size = np.array(image.shape[1::-1])
    start = np.clip(reach.min(0) - 2, 0, size - 1).astype(int)
    stop = np.clip(reach.max(0) + 3, start + 1, size).astype(int)
    part = image[start[1] : stop[1], start[0] : stop[0]]
    if scale < 0.6:  # a plain warp would alias
        reduced = np.maximum((stop - start) * min(1.3 * scale, 0.6), 1).astype(int)
        part = cv2.resize(part, tuple(reduced), interpolation=cv2.INTER_AREA)
    linear = matrix[:, :2] * (stop - start) / part.shape[1::-1]
    # OpenCV puts the origin at the centre of the first pixel.
    to_crop = np.column_stack([linear, matrix @ (*start, 1) + linear.sum(1) / 2 - 0.5])
    shape = (CROP_PX, CROP_PX)
    pixels = cv2.warpAffine(part, to_crop, shape, flags=cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    covered = cv2.warpAffine(np.ones(part.shape[:2], np.uint8), to_crop, shape, flags=cv2.INTER_NEAREST)
    return pixels, covered > 0


def _scale_for(length_px: float, rng: np.random.Generator) -> float:
    choice = rng.random()
    if length_px < LARGE_SHIP_PX:
        if choice < 0.15:
            return 1.0
        return _log_uniform(0.7, 1.5, rng) if choice < 0.8 else min(1.0, _log_uniform(3, 30, rng) / length_px)
    if choice < 0.18:
        return _log_uniform(0.8, 2.4, rng)
    if choice < 0.32:  # as a coarse sensor sees it
        return _log_uniform(9, 36, rng) / length_px
    return min(1.3, _log_uniform(36, LONGEST_SHIP_PX, rng) / length_px)


def _weighted(cumulative: Array, rng: np.random.Generator) -> int:
    return int(np.searchsorted(cumulative, rng.random() * cumulative[-1], side="right"))


def _log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return float(low * (high / low) ** rng.random())
