import gzip
import zipfile
from datetime import datetime, timezone

import numpy as np
import polars as pl
import pytest
import shapely

from ship_detector.engine.ais import tables
from ship_detector.engine.ais.reports import read_reports
from ship_detector.engine.ais.scope import Scope
from ship_detector.engine.errors import AisError, OptionError
from ship_detector.engine.times import parse_time

NOON = datetime(2024, 3, 15, 12, tzinfo=timezone.utc).timestamp()
CLEAN = """MMSI,BaseDateTime,LAT,LON,SOG,COG,Heading,VesselName,VesselType,Length
257000001,2024-03-15T11:59:30,59.5,10.25,10.0,-60.6,511,"SJØ, II",70,120
257000002,2024-03-15T12:00:15,59.51,10.26,102.3,360,45,,0,0
257000003,2024-03-15T12:00:15,91,181,0,0,0,NOWHERE,30,9
2570004,2024-03-15T12:00:15,59.5,10.25,0,0,0,BASE STATION,,
257000005,2024-03-15T03:00:00,59.5,10.25,0,0,0,EARLIER,,
257000006,2024-03-15T12:00:00,40.5,-74.0,0,0,0,ELSEWHERE,,
"""


def read(path, content=None, order=None, time_s=NOON):
    if content is not None:
        path.write_bytes(content.encode())
    return read_reports([str(path)], Scope([np.array([[10.25, 59.5]])], [time_s]), order, lambda _: None).rows


@pytest.fixture
def clean(tmp_path):
    return read(tmp_path / "clean.csv", CLEAN)


def test_only_vessels_near_the_image_are_kept_and_unavailable_values_are_null(clean):
    first, second = clean.to_dicts()
    assert (first["time"], first["course"], first["heading"]) == (NOON - 30, 349, None)
    assert (first["name"], first["type"], first["length"], round(first["speed"], 2)) == ("SJØ, II", "Cargo", 120, 5.14)
    assert [second[key] for key in ("speed", "course", "heading", "name", "type", "length")] == [
        None,
        None,
        45,
        *[None] * 3,
    ]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeffAIS for March\n\n" + text.replace("\n", "\r\n,,,,\r\n"),
        lambda text: text.replace(",", ";").replace(".", ",").replace("Ø;", "Ø,").replace("2024-03-15T", "15.03.2024 "),
        lambda text: text.replace(",", "\t").replace("Ø\t", "Ø,").replace("2024-03-15T", "3/15/24 "),
        lambda text: text.replace("BaseDateTime,LAT,LON", "base_date_time,latitude,longitude").replace("lN", "l_n"),
        lambda text: text.replace("T11:59:30", " 1:59:30 PM +02:00").replace("257000001", '"257,000,001"'),
        lambda text: text.replace("2024-03-15T11:59:30", str(int(NOON - 30))).replace("257000002", "257000002.0"),
        lambda text: (
            text.replace("EARLIER", 'SEA 42" X').replace("ELSEWHERE", '"BIG" AL') + "257000007,,,,,,,STATIC,,\n" * 9
        ),
        lambda text: text.replace("BaseDateTime", "Date,Time (UTC)").replace("15T", "15,"),
    ],
)
def test_a_file_saved_another_way_reads_the_same(change, clean, tmp_path):
    assert read(tmp_path / "a.csv", change(CLEAN)).equals(clean)


def test_zip_gzip_parquet_and_small_batches_read_the_same(clean, tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "a.ZIP", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("day/a.csv", CLEAN)
        archive.writestr("types.csv", "code,type")
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    typed = pl.read_csv(CLEAN.encode(), try_parse_dates=True)
    typed.write_parquet(tmp_path / "a.parquet")
    points = pl.Series(shapely.to_wkb(shapely.points(typed["LON"], typed["LAT"])).tolist())
    typed.drop("LON", "LAT").with_columns(geometry=points).write_parquet(tmp_path / "points.parquet")
    monkeypatch.setattr(tables, "BATCH_CHARACTERS", 50)
    for name in ("a.ZIP", "a.csv.gz", "a.parquet", "points.parquet", "clean.csv"):
        assert read(tmp_path / name).equals(clean), name


def test_an_ambiguous_date_needs_its_order_unless_the_file_is_danish(tmp_path):
    text, april = CLEAN.replace("2024-03-15T", "03/04/2024 "), parse_time("2024-04-03 12:00:00", "")
    with pytest.raises(AisError, match="day or the month first"):
        read(tmp_path / "a.csv", text, time_s=april)
    assert [len(read(tmp_path / "a.csv", order=order, time_s=april)) for order in ("dmy", "mdy")] == [2, 0]
    danish = "# Timestamp,Type of mobile,MMSI,Latitude,Longitude,A,B,C,D\n" + "".join(
        f"03/04/2024 12:00:00,{kind},21900000{n},59.5,10.25,80,20,4,10\n" for n, kind in enumerate(("Class A", "AtoN"))
    )
    assert read(tmp_path / "a.csv", danish, time_s=april).select("length", "ahead", "abeam").rows() == [(100, 30, 3)]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("25700000", "2.57E+0", "MMSI of many rows"),
        (",LAT,", ",north,", "no column for: lat"),
        (",59.5", ",59.500.00", "position of many rows"),
        ("2024-03-15T", "", "time of many rows"),
        (CLEAN.partition("\n")[2], "", "no position report"),
    ],
)
def test_a_spoilt_file_is_refused_with_the_cause(old, new, words, tmp_path):
    with pytest.raises(AisError, match=words):
        read(tmp_path / "a.csv", CLEAN.replace(old, new))


@pytest.mark.parametrize("text", ["2024/03/15 12:00:00+00", "15 Mar 2024 14:00 UTC+2", "45366.5", "20240315T120000Z"])
def test_times(text):
    assert parse_time(text, "The time") == NOON


@pytest.mark.parametrize("text", ["2024-03-15", "12:00", "03/04/2024 12:00", "2024-03-15 12:00 CST", "noon"])
def test_a_time_that_says_too_little_is_refused(text):
    with pytest.raises(OptionError):
        parse_time(text, "The time")
