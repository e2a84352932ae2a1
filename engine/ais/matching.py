"""The whole job: a layer of ships and AIS files in, and the ships with their identities out."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import shapely

from ..errors import AisError
from ..georef import parse_crs, reprojection
from ..ground import degrees_from_north, moved
from ..output import Output
from ..protocol import AIS_STATUS, AIS_STATUSES, COPY_KEY, Answer, MatchJob, Note, Report, Written
from ..schema import Row
from ..ship_layer import ShipsOnMap
from ..times import show_time
from .assignment import Assignment, assign
from .columns import METRES_A_SECOND
from .coverage import covered, too_brief
from .pairs import lengths_disagree
from .reports import Reports, read_reports
from .scenes import Scene, read_scenes
from .scope import REACH_SECONDS, Scope
from .tracks import Vessel, place_vessels
from .writing import write_match

MOST_SHIPS = 500_000
SURE, POSSIBLE = 0.7, 0.3  # the probabilities from which a hull is matched, and from which it is not unmatched


class Matched(NamedTuple):
    scene: Scene
    vessels: list[Vessel]
    assignment: Assignment


def match_ais(job: MatchJob, report: Report) -> None:
    output = Output(Path(job.output))
    ships = ShipsOnMap(job.ships, MOST_SHIPS, job.origin)
    if missing := [path for path in job.ais if not Path(path).is_file()]:
        raise AisError(f"There is no file {missing[0]}. Give AIS as CSV, zipped or not, or as Parquet.")
    output.check_for_copy([ships.file, *job.ais], ships.crs, job.overwrite)
    scenes = read_scenes(ships, job.time)
    scope = Scope((scene.outline() for scene in scenes), (scene.time_s for scene in scenes))
    reports = read_reports(job.ais, scope, job.date_order, report)

    findings: dict[int, dict[str, Any]] = {}
    matches, notes = [], []
    for scene in scenes:
        near = reports.rows.filter((pl.col("time") - scene.time_s).abs() <= REACH_SECONDS)
        vessels = place_vessels(
            near.filter(Scope([scene.outline()], ()).holds_place()), scene.time_s, scene.to_the_minute
        )
        matches.append(matched := Matched(scene, vessels, assign(scene.hulls, vessels)))
        findings.update(zip(scene.rows, _findings(matched, reports)))
        notes.append(_describe(matched))
        report(Note(notes[-1]))
    undetected = list(_undetected(matches, ships))
    tally = Counter(finding[AIS_STATUS] for finding in findings.values())
    if not ships.searches:
        report(
            Note("The layer has no record of where was searched, so undetected vessels are sought between its ships.")
        )
    if any(scene.to_the_minute for scene in scenes):
        report(Note("The image's time has no seconds, so moving vessels are placed less exactly.", warning=True))
    if too_brief(reports):
        report(Note("The AIS lasts under three minutes, in which not every vessel reports. Give more.", warning=True))
    elif tally["no_coverage"]:
        text = f"The AIS files do not cover the place and time of {tally['no_coverage']:,} of the ships."
        report(Note(f"{text} Check the files, and that both times are in UTC.", warning=True))

    metadata = {
        COPY_KEY: "yes",
        "ais_files": " | ".join(Path(path).name for path in job.ais),
        "ais_time": show_time(scenes[0].time_s) if job.time else "",
        "ais_scenes": " | ".join(notes),
    }
    output.write(partial(write_match, ships=ships, findings=findings, undetected=undetected, metadata=metadata))
    output.tidy()
    counts = {**{status: tally[status] for status in AIS_STATUSES}, "undetected": len(undetected)}
    report(Note(", ".join(f"{name.replace('_', ' ')}: {count:,}" for name, count in counts.items()).capitalize()))
    report(Written(str(output.path), len(findings)))
    report(Answer({**counts, "account": [*reports.accounts, *notes]}))


def _findings(matched: Matched, reports: Reports) -> Iterator[dict[str, Any]]:
    hulls, vessels = matched.scene.hulls, matched.vessels
    heard = covered(hulls.places, matched.scene.time_s, reports)
    for hull, (chosen, offset_m, chances) in enumerate(matched.assignment.choices):
        if chosen is None and sum(chances.values()) < POSSIBLE:
            yield {AIS_STATUS: "unmatched" if heard[hull] else "no_coverage"}
            continue
        finding: dict[str, Any] = {
            AIS_STATUS: "ambiguous",
            "ais_candidates": " ".join(str(vessels[v].mmsi) for v in chances),
        }
        if chosen is not None:
            vessel = vessels[chosen]
            if chances[chosen] >= SURE and not vessel.guessed:
                finding = {AIS_STATUS: "matched"}
            finding.update(
                _particulars(vessel), ais_offset_m=round(offset_m or 0, 1), ais_probability=round(chances[chosen], 2)
            )
            if not math.isnan(vessel.length_m):
                finding["length_mismatch"] = int(
                    lengths_disagree(hulls.length_m[hull], vessel.length_m, hulls.truncated[hull])
                )
        yield finding


def _particulars(vessel: Vessel) -> dict[str, Any]:
    numbers = {
        "ais_length_m": vessel.length_m,
        "ais_heading_deg": round(vessel.heading_deg, 1) % 360,
        "ais_speed_kn": vessel.speed / METRES_A_SECOND,
        "ais_error_m": math.hypot(vessel.error_m, abs(vessel.slip)),
        "ais_age_s": vessel.age_s,
    }
    known = {name: round(value, 1) for name, value in numbers.items() if not math.isnan(value)}
    return {"mmsi": vessel.mmsi, "ais_name": vessel.name, "ais_type": vessel.kind, **known}


def _undetected(matches: Sequence[Matched], ships: ShipsOnMap) -> Iterator[Row]:
    """Where they should be on the image. One that another image of the same moment shows is not among them."""
    seen = {(s.time_s, vessels[c.vessel].mmsi) for s, vessels, a in matches for c in a.choices if c.vessel is not None}
    to_map = reprojection(parse_crs("EPSG:4326"), ships.crs)
    for scene, vessels, assignment in matches:
        places = moved(np.array([(vessel.lon, vessel.lat) for vessel in vessels]), assignment.shift or 0)
        for vessel, place, inside in zip(vessels, places, scene.holds(places)):
            if inside and not vessel.guessed and (scene.time_s, vessel.mmsi) not in seen:
                seen.add((scene.time_s, vessel.mmsi))
                values = {**_particulars(vessel), "source": scene.source or None, "acquired": show_time(scene.time_s)}
                yield Row(shapely.Point(to_map(place)), values)


def _describe(matched: Matched) -> str:
    scene, vessels, (_, shift) = matched
    found = f"{scene.source or 'The image'} at {show_time(scene.time_s)}: {len(vessels):,} vessels placed nearby"
    if shift is None:
        return f"{found}; too few agree to check its georeferencing"
    return f"{found}; the image's shift of {abs(shift):.0f} m towards {degrees_from_north(shift):03.0f}° is allowed for"
