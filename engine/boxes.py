"""Oriented boxes as arrays.

A box is a row (x, y, length, width, angle) in pixels. The origin is the outer corner of the first
pixel and y points down. The angle is that of the long side, in radians, clockwise on screen from +x.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

Array = NDArray[Any]

X, Y, LENGTH, WIDTH, ANGLE = range(5)


def canonical(boxes: Array) -> Array:
    """The same rectangles with the long side first and the angle in [0, pi)."""
    result = np.array(boxes, dtype=float).reshape(-1, 5)
    turned = result[:, WIDTH] > result[:, LENGTH]
    result[turned, LENGTH], result[turned, WIDTH] = result[turned, WIDTH], result[turned, LENGTH]
    # Twice, because a tiny negative angle rounds to pi itself the first time.
    result[:, ANGLE] = (result[:, ANGLE] + turned * np.pi / 2) % np.pi % np.pi
    return result


def half_axes(boxes: Array) -> tuple[Array, Array]:
    """Vectors from each centre to the middle of an end, and to the middle of a side."""
    cos, sin = np.cos(boxes[:, ANGLE]), np.sin(boxes[:, ANGLE])
    return np.stack([cos, sin], 1) * boxes[:, [LENGTH]] / 2, np.stack([-sin, cos], 1) * boxes[:, [WIDTH]] / 2


def corners(boxes: Array) -> Array:
    """Shape (boxes, 4, 2). The first edge is a long side."""
    along, across = half_axes(boxes)
    return boxes[:, None, :2] + np.stack([-along - across, along - across, along + across, across - along], 1)


def from_corners(points: Array) -> Array:
    """Boxes from rectangles given as (boxes, 4, 2), evening out any rounding of the corners."""
    first = (points[:, 1] - points[:, 0] + points[:, 2] - points[:, 3]) / 2
    second = (points[:, 3] - points[:, 0] + points[:, 2] - points[:, 1]) / 2
    sides = np.stack([np.hypot(*first.T), np.hypot(*second.T)], 1)
    along = np.where(sides[:, :1] >= sides[:, 1:], first, second)
    angles = np.arctan2(along[:, 1], along[:, 0])
    return canonical(np.column_stack([points.mean(1), sides.max(1), sides.min(1), angles]))


def enclosing_boxes(shapes: Array) -> Array:
    """The least rectangle around each shape's points, so a ring may cross itself. A straight line has no width."""
    rectangles = shapely.oriented_envelope(shapely.extract_unique_points(shapes))
    points, owners = shapely.get_coordinates(rectangles, return_index=True)
    counts = np.bincount(owners, minlength=len(rectangles))[:, None]
    picks = np.where(counts == 5, [0, 1, 2, 3], np.where(counts == 2, [0, 1, 1, 0], 0))
    return from_corners(points[np.cumsum(counts)[:, None] - counts + picks].reshape(-1, 4, 2))


def polygons(boxes: Array) -> Array:
    shapes: Array = shapely.polygons(corners(boxes))
    return shapes


def areas(boxes: Array) -> Array:
    return boxes[:, LENGTH] * boxes[:, WIDTH]


def envelopes(boxes: Array) -> Array:
    """Upright bounds as (left, top, right, bottom)."""
    reach = np.abs(half_axes(boxes)).sum(0)
    return np.hstack([boxes[:, :2] - reach, boxes[:, :2] + reach])


def envelope_shapes(boxes: Array) -> Array:
    """What a spatial index needs: a diagonal has the envelope's bounds, and is the cheapest to build."""
    shapes: Array = shapely.linestrings(envelopes(boxes).reshape(-1, 2, 2))
    return shapes


def intersection_areas(first: Array, second: Array) -> Array:
    """The exact area that each pair shares, several times faster than a general polygon clipper.

    In the frame of the first box, the outline of the second is pressed onto it by clamping. The
    pressed outline bends only where an edge crosses one of four lines, and it encloses the overlap.
    """
    turn = np.exp(-1j * first[:, ANGLE])
    centres = ((second[:, :2] - first[:, :2]) @ (1, 1j)) * turn
    starts = corners(np.column_stack([centres.real, centres.imag, second[:, 2:4], second[:, ANGLE] - first[:, ANGLE]]))
    steps = np.roll(starts, -1, 1) - starts
    limit = first[:, None, LENGTH : WIDTH + 1] / 2
    safe_steps = np.where(np.abs(steps) < 1e-12, 1e-12, steps)
    bends = np.concatenate([(limit - starts) / safe_steps, (-limit - starts) / safe_steps], 2).clip(0, 1)
    bends = np.concatenate([np.zeros_like(bends[..., :1]), np.sort(bends, 2)], 2)
    x, y = (
        (starts[..., [axis]] + bends * steps[..., [axis]]).reshape(-1, 20).clip(-limit[..., axis], limit[..., axis])
        for axis in (0, 1)
    )
    shared: Array = np.abs((x * np.roll(y, -1, 1) - y * np.roll(x, -1, 1)).sum(1)) / 2
    return shared


def iou(first: Array, second: Array) -> Array:
    shared = intersection_areas(first, second)
    return shared / np.maximum(areas(first) + areas(second) - shared, 1e-12)
