"""A busy port and an open sea with known ships, pieced together from a DOTA folder's validation images."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from functools import reduce
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
from osgeo import gdal

from ship_detector.engine.boxes import Array, corners, envelopes, from_corners
from ship_detector.engine.gdal_session import configure_gdal
from ship_detector.engine.levels import has_data
from ship_detector.engine.training_jobs import Labelled
from ship_detector.engine.windows import Window, blocks
from ship_detector.training.datasets import read_labelled
from ship_detector.training.datasets.folders import VALIDATION
from ship_detector.training.scenes import Scene

PORT_TILE_PX, PORT_TILES = 512, (13, 12)
SEA_TILE_PX, SEA_TILES = 128, (62, 60)
SEA_REDUCTION = 0.78 / 1.5
FOOTER_PX = 50  # of a VHRShips picture, with its watermark
SHIP_EVERY_PX = 1.5e6
CALM = 3.5  # grey levels of spread in blurred open water; a shore has more
MARGINS = np.array([0, 0, 30, 30, 0])
PIXEL_SIZES_M = {"port": 0.5, "sea": 1.5}
TEN_TIMES = (2, 5)
# A tile's pixels, and its ships as corners with a last column that marks those which count neither way.
Tile = tuple[Array, Array]


def _images(dataset: str, pattern: str) -> Iterator[tuple[Scene, Array]]:
    for scene in read_labelled(Labelled(dataset=dataset, images=[pattern], one_class=True), None, VALIDATION).scenes:
        yield scene, scene.source.read(Window(0, 0, scene.grid.columns, scene.grid.rows))


def _tile(pixels: Array, boxes: Array, difficult: Array, window: Window) -> Tile:
    margins = (envelopes(boxes) - window) * (1, 1, -1, -1)
    touching = (envelopes(boxes) - (*window[2:], *window[:2])) * (-1, -1, 1, 1)
    ships = np.column_stack([(corners(boxes) - window[:2]).reshape(-1, 8), difficult | (margins < -2).any(1)])
    return pixels[window.top : window.bottom, window.left : window.right], ships[(touching > 0).all(1)]


def _mosaic(tiles: Iterator[Tile], side_px: int, shape: tuple[int, int]) -> Tile:
    whole = Window(0, 0, shape[0] * side_px, shape[1] * side_px)
    pixels, ships = np.empty((whole.height, whole.width, 3), np.uint8), []
    for place, (part, its_ships) in zip(blocks(whole, side_px, side_px), tiles):
        pixels[place.slices_in(whole)] = part
        ships.append(np.add(its_ships, (*place[:2] * 4, 0)))
    return pixels, np.concatenate(ships)


def port(dataset: str, rng: np.random.Generator) -> Tile:
    """Every tile holds a whole ship, and has imagery all over."""
    tiles = [
        _tile(pixels, scene.boxes, scene.difficult, window)
        for scene, pixels in _images(dataset, "isaid_*")
        for window in blocks(Window(0, 0, *pixels.shape[1::-1]), PORT_TILE_PX, PORT_TILE_PX)
        if window.area == PORT_TILE_PX**2
    ]
    tiles = [(pixels, ships) for pixels, ships in tiles if not ships[:, 8].all() and has_data(pixels).mean() > 0.98]
    return _mosaic(cycle(tiles[index] for index in rng.permutation(len(tiles))), PORT_TILE_PX, PORT_TILES)


def sea(dataset: str, rng: np.random.Generator) -> Tile:
    """Real water and ships, brought to one colour, under made-up whitecaps and cloud."""
    empty, occupied = list[Tile](), list[Tile]()
    for scene, full in _images(dataset, "vhr_*"):
        pixels = cv2.resize(full[:-FOOTER_PX], None, fx=SEA_REDUCTION, fy=SEA_REDUCTION, interpolation=cv2.INTER_AREA)
        boxes, room = scene.boxes * (*[SEA_REDUCTION] * 4, 1), np.subtract(pixels.shape[1::-1], SEA_TILE_PX)
        for left, top in [(0, 0), room, *(boxes[:, :2] - SEA_TILE_PX / 2).clip(0, room).astype(int)]:
            window = Window(left, top, left + SEA_TILE_PX, top + SEA_TILE_PX)
            part, ships = _tile(pixels, boxes, scene.difficult, window)
            water = np.ones(part.shape[:2], np.uint8)
            for outline in corners(from_corners(ships[:, :8].reshape(-1, 4, 2)) + MARGINS):
                cv2.fillConvexPoly(water, outline.astype(np.int32), (0,))
            # A bow or a shadow may reach beyond its label.
            alone = len(ships) == len(_tile(pixels, boxes + MARGINS, scene.difficult, window)[1])
            if alone and cv2.blur(part[..., 1], (7, 7))[water > 0].std() < CALM and not ships[:, 8].any():
                level = (part - np.median(part[water > 0], 0) + (28, 52, 70)).clip(1, 255).astype(np.uint8)
                (occupied if len(ships) else empty).append((level, ships))
    kinds = [occupied if rng.random() < SEA_TILE_PX**2 / SHIP_EVERY_PX else empty for _ in range(np.prod(SEA_TILES))]
    pixels, ships = _mosaic((kind[rng.integers(len(kind))] for kind in kinds), SEA_TILE_PX, SEA_TILES)
    size = pixels.shape[1::-1]

    def noise(*sizes_px: int) -> Array:
        layers = [(side**0.7, rng.standard_normal(np.array(size[::-1]) // side + 1, np.float32)) for side in sizes_px]
        resized = (weight * cv2.resize(layer, size, interpolation=cv2.INTER_CUBIC) for weight, layer in layers)
        total: Array = reduce(np.add, resized)
        return total / total.std()

    whitecaps = (noise(2, 4) + 0.35 * noise(1500) - 3.1).clip(0, 0.6)
    cloud = ((noise(5, 15, 50, 150, 600) - 1.1) * 0.8).clip(0, 1)
    cover = cloud + (1 - cloud) * (whitecaps + 0.012 * noise(3, 9))
    x, y = ships[:, :8].reshape(-1, 4, 2).mean(1).astype(int).T
    ships[:, 8] = cloud[y, x] > 0.4
    return (pixels + (240 - pixels.astype(np.float32)) * cover[..., None]).clip(1, 255).astype(np.uint8), ships


def write_scene(path: Path, scene: Tile, pixel_size_m: float, repeats: tuple[int, int] = (1, 1)) -> None:
    """As a tiled, deflated GeoTIFF, with its ships beside it in pixels."""
    pixels, ships = scene
    rows, columns = pixels.shape[:2]
    whole, options = (
        Window(0, 0, columns * repeats[0], rows * repeats[1]),
        ["TILED=YES", "COMPRESS=DEFLATE", "ZLEVEL=1"],
    )
    with gdal.GetDriverByName("GTiff").Create(str(path), *whole[2:], 3, gdal.GDT_Byte, options) as dataset:
        dataset.SetProjection("EPSG:32631")
        dataset.SetGeoTransform((500_000, pixel_size_m, 0, 5_000_000, 0, -pixel_size_m))
        for place in blocks(whole, columns, 256):
            dataset.WriteArray(pixels[place.top % rows :][:256].transpose(2, 0, 1), place.left, place.top)
    shifts = [(*place[:2] * 4, 0) for place in blocks(whole, columns, rows)]
    np.save(path.with_suffix(".npy"), np.concatenate([ships + shift for shift in shifts]))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scenes", description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("folder", type=Path)
    given = parser.parse_args()
    configure_gdal()
    given.folder.mkdir(parents=True, exist_ok=True)
    for name, build in (("port", port), ("sea", sea)):
        scene, size_m = build(given.dataset, np.random.default_rng(0)), PIXEL_SIZES_M[name]
        write_scene(given.folder / f"{name}.tif", scene, size_m)
        write_scene(given.folder / f"{name}-x10.tif", scene, size_m, TEN_TIMES)
        corner = scene[0][:1024, :1024]
        write_scene(given.folder / f"{name}-1.tif", (corner, scene[1][:0]), size_m)
        if name == "sea":
            swath = np.zeros_like(scene[0])
            swath[:1024, :1024] = corner
            write_scene(given.folder / "nodata.tif", (swath, scene[1][:0]), size_m)


if __name__ == "__main__":
    main()
