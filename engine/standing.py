"""The boxes of a result that a new search must not repeat: those decided on, and those just outside its area."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import shapely

from .merge import PART_INSIDE, SAME_SHIP_IOU
from .schema import Row

# A box may be rejected for fitting its ship badly, so only a close repeat counts as rejected too.
REJECTED_IOU = 0.5


class Standing:
    def __init__(self, rows: Sequence[Row]) -> None:
        self._shapes = shapely.make_valid(np.array([row.shape for row in rows], object))
        self._status = np.array([row.values["status"] for row in rows], object)
        self._tree = shapely.STRtree(self._shapes)

    def new_among(self, rows: Sequence[Row]) -> list[Row]:
        shapes = np.array([row.shape for row in rows], object)
        new, old = self._tree.query(shapes)
        shared = shapely.area(shapely.intersection(shapes[new], self._shapes[old]))
        areas, status = shapely.area(shapes[new]), self._status[old]
        iou = shared / (areas + shapely.area(self._shapes[old]) - shared)
        repeats = iou > np.where(status == "rejected", REJECTED_IOU, SAME_SHIP_IOU)
        repeats |= (shared > PART_INSIDE * areas) & (status != "rejected") & (status != "unreviewed")
        dropped = set(new[repeats].tolist())
        return [row for index, row in enumerate(rows) if index not in dropped]
