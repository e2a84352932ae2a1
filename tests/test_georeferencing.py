import json

import numpy as np
import pytest
import shapely
from osgeo import gdal
from PIL import Image

from ship_detector.engine.georef import parse_crs
from ship_detector.training.synthetic import draw_harbour
from support import UTM, Outcome, layer_metadata, paint, read_layer, share_in_common, write_raster

SHIP = [450, 350, 400, 60, np.radians(-30)]  # 200 x 30 m, with its axis 60 degrees from north


def warped(crs, **options):
    def make(path, source):
        gdal.Warp(str(path), str(source), dstSRS=crs, resampleAlg="cubic", **options)

    return make


def affine(matrix):
    """The same ground on a grid whose steps are `matrix` times the original's."""

    def make(path, source):
        steps = np.array(matrix) * 0.5
        origin = np.array([500_225, 6_649_825]) - steps @ (800, 800)
        transform = (origin[0], *steps[0], origin[1], *steps[1])
        write_raster(path, np.zeros((1600, 1600, 3), np.uint8), (UTM[0], transform))
        gdal.Warp(gdal.Open(str(path), gdal.GA_Update), str(source), resampleAlg="cubic")

    return make


def in_degrees(path, source):
    warped("EPSG:4326", xRes=6e-6, yRes=6e-6)(path, source)


def stripped(describe):
    """The raster in degrees, with its geotransform said another way."""

    def make(path, source):
        in_degrees(path.with_name("degrees.tif"), source)
        degrees = gdal.Open(str(path.with_name("degrees.tif")))
        write_raster(path, degrees.ReadAsArray().transpose(1, 2, 0), place=None)
        describe(gdal.Open(str(path), gdal.GA_Update), degrees.GetGeoTransform())

    return make


def as_gcps(dataset, transform):
    pixels = [(0, 0), (900, 0), (0, 700), (900, 700)]
    dataset.SetGCPs([gdal.GCP(*gdal.ApplyGeoTransform(transform, *p), 0, *p) for p in pixels], parse_crs("EPSG:4326"))


def as_rpcs(dataset, transform):
    def terms(index):
        return " ".join("1" if term == index else "0" for term in range(20))

    rpc = {"LONG_OFF": transform[0], "LAT_OFF": transform[3], "LONG_SCALE": 0.01, "LAT_SCALE": 0.01}
    rpc |= {"SAMP_OFF": -0.5, "LINE_OFF": -0.5, "SAMP_SCALE": 0.01 / transform[1], "LINE_SCALE": 0.01 / transform[5]}
    rpc |= {"HEIGHT_OFF": 0, "HEIGHT_SCALE": 100, "SAMP_NUM_COEFF": terms(1), "LINE_NUM_COEFF": terms(2)}
    rpc |= {"SAMP_DEN_COEFF": terms(0), "LINE_DEN_COEFF": terms(0)}
    dataset.SetMetadata({key: str(value) for key, value in rpc.items()}, "RPC")


