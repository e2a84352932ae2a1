"""What a search would do, before it is run: a sample of the model's input, the choices made, and the time."""

from __future__ import annotations

import time

import numpy as np
from PIL import Image

from .boxes import Array
from .detectors.loaded import Detectors
from .errors import OutputError
from .gdal_session import configure_gdal, failing_as
from .levels import has_data
from .protocol import Answer, Note, PreviewJob, Report, raster_name
from .survey import Survey
from .windows import Window, blocks

SAMPLE_PX, LOOK_PX = (360, 112), (1080, 896)
MOST_LOOKS = 9
NETWORK_SHARE = 0.7  # of a search's time


def preview(job: PreviewJob, report: Report, detectors: Detectors) -> None:
    configure_gdal()
    survey = Survey(job.raster, raster_name(job.raster), job.settings, detectors, job.device)
    steps = [step for step in survey.search.steps if step.level.scale == survey.search.finest]
    looks = np.unique(np.linspace(0, len(steps) - 1, MOST_LOOKS).astype(int))
    # From the middle outwards, as the edges of a scene are often nodata.
    for index in sorted(looks.tolist(), key=lambda index: abs(index - len(steps) / 2)):
        level, core, _ = steps[index]
        left, top = np.maximum((np.add(core[:2], core[2:]) - LOOK_PX) // 2, core[:2]).tolist()
        window = Window(left, top, left + LOOK_PX[0], top + LOOK_PX[1]).clipped(core)
        level.expect(window)
        if has_data(pixels := level.read(window)).mean() > 0.5:
            break
    with failing_as(OutputError, f"write {job.picture}", "Name a PNG file in a folder that you may write to."):
        Image.fromarray(_busiest_part(pixels)).save(job.picture, "PNG", compress_level=1)

    report(Note(survey.describe()))
    for warning in survey.warnings:
        report(Note(warning, warning=True))
    seconds = survey.search.cost_px * _seconds_a_pixel(survey) / NETWORK_SHARE
    model = {"model": survey.detector.card.name, "device": survey.detector.device}
    report(Answer({"pixel_size_m": survey.grid.pixel_size_m, "seconds": seconds, **model}))


def _busiest_part(pixels: Array) -> Array:
    """Plain water would tell nothing of the bands, the stretch or the scale."""
    whole = Window(0, 0, *pixels.shape[1::-1])
    parts = [pixels[part.slices_in(whole)] for part in blocks(whole, *SAMPLE_PX)]
    full = [part for part in parts if part.shape == parts[0].shape]
    return max(full, key=lambda part: part[::2, ::2].std((0, 1)).sum() * has_data(part).mean() ** 8)


def _seconds_a_pixel(survey: Survey) -> float:
    side_px = min(survey.detector.window_px, 640)
    pixels, seconds = np.full((side_px, side_px, 3), 60, np.uint8), []
    for _ in range(2):  # the first run of a shape also sets its memory aside
        started = time.perf_counter()
        survey.detector.detect(pixels, 1)
        seconds.append(time.perf_counter() - started)
    return min(seconds) / side_px**2
