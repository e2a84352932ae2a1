"""A ship's box on the ground, where it is a true rectangle whatever the layer's CRS.

Ground points are complex numbers: metres east and north of a frame's origin, or map units where there is no CRS.
"""

from __future__ import annotations

import cmath
import math
from typing import NamedTuple

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsDistanceArea,
    QgsGeometry,
    QgsPointXY,
    QgsProject,
)
from qgis.PyQt.QtGui import QTransform


class Frame:
    """Flat ground around one point of a layer's map."""

    def __init__(self, crs: QgsCoordinateReferenceSystem, origin: QgsPointXY) -> None:
        self._origin, self._to_ground, self.to_degrees = origin, QTransform(), None
        # Under an older GDAL, a layer with no CRS has a local one in its place.
        if crs.isValid() and not crs.toWkt().startswith(("LOCAL_CS", "ENGCRS")):
            wgs84, project = QgsCoordinateReferenceSystem("EPSG:4326"), QgsProject.instance()
            self.to_degrees = QgsCoordinateTransform(crs, wgs84, project)
            ruler, step = QgsDistanceArea(), 1e-4 if crs.isGeographic() else 10
            ruler.setSourceCrs(wgs84, project.transformContext())
            ruler.setEllipsoid("EPSG:7030")
            start, *ends = (
                self.to_degrees.transform(origin.x() + x, origin.y() + y) for x, y in ((0, 0), (step, 0), (0, step))
            )
            x, y = (cmath.rect(ruler.measureLine(start, e) / step, math.pi / 2 - ruler.bearing(start, e)) for e in ends)
            self._to_ground = QTransform(x.real, x.imag, y.real, y.imag, 0, 0)
        self._to_map = self._to_ground.inverted()[0]

    def ground(self, point: QgsPointXY) -> complex:
        return complex(*self._to_ground.map(point.x() - self._origin.x(), point.y() - self._origin.y()))

    def on_map(self, point: complex) -> QgsPointXY:
        x, y = self._to_map.map(float(point.real), float(point.imag))
        return QgsPointXY(self._origin.x() + x, self._origin.y() + y)


class Hull(NamedTuple):
    frame: Frame
    bow: complex  # or stern: a box has no front
    stern: complex
    beam: float

    @classmethod
    def around(cls, outline: QgsGeometry, crs: QgsCoordinateReferenceSystem) -> Hull:
        frame = Frame(crs, outline.boundingBox().center())
        points = [frame.ground(QgsPointXY(vertex)) for vertex in outline.vertices()]
        flat = QgsGeometry.fromMultiPointXY([QgsPointXY(point.real, point.imag) for point in points])
        box, _, degrees, beam, length = flat.orientedMinimumBoundingBox()
        centre = box.boundingBox().center()
        half = cmath.rect(length / 2, math.radians(90 - degrees))
        return cls(
            frame, complex(centre.x(), centre.y()) + half, complex(centre.x(), centre.y()) - half, beam
        ).upright()

    @property
    def length(self) -> float:
        return abs(self.bow - self.stern)

    @property
    def centre(self) -> complex:
        return (self.bow + self.stern) / 2

    @property
    def abeam(self) -> complex:
        """From the keel to the left side."""
        return cmath.rect(self.beam / 2, cmath.phase(self.bow - self.stern) + math.pi / 2)

    def upright(self) -> Hull:
        """The same rectangle with its keel along the longer side."""
        if self.beam <= self.length:
            return self
        return Hull(self.frame, self.centre + self.abeam, self.centre - self.abeam, self.length)

    def widened_to(self, point: complex) -> Hull:
        across = ((point - self.stern) / cmath.rect(1, cmath.phase(self.bow - self.stern))).imag
        return self._replace(beam=2 * abs(across))

    def corners(self) -> list[QgsPointXY]:
        """On the map, clockwise from the stern's left."""
        points = (self.stern + self.abeam, self.bow + self.abeam, self.bow - self.abeam, self.stern - self.abeam)
        return [self.frame.on_map(point) for point in points]

    def outline(self) -> QgsGeometry:
        return QgsGeometry.fromPolygonXY([self.corners()])

    def measurements(
        self, pixel_size_m: float | None, pixel_units: tuple[float, float] | None
    ) -> dict[str, float | None]:
        """The layer's fields. `pixel_units` is a pixel's width and height on the map, if the imagery is at hand."""
        to_degrees = self.frame.to_degrees
        keel = self.frame.on_map(self.bow) - self.frame.on_map(self.stern)
        if to_degrees and not pixel_units:
            length_px = self.length / pixel_size_m if pixel_size_m else math.nan
        else:
            width, height = pixel_units or (1, 1)
            length_px = math.hypot(keel.x() / width, keel.y() / height)
        metres = 1 if to_degrees else (pixel_size_m or math.nan) * length_px / self.length
        place = to_degrees.transform(self.frame.on_map(self.centre)) if to_degrees else QgsPointXY(math.nan, math.nan)
        values = {
            "length_m": round(self.length * metres, 2),
            "width_m": round(self.beam * metres, 2),
            "axis_deg": round((90 - math.degrees(cmath.phase(self.bow - self.stern))) % 180, 2) % 180,
            "length_px": round(length_px, 2),
            "lon": round((place.x() + 180) % 360 - 180, 7),
            "lat": round(place.y(), 7),
        }
        return {field: None if math.isnan(value) else value for field, value in values.items()}
