"""Rasters with an analyst's layers: which labels are ships, which are not, and where the labels are complete."""

from __future__ import annotations

import os
from collections import Counter

import numpy as np
import shapely

from ...engine.areas import layer_in_pixels
from ...engine.boxes import LENGTH, WIDTH, Array, X, Y
from ...engine.cards import ModelCard
from ...engine.errors import LayerError, OptionError, RasterError
from ...engine.protocol import REVIEWED_LAYER, SEARCHED_LAYER, Note, raster_name
from ...engine.raster import Raster
from ...engine.scales import LONGEST_BOX_M
from ...engine.training_jobs import Labelled, Pair
from ...engine.windows import Window
from ..scenes import Scene
from .classes import spelling_key
from .fitting import duplicates
from .frames import blank_raster, recorded_pixel_size_m
from .layers import Placed, ShipLayer
from .rasters import RasterSource, open_raster
from .reading import Reading

STATUSES = ("accepted", "added", "rejected", "unreviewed")
SHORTEST_PX = 2


class Labels:
    """What the fields of a layer say of each row."""

    def __init__(self, layer: ShipLayer, class_field: str | None) -> None:
        self.layer, table = layer, layer.table
        if class_field and not table.has(class_field) and len(table.shapes):
            fields = ", ".join(table.names) or "none"
            raise LayerError(f"{layer.source} has no field '{class_field}' (fields: {fields}). Choose one that it has.")
        self.classes = table.texts(class_field or "class")
        self.status, self.candidates = statuses(layer), layer.candidates()
        self.difficult = np.isin(np.char.lower(table.texts("difficult")), ("1", "2", "true", "yes"))
        self.placed = np.zeros(len(table.shapes), bool)  # on any raster so far


def statuses(layer: ShipLayer) -> Array:
    """Empty throughout, unless the field `status` holds a review's decisions."""
    status = np.array([spelling_key(text) for text in layer.table.texts("status")], str)
    return status if np.isin(status, STATUSES).any() else np.full(len(status), "")


def read_pairs(labelled: Labelled, card: ModelCard | None, reading: Reading, frame: str) -> None:
    rasters = Counter(os.path.realpath(pair.raster) for pair in labelled.pairs if pair.raster)
    if rasters and rasters.most_common(1)[0][1] > 1:
        raise OptionError(f"{rasters.most_common(1)[0][0]} is given twice. Merge its label layers, and give it once.")
    origins = {pair.labels: pair.origin for pair in labelled.pairs}
    layers = {source: Labels(ShipLayer(source, origin), labelled.class_field) for source, origin in origins.items()}
    for pair in labelled.pairs:
        labels = layers[pair.labels]
        try:
            raster = open_raster(pair.raster) if pair.raster else _frame(labels.layer, labelled, reading, frame)
            source = RasterSource(raster, labelled.settings, card if pair.raster else None)
            reading.scenes.append(_scene(pair, raster, source, labels, reading))
        except RasterError as error:
            raise RasterError(f"{raster_name(pair.raster or pair.labels)}: {error}") from error
    for name, labels in layers.items():
        if labels.layer.drawn.any() and not labels.placed.any():
            pair = next(pair for pair in labelled.pairs if pair.labels == name)
            crs = labels.layer.table.crs
            left, bottom, right, top = shapely.total_bounds(labels.layer.table.shapes)
            raise LayerError(
                f"None of the {labels.layer.drawn.sum():,} labels in {name} lies on the raster {pair.raster}. "
                f"They span {left:.7g}, {bottom:.7g} to {right:.7g}, {top:.7g} "
                f"in {crs.GetName() if crs else 'no CRS'}. "
                "Check that this is their true CRS, and that they belong to this raster."
            )
        reading.skipped["a point, or no shape"] += int((~labels.layer.drawn).sum())
        reading.skipped["outside the imagery, or of another raster"] += int((labels.layer.drawn & ~labels.placed).sum())


def _frame(layer: ShipLayer, labelled: Labelled, reading: Reading, other: str) -> Raster:
    layers = [layer, ShipLayer(other)] if other else [layer]
    size_m = labelled.settings.pixel_size_m or recorded_pixel_size_m(layers)
    if size_m is None and layer.table.crs:
        reading.notes.append(Note("With no raster or pixel size given, a pixel is taken as 1 m.", warning=True))
    return blank_raster(layers, size_m or 1)


