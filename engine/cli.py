"""The command line."""

from __future__ import annotations

import argparse
import re
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import partial
from typing import Any, NoReturn, TextIO

from .errors import OptionError, ShipDetectorError
from .jobs import work_for
from .protocol import (
    DATE_ORDERS,
    DEVICES,
    Event,
    ExportJob,
    Failure,
    Job,
    Learning,
    MatchJob,
    Note,
    Progress,
    ReportJob,
    Settings,
    WorkerJob,
    Working,
    Written,
    parse_numbers,
)
from .version import VERSION

INTERRUPTED = 130
BAR_WIDTH = 20
LOG_SECONDS = 5  # between progress lines, where they cannot be rewritten in place


class Parser(argparse.ArgumentParser):
    def read(self, argv: Sequence[str] | None) -> argparse.Namespace:
        return self.parse_args(_attach_negative_values(sys.argv[1:] if argv is None else argv))

    def error(self, message: str) -> NoReturn:
        raise OptionError(f"{message}. See '{self.prog} --help'.")


class Console:
    def __init__(self, log: TextIO | None = None) -> None:
        """`log` takes the notes in place of standard output, for a command that prints its answer there."""
        self._log = log
        self._terminal = sys.stderr.isatty()
        self._logged_at = time.monotonic()

    def __call__(self, event: Event) -> None:
        if self._terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
        if isinstance(event, Written):
            print(event, flush=True)
        elif isinstance(event, Failure):
            print(f"Error: {event.text}", file=sys.stderr)
        elif isinstance(event, Note) and event.warning:
            print(f"WARNING: {event.text}", file=sys.stderr)
        elif isinstance(event, Note):
            print(event.text, file=self._log, flush=True)
        elif isinstance(event, (Progress, Working, Learning)):
            self._show_progress(event)

    def _show_progress(self, progress: Progress | Working | Learning) -> None:
        if self._terminal:
            bar = "#" * round(BAR_WIDTH * progress.fraction)
            print(f"[{bar:-<{BAR_WIDTH}}] {progress}", end="", file=sys.stderr, flush=True)
        elif time.monotonic() - self._logged_at > LOG_SECONDS:
            print(progress, file=self._log, flush=True)
            self._logged_at = time.monotonic()


def run_command(command: Callable[[], int], on_interrupt: str = "Stopped.") -> int:
    """Run a command so that what a user can mend ends in one line, not a traceback."""
    try:
        return command()
    except ShipDetectorError as error:
        Console()(Failure(str(error)))
        return 1
    except ImportError as error:
        from .doctor import remedy_for

        Console()(Failure(f"{error}. {remedy_for(error)}"))
        return 1
    except KeyboardInterrupt:
        Console()(Note(on_interrupt, warning=True))
        return INTERRUPTED


def main(argv: Sequence[str] | None = None) -> int:
    def command() -> int:
        arguments = _parser().read(argv)
        return int(arguments.run(arguments))

    return run_command(command)


def _detect(arguments: argparse.Namespace) -> int:
    settings = Settings(**{item.name: getattr(arguments, item.name) for item in fields(Settings)})
    options = {
        name: getattr(arguments, name) for name in ("device", "resume", "overwrite", "update", "summary", "scheduler")
    }
    job = Job(arguments.rasters, arguments.output, settings, **options)
    stopped = "Stopped. What was found is kept in the .incomplete folder; --resume carries on."
    return run_command(lambda: 0 if work_for(job)(Console()) else 1, stopped)


def _run(kind: type[WorkerJob], arguments: argparse.Namespace) -> int:
    given = {item.name: getattr(arguments, item.name) for item in fields(kind) if item.name in arguments}
    work_for(kind(**given))(Console())
    return 0


def _picture(arguments: argparse.Namespace) -> int:
    from .picture import draw_picture

    draw_picture(arguments.raster, arguments.ships, arguments.output)
    print(f"Picture in {arguments.output}")
    return 0


def _doctor(arguments: argparse.Namespace) -> int:
    from .doctor import examine

    return 0 if examine(print, arguments.training) else 1


def numbers_option(kind: Callable[[str], float], what: str, metavar: str) -> dict[str, Any]:
    return {"type": lambda text: parse_numbers(text, kind, what), "default": (), "metavar": metavar}


def add_imagery_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--bands", **numbers_option(int, "band numbers", "R,G,B"), help="or one band, for grey")
    add("--stretch", **numbers_option(float, "a stretch", "BLACK,WHITE"), help="a linear stretch between these values")
    add("--pixel-size", dest="pixel_size_m", type=float, metavar="METRES", help="for a raster with no georeferencing")


