"""What AIS tables call their columns, and how they write their values."""

from __future__ import annotations

import re
from collections.abc import Sequence

import polars as pl

# Without case, spaces, signs or a unit in brackets. Of several in one table, the first here is taken.
SPELLINGS = {
    "mmsi": "mmsi mmsinumber mmsino userid ssvid",
    "time": "basedatetime timestamp timestamputc datetime datetimeutc dtposutc msgtime positiontime timeutc time utc t",
    "date": "date dateutc",
    "lon": "lon longitude long lng londeg x",
    "lat": "lat latitude latdeg y",
    "point": "geometry",
    "speed": "sog speedoverground speed speedknots",
    "course": "cog courseoverground course",
    "heading": "heading trueheading hdg",
    "name": "vesselname shipname name",
    "type": "vesseltype shiptype shipandcargotype type",
    "length": "length loa lengthm vessellength",
    "bow": "a sizea tobow dimbow dimensiontobow",
    "stern": "b sizeb tostern dimstern dimensiontostern",
    "port": "c sizec toport dimport dimensiontoport",
    "starboard": "d sized tostarboard dimstarboard dimensiontostarboard",
    "station": "typeofmobile",
}
NEEDED = ("mmsi", "time", "lon", "lat")
METRES_A_SECOND = 1852 / 3600  # in a knot
# Base stations, aircraft, aids to navigation and distress beacons: ITU-R M.585. A country's code starts with 2 to 7.
_NO_VESSEL = r"^(00[2-7]|111[2-7]|99[2-7]|97[024])"
_KINDS = {
    (20, 29): "Wing in ground",
    (30, 30): "Fishing",
    (31, 32): "Towing",
    (33, 33): "Dredging",
    (34, 34): "Diving",
    (35, 35): "Military",
    (36, 36): "Sailing",
    (37, 37): "Pleasure",
    (40, 49): "High-speed craft",
    (50, 50): "Pilot",
    (51, 51): "Search and rescue",
    (52, 52): "Tug",
    (53, 53): "Port tender",
    (54, 54): "Anti-pollution",
    (55, 55): "Law enforcement",
    (58, 58): "Medical",
    (60, 69): "Passenger",
    (70, 79): "Cargo",
    (80, 89): "Tanker",
    (90, 99): "Other",
}


def recognise(header: Sequence[str]) -> dict[str, int]:
    """The place of each column that is there."""
    keys = [re.sub(r"[(\[].*|[\W_]", "", name.casefold()) for name in header]
    found = {role: [keys.index(key) for key in names.split() if key in keys] for role, names in SPELLINGS.items()}
    places = {role: each[0] for role, each in found.items() if each}
    if "time" not in places and "date" in places:
        places["time"] = places.pop("date")
    return places


def number(column: str) -> pl.Expr:
    text = pl.col(column).cast(pl.String).str.strip_chars(" \t\xa0'°").str.replace(",", ".", literal=True)
    return text.str.replace("\u2212", "-", literal=True).cast(pl.Float64, strict=False).fill_nan(None)


def identifier() -> pl.Expr:
    """Null where a spreadsheet has rounded it, as in 3.67E+08."""
    text = pl.col("mmsi").cast(pl.String).str.strip_chars(" \t\xa0'=\"")
    grouped = text.str.contains(r"^\d{1,3}(\D\d{3}){2}$")
    digits = pl.when(grouped).then(text.str.replace_all(r"\D", "")).otherwise(text.str.replace(r"[.,]0+$", ""))
    return digits.cast(pl.Int64, strict=False)


def is_vessel() -> pl.Expr:
    station = _text("station").str.contains("(?i)base|aton|sar |rescue|beacon|overboard").fill_null(False)
    return (identifier() > 0) & ~identifier().cast(pl.String).str.zfill(9).str.contains(_NO_VESSEL) & ~station


def particulars() -> dict[str, pl.Expr]:
    """With null for AIS's ways of saying "not available"."""

    def within(value: pl.Expr, least: float, limit: float) -> pl.Expr:
        return pl.when(value.is_between(least, limit, closed="left")).then(value)

    bow, stern, port, starboard = map(number, ("bow", "stern", "port", "starboard"))
    kinds = {code: kind for (first, last), kind in _KINDS.items() for code in range(first, last + 1)}
    coded = number("type").cast(pl.Int64, strict=False).replace_strict(kinds, default=None)
    # MarineCadastre's older files overflow at 204.8 degrees.
    course = pl.when(number("course") < 0).then(number("course") + 409.6).otherwise(number("course")).round(3)
    return {
        "speed": within(number("speed"), 0, 102.25) * METRES_A_SECOND,
        "course": within(course, 0, 360),
        "heading": within(number("heading"), 0, 360),
        "name": _text("name"),
        "type": pl.when(number("type").is_null()).then(_text("type")).otherwise(coded),
        "length": pl.coalesce(within(number("length"), 1, 511), within(bow + stern, 1, 511)),
        # From the antenna to the middle of the hull. A bow at 0 means that its place is not known.
        "ahead": pl.when(bow > 0).then((bow - stern) / 2),
        "abeam": pl.when(bow > 0).then((starboard - port) / 2),
    }


def _text(column: str) -> pl.Expr:
    text = pl.col(column).cast(pl.String).str.strip_chars(" \t\xa0@")  # AIS pads with @
    return pl.when(~text.str.to_lowercase().is_in(["", "unknown", "undefined"])).then(text)
