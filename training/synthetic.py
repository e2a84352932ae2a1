"""A synthetic harbour with known boats, for the demo, the tests and the manual's pictures."""

from __future__ import annotations

import argparse

import numpy as np
from osgeo import gdal
from PIL import Image, ImageDraw, ImageFilter

from ship_detector.engine.boxes import Array, half_axes
from ship_detector.engine.gdal_session import close, configure_gdal
from ship_detector.engine.windows import Window, blocks

SIZE_PX = (1100, 760)
PIXEL_SIZE_M = 0.4
ORIGIN, CRS = (400_000, 6_650_000), "EPSG:32631"  # open North Sea, near 60 N
OVERSAMPLING = 3

Colour = tuple[int, int, int]
WATER, SHADOW, TIMBER, CONCRETE, GLASS = (30, 58, 64), (14, 28, 34), (150, 140, 122), (136, 134, 126), (48, 58, 70)
COVERS = [(214, 210, 198), (190, 176, 148), (66, 100, 156), (226, 228, 228), (176, 182, 186)]
# Along and across, from -1 to 1.
BOAT_SIDE = [(-1, 0.82), (-0.5, 0.97), (0.1, 1), (0.5, 0.8), (0.8, 0.42), (1, 0)]
SHIP_SIDE = [(-1, 0.6), (-0.92, 1), (0.74, 1), (0.88, 0.76), (0.97, 0.34), (1, 0)]


class _Canvas:
    def __init__(self) -> None:
        self.image = Image.new("RGB", (SIZE_PX[0] * OVERSAMPLING, SIZE_PX[1] * OVERSAMPLING), WATER)
        self.pen = ImageDraw.Draw(self.image)

    def rectangle(self, bounds: tuple[float, float, float, float], colour: Colour) -> None:
        self.pen.rectangle([value * OVERSAMPLING for value in bounds], colour)

    def shape(self, box: Array, side: list[tuple[float, float]], colour: Colour, size: float = 1) -> None:
        """A shape in the box's own frame, mirrored about its keel."""
        outline = np.array([*side, *((along, -across) for along, across in reversed(side))]) * size
        points = box[:2] + outline @ np.concatenate(half_axes(box[None]))
        self.pen.polygon((points * OVERSAMPLING).ravel().tolist(), colour)

    def block(self, box: Array, aft: float, fore: float, across: float, colour: Colour) -> None:
        self.shape(box, [(aft, across), (fore, across)], colour)


