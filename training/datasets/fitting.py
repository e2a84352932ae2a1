"""From the shapes that people draw on ships to boxes."""

from __future__ import annotations

import numpy as np
import shapely

from ...engine.boxes import LENGTH, WIDTH, Array, enclosing_boxes, envelope_shapes, half_axes, iou

DUPLICATE_IOU = 0.8
STRAIGHT = 0.12  # a line that strays less than this share of its length is a keel, and one that strays more an outline
SLENDERNESS = 4.5  # of a hull whose size in metres is unknown


def separate_ships(shape: shapely.Geometry) -> list[shapely.Geometry]:
    """Parts that lie end to end are one hull, cut by a bridge or a seam. Other parts are ships of their own."""
    parts = [part for part in shapely.get_parts(shapely.get_parts(shape)) if not part.is_empty]
    if len(parts) < 2:
        return parts
    whole = enclosing_boxes(np.array([shape], object))
    if not whole[0, LENGTH]:
        return parts[:1]
    along = half_axes(whole)[0][0] / (whole[0, LENGTH] / 2)
    frame = np.array([along, [-along[1], along[0]]]).T
    lengths, widths = np.array([np.ptp(shapely.get_coordinates(part) @ frame, 0) for part in parts]).T
    one_hull = widths.max() >= 0.75 * whole[0, WIDTH] and lengths.sum() >= 0.85 * whole[0, LENGTH]
    # Two whole ships moored in line would make a hull more slender than any.
    return [shape] if one_hull and whole[0, LENGTH] < 9 * whole[0, WIDTH] else parts


def is_keel(shapes: Array, boxes: Array) -> Array:
    open_lines = (shapely.get_dimensions(shapes) == 1) & ~shapely.is_closed(shapes)
    keels: Array = open_lines & (boxes[:, WIDTH] < STRAIGHT * boxes[:, LENGTH])
    return keels


def usual_beam_px(length_px: Array, pixel_size_m: float | None) -> Array:
    """About 3.5 m for a 10 m boat, 20 m for a 100 m ship, and 45 m for one of 300 m."""
    if pixel_size_m is None:
        return length_px / SLENDERNESS
    return np.minimum(0.62 * (length_px * pixel_size_m) ** 0.75 / pixel_size_m, length_px / 2)


def duplicates(boxes: Array) -> Array:
    """Which boxes repeat an earlier one."""
    shapes = envelope_shapes(boxes)
    pairs = shapely.STRtree(shapes).query(shapes)
    first, second = pairs[:, pairs[0] < pairs[1]]
    return np.isin(np.arange(len(boxes)), second[iou(boxes[first], boxes[second]) > DUPLICATE_IOU])
