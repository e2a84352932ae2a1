"""The search of one raster: every choice made for it, and its ships as rows for the `ships` layer."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict, replace

import numpy as np
import shapely

from .areas import extent_in_pixels, layer_in_pixels
from .boxes import Array, polygons
from .cards import suited_model
from .detectors.loaded import Detectors
from .errors import OptionError, OutsideAreaError, RasterError
from .imagery import Imagery, rendering
from .measure import measure
from .protocol import Settings
from .raster import Raster
from .scales import check_pixel_size, plan_scales
from .schema import Row
from .search import Search
from .version import VERSION
from .windows import Window

MOST_PIXELS = 30 * 10**9
MOST_SPREAD = 10  # the bounds of a scattered area may be this many times the limit
QUAY_M, QUAY_PX = 20, 10  # how far inland of a coastline a ship may seem to lie; in pixels if their size is unknown
QUAYSIDE_PX = 2000  # of land beyond the search, so that clipping leaves no false shore under a ship
UNEVEN_PIXELS = 0.15
OUTLINE_STEP_PX = 512


class Survey:
    def __init__(self, source: str, name: str, settings: Settings, detectors: Detectors, device: str) -> None:
        self.name, self.settings = name, settings
        self.warnings: list[str] = []
        self.raster = Raster(source)
        self.acquired = self.raster.acquired()
        if others := [name for name, _ in self.raster.dataset.GetSubDatasets()[1:]]:
            self.warnings.append(
                f"The file holds {len(others) + 1} images, and only the first is searched. "
                f"To search another, name it: {', '.join(others[:3])}"
            )
        area = self._area_in_pixels()
        region = self.raster.extent if area is None else Window.around(area.bounds).clipped(self.raster.extent)
        if (region.area if area is None else max(area.area, region.area / MOST_SPREAD)) > MOST_PIXELS:
            raise RasterError(
                f"{region.width:,} x {region.height:,} pixels is over the limit of {MOST_PIXELS // 10**9} billion "
                "for one search. Choose a smaller extent or area of interest."
            )
        self.grid = self.raster.grid(settings.pixel_size_m, region)
        with self.raster.reading():
            self._check_georeferencing(region)
        size_m = self.grid.pixel_size_m
        self.detector = detector = detectors.get(settings.model or suited_model(size_m), device)
        self.warnings += filter(None, [check_pixel_size(size_m, detector.card)])
        if size_m is None and (settings.min_length_m or settings.max_length_m):
            raise OptionError("Lengths in metres are unknown without georeferencing. Give the pixel size.")

        parts = [] if area is None else [Window.around(part.bounds) for part in shapely.get_parts(area)]
        card = detector.card
        if (card.bands or card.stretch) and card.raster_kind != self.raster.kind:
            self.warnings.append(
                f"The bands and stretch that {card.name} was tuned with are for rasters of {card.raster_kind}, "
                f"so they are not used on this one of {self.raster.kind}."
            )
        self.imagery = Imagery(self.raster, size_m, *rendering(settings, card, self.raster), parts)
        self.scales = sorted(settings.scales or plan_scales(self.grid, detector.card), reverse=True)
        self.confidence = round(settings.confidence or detector.card.confidence, 6)  # as it is recorded
        self.area = None if area is None else self._on_grid(area)
        self._quay_px = QUAY_M / size_m if size_m else QUAY_PX
        self.land = None
        if settings.land:
            self.land = self._on_grid(layer_in_pixels(settings.land, self.raster, region.grown(QUAYSIDE_PX)))
            if self.land.is_empty:
                self.warnings.append("The land layer has no polygon on this raster, so it removes nothing.")
        self.search = Search(
            self.imagery,
            self.grid,
            detector,
            self.scales,
            self.confidence,
            self.area,
            settings.candidates,
            settings.dense,
        )
        self.provenance = self._provenance()

    def describe(self) -> str:
        size = f"{self.provenance['pixel_size_m']} m" if self.grid.pixel_size_m else "unknown size"
        keys = ("bands", "stretch", "model", "scales", "confidence")
        choices = "; ".join(f"{key} {self.provenance[key]}" for key in keys)
        return f"{self.raster.columns} x {self.raster.rows} pixels of {size}; {choices}"

    def ship_rows(self, ships: Array) -> list[Row]:
        if self.land is not None:
            quayside = ships["box"] + np.array([0, 0, 2, 2, 0]) * self._quay_px
            ships = ships[~shapely.contains(self.land, polygons(quayside))]
        with self.raster.reading():
            measured = vars(measure(ships["box"], self.grid, self.raster.georef)).copy()
        length_m = measured["length_m"]
        wanted = ~((length_m < (self.settings.min_length_m or 0)) | (length_m > (self.settings.max_length_m or np.inf)))
        outlines = measured.pop("outlines")
        return [
            Row(
                outlines[index],
                {
                    "confidence": float(ships["score"][index]),
                    "class": self.detector.card.classes[ships["label"][index]],
                    **{field: None if np.isnan(values[index]) else values[index] for field, values in measured.items()},
                    "truncated": int(ships["truncated"][index]),
                    "status": "unreviewed",
                    "source": self.name,
                    "model": self.detector.card.name,
                    "acquired": self.provenance["acquired"] or None,
                },
            )
            for index in np.flatnonzero(wanted)
        ]

    def footprint(self, searched: list[shapely.Geometry]) -> shapely.Geometry:
        """What was searched, on the map. Empty if there was no imagery."""
        # A resampled sheared grid has cells that reach past the raster.
        limit = self._on_grid(shapely.box(*self.raster.extent)) if self.area is None else self.area
        parts = shapely.get_parts(shapely.union_all(searched).intersection(limit))
        shape = shapely.MultiPolygon([part for part in parts if part.area]).segmentize(OUTLINE_STEP_PX)
        return shapely.transform(shape, lambda points: self.raster.georef.to_map(self.grid.to_raster(points)))

    def _area_in_pixels(self) -> shapely.Geometry | None:
        settings, limits = self.settings, [shapely.box(*self.raster.extent)]
        if settings.extent:
            limits.append(extent_in_pixels(settings.extent, settings.extent_crs, self.raster))
        if settings.aoi:
            limits.append(layer_in_pixels(settings.aoi, self.raster, self.raster.extent))
        if len(limits) == 1:
            return None
        area = shapely.intersection_all(limits)
        if area.area < 1:
            raise OutsideAreaError("The area to search does not overlap the raster. Check the area and its CRS.")
        return area

    def _check_georeferencing(self, region: Window) -> None:
        raster = self.raster
        if not raster.georef.crs:
            if raster.georef.lacks_crs and not self.settings.pixel_size_m:
                self.warnings.append("The raster has coordinates but no CRS. Assign it one to get lengths in metres.")
            return
        if self.settings.pixel_size_m:
            self.warnings.append("The raster is georeferenced, so the pixel size that was given is ignored.")
        first, last = np.reshape(region, (2, 2))
        steps_m = raster.georef.ground_steps_m((first + last) / 2)
        for share in (0.1, 0.9):
            elsewhere = raster.georef.ground_steps_m(first + share * (last - first))
            if np.abs(np.linalg.svd(elsewhere @ np.linalg.inv(steps_m))[1] - 1).max() > UNEVEN_PIXELS:
                self.warnings.append(
                    "The pixels' size on the ground varies widely over this area, which distorts ships near its ends. "
                    "Search it in parts, or warp it to a local projection."
                )
                break

    def _on_grid(self, shape: shapely.Geometry) -> shapely.Geometry:
        moved = shapely.transform(shape, self.grid.from_raster)
        shapely.prepare(moved)
        return moved

    def _provenance(self) -> dict[str, str]:
        # Files count by content or stamp, so that a run resumes whatever paths they are given by.
        identity = [
            VERSION,
            self.name,
            self.detector.sha256,
            asdict(self.detector.card),
            asdict(replace(self.settings, model=None, aoi=None, land=None)),
            self.raster.file_stamps(),
            self.raster.georef.to_map(np.reshape(self.raster.extent, (2, 2))).tolist(),
            self.raster.georef.crs and self.raster.georef.crs.ExportToWkt(),
            [str(self.imagery.bands), shapely.to_wkb([self.area, self.land], hex=True).tolist()],
        ]
        bands, stretch = rendering(self.settings, self.detector.card, self.raster)  # perhaps the model's own
        given = asdict(replace(self.settings, bands=bands, stretch=stretch))
        chosen = {key: value for key, value in given.items() if value}
        return {
            "source": self.name,
            "acquired": self.acquired.strftime("%Y-%m-%dT%H:%M:%SZ") if self.acquired else "",
            "pixel_size_m": f"{self.grid.pixel_size_m:.4g}" if self.grid.pixel_size_m else "",
            "bands": str(self.imagery.bands),
            "stretch": str(self.imagery.stretch or "none (8-bit)"),
            "scales": ",".join(f"{scale:.3g}" for scale in self.scales),
            "confidence": f"{self.confidence:g}",
            "model": self.detector.card.name,
            "model_sha256": self.detector.sha256,
            "device": self.detector.device,
            "version": VERSION,
            "settings": json.dumps(chosen, ensure_ascii=False),
            "warnings": " ".join(self.warnings),
            "fingerprint": hashlib.sha256(json.dumps(identity).encode()).hexdigest(),
        }
