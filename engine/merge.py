"""From many overlapping boxes to one for each ship, on exact rotated overlap."""

from __future__ import annotations

import math

import numpy as np
import shapely

from .boxes import ANGLE, LENGTH, Array, areas, canonical, envelope_shapes, envelopes, intersection_areas, iou

SAME_SHIP_IOU = 0.3
VOTING_IOU = 0.6
PART_INSIDE = 0.75  # of a box's area within a longer one; a tug alongside has less
CUT_PART_INSIDE = 0.5
PART_LENGTH = 0.75  # of that longer box
# A box with less than this share of another's score neither displaces nor moves it.
WEAKEST_RIVAL = 0.5
GROUP_SIZE = 4  # a box around this many surer ones is a pontoon and its boats, not a ship and its cargo
PAIRS_AT_ONCE = 20_000


def fuse(candidates: Array) -> Array:
    """One box for each cluster that the network put on a ship: the weighted mean of its best members."""
    boxes, scores = candidates["box"], candidates["score"]
    winner = _suppress(boxes, scores)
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


def settle(pending: Array, frontier_y: float = math.inf, confidence: float = 0) -> tuple[Array, Array]:
    """Resolve what different windows and scales saw: drop parts of longer ships, then duplicates.

    Returns the ships that end above the frontier, and the boxes that later windows may still meet.
    Boxes under the confidence displace only each other, so keeping them does not change the ships.
    """
    reached = envelopes(pending["box"])[:, 1] < frontier_y
    found = pending[reached]
    boxes, scores = found["box"], found["score"] * np.where(found["score"] < confidence, WEAKEST_RIVAL**3, 1)
    rank = scores * np.where(found["cut"], WEAKEST_RIVAL, 1)
    whole, part = _nested_pairs(found)
    # Pieces cut by a window, and second sightings at a seam, are no evidence of a group.
    uncut = np.unique(part[~found["cut"][part]])
    surer = np.isin(part, uncut[_survivors(boxes[uncut], scores[uncut])]) & (scores[part] > scores[whole])
    dropped = np.bincount(whole[surer], minlength=len(found)) >= GROUP_SIZE
    swallows = ~dropped[whole] & (rank[whole] >= WEAKEST_RIVAL * scores[part])
    dropped[part[swallows]] = True
    kept = np.flatnonzero(~dropped)
    kept = kept[_survivors(boxes[kept], rank[kept])]

    final = envelopes(boxes)[:, 3] < frontier_y
    # A long box may yet turn out to be a group, so its parts wait for it.
    waiting = np.union1d(kept[~final[kept]], part[swallows & ~final[whole] & np.isin(whole, kept)])
    return found[kept[final[kept]]], np.concatenate([found[waiting], pending[~reached]])


def _nested_pairs(found: Array) -> tuple[Array, Array]:
    """Each box that lies within a longer one, as indices of the longer and the shorter."""
    boxes, shapes = found["box"], envelope_shapes(found["box"])
    pairs = shapely.STRtree(shapes).query(shapes)
    whole, part = pairs[:, boxes[pairs[1], LENGTH] < PART_LENGTH * boxes[pairs[0], LENGTH]]
    inside = intersection_areas(boxes[whole], boxes[part]) / areas(boxes[part])
    nested = inside > np.where(found["cut"][part], CUT_PART_INSIDE, PART_INSIDE)
    return whole[nested], part[nested]


def _survivors(boxes: Array, rank: Array) -> Array:
    return _suppress(boxes, rank) == np.arange(len(boxes))


def _suppress(boxes: Array, rank: Array) -> Array:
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
            stage[stage] = iou(boxes[first[stage]], boxes[second[stage]]) > SAME_SHIP_IOU
            for stronger, weaker in zip(first[stage].tolist(), second[stage].tolist()):
                if winner[stronger] == stronger and winner[weaker] == weaker:
                    winner[weaker] = stronger
        waiting = waiting[winner[waiting] == waiting]
    return winner
