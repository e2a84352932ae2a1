"""Where each pyramid level responds, with and without a renormalized connection."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from matplotlib.figure import Figure

from ...engine.boxes import Array
from ...engine.cards import ModelCard
from ...engine.errors import OptionError
from ...engine.levels import Level
from ...engine.protocol import Settings
from ...engine.scales import finest_scale
from ...engine.windows import ALIGN_PX, Window
from ..datasets.rasters import RasterSource, open_raster
from ..networks.network import Network, inference_form


class Saliency(NamedTuple):
    name: str
    strides: list[int]
    maps: list[Array]  # for each level, how far each cell's features lie from the picture's typical ones
    scores: list[Array]  # the head's ship score in each cell


def picture_at(raster: str, settings: Settings, card: ModelCard, centre: Sequence[float], side_px: int) -> Array:
    """A square of the raster as the model sees it, around a column and row, or else the middle."""
    source = RasterSource(open_raster(raster), settings, card)
    grid = source.grid
    point = np.array(centre or (grid.columns / 2, grid.rows / 2))
    if point.shape != (2,) or not ((point >= 0) & (point <= (grid.columns, grid.rows))).all():
        raise OptionError(f"Give the place as COLUMN,ROW, within the raster's {grid.columns} x {grid.rows} pixels.")
    level = Level(source, grid, finest_scale(grid.pixel_size_m, card))
    last = np.maximum(np.array(level.extent[2:]) - side_px, 0)
    left, top = (grid.from_raster(point) * level.scale - side_px / 2).clip(0, last).astype(int).tolist()
    window = Window(left, top, left + side_px, top + side_px).clipped(level.extent)
    level.expect(window)
    return np.pad(level.read(window), ((0, -window.height % ALIGN_PX), (0, -window.width % ALIGN_PX), (0, 0)))


@torch.no_grad()
def saliency(name: str, network: Network, pixels: Array, bypass_connection: bool = False) -> Saliency:
    form = inference_form(network)
    if bypass_connection:
        form.connection = None
    levels = form.levels(torch.tensor(pixels).permute(2, 0, 1)[None] / 255)
    # Most channels are far from zero everywhere, so their plain magnitude would show nothing.
    maps = [(level[0] - level[0].flatten(1).median(1).values[:, None, None]).norm(dim=0).numpy() for level in levels]
    scores = form.head(levels).logits[0].amax(1).sigmoid().split([each.size for each in maps])
    return Saliency(name, form.head.strides, maps, [s.reshape(each.shape).numpy() for s, each in zip(scores, maps)])


def plot_saliency(pixels: Array, rows: Sequence[Saliency]) -> Figure:
    columns = 1 + max(len(row.maps) for row in rows)
    figure = Figure((3.1 * columns, (3.1 * pixels.shape[0] / pixels.shape[1] + 0.4) * len(rows)), layout="constrained")
    for axes, row in zip(figure.subplots(len(rows), columns, squeeze=False), rows):
        axes[0].imshow(pixels)
        axes[0].set_title(row.name, fontsize=10, parse_math=False)
        for panel, stride, values, scores in zip(axes[1:], row.strides, row.maps, row.scores):
            panel.imshow(values, cmap="magma", vmin=0)
            panel.set_title(f"P{stride.bit_length() - 1}: highest score {scores.max():.2f}", fontsize=10)
        for panel in axes:
            panel.set_axis_off()
    return figure
