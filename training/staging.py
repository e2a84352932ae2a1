"""Crops of real hulls in made-up places: under way at sea, or moored at a quay."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
import shapely

from ..engine.boxes import ANGLE, LENGTH, WIDTH, Array, canonical, half_axes
from ..engine.windows import Window
from .crops import SHORTEST_SHIP_PX, VISIBLE_SHARE, Crop, Spot, log_uniform, paint, placement, visible_parts
from .quay import add_cargo, add_cranes, add_quay
from .sea import add_hull, add_wake, hull_opacity, offsets_from, water
from .streaming import WorkingScene

LARGEST_SCALE, SMALLEST_SCALE = 0.8, 0.06  # reduced, a hull's cut edge does not show
BROADEST = 3.2  # length over width, of a hull that is widened


class Hull(NamedTuple):
    scene: WorkingScene
    number: int

    @property
    def is_whole(self) -> bool:
        """Cut by the raster's edge or by held-out ground, part of it would be black."""
        seen = shapely.box(*self.scene.extent) if self.scene.visible is None else self.scene.visible
        ends = self.scene.boxes[self.number, :2] + [[0.9], [-0.9]] * half_axes(self.scene.boxes[[self.number]])[0]
        return bool(shapely.intersects_xy(seen, *ends.T).all())

    def sized(self, length_px: float) -> Array:
        """Its length and width, as near that length as it can be shown."""
        sides: Array = self.scene.boxes[self.number, LENGTH : WIDTH + 1]
        return sides * max(min(length_px / sides[0], LARGEST_SCALE), SMALLEST_SCALE)


class Stage:
    def __init__(self, side_px: int, longest_px: float, any_hull: Callable[[], Hull], rng: np.random.Generator) -> None:
        self.side_px, self.longest_px, self.any_hull, self.rng = side_px, longest_px, any_hull, rng
        self.sea, self.crop, self.shows = water(side_px, rng), Crop.empty(side_px), list[bool]()

    def at_sea(self) -> Crop:
        rng = self.rng
        for _ in range(rng.integers(1 + self.side_px // 48)):
            hull = self.any_hull()
            sides = self._sides(hull, log_uniform(6, 0.6 * self.side_px, rng))
            box = np.array([*rng.uniform(0.1, 0.9, 2) * self.side_px, *sides, rng.uniform(0, 2 * np.pi)])
            others = self.crop.boxes
            if self._fits(hull, box) and (np.hypot(*(others - box)[:, :2].T) > (others + box)[:, LENGTH] / 2).all():
                if rng.random() < 0.55:
                    add_wake(self.sea, box, rng)
                self._put(hull, box)
        return self._finished()

    def at_quay(self, land: Array) -> Crop:
        """`land` is a picture of the same size with no ship in it. Ships lie in line along the quay, some abreast."""
        rng = self.rng
        origin, angle = complex(*rng.uniform(0.35, 0.65, 2) * self.side_px), rng.uniform(0, 2 * np.pi)
        along, inland = offsets_from(np.array([origin.real, origin.imag, 0, 0, angle]), self.side_px)
        length_px = log_uniform(20, 0.75 * self.side_px, rng)
        add_quay(self.sea, land, along, inland, length_px, rng)
        start = -rng.uniform(0.4, 0.7) * self.side_px
        while start < 0.4 * self.side_px:
            off, berth_px = rng.uniform(-0.5, 1 + 0.03 * length_px), length_px * rng.uniform(0.6, 1.2)
            for _ in range(rng.choice(3, p=(0.25, 0.55, 0.2))):
                hull = max((self.any_hull() for _ in range(3)), key=lambda each: each.sized(berth_px)[0])
                length, width = self._sides(hull, berth_px * rng.uniform(0.7, 1))
                centre = origin + (start + berth_px / 2 - 1j * (off + width / 2)) * np.exp(1j * angle)
                box = np.array([centre.real, centre.imag, length, width, angle + rng.integers(2) * np.pi])
                if self._fits(hull, box) and length <= berth_px:
                    self._put(hull, box)
                    if length > 30 and rng.random() < 0.3:
                        add_cargo(self.sea, land[::-1], box, rng)
                    off += width * rng.uniform(0.95, 1.15)
            start += berth_px * rng.uniform(1.03, 1.4)
        if length_px > 40 and rng.random() < 0.3:
            add_cranes(self.sea, along, inland, length_px, rng)
        return self._finished()

    def _sides(self, hull: Hull, length_px: float) -> tuple[float, float]:
        """Some are widened: work vessels and barges are broad, and nearly all long ships with labels are slender."""
        length, width = hull.sized(length_px)
        return length, max(width, min(width * self.rng.uniform(0.3, 1.8), length / BROADEST))

    def _fits(self, hull: Hull, box: Array) -> bool:
        return bool(SHORTEST_SHIP_PX <= box[LENGTH] <= self.longest_px) and hull.is_whole

    def _put(self, hull: Hull, box: Array) -> None:
        # On a picture of its own size, since a whole crop at a small scale would read most of its scene.
        ship, source = hull.scene.boxes[hull.number], Crop.empty(int(np.hypot(*box[LENGTH : WIDTH + 1])) + 6)
        spot, side_px = Spot(0, ship[:2], box[LENGTH] / ship[LENGTH]), len(source.pixels)
        across = np.array([-np.sin(box[ANGLE]), np.cos(box[ANGLE])])
        widening = np.eye(2) + (box[WIDTH] / (ship[WIDTH] * spot.scale) - 1) * np.outer(across, across)
        matrix = widening @ placement(spot, np.zeros(2), box[ANGLE] - ship[ANGLE], flip=False)
        matrix[:, 2] += side_px / 2
        paint(source, hull.scene, spot, matrix, self.longest_px)
        centre = matrix @ (*ship[:2], 1)
        left, top = np.round(box[:2] - centre).astype(int).tolist()
        window = Window(left, top, left + side_px, top + side_px)
        if not (shown := window.clipped(whole := Window(0, 0, self.side_px, self.side_px))).area:
            return
        opacity = hull_opacity(np.array([*centre, *box[LENGTH:]]), side_px, self.rng)[shown.slices_in(window)]
        pixels = source.pixels[shown.slices_in(window)]
        dimming = self.rng.uniform(0.35, 0.8) if box[LENGTH] > 16 and self.rng.random() < 0.3 else 1
        self.shows.append(add_hull(self.sea[shown.slices_in(whole)], pixels * np.float32(dimming), opacity))
        placed = canonical(np.array([[centre[0] + left, centre[1] + top, *box[LENGTH:]]]))
        self.crop.boxes = np.concatenate([self.crop.boxes, placed])
        self.crop.labels = np.append(self.crop.labels, hull.scene.labels[hull.number])

    def _finished(self) -> Crop:
        crop = self.crop
        crop.pixels = cv2.GaussianBlur(self.sea, (0, 0), self.rng.uniform(0.3, 0.8)).clip(1, 255).astype(np.uint8)
        crop.owners[:] = 0
        visible, share = visible_parts(crop.boxes, crop.owners == 0)
        wanted = np.array(self.shows, bool) & (share >= VISIBLE_SHARE)
        crop.boxes[wanted] = visible[wanted]
        crop.ignore(~wanted)
        return crop
