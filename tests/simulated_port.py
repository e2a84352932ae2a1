"""Hulls placed along real AIS tracks, and a thinned feed that lacks some of them."""

import cmath
import math

import numpy as np
import polars as pl
import shapely
from pyproj import Transformer

from ship_detector.engine.ais.matching import match_ais
from ship_detector.engine.protocol import MatchJob
from support import read_layer, write_layer

CRS = "EPSG:32618"
WITHHELD, MISSED, CLUTTER, THINNED = 0.2, 0.05, 0.1, 0.5
PLACE_M, LENGTH_SHARE, AXIS_DEG, SHIFT_M = 4, 0.07, 4, 60


def hull(centre, length, heading_deg):
    along = 1j * cmath.exp(-1j * math.radians(heading_deg)) * length / 2
    across = 1j * along * 0.62 * length**-0.25
    return shapely.Polygon(
        [(p.real, p.imag) for p in centre + np.array([1, 1, -1, -1]) * along + np.array([1, -1, -1, 1]) * across]
    )


def simulate(path, folder, seed):
    """For each hull: its true MMSI (0 if withheld or clutter), and the fields that matching gave it."""
    rng, feed = np.random.default_rng(seed), pl.read_csv(path, infer_schema_length=None)
    seconds = feed["BaseDateTime"].str.to_datetime().dt.epoch("s")
    moment = int(seconds.min() + rng.uniform(900, 2700))
    x, y = Transformer.from_crs(4326, CRS, always_xy=True).transform(feed["LON"].to_numpy(), feed["LAT"].to_numpy())
    shift = cmath.rect(rng.uniform(0, SHIFT_M), rng.uniform(0, 2 * math.pi))
    hulls, truth, withheld = [], [], []
    for (mmsi,), track in (
        feed.with_columns(t=seconds - moment, x=x, y=y).sort("t").group_by("MMSI", maintain_order=True)
    ):
        before, after = track.filter(pl.col("t") <= 0).tail(1), track.filter(pl.col("t") > 0).head(1)
        # Its place must be known from the whole feed, which the matcher does not get.
        if not (len(before) and len(after)) or after["t"][0] - before["t"][0] > 400:
            withheld += [mmsi]
            continue
        if dark := rng.random() < WITHHELD:
            withheld += [mmsi]
        last, antenna = before.row(0, named=True), complex(*(np.interp(0, track["t"], track[k]) for k in "xy"))
        heading = (
            last["Heading"]
            if last["Heading"] < 360
            else last["COG"] % 409.6
            if last["SOG"] > 1
            else rng.uniform(0, 360)
        )
        length = last["Length"] or rng.uniform(10, 30)
        centre = antenna + 1j * cmath.exp(-1j * math.radians(heading)) * length * rng.uniform(-0.35, 0.35)
        if rng.random() >= MISSED:
            seen = centre + shift + complex(*rng.normal(0, PLACE_M, 2))
            hulls.append(hull(seen, length * rng.lognormal(0, LENGTH_SHARE), heading + rng.normal(0, AXIS_DEG)))
            truth.append(0 if dark else mmsi)
    for near in rng.choice(len(hulls), round(CLUTTER * len(hulls))):
        centre = complex(*hulls[near].centroid.coords[0]) + complex(*rng.normal(0, 300, 2))
        hulls.append(hull(centre, rng.uniform(8, 40), rng.uniform(0, 360)))
        truth.append(0)
    feed.filter(~pl.col("MMSI").is_in(withheld), pl.Series(rng.random(len(feed)) >= THINNED)).write_csv(
        folder / f"{seed}.csv"
    )
    ships, output = write_layer(folder / f"{seed}.gpkg", hulls, CRS), folder / f"{seed}_ais.gpkg"
    match_ais(MatchJob(str(ships), [str(folder / f"{seed}.csv")], str(output), str(moment)), lambda _: None)
    return list(zip(truth, (row.values for row in read_layer(output))))


def outcome(mmsi, fields):
    if fields["ais_status"] in ("ambiguous", "no_coverage"):
        return fields["ais_status"]
    if fields["ais_status"] == "matched":
        return "right" if fields["mmsi"] == mmsi else "wrong vessel"
    return "wrongly unmatched" if mmsi else "right"
