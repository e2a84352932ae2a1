"""From a raster's pixels to its map and to the globe.

Points are arrays whose last axis is (x, y). Longitude comes before latitude.
"""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import shapely
from osgeo import gdal, osr
from shapely.geometry.polygon import orient

from .boxes import Array
from .errors import RasterError

with warnings.catch_warnings():
    # In a venv, Debian's pyproj does not find PROJ's database. Geodesics need none.
    warnings.filterwarnings("ignore", "Valid PROJ data directory")
    from pyproj import Geod

GEOD = Geod(ellps="WGS84")
UNREFERENCED = (0, 1, 0, 0, 0, -1)  # where QGIS draws such a raster


def parse_crs(definition: str) -> osr.SpatialReference:
    crs = osr.SpatialReference()
    crs.SetFromUserInput(definition)
    crs.SetAxisMappingStrategy(osr.OAMS_TRADITIONAL_GIS_ORDER)
    return crs


def on_earth(crs: osr.SpatialReference | None) -> osr.SpatialReference | None:
    """The CRS, unless it is a local one or a GeoPackage's stand-in for none."""
    if crs is None or not (crs.IsProjected() or crs.IsGeographic()) or crs.GetName().startswith("Undefined"):
        return None
    return crs.Clone()


def reprojection(source: osr.SpatialReference | None, target: osr.SpatialReference | None) -> Callable[[Array], Array]:
    """A function of points. It leaves them as they are if either side has no CRS."""
    transformation = osr.CoordinateTransformation(source, target) if source and target else None

    def reproject(points: Array) -> Array:
        if transformation is None or not points.size:
            return points
        return np.array(transformation.TransformPoints(points.reshape(-1, 2).tolist()))[:, :2].reshape(points.shape)

    return reproject


def read_prj(beside: Path) -> osr.SpatialReference | None:
    """The CRS in the .prj file of the same stem, if there is a readable one."""
    crs = parse_crs("EPSG:4326")
    for path in (beside.with_suffix(".prj"), beside.with_suffix(".PRJ")):
        with contextlib.suppress(OSError, RuntimeError):
            crs.ImportFromESRI(path.read_text("utf-8-sig", errors="replace").splitlines())
            return on_earth(crs)
    return None


def near_longitude(points: Array, longitude: float) -> Array:
    """The same places, with longitudes within half a turn of the given one."""
    return np.stack([(points[..., 0] - longitude + 180) % 360 - 180 + longitude, points[..., 1]], -1)


def geodesics(start: Array, end: Array) -> tuple[Array, Array]:
    """Azimuth in degrees and length in metres."""
    azimuth, _, length_m = GEOD.inv(*(values.tolist() for values in (*start.T, *end.T)))
    return np.array(azimuth), np.array(length_m)


def area_km2(shape: shapely.Geometry, crs: osr.SpatialReference | None) -> float | None:
    if not crs:
        return None
    parts = shapely.get_parts(shapely.transform(shape, reprojection(crs, parse_crs("EPSG:4326"))))
    return sum(GEOD.geometry_area_perimeter(orient(part))[0] for part in parts if part.area) / 1e6


class Georeference:
    def __init__(self, dataset: gdal.Dataset) -> None:
        self._transformer: gdal.Transformer | None = None
        wgs84 = parse_crs("EPSG:4326")
        affine = dataset.GetGeoTransform(can_return_null=True)
        self.crs = on_earth(dataset.GetSpatialRef())
        if affine in (None, (0, 1, 0, 0, 0, 1)):
            affine, self.crs = UNREFERENCED, None
            if dataset.GetGCPCount() >= 3:
                self._transformer = gdal.Transformer(dataset, None, ["METHOD=GCP_POLYNOMIAL"])
                self.crs = on_earth(dataset.GetGCPSpatialRef())
            elif dataset.GetMetadata("RPC"):
                self._transformer = gdal.Transformer(dataset, None, ["METHOD=RPC", "RPC_PIXEL_ERROR_THRESHOLD=0.001"])
                self.crs = wgs84
        elif not self.crs:
            self.crs = read_prj(Path(dataset.GetDescription()))  # GDAL takes a world file, but not this
        self.lacks_crs = not self.crs and (affine != UNREFERENCED or self._transformer is not None)
        self._to_wgs84 = reprojection(self.crs, wgs84)
        self._origin, self._linear = np.reshape(affine, (2, 3))[:, 0], np.reshape(affine, (2, 3))[:, 1:]
        if not abs(np.linalg.det(self._linear)) > 0:
            raise RasterError("The raster's georeferencing gives its pixels no size. Georeference it again.")
        self._centre = self.to_map(np.array([dataset.RasterXSize, dataset.RasterYSize]) / 2)

    def to_map(self, pixels: Array) -> Array:
        if self._transformer:
            return self._through_transformer(pixels, inverse=False)
        points: Array = pixels @ self._linear.T + self._origin
        return points

    def to_pixels(self, points: Array) -> Array:
        if self.crs and self.crs.IsGeographic():
            points = near_longitude(points, self._centre[0])
        if self._transformer:
            return self._through_transformer(points, inverse=True)
        pixels: Array = (points - self._origin) @ np.linalg.inv(self._linear).T
        return pixels

    def to_lonlat(self, pixels: Array) -> Array:
        return near_longitude(self._to_wgs84(self.to_map(pixels)), 0)

    def from_lonlat(self, places: Array) -> Array:
        return self.to_pixels(reprojection(parse_crs("EPSG:4326"), self.crs)(places))

    def ground_steps_m(self, pixel: Array) -> Array:
        """East and north metres (rows) for one step along a row and one down a column (columns)."""
        reach_px = 8
        with np.errstate(invalid="ignore"):
            places = self.to_lonlat(pixel + np.array([[0, 0], [reach_px, 0], [0, reach_px]]))
        azimuth, length_m = geodesics(places[[0, 0]], places[1:])
        steps: Array = np.stack([np.sin(np.radians(azimuth)), np.cos(np.radians(azimuth))]) * length_m / reach_px
        if not np.isfinite(steps).all() or abs(np.linalg.det(steps)) < 1e-8:
            raise RasterError("The raster's coordinates do not fit its CRS. Assign the CRS that they are in.")
        return steps

    def _through_transformer(self, points: Array, inverse: bool) -> Array:
        if not points.size or not self._transformer:
            return points
        moved, _ = self._transformer.TransformPoints(int(inverse), points.reshape(-1, 2).tolist())
        return np.array(moved)[:, :2].reshape(points.shape)
