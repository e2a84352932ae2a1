"""Where each vessel was at one moment, and how sure that is. Errors are standard deviations."""

from __future__ import annotations

import math
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ..ground import bearing, moved, steps

RECKONING_SECONDS = 600  # from its nearest report, beyond which a moving vessel's place is only a guess
MOST_ERROR_M = 2000
STILL, FASTEST = 0.3, 40  # metres a second
STILL_M = 100
FIX_M, DRIFT = 4, 0.01  # of a report, and how fast the place of a still vessel grows unsure, in metres a second
BETWEEN_SHARE, BEYOND_SHARE = 0.12, 0.2  # of the distance run
CLOCK_SECONDS, MINUTE_SECONDS = 4, 20  # of the image against a report, and of a time that lacks its seconds
FRESH_SECONDS = 120  # for which a moving vessel's heading holds
PARTICULARS = ("name", "type", "length", "ahead", "abeam")


class Vessel(NamedTuple):
    mmsi: int
    lon: float  # of the middle of the hull if `centred`, else of the antenna
    lat: float
    centred: bool
    error_m: float
    slip: complex  # a further error, along its track
    speed: float  # NaN for what is not known, here and below
    heading_deg: float
    length_m: float
    name: str | None
    kind: str | None
    age_s: float  # of the nearest report
    guessed: bool


class Fix(NamedTuple):
    age_s: float  # negative before the moment
    step: complex  # from the nearest report
    velocity: complex | None
    heading_deg: float | None


def place_vessels(reports: pl.DataFrame, time_s: float, to_the_minute: bool = False) -> list[Vessel]:
    """Those that can be placed. `reports` are in order of vessel and time."""
    age = pl.col("age")
    reports = reports.with_columns(age=pl.col("time") - time_s).unique(
        ["mmsi", "time"], keep="first", maintain_order=True
    )
    reports = reports.with_columns(pl.col("to_the_minute") | to_the_minute)
    told = {name: pl.col(name).sort_by(age.abs(), maintain_order=True).drop_nulls().first() for name in PARTICULARS}
    reports = reports.with_columns(**{name: value.over("mmsi") for name, value in told.items()})
    nearest = reports.filter(age.abs().rank().over("mmsi", age > 0) <= 2)
    tracks = (list(rows) for _, rows in groupby(nearest.iter_rows(named=True), lambda row: row["mmsi"]))
    return [vessel for rows in tracks if (vessel := _place(rows))]


def _place(rows: list[dict[str, Any]]) -> Vessel | None:
    nearest = min(rows, key=lambda row: abs(row["age"]))
    origin = np.array([nearest["lon"], nearest["lat"]])
    offsets = steps(origin, np.array([[row["lon"], row["lat"]] for row in rows])).tolist()
    fixes = [Fix(row["age"], step, _velocity(row), row["heading"]) for row, step in zip(rows, offsets)]
    fixes = _without_jumps(fixes)
    before, after = [fix for fix in fixes if fix.age_s <= 0], [fix for fix in fixes if fix.age_s > 0]
    step, velocity, error_m = _between(before[-1], after[0]) if before and after else _beyond(fixes)
    if error_m > MOST_ERROR_M:
        return None
    heading_deg = _heading_deg([*before[-1:], *after[:1]], velocity)
    centred = nearest["ahead"] is not None and not math.isnan(heading_deg)
    if centred:
        step += complex(bearing(heading_deg)) * (nearest["ahead"] - 1j * (nearest["abeam"] or 0))
    lon, lat = moved(origin, step)[0].tolist()
    slip = velocity * (MINUTE_SECONDS if nearest["to_the_minute"] else CLOCK_SECONDS)
    told = (nearest["length"] or math.nan, nearest["name"], nearest["type"], abs(nearest["age"]))
    guessed = abs(nearest["age"]) > RECKONING_SECONDS and error_m > STILL_M
    return Vessel(nearest["mmsi"], lon, lat, centred, error_m, slip, abs(velocity), heading_deg, *told, guessed)


def _velocity(row: dict[str, Any]) -> complex | None:
    if row["speed"] is not None and row["speed"] < STILL:
        return 0
    return None if None in (row["speed"], row["course"]) else row["speed"] * complex(bearing(row["course"]))


def _without_jumps(fixes: list[Fix]) -> list[Fix]:
    """Those within reach of the one that most others agree with. Receivers garble some, and vessels share numbers."""

    def reachable(start: Fix) -> list[Fix]:
        return [fix for fix in fixes if abs(fix.step - start.step) <= FASTEST * (abs(fix.age_s - start.age_s) + 30)]

    return max(map(reachable, sorted(fixes, key=lambda fix: abs(fix.age_s))), key=len)


def _between(first: Fix, last: Fix) -> tuple[complex, complex, float]:
    """Place, velocity and error on the cubic that has the velocity of the report at each end."""
    gap_s, chord = last.age_s - first.age_s, last.step - first.step
    start, end = (chord if fix.velocity is None else fix.velocity * gap_s for fix in (first, last))
    run_m = max(abs(start), abs(end), abs(chord))
    t = -first.age_s / gap_s
    square, cube = 3 * chord - 2 * start - end, start + end - 2 * chord
    place, slope = first.step + t * (start + t * (square + t * cube)), start + t * (2 * square + 3 * t * cube)
    # Ends that disagree with the chord tell of a manoeuvre.
    doubt_m = DRIFT * gap_s + BETWEEN_SHARE * run_m + (abs(start - chord) + abs(end - chord)) / 4
    return place, slope / gap_s, FIX_M + t * (1 - t) * doubt_m


def _beyond(fixes: list[Fix]) -> tuple[complex, complex, float]:
    fix, *others = sorted(fixes, key=lambda fix: abs(fix.age_s))
    velocity, seconds = fix.velocity, abs(fix.age_s)
    if velocity is None and others:
        velocity = (fix.step - others[0].step) / (fix.age_s - others[0].age_s)
    if velocity is None:  # it could be going anywhere, at a harbour's pace
        return fix.step, 0, FIX_M + 2 * seconds
    velocity *= abs(velocity) >= STILL
    return fix.step - velocity * fix.age_s, velocity, FIX_M + seconds * (2 * DRIFT + BEYOND_SHARE * abs(velocity))


def _heading_deg(fixes: list[Fix], velocity: complex) -> float:
    """Its compass, if that still holds, else the way that it is moving."""
    moving = abs(velocity) >= STILL
    told = [fix for fix in fixes if fix.heading_deg is not None and not (moving and abs(fix.age_s) > FRESH_SECONDS)]
    way = sum(complex(bearing(fix.heading_deg or 0)) / (abs(fix.age_s) + 1e-6) for fix in told)
    way = way or (velocity if abs(velocity) > 3 * STILL else 0)
    return math.degrees(math.atan2(way.real, way.imag)) % 360 if way else math.nan
