"""Holding out whole scenes or blocks of them, so that no pixel and no ground is on both sides."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import shapely

from ..engine.boxes import Array, envelopes, polygons
from ..engine.sphere import in_space
from .scenes import Scene, polygons_of

HELD_SHARE = 0.25
MOST_SHIPS = 1500  # enough for a sure verdict
MOST_PIXELS = 60e6  # at the working scale, so that scoring leaves time to train
BLOCKS = 16
BLOCK_SIDE_PX = (96, 1024)  # at the working scale: the least, and the most for a block with ships
GAP_PX = 2  # masks are exact only to a pixel


class Split(NamedTuple):
    training: list[Scene]
    held_out: list[Scene]
    method: str


class Block(NamedTuple):
    scene: int
    bounds: Array  # left, top, right and bottom
    ships: int
    pixels: float


def split_scenes(scenes: Sequence[Scene], scales: Sequence[float], seed: int) -> Split:
    counted = [scene.boxes[scene.counted] for scene in scenes]
    total = sum(map(len, counted))
    wanted = min(HELD_SHARE * total, MOST_SHIPS)
    whole = [
        Block(index, np.array(scene.area.bounds), len(counted[index]), scene.area.area * scales[index] ** 2)
        for index, scene in enumerate(scenes)
    ]
    chosen = _choose(whole, wanted, seed)
    if sum(block.ships for block in chosen) >= 0.6 * wanted and not any(_neighbours(scenes, scenes).sum(1) > 1):
        held = {block.scene for block in chosen}
        training = [scene for index, scene in enumerate(scenes) if index not in held]
        return Split(training, [scenes[index] for index in sorted(held)], f"{len(held):,} of the images, whole")

    blocks = [
        Block(index, bounds, ships, np.prod(bounds[2:] - bounds[:2]) * scale**2)
        for index, (scene, boxes, scale) in enumerate(zip(scenes, counted, scales))
        if not scene.area.is_empty
        for bounds, ships in _cut(np.array(scene.area.bounds), boxes, total / BLOCKS, scale)
    ]
    chosen = _choose(blocks, wanted, seed)
    held_out = [_block_scene(scenes[block.scene], shapely.box(*block.bounds)) for block in chosen]
    training = [
        _without(scene, [shapely.box(*block.bounds) for block in chosen if block.scene == index])
        for index, scene in enumerate(scenes)
    ]
    return Split(keep_apart(training, held_out), held_out, f"{len(held_out):,} blocks of the imagery")


def keep_apart(training: Sequence[Scene], held_out: Sequence[Scene]) -> list[Scene]:
    """Hide from training any held-out ground that another raster shows too, such as the same port on another day."""
    result = []
    for scene, near in zip(training, _neighbours(training, held_out)):
        others = [held for held, is_near in zip(held_out, near) if is_near and held.source is not scene.source]
        result.append(_without(scene, [_moved(held, scene) for held in others]))
    return result


def _choose(blocks: Sequence[Block], wanted: float, seed: int) -> list[Block]:
    """Blocks at random: about `wanted` ships, and a like share of what holds none."""
    shuffled = [blocks[index] for index in np.random.default_rng(seed).permutation(len(blocks))]
    chosen: list[Block] = []
    ships, pixels = 0, 0.0
    for block in shuffled:
        fits = ships + block.ships <= 1.4 * wanted and pixels + block.pixels <= 0.8 * MOST_PIXELS
        if block.ships and ships < wanted and fits:
            chosen.append(block)
            ships, pixels = ships + block.ships, pixels + block.pixels
    share = ships / max(sum(block.ships for block in blocks), 1)
    room = min(MOST_PIXELS - pixels, share * sum(block.pixels for block in blocks if not block.ships))
    for block in shuffled:
        if not block.ships and 0 < block.pixels <= room:
            chosen.append(block)
            room -= block.pixels
    return chosen


def _cut(bounds: Array, boxes: Array, most_ships: float, scale: float) -> Iterator[tuple[Array, int]]:
    """Halve until each block has few ships, along lines that cross as few of them as can be."""
    sides = bounds[2:] - bounds[:2]
    axis, (least, most) = int(sides.argmax()), np.array(BLOCK_SIDE_PX) / scale
    if not len(boxes) or sides[axis] < 2 * least or (len(boxes) <= max(most_ships, 1) and sides[axis] <= most):
        yield bounds, len(boxes)
        return
    lines = bounds[axis] + sides[axis] * (0.5 + np.linspace(0, 0.2, 21)[:, None] * (1, -1)).ravel()
    reach = envelopes(boxes)
    crossed = (reach[:, axis] - GAP_PX < lines[:, None]) & (lines[:, None] < reach[:, axis + 2] + GAP_PX)
    line = round(lines[crossed.sum(1).argmin()])
    for edge, mine in ((axis + 2, boxes[:, axis] < line), (axis, boxes[:, axis] >= line)):
        yield from _cut(np.where(np.arange(4) == edge, line, bounds), boxes[mine], most_ships, scale)


def _block_scene(scene: Scene, block: shapely.Geometry) -> Scene:
    outlines = polygons(scene.boxes)
    beyond = shapely.box(0, 0, scene.grid.width, scene.grid.height).difference(block)
    # Training may see the rest of a ship that the block cuts, so its part here is hidden.
    cut = shapely.intersects(block, outlines) & shapely.intersects(beyond, outlines)
    hidden = shapely.union_all(shapely.buffer(outlines[cut], GAP_PX, join_style="mitre"))
    return _seeing(scene, block.difference(hidden))


def _without(scene: Scene, areas: Sequence[shapely.Geometry]) -> Scene:
    if not areas:
        return scene
    visible = shapely.box(0, 0, scene.grid.width, scene.grid.height) if scene.visible is None else scene.visible
    return _seeing(scene, visible.difference(shapely.union_all(areas).buffer(GAP_PX, join_style="mitre")))


def _seeing(scene: Scene, visible: shapely.Geometry) -> Scene:
    visible = polygons_of(visible)
    shapely.prepare(visible)
    seen = shapely.intersects(visible, polygons(scene.boxes))
    return replace(
        scene,
        visible=visible,
        boxes=scene.boxes[seen],
        difficult=(scene.difficult | ~shapely.intersects_xy(visible, *scene.boxes[:, :2].T))[seen],
        classes=scene.classes[seen],
        rejected=scene.rejected[shapely.intersects_xy(visible, *scene.rejected[:, :2].T)],
    )


def _neighbours(first: Sequence[Scene], second: Sequence[Scene]) -> Array:
    """Which georeferenced scenes (rows) share ground with which (columns)."""

    def circles(scenes: Sequence[Scene]) -> tuple[Array, Array]:
        places, radii_m = np.full((len(scenes), 2), np.nan), np.zeros(len(scenes))
        for index, scene in enumerate(scenes):
            if scene.georef:
                places[index] = scene.georef.to_lonlat(np.array([scene.grid.columns, scene.grid.rows]) / 2)
                radii_m[index] = np.hypot(scene.grid.width, scene.grid.height) / 2 * (scene.grid.pixel_size_m or 0)
        return in_space(places), radii_m

    (here, radii_m), (there, other_radii_m) = circles(first), circles(second)
    near = np.zeros((len(first), len(second)), bool)
    for row in np.flatnonzero(radii_m).tolist():
        frame = shapely.box(0, 0, first[row].grid.width, first[row].grid.height).buffer(-GAP_PX)
        distances_m = np.linalg.norm(there - here[row], axis=1)
        for column in np.flatnonzero(distances_m < 1.1 * (radii_m[row] + other_radii_m)).tolist():
            near[row, column] = frame.intersects(_moved(second[column], first[row]))
    return near


def _moved(scene: Scene, onto: Scene) -> shapely.Geometry:
    """What one georeferenced scene sees, on the grid of another."""

    def move(points: Array) -> Array:
        if not (scene.georef and onto.georef):
            raise ValueError("both scenes must be georeferenced")
        return onto.grid.from_raster(onto.georef.from_lonlat(scene.georef.to_lonlat(scene.grid.to_raster(points))))

    seen = shapely.box(0, 0, scene.grid.width, scene.grid.height) if scene.visible is None else scene.visible
    return shapely.make_valid(shapely.transform(seen.segmentize(max(seen.length / 32, 1)), move))
