"""A raster's pixels as the network takes them: 8-bit RGB, with pure black where there is no data."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice

import numpy as np
from osgeo import gdal

from .bands import BandChoice, choose_bands
from .boxes import Array
from .cards import ModelCard
from .errors import RasterError
from .protocol import Settings
from .radiometry import Stretch, fit_stretch
from .raster import Raster
from .windows import Window, blocks

PATCH_PX = 256
PATCHES = 64
PLAUSIBLE = (-9999, 1e30)  # these and beyond are fill, declared or not
NO_DATA = "There is only nodata where the search was asked for, so nothing was searched. Check the raster and the area."


def rendering(settings: Settings, card: ModelCard | None, raster: Raster) -> tuple[Sequence[int], Sequence[float]]:
    """The bands and stretch to use: those asked for, else those that the model was tuned with on such a raster."""
    if card and card.raster_kind == raster.kind:
        return settings.bands or card.bands, settings.stretch or card.stretch
    return settings.bands, settings.stretch


class Imagery:
    def __init__(
        self,
        raster: Raster,
        pixel_size_m: float | None,
        bands: Sequence[int] = (),
        limits: Sequence[float] = (),
        sought: Sequence[Window] = (),
    ) -> None:
        """`sought` lists the parts that will be searched, if not the whole raster."""
        self.raster = raster
        self._sought = [part.clipped(raster.extent) for part in sought if part.clipped(raster.extent).area]
        every = [raster.dataset.GetRasterBand(number + 1) for number in range(raster.dataset.RasterCount)]
        if gdal.DataTypeIsComplex(every[0].DataType):
            raise RasterError("The raster holds complex numbers, as radar data does. Use optical imagery.")
        self.bands: BandChoice = choose_bands(
            [band.GetDescription() for band in every],
            [gdal.GetColorInterpretationName(band.GetColorInterpretation()) for band in every],
            every[0].DataType == gdal.GDT_Byte,
            pixel_size_m,
            bands,
        )
        chosen = [every[number - 1] for number in self.bands.numbers]
        self._nodata = [band.GetNoDataValue() for band in chosen]
        self._palette = _palette(chosen[0]) if len(chosen) == 1 else None
        block_width, block_height = chosen[0].GetBlockSize()
        self.striped: bool = block_width >= raster.columns or block_height == 1
        if self._palette is not None:
            self.bands = self.bands._replace(reason="palette")
        with raster.reading():
            self._mask = self._choose_mask(every, chosen[0])
            self.stretch = self._choose_stretch(chosen, limits)
        self._as_stored = len(chosen) == 3 and not self.stretch and self._mask is None and not any(self._nodata)

    def read(self, window: Window) -> Array:
        with self.raster.reading():
            values = self._read_values(window)
            if self._as_stored:
                return np.stack(list(values), -1)  # GDAL is slower to interleave them
            if self._palette is None and not values.any():
                return np.zeros((window.height, window.width, 3), np.uint8)
            missing = self._missing(values, window)
        if self._palette is not None:
            pixels = self._palette.take(values[0], 0, mode="clip")
        else:
            if self.stretch:
                values = self.stretch.apply(values)
            pixels = np.stack(list(values) * (3 // len(values)), -1)
        if missing.any():
            pixels *= ~missing[..., None]
        return pixels

    def _read_values(self, window: Window) -> Array:
        """(bands, rows, columns)."""
        place, shape = (window.left, window.top, window.width, window.height), (window.height, window.width)
        return self.raster.dataset.ReadAsArray(*place, band_list=list(self.bands.numbers)).reshape(-1, *shape)

    def _missing(self, values: Array, window: Window) -> Array:
        missing = np.zeros(values.shape[1:], bool) if self._palette is not None else ~values.any(0)
        if None not in self._nodata:
            # In every band: dark water often has the nodata value, 0, in one.
            with np.errstate(over="ignore"):
                missing |= np.all([band == nodata for band, nodata in zip(values, self._nodata)], 0)
        if values.dtype.kind != "u":
            missing |= ~((values > PLAUSIBLE[0]) & (values < PLAUSIBLE[1])).all(0)
        if self._mask is not None:
            missing |= self._mask.ReadAsArray(window.left, window.top, window.width, window.height) == 0
        return missing

    def _choose_mask(self, every: list[gdal.Band], first: gdal.Band) -> gdal.Band | None:
        if first.GetMaskFlags() == gdal.GMF_PER_DATASET:
            return first.GetMaskBand()
        alpha = every[-1]
        if alpha.GetColorInterpretation() != gdal.GCI_AlphaBand or len(every) in self.bands.numbers:
            return None

        def opacities(window: Window) -> Array | None:
            values = alpha.ReadAsArray(window.left, window.top, window.width, window.height)
            return values[values > 0] if values.any() else None

        # Real alpha is mostly fully opaque. Infrared under that tag is not, and is near 0 on water.
        seen = self._sample(opacities)
        return alpha if not seen or np.isin(np.concatenate(seen), (255, 65535)).mean() > 0.5 else None

    def _choose_stretch(self, chosen: list[gdal.Band], limits: Sequence[float]) -> Stretch | None:
        if self._palette is not None:
            return None
        if limits:
            return Stretch((limits[0],) * len(chosen), limits[1])
        if all(band.DataType == gdal.GDT_Byte for band in chosen):
            return None

        def valid_values(window: Window) -> Array | None:
            missing = self._missing(values := self._read_values(window), window)
            if values.dtype.kind in "iu":  # saturated, or undeclared fill
                missing |= (values == np.iinfo(values.dtype).max).all(0)
            return None if missing.all() else np.where(missing, np.nan, values).astype(np.float32)

        if not (samples := self._sample(valid_values)):
            raise RasterError(NO_DATA)
        return fit_stretch(samples)

    def _sample(self, read: Callable[[Window], Array | None]) -> list[Array]:
        """Patches spread over the scene, closer together while too few of them hold anything."""
        lattices = _lattices(self.raster.extent)
        if self._sought:
            # The same first look as a search of everything, so the same stretch; then only what is sought.
            lattices = chain([next(lattices)], *map(_lattices, self._sought))
        samples: list[Array] = []
        for patches in lattices:
            samples += islice((sample for sample in map(read, patches) if sample is not None), 2 * PATCHES)
            if len(samples) >= PATCHES // 4:
                break
        return samples


def _lattices(extent: Window) -> Iterator[Iterator[Window]]:
    """Ever denser lattices of patches. None repeats a patch, and together they cover the extent."""
    sparsest = 2 ** max(math.ceil(math.log2(math.sqrt(extent.area / PATCHES) / PATCH_PX) - 0.5), 0)

    def lattice(step: int) -> Iterator[Window]:
        for block in blocks(extent, step * PATCH_PX, step * PATCH_PX):
            offsets = (block.left - extent.left, block.top - extent.top)
            if step == sparsest or any(offset % (2 * step * PATCH_PX) for offset in offsets):
                yield block.clipped(Window(block.left, block.top, block.left + PATCH_PX, block.top + PATCH_PX))

    return (lattice(sparsest >> halvings) for halvings in range(sparsest.bit_length()))


def _palette(band: gdal.Band) -> Array | None:
    table = band.GetColorTable()
    if table is None or band.GetColorInterpretation() != gdal.GCI_PaletteIndex:
        return None
    entries = np.array([table.GetColorEntry(index) for index in range(table.GetCount())], np.uint8)
    return np.maximum(entries[:, :3], 1) * (entries[:, 3:] > 0)
