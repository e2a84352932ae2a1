"""Renormalized connections (n21C): weighted sums of pyramid levels, at the size of the level that they replace.

The bases F1, F2 - F1 and F3 - F2 - F1 at strengths n:2:1 expand to (n - 3) F1 + F2 + F3.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor, nn
from torch.nn import functional

from ...engine.errors import ModelError

SUFFIX = re.compile(r"(?:(?P<form>[ec])(?P<n>-?\d+(?:\.\d+)?)-?21c|wc)(?P<options>(?:-(?:sm|sl|td|conv|norm|relu))*)")
# The paper's Eq. 9, transposed: its columns are the outputs, for they sum to 1 after the first, which is E421C.
WEIGHTED = ((1, 1, 1, 0), (0.15, 0.3, 0.25, 0.3), (0.1, 0.3, 0.25, 0.35), (0.1, 0.25, 0.25, 0.4))


@dataclass(frozen=True)
class Connection:
    form: str  # "e" economical, "c" complete, "w" weighted complete
    n: float = 4
    options: frozenset[str] = frozenset()

    @classmethod
    def parse(cls, suffix: str) -> Connection:
        found = SUFFIX.fullmatch(suffix)
        options = frozenset(found["options"].split("-")[1:] if found else ())
        if not found or len(options & {"sm", "sl"}) > (found["form"] == "e"):
            raise ModelError(
                f"'{suffix}' is not a connection. Write e421c, e3.5-21c, c421c or wc, then any of -td, -conv, -norm "
                "and -relu. An economical one may also take -sm or -sl."
            )
        return cls(found["form"] or "w", float(found["n"] or 4), options)

    @property
    def top_down(self) -> bool:
        return "td" in self.options

    def strengths(self, levels: int) -> Sequence[Sequence[float]]:
        """A row for each level that is replaced, from the finest, and in it a weight for each level."""
        if self.form == "w":
            if levels != len(WEIGHTED):
                raise ModelError(f"The weighted connection needs four levels, not {levels}. Use it on a -p2345 model.")
            return WEIGHTED
        if "sl" in self.options and levels < 3:
            raise ModelError(f"An -sl connection needs three levels, not {levels}. Leave that option out.")
        if self.form == "c":
            return [[self.n - 3] + [1] * (levels - 1)] * levels
        return [[self.n - 3, float("sl" not in self.options), float("sm" not in self.options)][:levels]]


class RenormalizedConnection(nn.Module):
    def __init__(self, connection: Connection, channels: Sequence[int]) -> None:
        super().__init__()
        self.top_down = connection.top_down
        self.strengths = connection.strengths(len(channels))
        self.projections = nn.ModuleDict(
            {
                f"{source}to{target}": nn.Conv2d(channels[source], channels[target], 1, bias=False)
                for target, row in enumerate(self.strengths)
                for source, strength in enumerate(row)
                if strength and source != target
            }
        )
        self.extras = nn.ModuleList(_extras(connection.options, width) for width in channels[: len(self.strengths)])

    def forward(self, levels: Sequence[Tensor]) -> list[Tensor]:
        outputs = list(levels)
        for target, (row, extras) in enumerate(zip(self.strengths, self.extras)):
            total = _scaled(levels[target], row[target])
            for source, strength in enumerate(row):
                if strength and source != target:
                    projection = self.projections[f"{source}to{target}"]
                    total = total + _scaled(project(levels[source], projection, target - source), strength)
            outputs[target] = extras(total)
        return outputs


def project(features: Tensor, projection: nn.Module, levels_coarser: int) -> Tensor:
    """Bring features to another level. A 1x1 projection commutes with resizing, so it runs at the smaller size."""
    if levels_coarser > 0:
        return projection(functional.interpolate(features, scale_factor=2.0**-levels_coarser, mode="bilinear"))
    features = projection(features)
    if levels_coarser:
        features = functional.interpolate(features, scale_factor=2.0**-levels_coarser, mode="bilinear")
    return features


def _scaled(features: Tensor, strength: float) -> Tensor:
    return features if strength == 1 else features * strength


def _extras(options: frozenset[str], channels: int) -> nn.Module:
    layers = {"conv": nn.Conv2d(channels, channels, 1), "norm": nn.BatchNorm2d(channels), "relu": nn.ReLU()}
    return nn.Sequential(*(layer for name, layer in layers.items() if name in options))
