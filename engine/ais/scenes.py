"""The ships of a layer by image, each with its time and the area that was searched."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely

from ..boxes import Array
from ..errors import LayerError, OptionError
from ..georef import near_longitude
from ..ship_layer import Hulls, ShipsOnMap
from ..times import MIDDLE_OF_MINUTE_S, parse_time, read_moment

MOST_SCENES = 2000
ONE_MOMENT_SECONDS, ONE_PASS_SECONDS = 8, 600


class Scene(NamedTuple):
    source: str
    time_s: float
    to_the_minute: bool
    rows: list[int]
    hulls: Hulls
    footprint: shapely.Geometry  # in degrees, in one piece across the antimeridian

    def outline(self) -> Array:
        return np.concatenate([shapely.get_coordinates(self.footprint), self.hulls.places])

    def holds(self, places: Array) -> Array:
        return shapely.intersects_xy(self.footprint, *near_longitude(places, self.footprint.bounds[0]).T)


def read_scenes(ships: ShipsOnMap, time: str | None) -> list[Scene]:
    if not ships.crs:
        raise LayerError(f"{ships.source} has no CRS, so AIS cannot be placed on it. Georeference the imagery.")
    timed = list(_timed(ships, time))
    if not timed:
        raise LayerError(f"{ships.source} has no ship, and no record of where was searched. Choose another layer.")
    if len(timed) > MOST_SCENES:
        raise LayerError(f"{ships.source} is over the limit of {MOST_SCENES:,} images or times. Split it.")
    return [
        Scene(source, *when, rows, ships.hulls(rows), _footprint(ships, source, rows)) for source, when, rows in timed
    ]


def _timed(ships: ShipsOnMap, time: str | None) -> Iterator[tuple[str, tuple[float, bool], list[int]]]:
    if time:
        own = {read_moment(str(row.values.get("acquired"))).dmy for row in (*ships.rows, *ships.searches)}
        if np.ptp(list(filter(None, own)) or 0) > ONE_PASS_SECONDS:
            raise OptionError(f"{ships.source} has images of different times. Leave the time out, or split the layer.")
    for source, rows in ships.by_source().items():
        if time:
            yield source, _when(time, "The time"), rows
            continue
        groups: dict[str, list[int]] = defaultdict(list)
        for row in rows:
            groups[str(ships.rows[row].values.get("acquired") or "").strip()].append(row)
        # A ship that was drawn in may lack the time that the others have.
        known = set(groups) - {""} or {search.values.get("acquired") or "" for search in ships.searches_of(source)}
        if len(known) == 1 and "" not in known:
            groups = {known.pop(): rows}
        if "" in groups or not groups:
            raise OptionError(
                f"{source or ships.source} has ships or imagery with no time in the field 'acquired'. "
                "Give the time of the image, as in 2020-06-30T00:30:00Z."
            )
        merged: list[tuple[tuple[float, bool], list[int]]] = []
        for when, members in sorted((_when(text, "The field 'acquired'"), rows) for text, rows in groups.items()):
            if merged and when[0] - merged[-1][0][0] <= ONE_MOMENT_SECONDS:
                merged[-1][1].extend(members)
            else:
                merged.append((when, members))
        yield from ((source, when, members) for when, members in merged)


def _when(text: str, what: str) -> tuple[float, bool]:
    to_the_minute = read_moment(text).to_the_minute
    return parse_time(text, what) + MIDDLE_OF_MINUTE_S * to_the_minute, to_the_minute


def _footprint(ships: ShipsOnMap, source: str, rows: list[int]) -> shapely.Geometry:
    """What was searched; with no record of that, the area between the ships."""
    searches = ships.searches_of(source)
    shapes = [row.shape for row in searches or map(ships.rows.__getitem__, rows)]
    first = ships.places(shapely.get_coordinates(shapes)[:1])[0, 0]
    in_degrees = shapely.transform(shapes, lambda points: near_longitude(ships.places(points), first))
    if searches:
        return shapely.union_all(shapely.make_valid(in_degrees))
    return shapely.multipoints(shapely.get_coordinates(in_degrees)).convex_hull