def draw_harbour() -> tuple[Array, Array]:
    """(rows, columns, 3) pixels, and the box of every vessel."""
    rng, canvas, boxes = np.random.default_rng(0), _Canvas(), []
    canvas.rectangle((0, 0, SIZE_PX[0], 70), (74, 92, 60))
    canvas.rectangle((0, 50, SIZE_PX[0], 96), CONCRETE)
    for pier_x in (110, 260, 410):
        canvas.rectangle((pier_x - 3, 96, pier_x + 3, 520), TIMBER)
        for berth_y in range(130, 510, 21):
            canvas.rectangle((pier_x - 30, berth_y + 10, pier_x + 30, berth_y + 11), TIMBER)
            for side in (-1, 1):
                if rng.random() < 0.8:
                    length = rng.uniform(28, 44)
                    heading = rng.integers(2) * np.pi + rng.normal(0, 0.03)
                    boxes.append(
                        np.array([pier_x + side * (6 + length / 2), berth_y, length, 3 + length / 3.9, heading])
                    )
    for x, y in ((620, 200), (760, 170), (940, 230), (680, 330), (150, 640), (330, 670), (1010, 660)):
        length = rng.uniform(30, 56)
        boxes.append(np.array([x, y, length, 2 + length / 3.6, rng.uniform(0, 2 * np.pi)]))
    for box in boxes:
        _draw_boat(canvas, box, rng)
    boxes.append(np.array([770, 520, 380, 60, -0.42]))
    _draw_bulk_carrier(canvas, boxes[-1])

    pixels = np.asarray(canvas.image.filter(ImageFilter.GaussianBlur(1.4)).reduce(OVERSAMPLING), float)
    for grain_px, strength in ((1, 1.5), (3, 2), (90, 3)):
        noise = rng.normal(0, strength, (SIZE_PX[1] // grain_px, SIZE_PX[0] // grain_px)).astype(np.float32)
        pixels += np.asarray(Image.fromarray(noise).resize(SIZE_PX))[..., None]
    image = Image.fromarray(pixels.clip(1, 255).astype(np.uint8))
    ImageDraw.Draw(image).text((12, 14), "SYNTHETIC SCENE", (200, 210, 190), font_size=20)
    return np.asarray(image), np.array(boxes)


def _draw_boat(canvas: _Canvas, box: Array, rng: np.random.Generator) -> None:
    canvas.shape(box + np.array([1.2, 1.5, 0, 0, 0]), BOAT_SIDE, SHADOW)
    canvas.shape(box, BOAT_SIDE, (238, 238, 232))
    canvas.shape(box, BOAT_SIDE, (216, 215, 206), size=0.8)
    canvas.block(box, -0.88, -0.5, 0.58, (128, 118, 102))
    canvas.shape(box, [(-0.42, 0.66), (0.16, 0.62), (0.34, 0.25)], GLASS)
    canvas.block(box, -0.46, rng.uniform(0, 0.14), 0.54, COVERS[rng.integers(len(COVERS))])
    canvas.block(box, 0.52, 0.6, 0.14, (120, 126, 130))


def _draw_bulk_carrier(canvas: _Canvas, box: Array) -> None:
    canvas.shape(box + np.array([4, 5, 0, 0, 0]), SHIP_SIDE, SHADOW)
    canvas.shape(box, SHIP_SIDE, (168, 150, 140))
    canvas.shape(box, SHIP_SIDE, (128, 66, 54), size=0.97)
    for aft in np.arange(-0.6, 0.6, 0.265):
        canvas.block(box, aft, aft + 0.215, 0.66, (70, 40, 36))
        canvas.block(box, aft, aft + 0.2, 0.6, (164, 92, 76))
        canvas.block(box, aft + 0.225, aft + 0.25, 0.16, (214, 204, 170))
    canvas.block(box, -0.85, -0.66, 0.8, (58, 42, 40))
    canvas.block(box, -0.82, -0.68, 0.6, (228, 228, 222))
    canvas.block(box, -0.71, -0.68, 1, (236, 236, 232))
    canvas.block(box, -0.9, -0.84, 0.2, GLASS)
    canvas.block(box, 0.8, 0.85, 0.4, (180, 170, 156))


def write_harbour(path: str, size_px: tuple[int, int] = SIZE_PX, tiled: bool = True) -> None:
    """A GeoTIFF of the harbour, repeated as often as the size takes."""
    options = ["PHOTOMETRIC=RGB", "COMPRESS=DEFLATE", "ZLEVEL=1", "BIGTIFF=IF_SAFER", f"TILED={tiled}"]
    dataset = gdal.GetDriverByName("GTiff").Create(path, *size_px, 3, gdal.GDT_Byte, options)
    dataset.SetGeoTransform((ORIGIN[0], PIXEL_SIZE_M, 0, ORIGIN[1], 0, -PIXEL_SIZE_M))
    dataset.SetProjection(CRS)
    dataset.SetMetadataItem("TIFFTAG_IMAGEDESCRIPTION", "A synthetic harbour, drawn by Ship Detector")
    band = draw_harbour()[0].transpose(2, 0, 1).take(range(size_px[0]), 2, mode="wrap")
    for rows in blocks(Window(0, 0, *size_px), size_px[0], 256):
        dataset.WriteArray(band.take(range(rows.top, rows.bottom), 1, mode="wrap"), 0, rows.top)
    close(dataset)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m ship_detector.training.synthetic", description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--side", type=int, metavar="PX", help="repeat it to fill a square")
    parser.add_argument("--striped", action="store_true", help="write an untiled file")
    arguments = parser.parse_args()
    configure_gdal()
    write_harbour(arguments.path, (arguments.side,) * 2 if arguments.side else SIZE_PX, not arguments.striped)
