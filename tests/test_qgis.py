"""The plugin in real QGIS, started away from the checkout."""

import io
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, urlsplit

import pytest
from osgeo import gdal
from PIL import Image

from desktop.launch import qgis_environment, run_scenario
from support import Outcome, assert_same_ships, read_layer, share_in_common

HALF_WORLD_M = 20037508.342789244
EXTENT = "400000,400440,6649696,6650000 [EPSG:32631]"


@pytest.fixture
def environment(tmp_path):
    return qgis_environment(tmp_path)


@pytest.fixture
def process(environment, tmp_path):
    def run(algorithm="detect", **values):
        words = ["qgis_process", "run", f"shipdetector:{algorithm}", "--", *(f"{k}={v}" for k, v in values.items())]
        return subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=200)

    return run


@pytest.fixture(scope="module")
def expected(harbour, tmp_path_factory):
    return Outcome(harbour, tmp_path_factory.mktemp("expected") / "a.gpkg").ships


def test_processing_gives_what_the_command_line_gives(process, harbour, expected, tmp_path):
    run = process(INPUT=harbour, OUTPUT="a.gpkg")
    assert run.returncode == 0, run.stderr
    assert read_layer(tmp_path / "a.gpkg") == expected
    again = process(INPUT=harbour, OUTPUT="a.gpkg")
    assert again.returncode and "already exists" in again.stderr and "Traceback" not in again.stderr


def test_a_memory_output_becomes_a_temporary_file(process, harbour, tmp_path):
    run = process(INPUT=harbour, OUTPUT="memory:")
    assert run.returncode == 0 and run.stdout.strip().endswith("ships.gpkg") and not list(tmp_path.glob("memory*"))


def test_processing_passes_its_options_on(process, harbour, tmp_path):
    (tmp_path / "west.geojson").write_text(
        '{"type": "Polygon", "coordinates": [[[1, 59], [1.2105, 59], [1.2105, 61], [1, 61], [1, 59]]]}'
    )
    options = {"CONFIDENCE": 0.3, "BANDS": "3,2,1", "MIN_LENGTH": 14, "DEVICE": "cpu", "SCALES": "1"}
    run = process(INPUT=harbour, OUTPUT="a.shp", AOI="west.geojson", **options)
    assert run.returncode == 0, run.stderr
    settings = {"confidence": 0.3, "bands": (3, 2, 1), "min_length_m": 14, "scales": [1]}
    direct = Outcome(harbour, tmp_path / "b.gpkg", aoi=str(tmp_path / "west.geojson"), **settings).ships
    assert share_in_common(direct, read_layer(tmp_path / "a.shp")) == 1
    assert len(direct) < len(Outcome(harbour, tmp_path / "c.gpkg", **settings).ships)


def test_the_desktop_from_toolbar_to_unload(expected, tmp_path):
    assert_same_ships(read_layer(run_scenario("whole_loop.py", tmp_path)["toolbar"]), expected)


def test_a_folder_becomes_one_layer_and_a_summary(process, harbour, expected, tmp_path):
    (tmp_path / "archive" / "June").mkdir(parents=True)
    for name in ("a.TIF", "June/b.tif"):
        shutil.copy(harbour, tmp_path / "archive" / name)
    for name in ("broken.tif", "notes.txt"):
        (tmp_path / "archive" / name).write_text("not an image")
    run = process("batch", INPUT=harbour, FOLDER="archive", OUTPUT="all.gpkg", SUMMARY="scenes.csv")
    assert run.returncode == 0 and "FAILED:\t1" in run.stdout, run.stderr
    assert len(read_layer(tmp_path / "all.gpkg")) == 3 * len(expected)
    counts = {row.values["source"]: row.values["ships"] for row in read_layer(tmp_path / "scenes.csv")}
    assert counts == {**dict.fromkeys(["harbour.tif", "a.TIF", "b.tif"], str(len(expected))), "broken.tif": ""}


WMS = """<WMS_Capabilities version="1.3.0" xmlns:xlink="http://www.w3.org/1999/xlink"><Capability><Request><GetMap>
<Format>image/png</Format><DCPType><HTTP><Get><OnlineResource xlink:href="{address}/wms?"/></Get></HTTP></DCPType>
</GetMap></Request><Layer><Name>harbour</Name><Title>harbour</Title><CRS>EPSG:3857</CRS>
<BoundingBox CRS="EPSG:3857" minx="0" miny="8000000" maxx="500000" maxy="9000000"/></Layer></Capability>
</WMS_Capabilities>"""
WMTS = """<Capabilities xmlns="http://www.opengis.net/wmts/1.0" xmlns:ows="http://www.opengis.net/ows/1.1"><Contents>
<Layer><ows:Identifier>harbour</ows:Identifier><Format>image/png</Format>
<ows:WGS84BoundingBox><ows:LowerCorner>1 59</ows:LowerCorner><ows:UpperCorner>2 61</ows:UpperCorner>
</ows:WGS84BoundingBox><Style isDefault="true"><ows:Identifier>default</ows:Identifier></Style>
<TileMatrixSetLink><TileMatrixSet>web</TileMatrixSet></TileMatrixSetLink>
<ResourceURL format="image/png" resourceType="tile" template="{address}/tiles/{{TileMatrix}}/{{TileCol}}/{{TileRow}}"/>
</Layer><TileMatrixSet><ows:Identifier>web</ows:Identifier><ows:SupportedCRS>EPSG:3857</ows:SupportedCRS>
<TileMatrix><ows:Identifier>18</ows:Identifier><ScaleDenominator>2132.729583849784</ScaleDenominator>
<TopLeftCorner>-20037508.342789244 20037508.342789244</TopLeftCorner><TileWidth>256</TileWidth>
<TileHeight>256</TileHeight><MatrixWidth>262144</MatrixWidth><MatrixHeight>262144</MatrixHeight></TileMatrix>
</TileMatrixSet></Contents></Capabilities>"""


class MapHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        query = {key.upper(): value for key, value in parse_qsl(url.query)}
        if url.path.startswith("/tiles/"):
            zoom, column, row = map(int, url.path.split("/")[2:])
            if column % 2 and self.server.failing:  # with a page, even as a success
                return self.send_error(self.server.failing)
            side = 2 * HALF_WORLD_M / 2**zoom
            left, top = column * side - HALF_WORLD_M, HALF_WORLD_M - row * side
            body = self.render((left, top - side, left + side, top), 256, 256)
        elif "BBOX" in query:
            body = self.render(list(map(float, query["BBOX"].split(","))), int(query["WIDTH"]), int(query["HEIGHT"]))
        else:
            body = (WMS if url.path == "/wms" else WMTS).format(address=self.server.address).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/xml" if body.startswith(b"<") else "image/png")
        self.end_headers()
        self.wfile.write(body)

    def render(self, bounds, width, height):
        options = {"outputBounds": bounds, "width": width, "height": height, "resampleAlg": "cubic"}
        tile = gdal.Warp("", self.server.raster, format="MEM", dstSRS="EPSG:3857", **options)
        content = io.BytesIO()
        Image.fromarray(tile.ReadAsArray().transpose(1, 2, 0)).save(content, "PNG")
        return content.getvalue()

    def log_message(self, *_):
        pass


@pytest.fixture
def server(harbour):
    with ThreadingHTTPServer(("127.0.0.1", 0), MapHandler) as server:
        server.raster, server.failing, server.address = str(harbour), None, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def web_layer(kind, server):
    service = "crs=EPSG:3857&format=image/png&layers=harbour"
    return {
        "xyz": f"wms://type=xyz&zmin=0&zmax=19&url={server.address}{quote('/tiles/{z}/{x}/{y}')}",
        "wms": f"wms://{service}&styles=&url={server.address}/wms",
        "wmts": f"wms://{service}&styles=default&tileMatrixSet=web&url={server.address}/WMTSCapabilities.xml",
    }[kind]


@pytest.mark.parametrize("kind", ["xyz", "wms", "wmts"])
def test_web_layers(kind, server, process, expected, tmp_path):
    run = process(INPUT=web_layer(kind, server), EXTENT=EXTENT, RESOLUTION=0.35, OUTPUT="a.gpkg")
    assert run.returncode == 0, run.stdout + run.stderr
    assert share_in_common(expected, read_layer(tmp_path / "a.gpkg")) >= 0.9
    if kind == "xyz":
        again = process(INPUT=web_layer(kind, server), EXTENT=EXTENT, RESOLUTION=0.35, OUTPUT="a.gpkg", RESUME=True)
        assert "already finished" in again.stdout


@pytest.mark.parametrize("fault", ["down", "failing", "over quota", "no extent"])
def test_a_web_layer_that_was_not_searched_is_an_error(fault, server, process, tmp_path):
    server.failing = 200 if fault == "over quota" else 503
    if fault == "down":
        server.shutdown()
        server.server_close()
    run = process(
        INPUT=web_layer("xyz", server), OUTPUT="a.gpkg", **({} if fault == "no extent" else {"EXTENT": EXTENT})
    )
    assert run.returncode and ("Give an extent" if fault == "no extent" else "sent no imagery") in run.stderr
    assert not (tmp_path / "a.gpkg").exists()


def test_tiles_that_do_not_exist_are_left_out_of_the_footprint(server, process, tmp_path):
    server.failing = 404
    run = process(INPUT=web_layer("xyz", server), EXTENT=EXTENT, OUTPUT="a.gpkg")
    assert run.returncode == 0 and "That part is not searched" in run.stdout
    assert len(read_layer(tmp_path / "a.gpkg", "ships_searched")[0].shape.geoms) > 1


def test_processing_tunes_scores_and_analyses(process, harbour, harbour_labels, tmp_path):
    def results(algorithm, **values):
        run = process(algorithm, INPUT=harbour, LABELS=harbour_labels, **values)
        assert run.returncode == 0, run.stderr
        return dict(line.split(":\t") for line in run.stdout.partition("Results")[2].splitlines() if ":\t" in line)

    tuned = results("finetune", MINUTES=0.02, OUTPUT="mine")
    assert float(tuned["AP50_BEFORE"]) > 0.9 and (tmp_path / "mine" / "report.html").exists()
    scored = results("evaluate", MODEL="mine", OUTPUT="scores.html")
    assert float(scored["AP50"]) > 0.9 and "False alarms" in (tmp_path / "scores.html").read_text()
    assert results("scales", OUTPUT="scales.html")["SHIPS"] == scored["SHIPS"]
    assert "data:image/png" in (tmp_path / "scales.html").read_text()
