"""DOTA and YOLO-OBB folders: `images/NAME.*`, with `labelTxt/NAME.txt` or `labels/NAME.txt`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
import yaml

from ...engine.boxes import WIDTH, Array, enclosing_boxes
from ...engine.cards import ModelCard
from ...engine.detectors.layouts import ship_classes
from ...engine.errors import LayerError
from ...engine.grid import Grid
from ...engine.protocol import PLAIN_CLASS
from ...engine.training_jobs import Labelled
from ..scenes import Scene, Source
from .classes import tidy
from .pictures import PictureSource, plain_size
from .reading import Reading

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".jp2", ".webp"}
TRAINING, VALIDATION = ("train",), ("val", "valid")
PARTLY_LABELLED_PX = 60


class Label(NamedTuple):
    points: Array
    name: str
    difficult: bool = False


def find_images(folder: Path, parts: tuple[str, ...]) -> Path | None:
    """The folder of images of the first of these splits that there is."""
    folder = folder.parent if folder.is_file() else folder  # given as its data.yaml
    places = [place for part in parts for place in (folder / part / "images", folder / "images" / part)]
    return next((place for place in places if place.is_dir()), None)


def read_folder(
    folder: Path, parts: tuple[str, ...], labelled: Labelled, card: ModelCard | None, reading: Reading
) -> None:
    folder = folder.parent if folder.is_file() else folder
    images = find_images(folder, parts) or (folder if "images" in folder.parts[-2:] else folder / "images")
    paths = [
        path
        for path in sorted(images.glob("[!.]*"))
        if path.suffix.lower() in IMAGE_SUFFIXES and any(fnmatch(path.name, p) for p in labelled.images or "*")
    ]
    if not paths:
        matching = f" that matches {' or '.join(labelled.images)}" if labelled.images else ""
        raise LayerError(f"{images} has no image{matching}. Give a folder with images/, and labelTxt/ or labels/.")
    sources = [_open(path, labelled, card) for path in paths]
    labels = list(_read_labels(images, paths, [grid for _, grid in sources]))
    ships = set(ship_classes({label.name for each in labels for label in each}))
    for path, (source, grid), every in zip(paths, sources, labels):
        kept = [label for label in every if label.name in ships]
        boxes = enclosing_boxes(np.array([shapely.multipoints(grid.from_raster(k.points)) for k in kept], object))
        marked, thin = np.array([label.difficult for label in kept], bool), boxes[:, WIDTH] < 1
        if ((boxes[:, :2] < -boxes[:, 2:3]) | (boxes[:, :2] > boxes[:, 2:3] + (grid.width, grid.height))).any():
            raise LayerError(f"A label of {path} lies outside it. Check that the labels were made at its size.")
        reading.skipped["of a class that is not a ship"] += len(every) - len(kept)
        reading.ignored["marked difficult"] += int(marked.sum())
        reading.ignored["under a pixel wide"] += int((thin & ~marked).sum())
        classes = np.array([label.name for label in kept], str)
        from_px = PARTLY_LABELLED_PX if fnmatch(path.name, labelled.partly_labelled or "") else 0
        reading.scenes.append(Scene(path.name, source, grid, boxes, marked | thin, classes, labelled_from_px=from_px))


def _open(path: Path, labelled: Labelled, card: ModelCard | None) -> tuple[Source, Grid]:
    settings = labelled.settings
    as_it_is = not (settings.bands or settings.stretch or (card and card.raster_kind == PictureSource.kind))
    if as_it_is and (size := plain_size(path)):
        return PictureSource(path), Grid(*size, pixel_size_m=settings.pixel_size_m)
    from .rasters import RasterSource, open_raster

    source = RasterSource(open_raster(str(path)), settings, card)
    return source, source.grid


def _read_labels(images: Path, paths: list[Path], grids: list[Grid]) -> Iterator[list[Label]]:
    root, part = (images.parent, "") if images.name == "images" else (images.parents[1], images.name)
    if (root / "labelTxt" / part).is_dir():
        for path in paths:
            file = root / "labelTxt" / part / f"{path.stem}.txt"
            if not file.is_file():
                raise LayerError(f"{file} is missing. Add it; leave it empty if {path.name} shows no ship.")
            yield [_dota_label(words, place) for words, place in _lines(file)]
    elif (root / "labels" / part).is_dir():
        names = _class_names(root)
        for path, grid in zip(paths, grids):
            file = root / "labels" / part / f"{path.stem}.txt"  # by YOLO's convention, none means no ship
            yield [_yolo_label(words, place, names, grid) for words, place in (_lines(file) if file.is_file() else ())]
    else:
        raise LayerError(f"{root} has no labels for {images}. Add labelTxt/ (DOTA) or labels/ (YOLO-OBB).")


def _lines(file: Path) -> Iterator[tuple[list[str], str]]:
    text = file.read_text("utf-8-sig", errors="replace")
    if "\ufffd" in text or "\0" in text:
        raise LayerError(f"{file} is not UTF-8 text. Save it as that.")
    for number, line in enumerate(text.splitlines(), 1):
        if line.strip() and not line.lower().lstrip().startswith(("gsd:", "imagesource:")):
            yield line.split(), f"{file}, line {number},"


def _dota_label(words: list[str], place: str) -> Label:
    try:
        points = np.asarray_chkfinite(words[:8], float).reshape(4, 2)
    except ValueError:
        raise LayerError(
            f"{place} is not a box. Write 'x1 y1 x2 y2 x3 y3 x4 y4 class difficult' with spaces."
        ) from None
    flagged = len(words) > 9 and words[-1] in ("0", "1", "2")
    return Label(points, " ".join(words[8 : -1 if flagged else None]), flagged and words[-1] != "0")


def _yolo_label(words: list[str], place: str, names: Mapping[int, str], grid: Grid) -> Label:
    if len(words) == 5:
        raise LayerError(f"{place} is an upright box. Export the labels as YOLO-OBB, with four corners each.")
    try:
        number, points = int(float(words[0])), np.asarray_chkfinite(words[1:], float).reshape(-1, 2)
        if len(points) < 4 or np.abs(points).max() > 2:
            raise ValueError
    except (ValueError, OverflowError):
        raise LayerError(f"{place} is not a box. Write 'class x1 y1 x2 y2 x3 y3 x4 y4', from 0 to 1.") from None
    if names and number not in names:
        raise LayerError(f"{place} has class {number}, which the dataset's YAML file does not name. Add it there.")
    # With no names, a dataset of one class is one of plain ships.
    return Label(points * (grid.columns, grid.rows), names.get(number, f"class {number}" if number else PLAIN_CLASS))


def _class_names(root: Path) -> dict[int, str]:
    # The parent holds the file only where the splits are folders of their own.
    for folder in (root, root.parent) if root.name in (*TRAINING, *VALIDATION, "test") else (root,):
        for file in sorted(folder.glob("*.y*ml")):
            try:
                names = yaml.safe_load(file.read_bytes()).get("names")
                if names:
                    pairs = names.items() if isinstance(names, dict) else enumerate(names)
                    return {int(number): tidy(name) for number, name in pairs}
            except (yaml.YAMLError, AttributeError, TypeError, ValueError) as cause:
                raise LayerError(f"Cannot read the class names in {file}: {cause}. Mend or remove it.") from cause
    return {}
