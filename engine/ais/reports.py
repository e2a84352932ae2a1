"""Position reports near the imagery in place and time, from any number of files."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from ..boxes import Array
from ..errors import AisError
from ..protocol import DATE_ORDERS, Note, Report, Working
from ..times import MIDDLE_OF_MINUTE_S, read_moment, show_time
from .columns import SPELLINGS, identifier, is_vessel, number, particulars
from .scope import Scope
from .tables import Table, reading, tables_in

MOMENTS = {"text": pl.String, "dmy": pl.Float64, "mdy": pl.Float64, "to_the_minute": pl.Boolean}
SAMPLED_ROWS = 20  # of each batch, wherever they are, to tell the date order and the span of the file
MOST_UNREADABLE = 0.1
CELL_DEGREES = 0.004
_moment = lru_cache(2**17)(read_moment)


class Reports(NamedTuple):
    rows: pl.DataFrame  # mmsi, time, to_the_minute, lon, lat and the particulars
    cells: Array  # the places near the imagery where anything was heard, at any time
    vessels: int  # about how many were heard there
    read: int  # rows, anywhere
    span_s: float
    accounts: list[str]  # of each table


def read_reports(paths: Sequence[str], scope: Scope, date_order: str | None, report: Report) -> Reports:
    parts: list[pl.DataFrame] = []
    tables: list[_Sifting] = []

    def show_progress(files_done: int, share: float) -> None:
        report(Working((files_done + share) / len(paths)))

    for done, path in enumerate(map(Path, paths)):
        with reading(path):
            for table in tables_in(path, partial(show_progress, done), report):
                sifted = _Sifting(table, scope)
                parts.append(sifted.finish(date_order, report))
                tables.append(sifted)
    # In an order of their own, so that the result does not depend on that of the files.
    rows = pl.concat(parts).sort("mmsi", "time", "lon", "lat", "speed", "course", "heading")
    return Reports(
        rows,
        pl.concat(table.cells for table in tables).unique().to_numpy() * CELL_DEGREES,
        len(set().union(*(table.vessels for table in tables))),
        sum(table.read for table in tables),
        float(np.ptp([table.span for table in tables])),
        [table.account for table in tables],
    )


class _Sifting:
    def __init__(self, table: Table, scope: Scope) -> None:
        self._table, self._scope = table, scope
        self._kept: list[pl.DataFrame] = []
        self._seen: list[pl.DataFrame] = []  # for each batch, the earliest and latest times in each date order
        self._rows, self._faults, self._examples = Counter[str](), Counter[str](), dict[str, object]()
        self._fits = dict.fromkeys(DATE_ORDERS, True)
        self.cells, self.read = pl.DataFrame(schema={"lon": pl.Float64, "lat": pl.Float64}), 0
        self.vessels: set[object] = set()
        for batch in table.batches:
            self._sift(batch)

    def _sift(self, batch: pl.DataFrame) -> None:
        batch = self._placed(batch)
        # 91 and 181 mean "not available", and so does the origin.
        lon, lat = pl.col("lon"), pl.col("lat")
        batch = batch.filter(lat.abs() <= 90, lon.is_between(-180, 360), (lat != 0) | (lon != 0))
        if batch.is_empty():
            return
        lon = (lon + 180) % 360 - 180
        self.read += len(batch)
        self._timed(pl.concat([batch.gather_every(len(batch) // SAMPLED_ROWS + 1), batch.tail(1)]))
        near = self._timed(batch.filter(self._scope.holds_place()))
        self.cells = pl.concat(
            [self.cells, near.select((lon / CELL_DEGREES).round(), (lat / CELL_DEGREES).round())]
        ).unique()
        self.vessels.update(near["mmsi"].unique().head(1000))
        timely = np.any([self._scope.holds_times(near[order].to_numpy()) for order in DATE_ORDERS], 0)
        near = near.filter(timely)
        self._count("MMSI", near, identifier().is_null(), "mmsi")
        near = near.filter(is_vessel())
        self._kept.append(near.select(*list(MOMENTS)[1:], lon, lat, mmsi=identifier(), **particulars()))

    def _placed(self, batch: pl.DataFrame) -> pl.DataFrame:
        places = batch.select(pl.col("lon", "lat").cast(pl.Float64, strict=False))
        if not any(places.null_count().row(0)):  # as published, which saves cleaning every row
            self._rows["position"] += len(batch)
            return batch.with_columns(places)
        batch = batch.filter(pl.any_horizontal(pl.col("lon", "lat").cast(pl.String).str.len_bytes() > 0))
        batch = batch.with_columns(lon_text="lon", lat_text="lat", lon=number("lon"), lat=number("lat"))
        self._count("position", batch, pl.col("lon").is_null() | pl.col("lat").is_null(), "lon_text", "lat_text")
        return batch

    def _timed(self, batch: pl.DataFrame) -> pl.DataFrame:
        batch = batch.with_columns(
            pl.lit(None, pl.String).alias(role) for role in SPELLINGS if role not in batch.columns
        )
        date, time = (pl.col(role).cast(pl.String).str.strip_chars() for role in ("date", "time"))
        clock_only = time.str.contains(r"^\d\d?:")
        batch = batch.with_columns(text=pl.when(clock_only).then(date + " " + time).otherwise(time).fill_null(time))
        texts = batch["text"].drop_nulls().unique().to_list()
        moments = pl.DataFrame([(text, *_moment(text)) for text in texts], MOMENTS, orient="row")
        moments = moments.filter(pl.any_horizontal(pl.col(DATE_ORDERS).is_not_null()))
        for order in DATE_ORDERS:
            self._fits[order] &= not moments[order].has_nulls()
        if len(twofold := moments.filter(pl.col("dmy") != pl.col("mdy"))):
            self._examples.setdefault("order", twofold["text"].min())
        self._seen += [moments.select(pl.col(DATE_ORDERS).min()), moments.select(pl.col(DATE_ORDERS).max())]
        batch = batch.join(moments, "text", "left")
        self._count("time", batch, pl.col("to_the_minute").is_null(), "text")
        return batch

    def _count(self, what: str, batch: pl.DataFrame, faulty: pl.Expr, *shown: str) -> None:
        wrong = batch.lazy().filter(faulty).select(shown).collect()
        self._rows[what] += len(batch)
        self._faults[what] += len(wrong)
        if len(wrong):
            self._examples.setdefault(what, " ".join(str(value or "") for value in wrong.row(0))[:40])

    def finish(self, date_order: str | None, report: Report) -> pl.DataFrame:
        name = self._table.name
        for what, count in (+self._faults).items():
            footers, example = 2 * (what == "position" and count < self._rows[what]), self._examples[what]
            if count - footers > MOST_UNREADABLE * self._rows[what]:
                raise AisError(
                    f"{name}: cannot read the {what} of many rows, such as '{example}'. Use the file as it was "
                    "published, or save it with whole MMSIs, decimal degrees, and times such as 2020-06-30T00:30:00Z."
                )
            report(Note(f"{name}: left out a few rows whose {what} cannot be read, such as '{example}'.", warning=True))
        if not self._kept:
            raise AisError(f"{name} holds no position report. Check that it has rows, with positions in degrees.")
        order = self._order(date_order)
        seen, rows = pl.concat(self._seen)[order].drop_nulls().sort(), pl.concat(self._kept)
        # A time without its seconds is, at a guess, in the middle of its minute.
        rows = (
            rows.with_columns(time=pl.col(order) + MIDDLE_OF_MINUTE_S * pl.col("to_the_minute"))
            .drop(DATE_ORDERS)
            .drop_nulls("time")
        )
        rows = rows.filter(self._scope.holds_times(rows["time"].to_numpy()))
        self.span = seen[0], seen[-1]
        span = f"from about {show_time(seen[0])} to {show_time(seen[-1])}"
        self.account = f"{name}: {self.read:,} positions, {span}; {len(rows):,} near the imagery and its time"
        report(Note(self.account))
        self._kept.clear()
        if rows["to_the_minute"].any():
            report(Note(f"{name} has times without seconds, so moving vessels are placed less exactly.", warning=True))
        return rows

    def _order(self, asked: str | None) -> str:
        fitting = [order for order in DATE_ORDERS if self._fits[order] and asked in (None, order)]
        if not fitting:
            problem = f"do not fit the date order {asked}" if asked else "have the day first in some rows, but not all"
            raise AisError(f"The dates in {self._table.name} {problem}. Use the file as it was published.")
        # As published, Danish dates are day first and padded. A spreadsheet may have turned any other kind around.
        danish = self._table.danish and re.match(r"\d\d/\d\d/\d{4} \d\d:\d\d:", str(self._examples.get("order")))
        if len(fitting) > 1 and "order" in self._examples and not danish:
            raise AisError(
                f"In {self._table.name}, '{self._examples['order']}' could have the day or the month first. "
                "Give the date order: dmy or mdy."
            )
        return fitting[0]