def _scene(pair: Pair, raster: Raster, source: RasterSource, labels: Labels, reading: Reading) -> Scene:
    grid, name = source.grid, raster_name(pair.raster or pair.labels)
    placed = labels.layer.place(raster, grid)
    labels.placed[placed.rows] = True
    boxes, status = placed.boxes, labels.status[placed.rows]
    rejected = status == "rejected"
    ship, unsure = _sort_out(placed, labels, source, reading, has_pixels=bool(pair.raster))
    if not len(boxes):
        reading.notes.append(Note(f"{name} has no label, so it counts as showing no ship.", warning=True))
    if guessed := int((placed.guessed_beam & ship).sum()):
        remedy = "A field width_m would give them exactly."
        reading.notes.append(Note(f"{name}: {guessed:,} lines were given the usual beam for their length. {remedy}"))

    complete, where = _complete_area(pair, raster, labels.layer)
    if pair.raster:
        reading.notes.append(Note(f"{name}: {source.rendering}; labels taken as complete {where}"))
    kept = ship | unsure
    # Unless someone vouches for the area, a weak candidate is as unreviewed as any box.
    vouched = pair.area or labels.layer.area(REVIEWED_LAYER, raster) is not None
    weak = boxes[:0] if vouched or not labels.candidates else labels.candidates.place(raster, grid).boxes
    reading.ignored["unreviewed, and under the confidence"] += len(weak)
    return Scene(
        name,
        source,
        grid,
        np.concatenate([boxes[kept], weak]),
        np.concatenate([unsure[kept], np.ones(len(weak), bool)]),
        np.concatenate([labels.classes[placed.rows][kept], np.full(len(weak), "")]),
        rejected=boxes[rejected & (boxes[:, WIDTH] > 0)],
        complete=None if complete is None else shapely.transform(complete, grid.from_raster),
        georef=raster.georef if raster.georef.crs else None,
        reviewed=bool((status == "accepted").any()),
    )


def _sort_out(
    placed: Placed, labels: Labels, source: RasterSource, reading: Reading, has_pixels: bool
) -> tuple[Array, Array]:
    """Which boxes are ships, and which are to be ignored."""
    boxes, status, grid = placed.boxes, labels.status[placed.rows], source.grid
    ship, unsure = status != "rejected", np.zeros(len(boxes), bool)

    def set_aside(tally: Counter[str], reason: str, which: Array) -> None:
        which = which & ship
        tally[reason] += int(which.sum())
        ship[which], unsure[which] = False, tally is reading.ignored

    too_long = boxes[:, LENGTH] * (grid.pixel_size_m or 0) > LONGEST_BOX_M
    set_aside(reading.skipped, "longer than any ship", too_long)
    set_aside(reading.ignored, "unreviewed", status == "unreviewed")
    set_aside(reading.ignored, f"a status other than {', '.join(STATUSES)}", ~np.isin(status, ("", *STATUSES)))
    set_aside(reading.ignored, "marked difficult", labels.difficult[placed.rows])
    tiny = (boxes[:, LENGTH] < SHORTEST_PX) | (boxes[:, WIDTH] < 0.5)
    set_aside(reading.ignored, f"under {SHORTEST_PX} pixels long, or with no width", tiny)
    centres = grid.to_raster(boxes[:, :2])
    outside = ((centres < 0) | (centres >= (grid.columns, grid.rows))).any(1)
    set_aside(reading.ignored, "mostly beyond the edge of the raster", outside)
    repeated = np.zeros(len(boxes), bool)
    repeated[ship] = duplicates(boxes[ship])
    set_aside(reading.skipped, "a duplicate of another label", repeated)
    if has_pixels:
        set_aside(reading.ignored, "on nodata", _on_nodata(centres, ship, source))
    return ship, unsure


def _on_nodata(centres: Array, asked: Array, source: RasterSource) -> Array:
    blank, extent = np.zeros(len(centres), bool), Window(0, 0, source.grid.columns, source.grid.rows)
    # In the order of the file, so that nothing is decoded twice.
    order = np.lexsort((centres[:, X], centres[:, Y] // (1 if source.striped else 256)))
    for index in order[asked[order]]:
        blank[index] = not source.read(Window.around([*centres[index]] * 2).grown(2).clipped(extent)).any()
    return blank


def _complete_area(pair: Pair, raster: Raster, layer: ShipLayer) -> tuple[shapely.Geometry | None, str]:
    if pair.area:
        area = layer_in_pixels(pair.area, raster, raster.extent)
        if area.is_empty:
            raise LayerError(f"The area {pair.area} does not overlap {pair.raster or pair.labels}. Check its CRS.")
        return area, "in the given area"
    if (area := layer.area(REVIEWED_LAYER, raster)) is not None:
        return area, "in the reviewed area"
    # What was never searched has had no chance of a label.
    if (area := layer.area(SEARCHED_LAYER, raster)) is not None and not area.is_empty:
        return area, "wherever it was searched"
    return None, "on the whole raster"
