"""The job: from a layer of ships, with or without AIS, to the page."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from ..errors import OptionError, OutputError
from ..gdal_session import failing_as
from ..georef import area_km2
from ..ground import degrees_from_north
from ..identity import IMAGERY_ID, searched_as
from ..journal import WRITE_REMEDY
from ..pages import render
from ..protocol import (
    AIS_STATUS,
    AIS_STATUSES,
    UNDETECTED_LAYER,
    Note,
    Report,
    ReportJob,
    Working,
    Written,
    rendering_of,
)
from ..schema import Row
from ..ship_layer import ShipsOnMap
from ..version import VERSION
from .overview import Overview
from .pictures import Pictures

MOST_SHIPS = 30_000
LENGTHS_M = (10, 25, 50, 100, 200)
OVERVIEW_PIXELS = 3000**2  # for all the images together
AIS_ORDER = ("unmatched", "ambiguous", "no_coverage", "matched", None)
Values = dict[str, Any]


def write_report(job: ReportJob, report: Report) -> None:
    output = Path(job.output)
    if output.suffix.lower() not in (".html", ".htm"):
        raise OutputError(f"Cannot write the report to {output}. End its name in .html.")
    if output.exists() and not job.overwrite:
        raise OutputError(f"{output} already exists. Choose another output, or allow overwriting.")
    ships = ShipsOnMap(job.ships, MOST_SHIPS, job.origin)
    groups, vessels = ships.by_source(), ships.beside(UNDETECTED_LAYER)
    identities = dict.fromkeys(groups, "")
    identities |= {values["source"]: values.get(IMAGERY_ID) or "" for _, values in ships.searches}
    rasters, scenes = _rasters(job.rasters, identities, Path(ships.file).parent), []
    side_px = int(np.clip(math.sqrt(OVERVIEW_PIXELS / max(len(groups), 1)), 300, 1400))
    for source, rows in groups.items():
        mine = [vessel for vessel in vessels if (vessel.values.get("source") or "") == source]
        scenes.append(_scene(ships, source, rows, mine, rasters[source], side_px))
        report(Working(len(scenes) / len(groups)))
    contacts = [contact for scene in scenes for contact in scene["contacts"]]
    if unseen := sum(not contact["chip"] for contact in contacts):
        report(
            Note(f"There are no pictures of {unseen:,} of the ships. Give the raster that they are on.", warning=True)
        )
    metadata = ships.metadata()
    page = render(
        "contacts.html",
        title=job.title or f"Contact report: {Path(ships.file).stem}",
        scenes=scenes,
        total=len(contacts),
        statuses=AIS_STATUSES if ships.is_matched else (),
        knows_undetected=ships.record_layer(UNDETECTED_LAYER) is not None,
        counts=list(_counts(contacts)),
        review=Counter(row.values.get("status") for row in ships.rows),
        metadata=metadata,
        layer=Path(ships.file).name,
        version=VERSION,
    )
    with failing_as(OutputError, f"write {output}", WRITE_REMEDY):
        output.parent.mkdir(parents=True, exist_ok=True)
        (partial := output.with_name(f"{output.name}.incomplete")).write_text(page, "utf-8")
        partial.replace(output)
    report(Written(str(output), len(contacts)))


def _rasters(given: Sequence[str], identities: Mapping[str, str], folder: Path) -> dict[str, list[str]]:
    """For each image: the raster given for it, or else the one of its name beside the layer."""
    rasters: dict[str, list[str]] = {source: [] for source in identities}
    for path in given:
        names = searched_as(path, identities)
        if names is None or not (names or len(rasters) == 1):
            raise OptionError(f"{path} is not one of the images that were searched, whatever its name. Leave it out.")
        rasters[(names or list(rasters))[0]].append(path)
    for source, paths in rasters.items():
        # The name comes from the layer, so it may lead to nothing but a file in that folder.
        is_beside = source not in ("", "..") and source == Path(source).name and (folder / source).exists()
        if not paths and is_beside and searched_as(str(folder / source), identities) == [source]:
            paths.append(str(folder / source))
    return rasters


def _scene(
    ships: ShipsOnMap, source: str, rows: list[int], vessels: Sequence[Row], rasters: Sequence[str], side_px: int
) -> Values:
    searches, shapes = ships.searches_of(source), np.array([ships.rows[row].shape for row in rows], object)
    searched = shapely.union_all(shapely.make_valid([search.shape for search in searches]))
    corners = shapely.get_coordinates([searched, *shapes])
    area = shapely.multipoints(corners).convex_hull
    overview, contacts = Overview(ships, area), _contacts(ships, rows)
    backgrounds, provenance = [], searches[-1].values if searches else {}
    for path in rasters:
        pictures = Pictures(path, ships.crs, rendering_of(provenance))
        if background := pictures.overview(area, side_px):
            backgrounds.append((background[0], overview.matrix(background[1])))
        for contact, chip in zip(contacts, pictures.chips(shapes)):
            contact["chip"] = contact.get("chip") or chip
    for contact, point in zip(contacts, overview.points(shapely.get_coordinates(shapely.centroid(shapes)))):
        contact["point"] = point
    spots = shapely.get_coordinates([vessel.shape for vessel in vessels])
    undetected = [
        {**vessel.values, "point": point, "lon": lon, "lat": lat}
        for vessel, point, (lon, lat) in zip(vessels, overview.points(spots), ships.places(spots) if vessels else ())
    ]
    order = {status: place for place, status in enumerate(AIS_ORDER)}
    contacts.sort(key=lambda each: (order.get(each.get(AIS_STATUS), 0), -(each["length_m"] or 0)))
    return {
        "source": source,
        "acquired": provenance.get("acquired") or next((each.get("acquired") for each in contacts), None),
        "area_km2": area_km2(searched, ships.crs) if searches else None,
        "map": overview,
        "outline": overview.path(searched) if searches else "",
        "backgrounds": backgrounds,
        "contacts": contacts,
        "undetected": undetected,
        "searches": [search.values for search in searches],
    }


def _contacts(ships: ShipsOnMap, rows: list[int]) -> list[Values]:
    """Measured from the polygons, which may have been edited since their fields were filled."""
    contacts = [{**ships.rows[row].values, "number": ships.fids[row], "chip": None} for row in rows]
    if ships.crs:
        hulls = ships.hulls(rows)
        columns = (*hulls.places.T, hulls.length_m, hulls.width_m, degrees_from_north(hulls.axis).round() % 180)
        for contact, values in zip(contacts, np.column_stack(columns).tolist()):
            contact.update(zip(("lon", "lat", "length_m", "width_m", "axis_deg"), values))
    for contact in contacts:
        contact["length_m"] = contact["length_m"] if isinstance(contact.get("length_m"), float) else None
    return contacts


def _counts(contacts: Sequence[Values]) -> Iterator[tuple[str, Counter[str | None]]]:
    """For each range of lengths that has a ship, and then for all: the ships by AIS status."""
    names = [f"Under {LENGTHS_M[0]} m", *map("{} to {} m".format, LENGTHS_M, LENGTHS_M[1:])]
    names += [f"{LENGTHS_M[-1]} m and over", "Length unknown"]
    tallies = [Counter[Any]() for _ in names]
    for contact in contacts:
        length_m = contact["length_m"]
        tallies[np.searchsorted(LENGTHS_M, length_m, "right") if length_m else -1][contact.get(AIS_STATUS)] += 1
    yield from ((name, tally) for name, tally in zip(names, tallies) if tally)
    yield "All", sum(tallies, Counter[Any]())
