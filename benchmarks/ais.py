"""Time and memory to match a busy port with a day of AIS, and to write its report."""

from __future__ import annotations

import argparse
import sys
import tempfile
import time
import zipfile
from pathlib import Path

from .commands import cost, detect

HEADER = "MMSI,BaseDateTime,LAT,LON,SOG,COG,Heading,VesselName,IMO,CallSign,VesselType,Status,Length,Width,Draft\n"
ROW_BYTES = 107


def write_day(path: Path, megabytes: float) -> None:
    """Vessels that report every two minutes. One in ten is near the synthetic harbour, so its rows are all read."""
    vessels = round(megabytes * 1e6 / ROW_BYTES / 720)
    places = [(59.9 + n * 0.618 % 1 / 8, 1.1 + n * 0.755 % 1 / 4 + n % 10) for n in range(vessels)]
    rests = [
        f"{lat:.5f},{lon:.5f},0.0,360.0,511.0,VESSEL {n:05},IMO9203588,WDI9818,37,5,14,4,1.5"
        for n, (lat, lon) in enumerate(places)
    ]
    with path.open("w") as file:
        file.write(HEADER)
        for second in range(86400):
            clock = f"{second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}"
            file.writelines(
                f"{257_000_000 + n},2024-03-15T{clock},{rests[n]}\n" for n in range(second % 120, vessels, 120)
            )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ais", description=__doc__)
    parser.add_argument("--megabytes", type=float, default=2000)
    megabytes = parser.parse_args().megabytes
    with tempfile.TemporaryDirectory() as name:
        folder, engine = Path(name), [sys.executable, "-m", "engine"]
        cost([sys.executable, "-m", "training.synthetic", scene := folder / "port.tif", "--side", "6700"])
        cost(detect(scene))
        small, day, zipped, matched = (folder / each for each in ("tenth.csv", "day.csv", "day.zip", "matched.gpkg"))
        write_day(small, megabytes / 10)
        write_day(day, megabytes)
        with zipfile.ZipFile(zipped, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.write(day, day.name)
        started = time.perf_counter()
        with day.open() as text:
            lines = sum(1 for _ in text)
        floor = time.perf_counter() - started
        print(f"Counting the {lines:,} lines of {day.stat().st_size / 1e9:.2f} GB: {floor:.1f} s")
        options = ["--time", "2024-03-15T12:00:00Z", "--output", str(matched), "--overwrite"]
        for path in (small, day, zipped):
            seconds, peak = cost([*engine, "match-ais", scene.with_suffix(".gpkg"), "--ais", path, *options])
            print(f"{path.name}: {seconds:.1f} s ({seconds / floor:.1f}x that), {peak:.0f} MB")
        seconds, peak = cost([*engine, "report", matched, "--output", page := folder / "report.html"])
        ships, size = page.read_text().count("<img"), page.stat().st_size / 1e6
        print(f"Report of {ships:,} ships: {seconds:.1f} s, {peak:.0f} MB; the file has {size:.0f} MB")


if __name__ == "__main__":
    main()
