"""A training crop: patches of scenes, warped into one picture, with the labels that go with it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np
import shapely

from ..engine.boxes import ANGLE, LENGTH, WIDTH, Array, corners, from_corners, half_axes
from ..engine.windows import Window
from .masks import rasterise
from .streaming import WorkingScene

# Well past the longest ship that a model is to find, a ship is taught as "no box at this scale".
# That is what stops its hatches and deck cargo from coming out as boats.
OVERSIZE = 1.31
SHORTEST_SHIP_PX = 5
VISIBLE_SHARE = 0.55  # of a cut ship, for it to be a target; less is ignored
TURNS = 8
_KEEL = np.linspace(-1, 1, 33)


class Spot(NamedTuple):
    scene: int
    point: Array
    scale: float
    length_px: float = 0  # in the crop, of the ship that it missed or the box that it gave


@dataclass
class Crop:
    pixels: Array
    labelled_from_px: Array  # for each pixel, the length under which an unlabelled ship may lie there
    owners: Array  # for each pixel, the index of its patch, or -1
    boxes: Array = field(default_factory=lambda: np.empty((0, 5)))  # ships to find
    labels: Array = field(default_factory=lambda: np.empty(0, int))  # their classes, or -1
    ignored: Array = field(default_factory=lambda: np.empty((0, 5)))  # neither ship nor background
    patches: dict[int, tuple[Spot, Array]] = field(default_factory=dict)  # with the matrix from scene to crop

    @classmethod
    def empty(cls, side_px: int) -> Crop:
        shape = (side_px, side_px)
        return cls(np.zeros((*shape, 3), np.uint8), np.zeros(shape, np.float32), np.full(shape, -1, np.int8))

    def ignore(self, chosen: Array) -> None:
        """Stop asking for the ships in this mask."""
        self.ignored = np.concatenate([self.ignored, self.boxes[chosen]])
        self.boxes, self.labels = self.boxes[~chosen], self.labels[~chosen]

    def turned(self, turn: int) -> Crop:
        """The same crop, mirrored or turned in one of the TURNS ways that leave its pixels as they are."""
        side_px, swap, signs = len(self.pixels), turn & 4, np.array([-1 if turn & bit else 1 for bit in (1, 2)])
        linear, shift = np.eye(2)[:: -1 if swap else 1] * signs[:, None], side_px * (signs < 0)
        pixels = cv2.transpose(self.pixels) if swap else self.pixels
        if turn & 3:
            pixels = cv2.flip(pixels, (1, 0, -1)[(turn & 3) - 1])

        def laid(values: Array) -> Array:
            return (values.T if swap else values)[:: signs[1], :: signs[0]]

        def moved(boxes: Array) -> Array:
            angles = (np.pi / 2 - boxes[:, ANGLE] if swap else boxes[:, ANGLE]) * signs.prod() % np.pi
            return np.column_stack([boxes[:, :2] @ linear.T + shift, boxes[:, LENGTH:ANGLE], angles])

        offset = np.outer(shift, (0, 0, 1))
        patches = {owner: (spot, linear @ matrix + offset) for owner, (spot, matrix) in self.patches.items()}
        maps = laid(self.labelled_from_px), laid(self.owners)
        return Crop(pixels, *maps, moved(self.boxes), self.labels, moved(self.ignored), patches)


def mosaic(quarters: Sequence[Crop]) -> Crop:
    side_px = len(quarters[0].pixels)
    whole = Crop.empty(2 * side_px)
    for quarter, (left, top) in zip(quarters, side_px * np.array([(0, 0), (1, 0), (0, 1), (1, 1)])):
        place, shift = np.s_[top : top + side_px, left : left + side_px], (left, top, 0, 0, 0)
        first = int(whole.owners.max()) + 1
        whole.pixels[place], whole.labelled_from_px[place] = quarter.pixels, quarter.labelled_from_px
        whole.owners[place] = np.where(quarter.owners < 0, -1, quarter.owners + first)
        whole.boxes = np.concatenate([whole.boxes, quarter.boxes + shift])
        whole.ignored = np.concatenate([whole.ignored, quarter.ignored + shift])
        whole.labels = np.concatenate([whole.labels, quarter.labels])
        for owner, (spot, matrix) in quarter.patches.items():
            whole.patches[first + owner] = spot, np.column_stack([matrix[:, :2], matrix[:, 2] + (left, top)])
    return whole


def placement(spot: Spot, target: Array, angle: float, flip: bool) -> Array:
    """The matrix from scene to crop that puts the spot on `target`."""
    cos, sin = np.cos(angle), np.sin(angle)
    linear = spot.scale * np.array([[cos, -sin], [sin, cos]]) * (-1 if flip else 1, 1)
    # A whole-pixel shift keeps unturned, unscaled crops as sharp as the windows seen in detection.
    return np.column_stack([linear, np.round(target - linear @ spot.point)])


def paint(crop: Crop, scene: WorkingScene, spot: Spot, matrix: Array, longest_px: float) -> None:
    """Fill what is still empty of the crop from the scene, and carry the labels over."""
    side_px = len(crop.pixels)

    def to_crop(points: Array) -> Array:
        return points @ matrix[:, :2].T + matrix[:, 2]

    frame = np.array([[0, 0, 1], [1, 0, 1], [0, 1, 1], [1, 1, 1]]) * (side_px, side_px, 1)
    reach = frame @ cv2.invertAffineTransform(matrix).T
    window = Window.around([*reach.min(0), *reach.max(0)]).grown(2).clipped(scene.extent)
    if not window.area:
        return

    def mask(area: shapely.Geometry) -> Array:
        return rasterise(
            shapely.transform(shapely.clip_by_rect(area, *window), to_crop), Window(0, 0, side_px, side_px)
        )

    pixels, covered = _warp(scene.read(window), window, matrix, spot.scale, side_px)
    mine = covered & (crop.owners < 0)
    if scene.visible is not None:
        mine &= mask(scene.visible)
    np.copyto(crop.pixels, pixels, where=mine[..., None])
    crop.owners[mine] = len(crop.patches)
    crop.patches[len(crop.patches)] = spot, matrix

    near = (
        np.abs(to_crop(scene.boxes[:, :2]) - side_px / 2).max(1) < (side_px + scene.boxes[:, LENGTH] * spot.scale) / 2
    )
    boxes = from_corners(to_crop(corners(scene.boxes[near])))
    oversize = boxes[:, LENGTH] > OVERSIZE * longest_px
    visible, share = visible_parts(boxes, mine)
    target = (share >= VISIBLE_SHARE) & ~scene.difficult[near]
    target &= np.hypot(*(visible - boxes)[:, :2].T) >= 0.4 * (boxes - visible)[:, LENGTH] - 2  # one end must show
    target &= (boxes[:, LENGTH] >= SHORTEST_SHIP_PX) & (boxes[:, LENGTH] <= longest_px)
    crop.boxes = np.concatenate([crop.boxes, visible[target]])
    crop.labels = np.concatenate([crop.labels, scene.labels[near][target]])
    crop.ignored = np.concatenate([crop.ignored, boxes[~target & ~oversize]])
    if scene.labelled_from_px:
        unlabelled = mine.astype(np.uint8)
        for outline in corners(boxes):
            cv2.fillConvexPoly(unlabelled, outline.round().astype(np.int32), (0,))
        crop.labelled_from_px[unlabelled > 0] = scene.labelled_from_px * spot.scale
    if scene.taught is not None:
        crop.labelled_from_px[mine & ~mask(scene.taught)] = np.inf


def visible_parts(boxes: Array, mask: Array) -> tuple[Array, Array]:
    """Each box shortened to the stretch of its keel that lies in the mask, and that stretch's share."""
    along = half_axes(boxes)[0]
    points = np.floor(boxes[:, None, :2] + _KEEL[:, None] * along[:, None]).astype(int).clip(-1, len(mask)) + 1
    seen = np.pad(mask, 1)[points[..., 1], points[..., 0]]
    first, last = _KEEL[seen.argmax(1)], -_KEEL[seen[:, ::-1].argmax(1)]
    parts = boxes.copy()
    parts[:, :2] += along * ((first + last) / 2)[:, None]
    parts[:, LENGTH] = np.maximum(boxes[:, LENGTH] * (last - first) / 2, boxes[:, WIDTH])
    return parts, seen.mean(1)


def _warp(part: Array, window: Window, matrix: Array, scale: float, side_px: int) -> tuple[Array, Array]:
    size = np.array([window.width, window.height])
    if scale < 0.6:  # a plain warp would alias
        reduced = np.maximum(size * min(1.3 * scale, 0.6), 1).astype(int)
        part = cv2.resize(part, tuple(reduced), interpolation=cv2.INTER_AREA)
    linear = matrix[:, :2] * size / part.shape[1::-1]
    # OpenCV puts the origin at the centre of the first pixel.
    to_crop = np.column_stack([linear, matrix @ (*window[:2], 1) + linear.sum(1) / 2 - 0.5])
    shape = (side_px, side_px)
    pixels = cv2.warpAffine(part, to_crop, shape, flags=cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    covered = cv2.warpAffine(np.ones(part.shape[:2], np.uint8), to_crop, shape, flags=cv2.INTER_NEAREST)
    return pixels, covered > 0


def log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return float(low * (high / low) ** rng.random())
