"""What every command shares: reading its options, showing its events, and ending on an error."""

from __future__ import annotations

import argparse
import re
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TextIO

from .errors import OptionError, ShipDetectorError
from .protocol import (
    STOPPED,
    Event,
    Failure,
    Learning,
    Note,
    Progress,
    Working,
    Written,
    parse_numbers,
)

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
        return STOPPED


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
        if joined and re.fullmatch(r"--[\w-]+", joined[-1]) and re.match(r"-[\d.][^,]*,", word):
            word = f"{joined.pop()}={word}"
        joined.append(word)
    return joined
