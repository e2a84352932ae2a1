import csv
from collections import Counter

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from ship_detector.engine.ais.matching import match_ais
from ship_detector.engine.errors import ShipDetectorError
from ship_detector.engine.ground import moved, steps
from ship_detector.engine.protocol import MatchJob
from ship_detector.engine.times import parse_time, show_time
from simulated_port import hull, outcome, simulate
from support import SHARED, Outcome, command, read_layer, write_layer

TIME = "2024-03-15T12:00:00Z"
KNOT = 1852 / 3600


class Sea:
    """Places are metres east and north of an origin, as complex numbers."""

    def __init__(self, folder, origin=(10.0, 59.0)):
        self.folder, self.origin, self.rows = folder, np.array(origin), []

    def hear(self, mmsi, place, age_s=0, **columns):
        lon, lat = moved(self.origin, place)[0]
        time = show_time(parse_time(TIME, "") + age_s)
        self.rows.append({"mmsi": mmsi, "time": time, "lon": lon, "lat": lat, "sog": 0, **columns})

    def match(self, hulls, time=TIME, output="out.gpkg", **fields):
        with (self.folder / "ais.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, list(dict.fromkeys(key for row in self.rows for key in row)))
            writer.writeheader()
            writer.writerows(self.rows)
        shapes = shapely.transform([hull(*each) for each in hulls], lambda xy: moved(self.origin, xy @ (1, 1j)))
        (self.folder / "ships.geojson").unlink(missing_ok=True)
        ships = write_layer(self.folder / "ships.geojson", shapes, "EPSG:4326", **fields)
        job = MatchJob(str(ships), [str(self.folder / "ais.csv")], str(self.folder / output), time, overwrite=True)
        match_ais(job, lambda _: None)
        return [row.values for row in read_layer(self.folder / output)]


@pytest.fixture
def sea(tmp_path):
    return Sea(tmp_path)


def statuses(ships):
    return [ship["ais_status"] for ship in ships]


@given(st.floats(-180, 180), st.floats(-85, 85), st.complex_numbers(max_magnitude=5e4))
def test_a_step_leads_where_it_was_measured_to(lon, lat, step):
    start = np.array([lon, lat])
    assert steps(start, moved(start, step))[0] == pytest.approx(step, abs=1e-3)


@pytest.mark.parametrize("origin", [(10, 59), (179.99, -17)])
def test_vessels_are_put_where_they_were_at_the_time(origin, tmp_path):
    sea = Sea(tmp_path, origin)
    for age_s in (-100, 200):
        sea.hear(1, 8 * age_s, age_s, sog=8 / KNOT, cog=90, length=100)
    sea.hear(2, 2000 - 600j, -120, sog=5 / KNOT, cog=0)
    sea.hear(3, 4000 - 120j, 30, heading=0, a=270, b=30, c=20, d=20)
    sea.hear(4, -2000 - 6000j, -1200, sog=5 / KNOT, cog=0)  # too long ago to be sure of
    ships = sea.match([(0, 100, 90), (2000, 40, 0), (4000, 300, 0), (-2000, 40, 0), (-800, 100, 90)])
    assert [ship["mmsi"] for ship in ships] == [1, 2, 3, 4, None]
    assert statuses(ships) == ["matched"] * 3 + ["ambiguous", "unmatched"]
    assert max(ship["ais_offset_m"] for ship in ships[:3]) < 2
    assert (ships[0]["ais_heading_deg"], ships[2]["ais_length_m"]) == (pytest.approx(90, abs=0.2), 300)


def test_length_and_axis_outweigh_a_little_distance(sea):
    sea.hear(1, 0, length=200)
    sea.hear(2, 3000, heading=90)
    ships = sea.match([(10, 25, 0), (-20 + 50j, 195, 0), (3010, 50, 0), (2980, 50, 92)])
    assert [ship["mmsi"] for ship in ships] == [None, 1, None, 2]


def test_twins_are_ambiguous_and_only_one_gets_the_vessel(sea):
    sea.hear(1, 0, length=30)
    ships = sea.match([(-6, 30, 0), (6, 30, 0)])
    assert statuses(ships) == ["ambiguous"] * 2 and [ship["ais_candidates"] for ship in ships] == ["1"] * 2
    assert Counter(ship["mmsi"] for ship in ships) == {1: 1, None: 1}


def test_a_common_shift_is_removed(sea):
    places, shift = [0, 900, 2000j, -1500 + 300j, 2500 - 800j], 150 - 90j
    for mmsi, place in enumerate(places, 1):
        sea.hear(mmsi, place, length=30)
    ships = sea.match([*((place + shift, 30, 0) for place in places), (0, 30, 0)])
    assert [ship["mmsi"] for ship in ships] == [1, 2, 3, 4, 5, None] and ships[0]["ais_offset_m"] < 2


def test_a_false_length_is_flagged_but_a_cut_ship_is_not(sea):
    for mmsi, place in enumerate((0, 3000, 6000), 1):
        sea.hear(mmsi, place, length=100)
    ships = sea.match([(0, 105, 0), (3000, 50, 0), (6000, 50, 0)], truncated=["0", "0", "1"])
    assert statuses(ships) == ["matched"] * 3 and [ship["length_mismatch"] for ship in ships] == [0, 1, 0]


def test_no_ship_is_unmatched_where_or_when_nothing_was_heard(sea):
    sea.hear(1, 0)
    hulls = [(2000, 50, 0), (60_000, 50, 0)]
    assert statuses(sea.match(hulls)) == ["unmatched", "no_coverage"]
    assert statuses(sea.match(hulls, "2024-03-15T12:20:00Z")) == ["no_coverage"] * 2
    assert statuses(sea.match(hulls, "2023-03-15T12:00:00Z")) == ["no_coverage"] * 2
    for mmsi in range(2, 40):  # enough to tell that this is an extract, with an edge
        sea.hear(mmsi, -100 * mmsi)
    sea.hear(41, 900_000)  # a garbled position does not move that edge
    assert statuses(sea.match([(2000, 50, 0), (-2000 + 300j, 50, 0)])) == ["no_coverage", "unmatched"]
    for mmsi in range(2, 40):  # a feed that lasts half a minute
        sea.hear(mmsi, -100 * mmsi, 30)
    assert statuses(sea.match([(-2000 + 300j, 50, 0)])) == ["no_coverage"]


def test_each_ship_has_its_own_time_and_keeps_its_fields(sea):
    sea.hear(1, 0, name="=1+1")
    sea.hear(2, 0, 86400)
    fields = {"Acquired": [TIME, "2024-03-16T12:00:00Z", TIME], "MMSI": list("abc"), "status": ["", "", "rejected"]}
    ships = sea.match([(0, 50, 0)] * 3, None, **fields)
    assert [(ship["mmsi"], ship["input_MMSI"]) for ship in ships] == [(1, "a"), (2, "b"), (None, "c")]
    assert sea.match([(0, 50, 0)], output="out.csv")[0]["ais_name"] == "'=1+1"
    with pytest.raises(ShipDetectorError, match="Give the time"):
        sea.match([(0, 50, 0)], None)
    with pytest.raises(ShipDetectorError, match="different times"):
        sea.match([(0, 50, 0)] * 3, **fields)
    assert sea.match([(0, 50, 0)], ais_status=["mine"])[0]["input_ais_status"] == "mine"


def test_a_time_without_seconds_still_finds_a_fast_ship(sea):
    for age_s in range(-60, 120, 10):
        sea.hear(1, 8 * age_s, age_s, sog=8 / KNOT, cog=90, length=100)
    assert statuses(sea.match([(8 * 55, 100, 90)], "2024-03-15 12:00")) == ["matched"]


def test_a_result_is_matched_and_reported_from_the_command_line(harbour, tmp_path):
    ships = Outcome(harbour, tmp_path / "a.gpkg").ships
    longest = max(ships, key=lambda ship: ship.values["length_m"]).values
    (tmp_path / "ais.csv").write_text(
        f"mmsi,time,lon,lat,sog,name\n1,{TIME},{longest['lon']},{longest['lat']},0,<script>alert(1)</script>\n"
        f"2,{TIME},1.2161,59.9752,0,inside\n3,{TIME},1.25,59.9745,0,outside\n"
    )
    words = [tmp_path / "a.gpkg", "--ais", tmp_path / "ais.csv", "--time", TIME, "--output"]
    assert "the input itself" in command("match-ais", *words, tmp_path / "a.gpkg", "--overwrite").stderr
    run = command("match-ais", *words, tmp_path / "b.gpkg")
    assert run.returncode == 0, run.stderr
    matched = read_layer(tmp_path / "b.gpkg")
    assert all(old.shape == new.shape and old.values.items() <= new.values.items() for old, new in zip(ships, matched))
    assert Counter(statuses(row.values for row in matched)) == {"matched": 1, "unmatched": len(ships) - 1}
    assert [row.values["ais_name"] for row in read_layer(tmp_path / "b.gpkg", "ais_undetected")] == ["inside"]

    run = command("report", tmp_path / "b.gpkg", "--raster", harbour, "--output", tmp_path / "b.html")
    assert run.returncode == 0, run.stderr
    page = (tmp_path / "b.html").read_text()
    assert page.count("<img") == len(ships) and "0.13 km² searched" in page and "lim-yolo-n" in page
    assert "&lt;script&gt;" in page and "<script" not in page and "://" not in page
    assert "no pictures" in command("report", tmp_path / "a.gpkg", "--output", tmp_path / "a.html").stderr


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs real tracks")
def test_hulls_along_real_tracks(tmp_path):
    feed = SHARED / "ais" / "noaa_nyharbor_20200630.csv"
    tally = Counter(outcome(*each) for seed in range(100, 106) for each in simulate(feed, tmp_path, seed))
    assert tally["right"] >= 0.95 * tally.total(), tally
