"""A table with one row for each raster of a batch."""

from __future__ import annotations

import csv
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from osgeo import gdal

from .errors import OutputError
from .gdal_session import failing_as
from .georef import area_km2, on_earth
from .output import FORMULA_STARTS, Output
from .protocol import SEARCHED_LAYER
from .schema import read_rows, ships_layer

FIELDS = ("source", "outcome", "ships", "searched_km2", "acquired", "pixel_size_m", "model", "output", "message")


def check_summary(path: Path, outputs: Iterable[Output], replaceable: bool) -> None:
    if path.suffix.lower() != ".csv" or any(path.resolve() == output.path.resolve() for output in outputs):
        raise OutputError(f"Cannot write the summary to {path}. Give it a .csv file of its own.")
    if path.exists() and not replaceable:
        raise OutputError(f"{path} already exists. Choose another summary, or allow overwriting.")


def searched_scenes(output: Output) -> Iterator[dict[str, Any]]:
    """From the files, so that what an earlier run finished counts too."""
    with failing_as(OutputError, f"read {output.path}", "Check that it is whole, or overwrite it."):
        dataset, record = gdal.OpenEx(str(output.path), gdal.OF_VECTOR), output.open_record(gdal.OF_READONLY)
        ships = ships_layer(dataset)
        counts = Counter(ship["source"] for ship in ships if ship["status"] != "rejected")
        searched = record.GetLayerByName(SEARCHED_LAYER)
        crs, areas_km2, latest = on_earth(searched.GetSpatialRef()), defaultdict[str, float](float), {}
        for shape, values in read_rows(searched):
            latest[values["source"]] = values
            areas_km2[values["source"]] += area_km2(shape, crs) or 0
    for name, values in latest.items():
        count = counts[_as_text(name) if output.driver == "CSV" else name]
        area = round(areas_km2[name], 4) if crs else None
        told = {"outcome": "searched", "ships": count, "searched_km2": area, "message": values["warnings"]}
        yield {**values, **told, "output": output.path.name}


def write_summary(path: Path, scenes: Iterable[Mapping[str, Any]]) -> None:
    with failing_as(OutputError, f"write {path}", "Check that the disk has room and that you may write there."):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file).writerows([FIELDS, *([_as_text(scene.get(key)) for key in FIELDS] for scene in scenes)])


def _as_text(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value