def _attach_negative_values(argv: Sequence[str]) -> list[str]:
    """argparse takes '-74.1,40.6,...' for an option unless it is joined to its own by '='."""
    joined: list[str] = []
    for word in argv:
        if joined and joined[-1] in ("--extent", "--stretch", "--grid", "--between") and re.match(r"-[\d.]", word):
            word = f"{joined.pop()}={word}"
        joined.append(word)
    return joined


def _parser() -> Parser:
    parser = Parser(prog="ship-detector", description="Find ships in optical satellite and aerial imagery.")
    parser.add_argument("--version", action="version", version=VERSION)
    commands = parser.add_subparsers(required=True, dest="command")

    detect = commands.add_parser("detect", help="find the ships in rasters")
    detect.set_defaults(run=_detect)
    add = detect.add_argument
    add("rasters", nargs="+", metavar="RASTER")
    add("--output", required=True, metavar="PATH", help="a vector file, or a folder for one GeoPackage a raster")
    add("--model", help="a bundled model's name, a model folder or an ONNX file")
    add("--confidence", type=float, help="the lowest score to keep (default: the model's own)")
    add("--candidates", type=float, metavar="SCORE", help="also keep boxes from this score up, for the panel's slider")
    add("--device", choices=DEVICES, default="auto")
    add_imagery_options(detect)
    add("--scales", **numbers_option(float, "scales", "S,..."), help="the magnifications to search at")
    add("--extent", **numbers_option(float, "an extent", "XMIN,YMIN,XMAX,YMAX"), help="search only here")
    add("--extent-crs", metavar="CRS", help="the CRS of --extent (default: the raster's)")
    add("--aoi", metavar="LAYER", help="search only in these polygons: PATH or PATH|layername=NAME")
    add("--land", metavar="LAYER", help="drop what lies inland of these polygons")
    add("--min-length", dest="min_length_m", type=float, metavar="METRES")
    add("--max-length", dest="max_length_m", type=float, metavar="METRES")
    add("--dense", action="store_true", help="run the detector on every pixel, not only where its gate opens")
    add("--resume", action="store_true", help="carry on a stopped run, and skip finished outputs")
    add("--overwrite", action="store_true", help="replace an existing result, but for an analyst's decisions")
    add("--update", action="store_true", help="replace it only where this run searches")
    add("--summary", metavar="CSV", help="also write a table with a row for each raster")
    add("--scheduler", metavar="ADDRESS", help="spread the rasters over this Dask cluster, which sees the same files")

    export = commands.add_parser("export", help="copy a reviewed result to any format, without its rejected boxes")
    export.set_defaults(run=partial(_run, ExportJob))
    export.add_argument("ships", metavar="SHIPS")
    export.add_argument("--output", required=True, metavar="PATH")
    export.add_argument("--overwrite", action="store_true")

    match = commands.add_parser("match-ais", help="say which ships are on AIS, and which are not")
    match.set_defaults(run=partial(_run, MatchJob))
    add = match.add_argument
    add("ships", metavar="SHIPS", help="any polygon layer: PATH or PATH|layername=NAME")
    add("--ais", nargs="+", action="extend", required=True, metavar="FILE", help="CSV, zipped or not, or Parquet")
    add("--time", help="of the image, such as 2020-06-30T00:30:00Z (default: the field 'acquired')")
    add("--date-order", choices=DATE_ORDERS, help="for files with dates such as 01/02/2024")
    add("--output", required=True, metavar="PATH")
    add("--overwrite", action="store_true")

    report = commands.add_parser("report", help="write a contact report, as one HTML file")
    report.set_defaults(run=partial(_run, ReportJob))
    add = report.add_argument
    add("ships", metavar="SHIPS", help="any polygon layer, such as the output of detect or match-ais")
    what = "the imagery, for pictures (default: the files beside the layer that it names)"
    add("--raster", dest="rasters", nargs="+", action="extend", default=[], metavar="RASTER", help=what)
    add("--title", default="")
    add("--output", required=True, metavar="HTML")
    add("--overwrite", action="store_true")

    picture = commands.add_parser("picture", help="draw a result on its imagery")
    picture.set_defaults(run=_picture)
    picture.add_argument("raster", metavar="RASTER")
    picture.add_argument("ships", metavar="SHIPS")
    picture.add_argument("--output", required=True, metavar="PNG")

    doctor = commands.add_parser("doctor", help="say what is installed and which device is used, and try a detection")
    doctor.set_defaults(run=_doctor)
    doctor.add_argument("--training", action="store_true", help="try the training packages too")
    return parser
