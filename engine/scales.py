"""Which scales to search, so that every ship is at a size that the model knows in one of them."""

from __future__ import annotations

import math

from .cards import ModelCard
from .errors import RasterError
from .grid import Grid

STEP = 3
SURE_LENGTH = 0.8  # of the longest ship that a model knows; past this its boxes fall short of the bow
LONGEST_SHIP_M = 460
LONGEST_BOX_M = 1.2 * LONGEST_SHIP_M
LONGEST_SHIP_PX = 1500  # assumed when the pixel size is unknown
COARSEST_M = LONGEST_SHIP_M / 2  # beyond this, no ship spans two pixels
FINEST_USEFUL_M = 0.2  # a 3 m dinghy is 15 px long
ENLARGE_FROM_M = 2.0
MOST_ENLARGEMENT = 2.0


def finest_scale(pixel_size_m: float | None, card: ModelCard) -> float:
    # A model that chose its scale without knowing the size of its pixels chose it outright.
    if pixel_size_m is None or (card.magnification != 1 and not card.pixel_size_m):
        return card.magnification
    finest = min(pixel_size_m / FINEST_USEFUL_M, 1.0)
    if pixel_size_m > ENLARGE_FROM_M:
        finest = min(pixel_size_m / ENLARGE_FROM_M, MOST_ENLARGEMENT)
    return in_steps(finest) * card.magnification


def in_steps(scale: float) -> float:
    """So that one scene in two projections gets one plan, and a slight gain costs no blur."""
    return float(2 ** (round(2 * math.log2(scale)) / 2))


def plan_scales(grid: Grid, card: ModelCard) -> tuple[float, ...]:
    """Magnifications of the search grid, finest first."""
    finest = finest_scale(grid.pixel_size_m, card)
    longest_px = LONGEST_SHIP_M / grid.pixel_size_m if grid.pixel_size_m else LONGEST_SHIP_PX
    longest_px = min(longest_px, math.hypot(grid.width, grid.height))
    scales = [finest]
    while longest_px * scales[-1] > SURE_LENGTH * card.ship_length_px[1]:
        scales.append(scales[-1] / STEP)
    return tuple(scales)


def check_pixel_size(pixel_size_m: float | None, card: ModelCard) -> str | None:
    """Refuse pixels too coarse for any ship, and return a warning for those outside the model's range."""
    if pixel_size_m is None:
        return None
    if pixel_size_m > COARSEST_M:
        raise RasterError(
            f"Pixels of {pixel_size_m:,.0f} m are too coarse to resolve any ship (the limit is {COARSEST_M:.0f} m). "
            "Use finer imagery, or correct the raster's CRS if that pixel size is wrong."
        )
    if card.pixel_size_m and not 0.95 * card.pixel_size_m[0] <= pixel_size_m <= 1.05 * card.pixel_size_m[1]:
        return (
            f"The pixel size, {pixel_size_m:.3g} m, is outside the {card.pixel_size_m[0]:g}-{card.pixel_size_m[1]:g} m "
            f"that {card.name} was made for. Expect missed ships and false alarms, and review the result."
        )
    return None
