"""Us against SAHI, alternately, as whole processes with default settings; then what else bounds a search's time."""

from __future__ import annotations

import argparse
import shutil
import signal
import sys
import time
from pathlib import Path

import numpy as np
import shapely
from osgeo import gdal

from ship_detector.engine.boxes import Array, from_corners
from ship_detector.engine.detections import make_detections
from ship_detector.engine.gdal_session import configure_gdal
from ship_detector.engine.merge import fuse, settle
from ship_detector.engine.metrics import Comparison, Ranking
from ship_detector.engine.schema import read_rows

from .commands import ROOT, Cost, cost, detect, run_module, start

PEER = Path(__file__).with_name("sahi_search.py")
DECODE = """import sys; from osgeo import gdal
gdal.SetCacheMax(2**25); d = gdal.Open(sys.argv[1], 0); w, h = d.RasterXSize, d.RasterYSize
for top in range(0, h, 256): d.ReadRaster(0, top, w, min(256, h - top))"""
MERGED_BOXES = 50_000


def our_boxes(scene: Path) -> Array:
    result, (left, size_m, _, top, *_) = gdal.OpenEx(scene.with_suffix(".gpkg")), gdal.Open(scene).GetGeoTransform()
    rows = list(read_rows(result.GetLayerByName("ships")))
    points = (shapely.get_coordinates([row.shape for row in rows]) - (left, top)) / (size_m, -size_m)
    return np.column_stack([points.reshape(-1, 10)[:, :8], [row.values["confidence"] for row in rows]])


def accuracy(scene: Path, found: Array) -> str:
    truth = np.load(scene.with_suffix(".npy"))
    if not len(truth):
        return ""
    boxes, ships = (from_corners(each[:, :8].reshape(-1, 4, 2)) for each in (found, truth))
    names, true_names = (np.full(len(each), "") for each in (found, truth))
    scores = Ranking([Comparison(boxes, found[:, 8], names, ships, truth[:, 8] > 0, true_names)]).score(0)
    return f"{scores.precision or 0:.2f} / {scores.recall or 0:.2f}"


def middle(costs: list[Cost]) -> Cost:
    return sorted(costs)[len(costs) // 2]


def compare(scene: Path, rounds: int, peer_path: str | None) -> Cost:
    ours, theirs, output = [], [], scene.with_name("peer.npy")
    for _ in range(rounds):
        if peer_path:
            words: list[str | Path] = [sys.executable, PEER, scene.with_name("peer.onnx"), scene, output]
            theirs.append(cost(words, PYTHONPATH=peer_path))
        ours.append(cost(detect(scene)))
    us, floor = middle(ours), cost([sys.executable, "-c", DECODE, scene]).seconds
    cells = [
        f"{us.seconds:.2f}",
        f"{us.megabytes:.0f}",
        accuracy(scene, our_boxes(scene)),
        f"{us.seconds / floor:.1f}x",
    ]
    if theirs:
        peer = middle(theirs)
        cells += [f"{peer.seconds:.1f}", f"{peer.megabytes:.0f}", accuracy(scene, np.load(output))]
        cells += [f"{peer.seconds / us.seconds:.1f}x"]
    print("|", " | ".join([scene.stem, *cells]), "|", flush=True)
    return us


def through_processing(scene: Path) -> Cost:
    (settings := scene.parent / "profiles" / "default" / "QGIS").mkdir(parents=True, exist_ok=True)
    shutil.copy(ROOT / "resources" / "profile.ini", settings / "QGIS3.ini")
    (output := scene.with_name("processing.gpkg")).unlink(missing_ok=True)
    words = ["qgis_process", "run", "shipdetector:detect", "--", f"INPUT={scene}", f"OUTPUT={output}"]
    return cost(words, QT_QPA_PLATFORM="offscreen", QGIS_CUSTOM_CONFIG_PATH=str(scene.parent))


def seconds_to_stop(scene: Path, after_seconds: float) -> float:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would pass on "ignore"
    process = start(detect(scene))
    time.sleep(after_seconds)
    asked = time.perf_counter()
    process.send_signal(signal.SIGINT)
    process.wait()
    seconds = time.perf_counter() - asked
    shutil.rmtree(scene.with_suffix(".gpkg.incomplete"), ignore_errors=True)
    return seconds


def seconds_to_merge(scene: Path) -> float:
    """Eight disturbed sightings of each of the scene's ships."""
    rng, ships = np.random.default_rng(0), from_corners(np.load(scene.with_suffix(".npy"))[:, :8].reshape(-1, 4, 2))
    boxes = np.repeat(ships, 8, 0)[:MERGED_BOXES] + rng.normal(0, (1, 1, 0.3, 0.2, 0.03), (MERGED_BOXES, 5))
    found, started = make_detections(boxes, rng.uniform(0.2, 1, MERGED_BOXES)), time.perf_counter()
    settle(fuse(found))
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peer", description=__doc__)
    parser.add_argument("dataset", help="a DOTA folder, whose validation images make the scenes")
    parser.add_argument("weights", help="the peer's Ultralytics .pt file, which is unpickled: it must be your own")
    parser.add_argument("--work", type=Path, default=ROOT / ".dev" / "bench", help="for 3 GB of scenes")
    parser.add_argument("--sahi", default=str(ROOT / ".dev" / "peer"), help="the folder that SAHI is installed in")
    parser.add_argument("--rounds", type=int, default=3, help="on the smaller scenes; the middle one counts")
    parser.add_argument("--no-large-peer", action="store_true", help="spare the peer the scenes of ten times the size")
    given = parser.parse_args()
    configure_gdal()
    work = given.work.resolve()
    if not (work / "nodata.tif").exists():
        run_module("benchmarks.scenes", given.dataset, work)
    if not (work / "peer.onnx").exists():
        cost([sys.executable, PEER, Path(given.weights).resolve(), work])

    print("| Scene | Seconds | MB | Precision / recall | Over decoding | Peer: seconds | MB | P / R | Speed-up |")
    print("|---" * 9 + "|")
    plan = {"port-1": (5, None), "sea-1": (5, None), "nodata": (given.rounds, None)}
    plan |= dict.fromkeys(("port", "sea"), (given.rounds, given.sahi))
    plan |= {f"{name}-x10": (1, None if given.no_large_peer else given.sahi) for name in ("port", "sea")}
    costs = {name: compare(work / f"{name}.tif", *how) for name, how in plan.items()}
    for name in ("port", "sea"):
        growth = np.divide(costs[f"{name}-x10"], costs[name])
        print(f"Ten times the {name}: {growth[0]:.1f}x the time, {growth[1]:.2f}x the memory")
    for name in ("port-1", "port-x10"):
        ratio = through_processing(work / f"{name}.tif").seconds / costs[name].seconds
        print(f"qgis_process on {name}, QGIS's start included: {ratio:.2f}x the command line")
    print(f"Slowest of three stops: {max(seconds_to_stop(work / 'port.tif', after) for after in (1, 1.7, 2.4)):.2f} s")
    print(f"Merging {MERGED_BOXES:,} boxes: {seconds_to_merge(work / 'port-x10.tif'):.2f} s")


if __name__ == "__main__":
    main()
