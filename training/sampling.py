"""Where training looks: random, varied crops, or the paper's plain grid of patches."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import shapely

from ..engine.boxes import LENGTH, Array, half_axes
from ..engine.windows import Window
from .appearance import add_lettering, coarsen, imitate_sensor, vary_appearance
from .crops import OVERSIZE, Crop, Spot, log_uniform, mosaic, paint, placement
from .recipes import Recipe
from .sea import add_cloud
from .staging import Hull, Stage
from .streaming import WorkingScene

LARGE_SHIP_PX = 90
SHIP_SHARE, HARD_SHARE = 0.56, 0.26  # the rest of the crops fall on what an analyst rejected, or anywhere
REJECTED_SHARE = 0.6  # of that rest, once there are enough rejected boxes
ENOUGH_REJECTED = 10
HARD_SPOTS = 6000
NO_SPOTS: Array = np.empty((0, 6))
WORST_MISTAKE = 12  # more is as likely a missing label
MAX_PATCHES = 4
COLLAR_SHARE = 0.06
COLLAR = 127  # an owner, so that no patch is painted there


class CropSampler:
    def __init__(self, scenes: Sequence[WorkingScene], recipe: Recipe, seed: int) -> None:
        self.scenes, self.recipe, self.seed = scenes, recipe, seed
        self.hard_spots = NO_SPOTS
        counts = np.sum([scene.class_counts for scene in scenes], 0).clip(min=1)
        rarity = np.append(np.sqrt(counts.max() / counts), 1)  # the last is for a ship of no class
        self._by_ship = [np.cumsum(rarity[scene.labels] * ~scene.difficult) for scene in scenes]
        ships = np.array([np.count_nonzero(~scene.difficult) for scene in scenes])
        # Less than proportional, so that a few marinas do not crowd out every other kind of ship.
        by_ships = [each[-1:].sum() for each in self._by_ship] / ships.clip(min=1) ** 0.55
        self._by_ships = np.cumsum(_balanced(by_ships, [scene.kind for scene in scenes]))
        self._by_rejected = np.cumsum([len(scene.rejected) for scene in scenes])
        self._backgrounds = [(index, part) for index, scene in enumerate(scenes) for part in scene.background]
        self._lands = [scene for scene in scenes if _has_no_ship(scene)]
        by_size = np.array([part.area**0.5 for _, part in self._backgrounds])
        self._by_size = np.cumsum(_balanced(by_size, [scenes[index].kind for index, _ in self._backgrounds]))

    def remember_mistakes(self, spots: Array) -> None:
        """As `Batch.worst_spots` gives them."""
        self.hard_spots = np.concatenate([self.hard_spots, spots])[-HARD_SPOTS:]

    def draw(self, number: int) -> Crop:
        rng = np.random.default_rng([self.seed, number])
        if self.recipe.mosaics and rng.random() < self.recipe.mosaics:
            return mosaic([self._draw(self.recipe.crop_px // 2, rng) for _ in range(4)])
        return self._draw(self.recipe.crop_px, rng)

    def _draw(self, side_px: int, rng: np.random.Generator) -> Crop:
        varied, place = self.recipe.any_sensor, rng.random() if self.recipe.any_sensor else 1
        if at_sea := place < self.recipe.open_sea:
            crop = self._stage(side_px, rng).at_sea()
        elif place < self.recipe.open_sea + self.recipe.quays and self._lands:
            crop = self._stage(side_px, rng).at_quay(self._land(side_px, rng))
        else:
            crop = self._from_scenes(side_px, rng)
        if varied and rng.random() < (0.35 if at_sea else 0.04):
            add_cloud(crop, rng)
        if varied and rng.random() < 0.12:
            factor = log_uniform(1.3, 3.2, rng)
            crop.pixels = coarsen(crop.pixels, factor)
            crop.ignore(crop.boxes[:, LENGTH] < 3.5 * factor)
        crop.pixels = vary_appearance(crop.pixels, rng)
        if varied and rng.random() < 0.7:
            crop.pixels = imitate_sensor(crop.pixels, rng)
        crop.pixels[crop.owners < 0] = 0
        return crop

    def _stage(self, side_px: int, rng: np.random.Generator) -> Stage:
        def any_hull() -> Hull:
            index, number = self._any_ship(rng)
            return Hull(self.scenes[index], number)

        return Stage(side_px, self.recipe.longest_ship_px, any_hull, rng)

    def _land(self, side_px: int, rng: np.random.Generator) -> Array:
        scene, crop = self._lands[rng.integers(len(self._lands))], Crop.empty(side_px)
        size = np.array([scene.extent.width, scene.extent.height])
        scale = max(log_uniform(0.35, 1, rng), side_px / size.min())
        spot = Spot(0, size / 2 + rng.uniform(-0.5, 0.5, 2) * (size - side_px / scale), scale)
        matrix = placement(spot, np.full(2, side_px / 2), rng.integers(4) * np.pi / 2, flip=False)
        paint(crop, scene, spot, matrix, self.recipe.longest_ship_px)
        return crop.pixels

    def _from_scenes(self, side_px: int, rng: np.random.Generator) -> Crop:
        crop, quarter = Crop.empty(side_px), side_px < self.recipe.crop_px
        if self.recipe.any_sensor and not quarter and rng.random() < COLLAR_SHARE:
            crop.owners[_collar(side_px, rng)] = COLLAR
        # Gaps are mostly filled with further patches. Some stay, to teach that black is no ship.
        for _ in range(MAX_PATCHES if rng.random() < 0.85 else 1):
            free = np.flatnonzero(crop.owners < 0)
            if len(free) < (0.4 if quarter else 0.2) * side_px**2:
                break
            spot, spread = self._choose(quarter, rng), 0.4 if quarter else 0.75
            target = (np.array(divmod(rng.choice(free), side_px)[::-1]) - side_px / 2) * spread + side_px / 2
            angle = rng.integers(4) * np.pi / 2 if rng.random() < 0.25 else rng.uniform(0, 2 * np.pi)
            matrix = placement(spot, target, angle, flip=rng.random() < 0.5)
            paint(crop, self.scenes[spot.scene], spot, matrix, self.recipe.longest_ship_px)
        crop.owners[crop.owners == COLLAR] = -1
        if not len(crop.boxes) and rng.random() < 0.1:
            add_lettering(crop.pixels, rng)
        return crop

    def _choose(self, quarter: bool, rng: np.random.Generator) -> Spot:
        kind = rng.random()
        if kind < SHIP_SHARE or not self._backgrounds:
            return self._suited(self._on_ship, quarter, rng)
        if kind < SHIP_SHARE + HARD_SHARE and len(self.hard_spots):
            return self._suited(self._on_mistake, quarter, rng)
        if rng.random() < REJECTED_SHARE * min(self._by_rejected[-1] / ENOUGH_REJECTED, 1):
            index = _weighted(self._by_rejected, rng)
            box = self.scenes[index].rejected[rng.integers(len(self.scenes[index].rejected))]
            fitting = min(1, (0.35 if quarter else 0.7) * self.recipe.longest_ship_px / box[LENGTH])
            return Spot(index, box[:2], fitting * log_uniform(0.75, 1.3, rng))
        index, part = self._backgrounds[_weighted(self._by_size, rng)]
        first, last = np.reshape(part.bounds, (2, 2))
        points = first + rng.uniform(0.1, 0.9, (16, 2)) * (last - first)
        scale = log_uniform(0.7, 1.3, rng) if rng.random() < 0.65 else log_uniform(0.1, 0.6, rng)
        return Spot(index, points[shapely.distance(part, shapely.points(points)).argmin()], scale)

    def _any_ship(self, rng: np.random.Generator) -> tuple[int, int]:
        index = _weighted(self._by_ships, rng)
        return index, _weighted(self._by_ship[index], rng)

    def _suited(self, draw: Callable[[np.random.Generator], Spot], quarter: bool, rng: np.random.Generator) -> Spot:
        """A quarter gets what fits in it, and a whole crop leans towards the rest."""
        for _ in range(20 if quarter else 2 if self.recipe.mosaics else 1):
            if ((spot := draw(rng)).length_px < 0.4 * self.recipe.crop_px) == quarter:
                break
        return spot

    def _on_mistake(self, rng: np.random.Generator) -> Spot:
        while True:
            scene, x, y, scale, mistake, length_px = self.hard_spots[rng.integers(len(self.hard_spots))]
            if rng.random() * WORST_MISTAKE < mistake:
                return Spot(int(scene), np.array([x, y]), scale * log_uniform(0.85, 1.18, rng), length_px)

    def _on_ship(self, rng: np.random.Generator) -> Spot:
        index, number = self._any_ship(rng)
        ship = self.scenes[index].boxes[number]
        scale = self._scale_for(ship[LENGTH], rng)
        # On a ship too long for the crop, look anywhere along the deck.
        shift = rng.uniform(-1, 1) if ship[LENGTH] * scale > OVERSIZE * self.recipe.longest_ship_px else 0
        return Spot(index, ship[:2] + shift * half_axes(ship[None])[0][0], scale, length_px=ship[LENGTH] * scale)

    def _scale_for(self, length_px: float, rng: np.random.Generator) -> float:
        choice = rng.random()
        if length_px < LARGE_SHIP_PX:
            if choice < 0.15:
                return 1.0
            return log_uniform(0.7, 1.5, rng) if choice < 0.8 else min(1.0, log_uniform(3, 30, rng) / length_px)
        if choice < 0.18:
            return log_uniform(0.8, 2.4, rng)
        if choice < 0.32:  # as a coarse sensor sees it, but not so small that a crop must read a whole scene
            return max(log_uniform(9, 36, rng) / length_px, 0.06)
        return min(1.3, log_uniform(36, self.recipe.longest_ship_px, rng) / length_px)


class PatchSampler:
    """Overlapping patches that hold a ship, unchanged, in a new order each epoch."""

    def __init__(self, scenes: Sequence[WorkingScene], recipe: Recipe, seed: int) -> None:
        self.scenes, self.recipe, self.seed = scenes, recipe, seed
        self.hard_spots = NO_SPOTS
        self.patches = [
            (index, window)
            for index, scene in enumerate(scenes)
            for window in _patches(scene.extent, recipe.crop_px, recipe.overlap_px)
            if shapely.intersects_xy(shapely.box(*window), *scene.boxes[~scene.difficult, :2].T).any()
        ]

    def remember_mistakes(self, spots: Array) -> None:
        """The protocol replays none."""

    def draw(self, number: int) -> Crop:
        epoch, place = divmod(number, len(self.patches))
        index, window = self.patches[np.random.default_rng([self.seed, epoch]).permutation(len(self.patches))[place]]
        crop, spot = Crop.empty(self.recipe.crop_px), Spot(index, np.array(window[:2]), 1)
        paint(crop, self.scenes[index], spot, placement(spot, np.zeros(2), 0, False), self.recipe.longest_ship_px)
        return crop


def _patches(extent: Window, side_px: int, overlap_px: int) -> list[Window]:
    def starts(length_px: int) -> list[int]:
        last = max(length_px - side_px, 0)
        return [*range(0, last, side_px - overlap_px), last]

    return [Window(x, y, x + side_px, y + side_px) for y in starts(extent.height) for x in starts(extent.width)]


def _has_no_ship(scene: WorkingScene) -> bool:
    """Known of all its pixels, and none of them is held out."""
    return not (len(scene.boxes) or scene.labelled_from_px) and scene.taught is None and scene.visible is None


def _collar(side_px: int, rng: np.random.Generator) -> Array:
    """The empty edge of a scene. Roofs beside one are much like a ship beside dark water."""
    rows, columns = np.mgrid[:side_px, :side_px] / side_px - 0.5
    angle = rng.uniform(0, 2 * np.pi)
    beyond: Array = columns * np.cos(angle) + rows * np.sin(angle) > rng.uniform(0.05, 0.35)
    return beyond


def _balanced(weights: Array, kinds: Sequence[str]) -> Array:
    """Less than in proportion for each kind of raster, so that a sensor with few scenes is still learnt."""
    groups = np.unique(kinds, return_inverse=True)[1]
    balanced: Array = weights / np.bincount(groups, weights)[groups].clip(min=1e-9) ** 0.4
    return balanced


def _weighted(cumulative: Array, rng: np.random.Generator) -> int:
    return int(np.searchsorted(cumulative, rng.random() * cumulative[-1], side="right"))
