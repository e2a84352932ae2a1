"""From many overlapping boxes to one for each ship, on exact rotated overlap."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import shapely

from .boxes import ANGLE, LENGTH, Array, areas, canonical, envelope_shapes, envelopes, intersection_areas, iou

SAME_SHIP_IOU = 0.35
VOTING_IOU = 0.6
PART_INSIDE = 0.75  # of a box's area within a longer one; a tug alongside has less
PART_LENGTH = 0.75  # of that longer box
# No box is displaced by one with less than this share of its score. So a result at a higher confidence
# is a subset of one at a lower, and a doubtful long box cannot swallow a row of certain boats.
WEAKEST_RIVAL = 0.5
PAIRS_AT_ONCE = 20_000


def fuse(candidates: Array) -> Array:
    """One box for each cluster that the network put on a ship: the weighted mean of its best members."""
    boxes, scores = candidates["box"], candidates["score"]
    winner = _suppress(boxes, scores, _same_ship)
    votes = scores * (scores >= WEAKEST_RIVAL * scores[winner]) * (iou(boxes[winner], boxes) > VOTING_IOU)
    offsets = boxes - boxes[winner]
    offsets[:, ANGLE] = (offsets[:, ANGLE] + np.pi / 2) % np.pi - np.pi / 2
    votes *= np.abs(offsets[:, ANGLE]) < np.pi / 8  # near-square boxes can agree in area and not in axis
    shifts = np.zeros_like(boxes)
    np.add.at(shifts, winner, offsets * votes[:, None])
    kept = winner == np.arange(len(boxes))
    fused = candidates[kept]
    fused["box"] = canonical(boxes[kept] + shifts[kept] / np.bincount(winner, votes, len(boxes))[kept, None])
    return fused


def merge(detections: Array) -> Array:
    """Resolve what different windows and scales saw: drop parts of longer ships, then duplicates."""
    rank = detections["score"] * np.where(detections["cut"], WEAKEST_RIVAL, 1)
    boxes, scores = detections["box"], detections["score"]

    def is_part(boxes: Array, whole: Array, part: Array) -> Array:
        result = (boxes[part, LENGTH] < PART_LENGTH * boxes[whole, LENGTH]) & (
            rank[whole] >= WEAKEST_RIVAL * scores[part]
        )
        whole, part = whole[result], part[result]
        result[result] = intersection_areas(boxes[whole], boxes[part]) > PART_INSIDE * areas(boxes[part])
        return result

    wholes = np.flatnonzero(_suppress(boxes, boxes[:, LENGTH], is_part) == np.arange(len(boxes)))
    return detections[wholes[_suppress(boxes[wholes], rank[wholes], _same_ship) == np.arange(len(wholes))]]


def settle(pending: Array, frontier_y: float) -> tuple[Array, Array]:
    """Split into merged ships that end above the frontier, and boxes that later windows may still meet."""
    reached = envelopes(pending["box"])[:, 1] < frontier_y
    merged = merge(pending[reached])
    final = envelopes(merged["box"])[:, 3] < frontier_y
    return merged[final], np.concatenate([merged[~final], pending[~reached]])


def _same_ship(boxes: Array, first: Array, second: Array) -> Array:
    return iou(boxes[first], boxes[second]) > SAME_SHIP_IOU


def _suppress(boxes: Array, rank: Array, displaces: Callable[[Array, Array, Array], Array]) -> Array:
    """Greedy suppression in order of rank. Returns the box that displaced each, or its own index.

    Boxes are taken in batches sized by how crowded the last one was, and those already displaced leave
    the index. So a pile of boxes never becomes a list of all its pairs.
    """
    order = np.argsort(-rank, kind="stable")
    place = np.argsort(order)
    winner = np.arange(len(boxes))
    shapes = envelope_shapes(boxes)
    waiting = indexed = order
    tree, batch_size = shapely.STRtree(shapes[indexed]), 16
    while len(waiting):
        if 2 * len(waiting) < len(indexed):
            indexed, tree = waiting, shapely.STRtree(shapes[waiting])
        batch, waiting = waiting[:batch_size], waiting[batch_size:]
        from_batch, from_tree = tree.query(shapes[batch])
        batch_size = int(np.clip(len(batch) * PAIRS_AT_ONCE // (len(from_tree) + 1), 1, min(4 * len(batch), 512)))
        first, second = batch[from_batch], indexed[from_tree]
        open_pairs = (place[first] < place[second]) & (winner[second] == second)
        first, second = first[open_pairs], second[open_pairs]
        # Settle the batch among itself, so that only its survivors are measured against the rest.
        within = place[second] <= place[batch[-1]]
        for stage in (within, ~within):
            stage = stage & (winner[first] == first)
            stage[stage] = displaces(boxes, first[stage], second[stage])
            for stronger, weaker in zip(first[stage].tolist(), second[stage].tolist()):
                if winner[stronger] == stronger and winner[weaker] == weaker:
                    winner[weaker] = stronger
        waiting = waiting[winner[waiting] == waiting]
    return winner
