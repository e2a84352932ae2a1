"""Scenes with exactly known ships, and a detector that finds them by their brightness."""

import math
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
import shapely
import torch
from osgeo import gdal, gdal_array, ogr

from ship_detector.engine import boxes as geometry
from ship_detector.engine.cards import ModelCard
from ship_detector.engine.detections import make_detections
from ship_detector.engine.gdal_session import close
from ship_detector.engine.georef import parse_crs
from ship_detector.engine.grid import Grid
from ship_detector.engine.pipeline import run_job
from ship_detector.engine.protocol import Failure, Job, Note, Settings
from ship_detector.engine.schema import read_rows
from ship_detector.training.batch import Batch
from ship_detector.training.scenes import Scene
from ship_detector.training.streaming import TileCache, WorkingScene

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not (SHARED / "ships").is_dir(), reason="needs real imagery in ../shared")
UTM = ("EPSG:32631", (500_000, 0.5, 0, 6_650_000, 0, -0.5))  # on the central meridian: grid north is true north


class BrightnessDetector:
    """Boxes each bright patch. Like a network it knows a range of lengths, and trusts a cut piece too much."""

    card = ModelCard("brightness", "none", ("ship",), 0.5, pixel_size_m=(0.1, 2))
    most_detections, stride_px, threads, gate, second_look = math.inf, 16, 2, None, None
    sha256, device, gpu_batch = "0" * 64, "CPU", 0

    def __init__(self, *_, window_px=512):
        self.window_px = window_px

    def detect(self, pixels, confidence):
        boxes, scores = [], []
        for outline in cv2.findContours((pixels[..., 0] > 130).astype(np.uint8), cv2.RETR_EXTERNAL, 1)[0]:
            (x, y), (length, width), degrees = cv2.minAreaRect(outline)
            at_edge = outline.min() == 0 or (outline[:, 0].max(0) + 1 == pixels.shape[1::-1]).any()
            if 4 < max(length, width) < 185:
                boxes.append([x + 0.5, y + 0.5, length + 0.5, width + 0.5, np.radians(degrees)])
                scores.append(0.9 if at_edge else 0.7)
        return make_detections(np.array(boxes), np.array(scores))

    def detect_in(self, pixels, patches, confidence):
        found = [self.detect(pixels[top:bottom, left:right], confidence) for left, top, right, bottom in patches]
        owners, found = np.repeat(range(len(found)), list(map(len, found))), np.concatenate(found)
        found["box"][:, :2] += np.array(patches)[owners, :2]
        return found, owners


class ArraySource:
    path, identity, kind, rendering = "array", "array", "3 x Byte", "as it is"

    def __init__(self, pixels, striped=False):
        self.pixels, self.striped, self.reads = pixels, striped, []

    def read(self, window):
        self.reads.append(window)
        return self.pixels[window.top : window.bottom, window.left : window.right]

    def prepare_random_reads(self, scratch):
        pass


def scene_of(ships, pixels=None, **options):
    ships = np.array(ships, float).reshape(-1, 5)
    pixels = paint(ships) if pixels is None else pixels
    options = {"difficult": np.zeros(len(ships), bool), "classes": np.full(len(ships), ""), **options}
    return Scene("scene", ArraySource(pixels), Grid(*pixels.shape[1::-1]), ships, **options)


def working(scene, scale=1, classes=("ship",), room=1e8):
    return WorkingScene(scene, scale, classes, TileCache(room))


def scene_point(crop, x, y):
    """Where a mistake at this point of the crop would be replayed."""
    one = torch.ones(1, 1)
    ((_, *point, _, _, _),) = Batch.of([crop]).worst_spots(one.new_tensor([[x, y]]), one, one, 0)
    return np.array(point)


def on_map(shape, place=UTM):
    left, width, _, top, _, height = place[1]
    return shapely.transform(shape, lambda points: points * (width, height) + (left, top))


def write_layer(path, shapes, crs=UTM[0], name="labels", **columns):
    """Shapes are shapely's or WKT, in map coordinates. A GeoPackage that exists gains a layer."""
    driver = {".gpkg": "GPKG", ".geojson": "GeoJSON", ".shp": "ESRI Shapefile"}[path.suffix]
    if path.exists():
        dataset = gdal.OpenEx(str(path), gdal.OF_VECTOR | gdal.OF_UPDATE)
    else:
        dataset = gdal.GetDriverByName(driver).Create(str(path), 0, 0, 0, gdal.GDT_Unknown)
    layer = dataset.CreateLayer(name, parse_crs(crs) if crs else None, ogr.wkbUnknown)
    for field, values in columns.items():
        layer.CreateField(ogr.FieldDefn(field, ogr.OFTReal if isinstance(values[0], float) else ogr.OFTString))
    for index, shape in enumerate(shapes):
        feature = ogr.Feature(layer.GetLayerDefn())
        if shape is not None:
            feature.SetGeometry(ogr.CreateGeometryFromWkt(getattr(shape, "wkt", shape)))
        for field, values in columns.items():
            feature.SetField(field, values[index])
        layer.CreateFeature(feature)
    close(dataset)
    return path


