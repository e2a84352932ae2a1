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
from .search import Step
from .survey import Survey
from .windows import Window, blocks

SAMPLE_PX = (360, 112)
MOST_LOOKS = 9
TIMED_LOOKS = 3
LOOK_PX = 576
PARALLEL_SHARE = 0.6  # of the time of one window after another


def preview(job: PreviewJob, report: Report, detectors: Detectors) -> None:
    configure_gdal()
    survey = Survey(job.raster, raster_name(job.raster), job.settings, detectors, job.device)
    search = survey.search
    steps = [step for step in search.steps if step.level.scale == search.finest]
    looks = np.unique(np.linspace(0, len(steps) - 1, MOST_LOOKS).astype(int))
    views, seconds = [], []
    # From the middle outwards, as the edges of a scene are often nodata.
    for index in sorted(looks.tolist(), key=lambda index: abs(index - len(steps) / 2)):
        step, started = _middle_of(steps[index]), time.perf_counter()
        step.level.expect(step.core.grown(search.halo_px))  # type: ignore[union-attr]
        search.examine(view := search.view(step))
        seconds.append((time.perf_counter() - started) / step.core.area)
        views.append((has_data(view.pixels).mean() > 0.5, view))
        if any(full for full, _ in views) and (len(views) >= TIMED_LOOKS or survey.imagery.striped):
            break
    pixels = max(views, key=lambda each: each[0])[1].pixels
    with failing_as(OutputError, f"write {job.picture}", "Name a PNG file in a folder that you may write to."):
        Image.fromarray(_busiest_part(pixels)).save(job.picture, "PNG", compress_level=1)

    report(Note(survey.describe()))
    for warning in survey.warnings:
        report(Note(warning, warning=True))
    estimate = float(np.mean(seconds)) * sum(step.core.area for step in search.steps) * PARALLEL_SHARE
    model = {"model": survey.detector.card.name, "device": survey.detector.device}
    report(Answer({"pixel_size_m": survey.grid.pixel_size_m, "seconds": estimate, **model}))


def _busiest_part(pixels: Array) -> Array:
    """Plain water would tell nothing of the bands, the stretch or the scale."""
    whole = Window(0, 0, *pixels.shape[1::-1])
    parts = [pixels[part.slices_in(whole)] for part in blocks(whole, *SAMPLE_PX)]
    full = [part for part in parts if part.shape == parts[0].shape]
    return max(full, key=lambda part: part[::2, ::2].std((0, 1)).sum() * has_data(part).mean() ** 8)


def _middle_of(step: Step) -> Step:
    left, top = np.maximum((np.add(step.core[:2], step.core[2:]) - LOOK_PX) // 2, step.core[:2]).tolist()
    return step._replace(core=Window(left, top, left + LOOK_PX, top + LOOK_PX).clipped(step.core))
