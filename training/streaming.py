"""Scenes at the working scale, read at random through a cache of bounded size."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence

import numpy as np
import shapely

from ..engine.boxes import Array, polygons
from ..engine.levels import Level
from ..engine.windows import Window, blocks
from .scenes import Scene

TILE_PX = 256
REJECTED_MARGIN_PX = 4


class TileCache:
    def __init__(self, most_bytes: float) -> None:
        self.most_bytes = self._room = most_bytes
        self._tiles: OrderedDict[Hashable, Array] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable, read: Callable[[], Array]) -> Array:
        with self._lock:
            if key in self._tiles:
                self._tiles.move_to_end(key)
                return self._tiles[key]
        tile = read()
        with self._lock:
            if key not in self._tiles:
                self._tiles[key] = tile
                self._room -= tile.nbytes
            while self._room < 0:
                self._room += self._tiles.popitem(last=False)[1].nbytes
        return tile


class WorkingScene:
    """A scene in the pixels that the finest scale of a search would give the network."""

    def __init__(self, scene: Scene, scale: float, classes: Sequence[str], cache: TileCache) -> None:
        def scaled(area: shapely.Geometry) -> shapely.Geometry:
            return shapely.transform(area, lambda points: points * scale)

        self._level, self.cache = Level(scene.pixels, scene.grid, scale), cache
        self._reading = threading.Lock()  # a GDAL dataset serves one thread at a time
        self.extent, self.kind = self._level.extent, scene.source.kind
        self.bytes = 3 * self.extent.area
        self.boxes, self.rejected = (boxes * (scale, scale, scale, scale, 1) for boxes in (scene.boxes, scene.rejected))
        self.difficult, self.labelled_from_px = scene.difficult, scene.labelled_from_px * scale
        self.labels = np.array([classes.index(name) if name in classes else -1 for name in scene.classes], int)
        self.class_counts = np.bincount(self.labels[(self.labels >= 0) & ~self.difficult], minlength=len(classes))
        self.visible = None if scene.visible is None else scaled(scene.visible)
        self.taught = None  # as background, where no ship is
        if scene.complete is not None:
            rejected = polygons(self.rejected + np.array([0, 0, 2, 2, 0]) * REJECTED_MARGIN_PX)
            self.taught = shapely.union_all([scaled(scene.complete), *rejected])
        self.background = shapely.get_parts(scaled(scene.area))

    def read(self, window: Window) -> Array:
        """The window must lie in the extent. The result must not be written to."""
        if self._level.source.striped:  # small, or it would have been copied into tiles
            return self._tile(self.extent)[window.slices_in(self.extent)]
        pixels = np.empty((window.height, window.width, 3), np.uint8)
        left, top = (start // TILE_PX * TILE_PX for start in window[:2])
        for corner in blocks(Window(left, top, window.right, window.bottom), TILE_PX, TILE_PX):
            tile = corner._replace(right=corner.left + TILE_PX, bottom=corner.top + TILE_PX).clipped(self.extent)
            shared = tile.clipped(window)
            pixels[shared.slices_in(window)] = self._tile(tile)[shared.slices_in(tile)]
        return pixels

    def read_all(self) -> None:
        for window in blocks(self.extent, TILE_PX, TILE_PX):
            self.read(window)

    def _tile(self, window: Window) -> Array:
        def read() -> Array:
            with self._reading:
                pixels = self._level.read(window)
                self._level.release()
            return pixels

        return self.cache.get((self, window), read)