def paint(boxes, size=(900, 700)):
    pixels = np.full((size[1], size[0], 3), 30, np.uint8)
    for outline in geometry.corners(np.array(boxes, float).reshape(-1, 5) - (0.5, 0.5, 1, 1, 0)):
        cv2.fillConvexPoly(pixels, (outline * 16).round().astype(np.int32), (230, 230, 230), shift=4)
    return pixels


def write_raster(path, pixels, place=UTM, options=(), nodata=None, names=()):
    bands = np.atleast_3d(pixels).transpose(2, 0, 1)
    kind = gdal_array.NumericTypeCodeToGDALTypeCode(bands.dtype)
    dataset = gdal.GetDriverByName("GTiff").Create(str(path), *bands.shape[::-1], kind, list(options))
    dataset.WriteArray(bands)
    if place:
        dataset.SetProjection(place[0])
        dataset.SetGeoTransform(place[1])
    if nodata is not None:
        dataset.GetRasterBand(1).SetNoDataValue(nodata)
    for number, name in enumerate(names, 1):
        dataset.GetRasterBand(number).SetDescription(name)
    return path


def read_layer(path, name="ships"):
    dataset = gdal.OpenEx(str(path), gdal.OF_VECTOR)
    return list(read_rows(dataset.GetLayerByName(name) or dataset.GetLayer(0)))


def layer_metadata(path, name=0):
    dataset = gdal.OpenEx(str(path), gdal.OF_VECTOR)
    return dataset.GetLayer(name).GetMetadata()


class Outcome:
    def __init__(self, rasters, output, resume=False, overwrite=False, update=False, summary=None, **settings):
        rasters = rasters if isinstance(rasters, list) else [rasters]
        self.output, events = output, []
        job = Job(list(map(str, rasters)), str(output), Settings(**settings), "cpu", resume, overwrite, update, summary)
        self.ok = run_job(job, events.append)
        self.errors = "\n".join(event.text for event in events if isinstance(event, Failure))
        self.warnings = "\n".join(event.text for event in events if isinstance(event, Note) and event.warning)
        self.log = "\n".join(map(str, events))

    @property
    def ships(self):
        assert self.ok, self.errors
        return read_layer(self.output)


def command(*words, module="engine", **options):
    words = [sys.executable, "-m", module, *map(str, words)]
    return subprocess.run(words, cwd=ROOT, capture_output=True, text=True, timeout=300, **options)


def assert_same_ships(first, second):
    """To a millimetre, since the networks round a little differently in batches of another size."""
    assert len(first) == len(second)
    for one, other in zip(first, second):
        assert one.shape.equals_exact(other.shape, 1e-3)
        assert one.values == {
            name: pytest.approx(value, rel=1e-5) if isinstance(value, float) else value
            for name, value in other.values.items()
        }


def share_in_common(first, second, within_m=3):
    """Of the larger of two results, the share with a twin of like length in the other."""

    def places(rows):
        lon, lat = np.array([[row.values["lon"], row.values["lat"]] for row in rows]).T
        return shapely.points(lon % 360 * 111_320 * np.cos(np.radians(first[0].values["lat"])), lat * 111_320)

    pairs = shapely.STRtree(places(second)).query(places(first), "dwithin", within_m).T
    alike = {a for a, b in pairs if abs(first[a].values["length_m"] / second[b].values["length_m"] - 1) < 0.2}
    return len(alike) / max(len(first), len(second))


def constant_model(path, output, names=("ship",), size=256, **metadata):
    """An ONNX file, laid out as Ultralytics exports them, that gives `output` for any picture."""
    values = onnx.numpy_helper.from_array(np.asarray(output, np.float32))
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("Constant", [], ["output0"], value=values)],
        "constant",
        [onnx.helper.make_tensor_value_info("images", onnx.TensorProto.FLOAT, [1, 3, size, size])],
        [onnx.helper.make_tensor_value_info("output0", onnx.TensorProto.FLOAT, values.dims)],
    )
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)], ir_version=8)
    onnx.helper.set_model_props(model, {"task": "obb", "names": str(dict(enumerate(names))), **metadata})
    onnx.save(model, path)
    return str(path)