FORMS = {
    "degrees": in_degrees,
    "web mercator": warped("EPSG:3857"),
    "feet": warped("+proj=utm +zone=31 +datum=WGS84 +units=us-ft"),
    "far from its meridian": warped("EPSG:32633"),
    "rotated": affine([[0.8, 0.6], [0.6, -0.8]]),
    "south-up": affine([[1, 0], [0, 1]]),
    "sheared": affine([[1, 0.3], [0, -1]]),
    "gcps": stripped(as_gcps),
    "rpcs": stripped(as_rpcs),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_ship_measures_the_same_in_any_form(form, tmp_path, exact_detector):
    FORMS[form](tmp_path / "a.tif", write_raster(tmp_path / "utm.tif", paint([SHIP])))
    (ship,) = Outcome(tmp_path / "a.tif", tmp_path / "a.gpkg").ships
    assert [ship.values["length_m"], ship.values["width_m"]] == pytest.approx([200, 30], abs=2.5)
    assert ship.values["axis_deg"] == pytest.approx(60, abs=0.6)
    assert [ship.values["lon"], ship.values["lat"]] == pytest.approx([3.004032, 59.985759], abs=2e-5)
    assert read_layer(tmp_path / "a.gpkg", "ships_searched")[0].shape.contains(ship.shape)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    path = write_raster(tmp_path_factory.mktemp("utm") / "utm.tif", draw_harbour()[0][:560, :520])
    return path, Outcome(path, path.with_suffix(".gpkg")).ships


@pytest.mark.parametrize("form", FORMS)
def test_the_network_finds_the_same_ships_in_any_form(form, reference, tmp_path):
    FORMS[form](tmp_path / "a.tif", reference[0])
    assert share_in_common(reference[1], Outcome(tmp_path / "a.tif", tmp_path / "a.gpkg").ships) >= 0.9


def write_polygons(path, *shapes):
    features = [{"type": "Feature", "properties": {}, "geometry": shape.__geo_interface__} for shape in shapes]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return str(path)


@pytest.mark.parametrize(
    "place",
    [
        ("EPSG:4326", (180 - 450 * 4.49e-6, 4.49e-6, 0, 0.001, 0, -4.52e-6)),
        ("EPSG:32660", (833_978.6 - 225, 0.5, 0, 110, 0, -0.5)),
    ],
)
def test_the_antimeridian(place, tmp_path, exact_detector):
    path = write_raster(tmp_path / "a.tif", paint([SHIP, [800, 600, 40, 12, 0], [100, 100, 40, 12, 0]]), place)
    ships = sorted(Outcome(path, tmp_path / "a.gpkg").ships, key=lambda ship: ship.shape.centroid.x)
    assert [ship.values["length_m"] for ship in ships] == pytest.approx([20, 200, 20], abs=2.5)
    assert [ships[0].values["lon"], ships[2].values["lon"]] == pytest.approx([179.998, -179.998], abs=0.001)
    east = write_polygons(tmp_path / "east.geojson", shapely.box(-179.9995, -1, -179, 1))
    assert [ship.values["lon"] < 0 for ship in Outcome(path, tmp_path / "b.gpkg", aoi=east).ships] == [True]
    across = {"extent": (179.9995, -1, -179, 1), "extent_crs": "EPSG:4326"}
    assert len(Outcome(path, tmp_path / "c.gpkg", **across).ships) == 2


def test_no_georeferencing(tmp_path, exact_detector):
    path = write_raster(tmp_path / "a.tif", paint([SHIP]), place=None)
    (ship,) = Outcome(path, tmp_path / "a.gpkg").ships
    result = gdal.OpenEx(str(tmp_path / "a.gpkg"))
    crs = result.GetLayer(0).GetSpatialRef()
    assert crs is None or crs.IsLocal()  # QGIS would try to transform any other
    assert ship.shape.centroid.coords[0] == pytest.approx((450, -350), abs=2)
    assert [ship.values[key] for key in ("length_m", "width_m", "lon", "lat")] == [None] * 4
    assert [ship.values["length_px"], ship.values["axis_deg"]] == pytest.approx([400, 60], rel=0.02)
    (ship,) = Outcome(path, tmp_path / "b.gpkg", pixel_size_m=0.5).ships
    assert ship.values["length_m"] == pytest.approx(200, abs=2.5)
    assert "Give the pixel size" in Outcome(path, tmp_path / "c.gpkg", min_length_m=5).errors


def test_coordinates_that_do_not_fit_the_crs(tmp_path, exact_detector):
    path = write_raster(tmp_path / "a.tif", paint([]), ("EPSG:4326", UTM[1]))
    assert "do not fit its CRS" in Outcome(path, tmp_path / "a.gpkg").errors


@pytest.fixture
def coast(tmp_path):
    """Boats 150 m inland, at the quay and offshore. The shore runs north at x = 500,200, longitude 3.003585."""
    boats = [[100, 300, 40, 12, 0], [388, 300, 60, 16, np.pi / 2], [700, 300, 100, 20, 0]]
    return write_raster(tmp_path / "coast.tif", paint(boats))


def lengths(outcome):
    return sorted(round(ship.values["length_m"], -1) for ship in outcome.ships)


def test_land_removes_what_is_inland_and_spares_the_quay(coast, tmp_path, exact_detector):
    # Two polygons that meet under the inland boat, and reach where UTM cannot.
    halves = shapely.box(-170, -80, 3.0009, 85), shapely.box(3.0009, -80, 3.003585, 85)
    land = write_polygons(tmp_path / "land.geojson", *halves)
    assert lengths(Outcome(coast, tmp_path / "a.gpkg", land=land)) == [30, 50]


def test_areas_and_lengths_filter(coast, tmp_path, exact_detector):
    bow_tie = shapely.Polygon([(3.005, 59.9), (3.1, 60.1), (3.1, 59.9), (3.005, 60.1)])
    aoi = write_polygons(tmp_path / "aoi.geojson", bow_tie)
    assert lengths(Outcome(coast, tmp_path / "a.gpkg", aoi=aoi)) == [50]
    assert read_layer(tmp_path / "a.gpkg", "ships_searched")[0].shape.bounds[0] == pytest.approx(500_279, abs=1)
    assert lengths(Outcome(coast, tmp_path / "b.gpkg", extent=(500_000, 6_649_000, 500_100, 6_650_000))) == [20]
    assert lengths(Outcome(coast, tmp_path / "c.gpkg", min_length_m=25, max_length_m=40)) == [30]
    assert json.loads(layer_metadata(tmp_path / "c.gpkg")["settings"]) == {"min_length_m": 25, "max_length_m": 40}


def test_an_unusable_area_is_an_error(coast, tmp_path, exact_detector):
    elsewhere = write_polygons(tmp_path / "far.geojson", shapely.box(10, 10, 11, 11))
    points = write_polygons(tmp_path / "points.geojson", shapely.Point(3, 60))
    for aoi, message in ((elsewhere, "does not overlap"), (points, "no polygons"), ("absent.shp", "Cannot read")):
        assert message in Outcome(coast, tmp_path / "a.gpkg", aoi=aoi).errors
    assert not (tmp_path / "a.gpkg").exists()


def test_a_world_file_with_and_without_a_prj(tmp_path, exact_detector):
    Image.fromarray(paint([SHIP])).save(tmp_path / "a.png")
    (tmp_path / "a.pgw").write_text("0.5\n0\n0\n-0.5\n500000.25\n6649999.75\n")
    assert "no CRS" in Outcome(tmp_path / "a.png", tmp_path / "a.gpkg").warnings
    (tmp_path / "a.prj").write_text(parse_crs(UTM[0]).ExportToWkt(["FORMAT=WKT1_ESRI"]))
    assert lengths(Outcome(tmp_path / "a.png", tmp_path / "a.shp")) == [200]


def test_a_local_extent_on_a_world_wide_mosaic(coast, tmp_path, exact_detector):
    warped("EPSG:3857")(tmp_path / "port.tif", coast)
    gdal.BuildVRT(str(tmp_path / "world.vrt"), [str(tmp_path / "port.tif")], outputBounds=(-2e7, -2e7, 2e7, 2e7))
    area = {"extent": (500_000, 6_649_650, 500_450, 6_650_000), "extent_crs": UTM[0]}
    assert lengths(Outcome(tmp_path / "world.vrt", tmp_path / "a.gpkg", **area)) == [20, 30, 50]


def test_broken_rings_in_an_area_are_passed_over(coast, tmp_path, exact_detector):
    rings = [[[3, 60]], [[3.005, 59.9], [3.1, 59.9], [3.1, 60.1], [3.005, 60.1], [3.005, 59.9]]]
    features = [{"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [ring]}} for ring in rings]
    (tmp_path / "a.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    assert lengths(Outcome(coast, tmp_path / "a.gpkg", aoi=str(tmp_path / "a.geojson"))) == [50]
