"""Which bands are red, green and blue."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from .errors import OptionError

NAME_PATTERNS = (("red", "green", "blue"), ("r", "g", "b"), (r"(sr_)?b0?4", r"(sr_)?b0?3", r"(sr_)?b0?2"))
PLANETSCOPE_FROM_M = 2.6  # its pixels are 3 m or more; WorldView's colour pixels are 2.4 m or less


class BandChoice(NamedTuple):
    numbers: tuple[int, ...]  # from 1; one for grey, or red, green and blue
    reason: str

    def __str__(self) -> str:
        return f"{','.join(map(str, self.numbers))} ({self.reason})"


def choose_bands(
    names: Sequence[str], colours: Sequence[str], eight_bit: bool, pixel_size_m: float | None, wanted: Sequence[int]
) -> BandChoice:
    count = len(names)
    if wanted:
        if max(wanted) > count:
            raise OptionError(f"There is no band {max(wanted)}: the raster has {count}. Choose from 1 to {count}.")
        return BandChoice(tuple(wanted), "as asked")
    if count in (4, 8) and [name.lower() for name in names] == [f"b{number + 1}" for number in range(count)]:
        names = ()  # they only count the bands
    for labels, reason in ((names, "from the band names"), (colours, "from the colour tags")):
        for patterns in NAME_PATTERNS:
            numbers = tuple(_find(pattern, labels) for pattern in patterns)
            if all(numbers):
                return BandChoice(numbers, reason)
    if count > 1 and colours[-1] == "Alpha":
        count -= 1
    if count < 3:
        return BandChoice((1,), "panchromatic")
    if count == 3 or (count == 4 and eight_bit):
        return BandChoice((1, 2, 3), "unnamed; assumed red, green, blue")
    if count == 8:
        if (pixel_size_m or 0) >= PLANETSCOPE_FROM_M:
            return BandChoice((6, 4, 2), "unnamed; assumed 8-band PlanetScope")
        return BandChoice((5, 3, 2), "unnamed; assumed 8-band WorldView")
    if count in (12, 13):
        return BandChoice((4, 3, 2), "unnamed; assumed Sentinel-2")
    return BandChoice((3, 2, 1), "unnamed; assumed to start with blue, green, red")


def _find(pattern: str, labels: Sequence[str]) -> int:
    # A name may go on after a comma or a bracket: "B4, central wavelength 665 nm".
    matches = (re.fullmatch(rf"{pattern}\s*([,(].*)?", label.strip(), re.IGNORECASE) for label in labels)
    return next((number for number, match in enumerate(matches, 1) if match), 0)
