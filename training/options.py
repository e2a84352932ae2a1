"""Command-line options that several commands share."""

from __future__ import annotations

import argparse
from dataclasses import fields
from typing import Any

from ..engine.console import Parser, add_imagery_options
from ..engine.errors import OptionError
from ..engine.protocol import DEVICES, Settings
from ..engine.training_jobs import FinetuneJob, Labelled, Pair


def add_label_options(parser: Parser) -> None:
    add = parser.add_argument
    add("--raster", action="append", default=[], help="imagery; repeat it, with --labels, for each scene")
    add("--labels", action="append", default=[], metavar="LAYER", help="ships: one layer a raster, or one for all")
    add("--area", action="append", default=[], metavar="LAYER", help="where labels are complete: likewise")
    add("--dataset", metavar="DIR", help="a DOTA or YOLO-OBB folder")
    add("--images", action="append", default=[], metavar="PATTERN", help="only the folder's images that match")
    add("--partly-labelled", metavar="PATTERN", help="the folder's images whose small boats may have no label")
    add(
        "--class-field", metavar="FIELD", help="the field that holds the kind of ship (default: class, if there is one)"
    )
    add("--unknown-class", metavar="NAME", help="a class that means: a ship, of no known kind")
    add("--one-class", action="store_true", help="take every label as a plain ship")
    add_imagery_options(parser)


def labelled_from(arguments: argparse.Namespace) -> Labelled:
    rasters = arguments.raster or [None] * len(arguments.labels)
    for option, given in (("labels", arguments.labels), ("area", arguments.area or [None])):
        if len(given) not in (1, len(rasters)):
            raise OptionError(
                f"--raster is given {len(rasters)} times, and --{option} {len(given)}. "
                f"Give --{option} once for each raster, or once for all."
            )
    if arguments.area and not rasters:
        raise OptionError("--area applies to label layers, not to a dataset folder. Leave it out.")
    labels, areas = (given * len(rasters) for given in (arguments.labels, arguments.area or [None]))
    return Labelled(
        pairs=list(map(Pair, rasters, labels, areas)),
        dataset=arguments.dataset,
        images=arguments.images,
        partly_labelled=arguments.partly_labelled,
        class_field=arguments.class_field,
        unknown_class=arguments.unknown_class,
        one_class=arguments.one_class,
        settings=Settings(bands=arguments.bands, stretch=arguments.stretch, pixel_size_m=arguments.pixel_size_m),
    )


def add_training_options(parser: Parser) -> None:
    add_label_options(parser)
    add = parser.add_argument
    add("--output", required=True, metavar="DIR")
    add("--validation", metavar="DIR", help="a DOTA or YOLO-OBB folder to score on, instead of holding labels out")
    add("--recipe", help="tune, scratch, general, gpu or paper (default: tune, or scratch for an architecture)")
    add("--magnification", type=float, help="of the imagery, over the usual (default: from the ships' sizes)")
    add("--device", choices=DEVICES, default="auto")
    add("--memory", dest="memory_gb", type=float, default=1, metavar="GB", help="for decoded pixels (default: 1)")
    add("--overwrite", action="store_true", help="replace a finished model, or an unfinished run with other settings")


def training_job(arguments: argparse.Namespace, **values: Any) -> FinetuneJob:
    given = {item.name: getattr(arguments, item.name) for item in fields(FinetuneJob) if item.name in arguments}
    return FinetuneJob(labelled_from(arguments), **{**given, **values})
