"""AIS files as batches of rows with our own column names, so that a file of any size takes little memory."""

from __future__ import annotations

import csv
import gzip
import io
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple, cast

import polars as pl
import shapely

from ..errors import AisError
from ..protocol import Note, Report
from .columns import NEEDED, recognise

BATCH_CHARACTERS = 2**24
BATCH_ROWS = 200_000
HEADER_LINES, HEADER_CHARACTERS = 50, 20_000
SEPARATORS = ",;\t|"
FAULTS = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, csv.Error, pl.exceptions.PolarsError)


class Table(NamedTuple):
    name: str
    batches: Iterator[pl.DataFrame]
    danish: bool = False


def tables_in(path: Path, done: Callable[[float], None], report: Report) -> Iterator[Table]:
    """Use each before asking for the next. `done` is told the share of the file that has been read."""
    if path.suffix.lower() in (".parquet", ".geoparquet"):
        yield Table(path.name, _parquet_batches(path))
        return
    with path.open("rb") as file:

        def advance() -> None:
            done(file.tell() / max(path.stat().st_size, 1))

        if path.suffix.lower() != ".zip":
            stream = cast(IO[bytes], gzip.open(file)) if path.suffix.lower() == ".gz" else file  # noqa: SIM115
            yield _text_table(path.name, stream, advance)
            return
        archive = zipfile.ZipFile(file)
        names = [name for name in archive.namelist() if not Path(name).name.startswith(".")]
        names = _ending_in(names, ".csv", ".tsv") or _ending_in(names, ".txt")
        if not names:
            raise AisError(f"{path} holds no CSV file. Give AIS as CSV, zipped or not, or as Parquet.")
        refusals = []
        for name in names:
            try:
                table = _text_table(f"{name} in {path.name}", archive.open(name), advance)
            except AisError as error:
                refusals.append(error)
                report(Note(f"{name} in {path.name} is left out, as it is no table of positions.", warning=True))
            else:
                yield table
        if len(refusals) == len(names):
            raise refusals[0]


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except FAULTS as cause:
        reason = getattr(cause, "strerror", None) or str(cause).partition("\n")[0][:200]
        raise AisError(f"Cannot read {path}: {reason}. Check that it is a whole CSV, zip or Parquet file.") from cause


def _ending_in(names: list[str], *suffixes: str) -> list[str]:
    return [name for name in names if name.lower().endswith(suffixes)]


def _text_table(name: str, stream: IO[bytes], advance: Callable[[], None]) -> Table:
    text = io.TextIOWrapper(stream, "utf-8-sig", errors="replace")
    separator, header = _find_header(name, text)
    roles = {place: role for role, place in recognise(header).items() if role != "point"}
    ours = separator.join(roles.get(place, f"_{place}") for place in range(len(header)))

    def parsed(lines: str) -> pl.DataFrame:
        content, columns = f"{ours}\n{lines}".encode(), list(roles.values())
        return pl.read_csv(
            content, separator=separator, columns=columns, infer_schema=False, truncate_ragged_lines=True
        )

    def batches() -> Iterator[pl.DataFrame]:
        while lines := text.read(BATCH_CHARACTERS) + text.readline(HEADER_CHARACTERS):
            if lines.count('"') % 2:  # cut inside a quoted value
                lines += text.readline(HEADER_CHARACTERS)
            try:
                yield parsed(lines)
            except pl.exceptions.ComputeError:
                yield parsed(_requoted(lines, separator))
            advance()

    return Table(name, batches(), danish="station" in roles.values())


def _requoted(lines: str, separator: str) -> str:
    """AIS allows a quotation mark in a name, and not every publisher escapes it."""
    mended = io.StringIO()
    rows = (next(csv.reader([line], delimiter=separator)) for line in lines.split("\n") if line)
    csv.writer(mended, delimiter=separator).writerows(rows)
    return mended.getvalue()


def _find_header(name: str, text: IO[str]) -> tuple[str, list[str]]:
    """It may stand under a title."""
    best: Mapping[str, int] = {}
    for _ in range(HEADER_LINES):
        line = text.readline(HEADER_CHARACTERS).replace("\0", "x")  # which csv would refuse
        for separator in SEPARATORS:
            header = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if set(NEEDED) <= set(found := recognise(header)):
                return separator, header
            best = max(best, found, key=len)
    raise _lacking(name, best)


def _parquet_batches(path: Path) -> Iterator[pl.DataFrame]:
    rows = pl.scan_parquet(path.absolute(), glob=False, low_memory=True)
    header = rows.collect_schema().names()
    found = recognise(header)
    points = "point" in found and "lon" not in found  # GeoParquet
    if not set(NEEDED) <= {*found, *("lon", "lat") * points}:
        raise _lacking(path.name, found)
    chosen = {role: pl.nth(place) for role, place in found.items() if points or role != "point"}
    for batch in rows.select(**chosen).collect_batches(chunk_size=BATCH_ROWS):
        if points:
            shapes = shapely.from_wkb(batch["point"].to_list(), on_invalid="ignore")
            batch = batch.with_columns(lon=shapely.get_x(shapes), lat=shapely.get_y(shapes))
        yield batch


def _lacking(name: str, found: Mapping[str, int]) -> AisError:
    missing = ", ".join(role for role in NEEDED if role not in found)
    return AisError(
        f"{name} has no column for: {missing}. Give a CSV in UTF-8, or Parquet, whose header has MMSI, Timestamp, "
        "Longitude and Latitude."
    )
