"""LiM-YOLO's analysis of ship sizes: which pyramid levels they need, and at what magnification."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ...engine.boxes import LENGTH, WIDTH, Array
from ...engine.scales import in_steps

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LEVELS = (2, 3, 4, 5)
REACH_CELLS = 30  # the longest box that a head with 16 distance bins can give
WIDEST_CELLS = 3  # the narrowest ships gain nothing from more
MOST_ENLARGEMENT = 2**1.5


@dataclass(frozen=True)
class Spread:
    least: float
    mean: float
    most: float
    central_95: tuple[float, float]

    @classmethod
    def of(cls, values: Array) -> Spread:
        least, low, high, most = np.percentile(values, [0, 2.5, 97.5, 100]).round(2).tolist()
        return cls(least, round(float(values.mean()), 2), most, (low, high))

    def __str__(self) -> str:
        low, high = self.central_95
        return f"{self.least:.1f} to {self.most:.1f}, mean {self.mean:.1f}, central 95% {low:.1f} to {high:.1f}"


class ShipScales:
    def __init__(self, boxes: Array) -> None:
        """`boxes` are in the pixels that a network would be given."""
        self.lengths, self.widths = boxes[:, LENGTH], boxes[:, WIDTH]
        self.length, self.width = Spread.of(self.lengths), Spread.of(self.widths)
        self.narrow_px, self.long_px = self.width.central_95[0], self.length.central_95[1]
        self.finest = max((level for level in LEVELS if 2**level <= self.narrow_px), default=LEVELS[0])
        reaching = (level for level in LEVELS if level > self.finest and REACH_CELLS * 2**level >= self.long_px)
        self.coarsest = min(reaching, default=LEVELS[-1])

    def dilution(self, level: int) -> float:
        """The share of a cell's width that is background, on the narrowest ships."""
        return max(0, 1 - self.narrow_px / 2**level)

    def magnification(self, stride: int, most: float = MOST_ENLARGEMENT, tuning: bool = False) -> float:
        """What lets the narrowest ships fill a cell of this stride, and spends no time on more than a few."""
        if self.narrow_px < stride:
            # A trained base loses by a change of scale, which a handful of narrow ships does not repay.
            narrow_px = float(np.percentile(self.widths, 25)) if tuning else self.narrow_px
            return max(in_steps(min(stride / max(narrow_px, 0.1), most)), 1)
        return min(2 ** (math.ceil(2 * math.log2(WIDEST_CELLS * stride / self.narrow_px)) / 2), 1)

    def lines(self) -> list[str]:
        return [
            f"Length in pixels: {self.length}",
            f"Width in pixels: {self.width}",
            "Dilution: " + ", ".join(f"P{level} (stride {2**level}) {self.dilution(level):.0%}" for level in LEVELS),
            f"Pyramid levels that suit these ships: P{self.finest} to P{self.coarsest}",
        ]

    def values(self) -> dict[str, Any]:
        return {
            "ships": len(self.lengths),
            "length_px": asdict(self.length),
            "width_px": asdict(self.width),
            "dilution": {f"P{level}": round(self.dilution(level), 4) for level in LEVELS},
            "levels": [f"P{level}" for level in range(self.finest, self.coarsest + 1)],
            "magnification": round(self.magnification(2 ** LEVELS[0]), 3),
        }

    def figure(self) -> Figure:
        """The joint histogram, with each side's own along its edge."""
        from matplotlib.colors import LogNorm
        from matplotlib.figure import Figure

        figure = Figure((6.4, 5), layout="constrained")
        axes = figure.subplot_mosaic("tn;jr", width_ratios=[6, 1], height_ratios=[1, 5], empty_sentinel="n")
        joint, top, right = axes["j"], axes["t"], axes["r"]
        across, along = (
            2 ** np.arange(0, math.log2(max(values.max(), 40)) + 0.51, 0.25) for values in (self.widths, self.lengths)
        )
        widths, lengths = self.widths.clip(min=1), self.lengths.clip(min=1)
        shares = np.full(len(widths), 100 / len(widths))
        cells = joint.hist2d(widths, lengths, [across, along], weights=shares, norm=LogNorm(), cmap="viridis")[3]
        top.hist(widths, across.tolist(), color="0.6")
        right.hist(lengths, along.tolist(), color="0.6", orientation="horizontal")
        top.sharex(joint)
        right.sharey(joint)
        joint.set(xlabel="Width (pixels)", ylabel="Length (pixels)")
        joint.loglog(base=2)
        for axis in (joint.xaxis, joint.yaxis):
            axis.set_major_formatter("{x:g}")
        for margin in (top, right):
            margin.set_axis_off()
        for level in LEVELS:
            joint.axvline(2**level, color="0.4", linewidth=0.8, linestyle=":")
            joint.text(2**level, 1.1, f" P{level}\n {self.dilution(level):.0%}", fontsize=8, color="0.25")
        (x0, x1), (y0, y1) = self.width.central_95, self.length.central_95
        joint.plot([x0, x1, x1, x0, x0], [y0, y0, y1, y1, y0], color="crimson", linewidth=1, label="Central 95%")
        joint.legend(loc="upper left", frameon=False)
        figure.colorbar(cells, ax=right, label="Share of ships (%)", format="%g")
        figure.suptitle(f"{len(widths):,} ships, with the dilution at each level's stride")
        return figure
