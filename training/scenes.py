"""Labelled imagery, as the trainer and the scorer take it. Boxes and areas are on the search grid."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np
import shapely

from ..engine.boxes import Array
from ..engine.grid import Grid
from ..engine.levels import PixelSource
from .masks import Masked

if TYPE_CHECKING:
    from ..engine.georef import Georeference

UNKNOWN_CLASS = ""


class Source(PixelSource, Protocol):
    path: str
    identity: str  # changes when the pixels would
    kind: str  # bands and data type
    rendering: str  # the bands and stretch, in words

    def prepare_random_reads(self, scratch: Path) -> None: ...


@dataclass(frozen=True)
class Scene:
    name: str
    source: Source
    grid: Grid
    boxes: Array
    difficult: Array  # such a ship is neither a hit nor a miss, and never background
    classes: Array  # a name for each box
    rejected: Array = field(default_factory=lambda: np.empty((0, 5)))  # boxes known to be no ship
    complete: shapely.Geometry | None = None  # where every ship is labelled, if not everywhere
    visible: shapely.Geometry | None = None  # the pixels that this side of a split may see, if not all
    labelled_from_px: float = 0  # shorter ships may have no label
    georef: Georeference | None = None
    reviewed: bool = False  # some labels are a model's own boxes, accepted

    @property
    def pixels(self) -> PixelSource:
        if self.visible is None:
            return self.source
        return Masked(self.source, shapely.transform(self.visible, self.grid.to_raster))

    @cached_property
    def area(self) -> shapely.Geometry:
        """Where a box with no label is known to be wrong."""
        limits = [shapely.box(0, 0, self.grid.width, self.grid.height), self.complete, self.visible]
        area = polygons_of(shapely.intersection_all(limits))
        shapely.prepare(area)
        return area

    @property
    def counted(self) -> Array:
        """Which ships a score counts."""
        return ~self.difficult & shapely.intersects_xy(self.area, *self.boxes[:, :2].T)

    @property
    def ships(self) -> int:
        return int(np.count_nonzero(~self.difficult))


def typical_pixel_size_m(scenes: Sequence[Scene]) -> float | None:
    sizes = [size for scene in scenes if (size := scene.grid.pixel_size_m)]
    return float(np.median(sizes)) if sizes else None


def polygons_of(shape: shapely.Geometry) -> shapely.MultiPolygon:
    """Without the lines and points that an intersection leaves where shapes only touch."""
    return shapely.MultiPolygon([part for part in shapely.get_parts(shapely.get_parts(shape)) if part.area])
