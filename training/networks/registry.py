"""Every architecture, by name: ARCHITECTURE[@WIDTH][+CONNECTION], such as `lim-yolo-n@1.5+e421c`."""

from __future__ import annotations

import re
from dataclasses import replace

from ...engine.errors import ModelError
from .design import Design
from .kdn import SingleBranch
from .lim_yolo import LimYolo
from .network import Network
from .renormalized import Connection
from .stock import FAMILIES, LINEAR, SIZES, StockYolo

NAME = re.compile(r"(?P<base>[^@+]+)(?:@(?P<width>\d+(?:\.\d+)?))?(?:\+(?P<connection>.+))?")
WIDEST = 4

FULL = Design(
    downsampled=(64, 128, 256, 512, 1024),
    stages=(0, 256, 512, 1024, 1024),
    deepest=512,
    neck=(0, 128, 256, 512, 512),
    hidden=(0, 128, 256, 512, 512),
)
NANO = Design(downsampled=(8, 16, 48, 96, 192), stages=(0, 32, 64, 96, 192), deepest=96, neck=(0, 32, 64, 96, 128))
# Widest at the fine levels, where a channel costs arithmetic, which a GPU has to spare, but few weights.
SMALL = Design(
    downsampled=(32, 64, 96, 128, 192), stages=(0, 64, 96, 128, 192), deepest=128, neck=(0, 64, 96, 128, 128)
)


def _variants(name: str, design: Design, p345: str, p2345: str) -> dict[str, Design]:
    """The paper's steps from YOLOv9-E to LiM-YOLO, and its authors' later two."""
    plain = replace(design, group_norm=False)
    deep = replace(plain, depth=5, deepest=design.stages[4])
    return {
        p345: replace(deep, heads=range(3, 6)),
        p2345: replace(deep, heads=range(2, 6)),
        f"{name}-p23": replace(plain, heads=range(2, 4)),
        f"{name}-nogn": plain,
        name: design,
        f"{name}-rb": replace(design, reversible_branch=True),
        f"{name}-rb-w": replace(design, reversible_branch=True, deepest=2 * design.deepest),
    }


DESIGNS = {
    **_variants("lim-yolo", FULL, "yolov9e", "yolov9e-p2345"),
    "lim-yolo-m": FULL.widened(0.5),
    "lim-yolo-s": SMALL,
    **_variants("lim-yolo-n", NANO, "lim-yolo-n-p345", "lim-yolo-n-p2345"),
}
SINGLE_BRANCH = {"single-n": False, "kdn-n": True}
STOCK = [family + size for family in FAMILIES for size in SIZES]
ARCHITECTURES = [*DESIGNS, *SINGLE_BRANCH, *STOCK]
CONVERTED_ONLY = [name + LINEAR for name in STOCK]


def is_architecture(name: str) -> bool:
    return re.split("[@+]", name.lower())[0] in ARCHITECTURES


def build_network(architecture: str, classes: int = 1) -> Network:
    name = NAME.fullmatch(architecture.lower())
    if not name or name["base"] not in ARCHITECTURES + CONVERTED_ONLY:
        raise ModelError(f"There is no architecture '{architecture}'. Choose from: {', '.join(ARCHITECTURES)}.")
    base, width = name["base"], float(name["width"] or 1)
    if not 0 < width <= WIDEST:
        raise ModelError(f"'{architecture}' has a width of {width:g}. Give one above 0, and at most {WIDEST}.")
    connection = Connection.parse(name["connection"]) if name["connection"] else None
    if base in DESIGNS:
        return LimYolo(DESIGNS[base].widened(width), classes, connection)
    if base in STOCK + CONVERTED_ONLY:
        return StockYolo(base, width, classes, connection)
    if connection:
        raise ModelError(f"{base} has one level, and a connection joins several. Use kdn-n, or another architecture.")
    return SingleBranch(NANO.widened(width), classes, SINGLE_BRANCH[base])
