"""The `ship-detector` command."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from dataclasses import fields
from functools import partial

from .console import Console, Parser, add_imagery_options, numbers_option, run_command
from .jobs import work_for
from .protocol import (
    DATE_ORDERS,
    DEVICES,
    ExportJob,
    Job,
    MatchJob,
    ReportJob,
    Settings,
    WorkerJob,
)
from .version import VERSION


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
    stopped = "Stopped. What was found is kept in the .incomplete folder; the same command carries on."
    return run_command(lambda: 0 if work_for(job)(Console()) else 1, stopped)


def _run(kind: type[WorkerJob], arguments: argparse.Namespace) -> int:
    given = {item.name: getattr(arguments, item.name) for item in fields(kind) if item.name in arguments}
    work_for(kind(**given))(Console())
    return 0


def _picture(arguments: argparse.Namespace) -> int:
    from .picture import draw_picture

    draw_picture(arguments.raster, arguments.ships, arguments.output, arguments.overwrite)
    print(f"Picture in {arguments.output}")
    return 0


def _doctor(arguments: argparse.Namespace) -> int:
    from .doctor import examine

    return 0 if examine(print, arguments.training) else 1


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
    add("--resume", action="store_true", help="skip finished outputs; fail if a stopped run had other settings")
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
    picture.add_argument("--overwrite", action="store_true")

    doctor = commands.add_parser("doctor", help="say what is installed and which device is used, and try a detection")
    doctor.set_defaults(run=_doctor)
    doctor.add_argument("--training", action="store_true", help="try the training packages too")
    return parser
