"""From boxes on the search grid to polygons on the map, with their measurements."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import shapely

from .boxes import LENGTH, WIDTH, Array, corners, half_axes
from .georef import Georeference, geodesics
from .grid import Grid


@dataclass(frozen=True)
class Measurements:
    """One value for each box, and NaN where the raster cannot give it."""

    outlines: Array
    length_m: Array
    width_m: Array
    axis_deg: Array
    length_px: Array
    lon: Array
    lat: Array


def measure(boxes: Array, grid: Grid, georef: Georeference) -> Measurements:
    along, across = half_axes(boxes)
    points = grid.to_raster(boxes[:, :2] + np.stack([0 * along, -along, along, -across, across]))
    length_px = np.hypot(*(points[2] - points[1]).T)
    if georef.crs:
        centre, stern, bow, port, starboard = georef.to_lonlat(points)
        length_m, width_m = geodesics(stern, bow)[1], geodesics(port, starboard)[1]
        azimuth = geodesics(centre, bow)[0]
    else:
        centre = np.full((len(boxes), 2), np.nan)
        length_m, width_m = boxes[:, [LENGTH, WIDTH]].T * (grid.pixel_size_m or np.nan)
        azimuth = np.degrees(np.arctan2(*(georef.to_map(points[2]) - georef.to_map(points[1])).T))
    return Measurements(
        outlines=shapely.polygons(georef.to_map(grid.to_raster(corners(boxes)))),
        length_m=length_m.round(2),
        width_m=width_m.round(2),
        axis_deg=((azimuth % 180).round(2) % 180),
        length_px=length_px.round(2),
        lon=centre[:, 0].round(7),
        lat=centre[:, 1].round(7),
    )
