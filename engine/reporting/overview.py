"""The overview map of one image, as the numbers that its SVG needs. North is up."""

from __future__ import annotations

import math

import numpy as np
import shapely

from ..boxes import Array
from ..ground import steps
from ..ship_layer import ShipsOnMap

WIDTH, MOST_HEIGHT, MARGIN = 900, 620, 14


class Overview:
    def __init__(self, ships: ShipsOnMap, area: shapely.Geometry) -> None:
        self._ships = ships
        points = shapely.get_coordinates(area)
        self._origin = ships.places(points[len(points) // 2 :][:1]) if ships.crs else None
        flat = self._flat(points)
        self._corner, size = flat.min(0), np.maximum(np.ptp(flat, 0), 1)
        self._zoom = float(((np.array([WIDTH, MOST_HEIGHT]) - 2 * MARGIN) / size).min())
        self.width, self.height = (size * self._zoom + 2 * MARGIN).round().astype(int).tolist()

    def points(self, on_map: Array) -> list[list[float]]:
        return ((self._flat(on_map) - self._corner) * self._zoom + MARGIN).round(1).tolist()

    def path(self, area: shapely.Geometry) -> str:
        drawn = shapely.transform(area, lambda points: np.array(self.points(points)).reshape(-1, 2)).simplify(0.3)
        rings = shapely.get_rings(shapely.get_parts(drawn))
        return " ".join("M" + " ".join(f"{x:g},{y:g}" for x, y in ring.coords) + "Z" for ring in rings)

    def matrix(self, corners: Array) -> str:
        """What puts a unit square on a picture's top left, top right and bottom left corners."""
        start, right, down = np.array(self.points(corners))
        return " ".join(f"{value:g}" for value in (*(right - start), *(down - start), *start))

    def scale_bar(self) -> tuple[float, str] | None:
        if self._origin is None:
            return None
        most_m = max(self.width, 300) / 5 / self._zoom
        metres = max(n * 10 ** math.floor(math.log10(most_m / n)) for n in (1, 2, 5))
        return round(metres * self._zoom, 1), f"{metres / 1000:g} km" if metres >= 1000 else f"{metres:g} m"

    def _flat(self, on_map: Array) -> Array:
        if self._origin is None:
            return on_map * (1, -1)
        step = steps(self._origin, self._ships.places(on_map))
        return np.column_stack([step.real, -step.imag])
