"""Jobs, and the events that a running job reports. Standard library only, so QGIS can import it."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import PurePath
from typing import Any, ClassVar, Union, get_args

from .errors import OptionError

DEVICES = ("auto", "cpu", "cuda")
SHIPS_LAYER, CANDIDATES_LAYER = "ships", "ships_candidates"
SEARCHED_LAYER, REVIEWED_LAYER = "ships_searched", "ships_reviewed"
UNDETECTED_LAYER, AIS_STATUS = "ais_undetected", "ais_status"
AIS_STATUSES = ("matched", "ambiguous", "unmatched", "no_coverage")
FILE_FORMATS = {
    "GeoPackage": "gpkg",
    "GeoJSON": "geojson",
    "CSV": "csv",
    "KML": "kml",
    "Shapefile": "shp",
    "FlatGeobuf": "fgb",
}
PLAIN_CLASS = "ship"
LOWEST_CANDIDATE = 0.15  # that the panel keeps, for its slider
SHIP_COLOUR = (255, 64, 200)  # unlike anything on water
DATE_ORDERS = ("dmy", "mdy")
COPY_KEY = "copy"  # in the metadata of an export or a match, in which nobody has made a decision
STOPPED = 130  # the exit status after Ctrl+C, or when a worker's input closes
IDLE_SECONDS = 300  # for which a worker waits for another job
FINISH_EARLY = "finish"  # a line that tells a worker to end its training, and save the model
SCALE_RANGE = (0.005, 8)


@dataclass(frozen=True)
class Settings:
    """Everything that decides which ships are found. None or () leaves the choice to the engine."""

    model: str | None = None
    confidence: float | None = None
    candidates: float | None = None  # boxes from this score up to the confidence are kept, in a layer apart
    bands: Sequence[int] = ()
    stretch: Sequence[float] = ()
    scales: Sequence[float] = ()
    pixel_size_m: float | None = None
    extent: Sequence[float] = ()
    extent_crs: str | None = None
    aoi: str | None = None
    land: str | None = None
    min_length_m: float | None = None
    max_length_m: float | None = None
    dense: bool = False  # run the detector on every pixel, not only where its gate opens

    def __post_init__(self) -> None:
        shortest, longest = self.min_length_m or 0, math.inf if self.max_length_m is None else self.max_length_m
        rules = {
            "The confidence must be from 0.01 to 1.": self.confidence is None or 0.01 <= self.confidence <= 1,
            "The lowest candidate must be from 0.01 to 1.": self.candidates is None or 0.01 <= self.candidates <= 1,
            "Give one band, or three as red,green,blue, counting from 1.": (
                len(self.bands) in (0, 1, 3) and all(band >= 1 for band in self.bands)
            ),
            "Give the stretch as BLACK,WHITE, with the lower value first.": (
                not self.stretch or (len(self.stretch) == 2 and 0 < self.stretch[1] - self.stretch[0] < math.inf)
            ),
            f"Each scale must be from {SCALE_RANGE[0]} to {SCALE_RANGE[1]}.": (
                all(SCALE_RANGE[0] <= scale <= SCALE_RANGE[1] for scale in self.scales)
            ),
            "The pixel size must be in metres, and at least 0.001.": (
                self.pixel_size_m is None or 0.001 <= self.pixel_size_m < math.inf
            ),
            "Give the extent as XMIN,YMIN,XMAX,YMAX.": (
                not self.extent
                or (len(self.extent) == 4 and math.isfinite(sum(self.extent)) and self.extent[1] < self.extent[3])
            ),
            "The minimum length must be at least 0, and less than the maximum.": 0 <= shortest < longest,
        }
        for message, holds in rules.items():
            if not holds:
                raise OptionError(message)


@dataclass(frozen=True)
class WorkerJob:
    worker: ClassVar[str] = "engine.worker"
    warm: ClassVar[bool] = False  # whether it shares a worker that stays for the next job

    def to_json(self) -> str:
        return json.dumps({"job": type(self).__name__, **asdict(self)})


@dataclass(frozen=True)
class Job(WorkerJob):
    warm = True

    rasters: Sequence[str]
    output: str
    settings: Settings = Settings()
    device: str = "auto"
    resume: bool = False
    overwrite: bool = False
    update: bool = False  # replace an existing result only where this job searches
    summary: str | None = None
    live: bool = False  # report ships as they are found
    identity: str = ""  # of the one raster, if that is a stand-in such as a download
    scheduler: str | None = None  # the address of a Dask cluster to search on


@dataclass(frozen=True)
class PreviewJob(WorkerJob):
    warm = True

    raster: str
    picture: str
    settings: Settings = Settings()
    device: str = "auto"


@dataclass(frozen=True)
class ExportJob(WorkerJob):
    warm = True

    ships: str
    output: str
    condition: str = ""  # SQL
    overwrite: bool = False


@dataclass(frozen=True)
class MatchJob(WorkerJob):
    ships: str
    ais: Sequence[str]
    output: str
    time: str | None = None
    date_order: str | None = None
    overwrite: bool = False
    origin: str | None = None  # if `ships` is a copy, the layer that has the record of its search

    def __post_init__(self) -> None:
        if not self.ais:
            raise OptionError("There is no AIS to match with. Give at least one file.")


@dataclass(frozen=True)
class ReportJob(WorkerJob):
    ships: str
    output: str
    rasters: Sequence[str] = ()
    title: str = ""
    overwrite: bool = False
    origin: str | None = None


def decode_job(text: str) -> WorkerJob:
    values = json.loads(text)
    if "settings" in values:
        values["settings"] = Settings(**values["settings"])
    kinds: dict[str, Any] = {kind.__name__: kind for kind in WorkerJob.__subclasses__()}
    return kinds[values.pop("job")](**values)


@dataclass(frozen=True)
class Note:
    text: str
    warning: bool = False


@dataclass(frozen=True)
class Progress:
    fraction: float
    ships: int
    seconds_left: float | None

    def __str__(self) -> str:
        return f"{self.fraction:.0%}, {self.ships:,} ships{_time_left(self.seconds_left)}"


@dataclass(frozen=True)
class Working:
    fraction: float

    def __str__(self) -> str:
        return f"{self.fraction:.0%}"


@dataclass(frozen=True)
class Learning:
    fraction: float
    crops: int
    loss: float
    seconds_left: float | None

    def __str__(self) -> str:
        return f"{self.fraction:.0%}, {self.crops:,} crops, loss {self.loss:.2f}{_time_left(self.seconds_left)}"


def _time_left(seconds: float | None) -> str:
    return "" if seconds is None else ", {}:{:02} left".format(*divmod(round(seconds), 60))


@dataclass(frozen=True)
class Found:
    outlines: list[str]  # WKB in hex, in the raster's CRS


@dataclass(frozen=True)
class Done:
    """A worker is free again."""


@dataclass(frozen=True)
class Answer:
    """What a job found out, for a program to read."""

    values: dict[str, Any]


@dataclass(frozen=True)
class Written:
    path: str
    ships: int | None  # None if an earlier run had finished it

    def __str__(self) -> str:
        return f"{self.path} is already finished" if self.ships is None else f"{self.ships:,} ships in {self.path}"


@dataclass(frozen=True)
class Failure:
    text: str


Event = Union[Note, Progress, Working, Learning, Found, Written, Answer, Failure, Done]
Report = Callable[[Event], None]
_EVENTS: dict[str, type[Event]] = {kind.__name__: kind for kind in get_args(Event)}


def encode_event(event: Event) -> str:
    return json.dumps({"event": type(event).__name__, **asdict(event)})


def decode_event(line: str) -> Event:
    values = json.loads(line)
    return _EVENTS[values.pop("event")](**values)


def raster_name(source: str) -> str:
    """A name for results, free of folders and of any access token in an address."""
    path = PurePath(source.partition("?")[0] if "://" in source else source)
    # Every Sentinel-2 product has a metadata file of the same name.
    return path.parent.name if path.name.startswith("MTD_MSI") and path.parent.name else path.name


def rendering_of(provenance: Mapping[str, Any]) -> Settings:
    """How a search saw its raster."""
    settings = json.loads(provenance.get("settings") or "{}")
    return Settings(**{key: settings[key] for key in ("bands", "stretch", "pixel_size_m") if key in settings})


def split_layer(source: str) -> tuple[str, str]:
    """PATH|layername=NAME as both, and PATH with an empty name."""
    path, _, name = source.partition("|layername=")
    return path, name


def parse_numbers(text: str, kind: Callable[[str], float], what: str) -> tuple[Any, ...]:
    try:
        return tuple(kind(word) for word in text.replace(";", " ").replace(",", " ").split())
    except ValueError:
        raise OptionError(f"Cannot read '{text}' as {what}. Write numbers with commas between them.") from None
