"""What a search would do, before it is run: a sample of the model's input, the choices made, and the time."""

from __future__ import annotations

import time

import numpy as np
from PIL import Image

from .boxes import Array
from .detectors.loaded import Detectors
from .errors import OutputError
from .examining import View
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
READ_SECONDS = 2e-8  # for a pixel of a deflated TIFF


def preview(job: PreviewJob, report: Report, detectors: Detectors) -> None:
    configure_gdal()
    survey = Survey(job.raster, raster_name(job.raster), job.settings, detectors, job.device)
    search = survey.search
    steps = [step for step in search.steps if step.level.scale == search.finest]
    looks = np.unique(np.linspace(0, len(steps) - 1, MOST_LOOKS).astype(int))
    views, seconds = [], []
    # From the middle outwards, as the edges of a scene are often nodata.
    for index in sorted(looks.tolist(), key=lambda index: abs(index - len(steps) / 2)):
        step = _middle_of(steps[index])
        step.level.expect(step.core.grown(search.halo_px))  # type: ignore[union-attr]
        view, started = search.view(step), time.perf_counter()
        search.examine(view)
        seconds.append((time.perf_counter() - started) * _looks_in_a_search(survey, view))
        views.append((has_data(view.pixels).mean() > 0.5, view))
        if any(full for full, _ in views) and (len(views) >= TIMED_LOOKS or survey.imagery.striped):
            break
    pixels = max(views, key=lambda each: each[0])[1].pixels
    with failing_as(OutputError, f"write {job.picture}", "Name a PNG file in a folder that you may write to."):
        Image.fromarray(_busiest_part(pixels)).save(job.picture, "PNG", compress_level=1)

    report(Note(survey.describe()))
    for warning in survey.warnings:
        report(Note(warning, warning=True))
    estimate = float(np.mean(seconds)) + READ_SECONDS * sum(step.core.area for step in steps) / search.finest**2
    model = {"model": survey.detector.card.name, "device": survey.detector.device}
    report(Answer({"pixel_size_m": survey.grid.pixel_size_m, "seconds": estimate, **model}))


def _busiest_part(pixels: Array) -> Array:
    """Plain water would tell nothing of the bands, the stretch or the scale."""
    whole = Window(0, 0, *pixels.shape[1::-1])
    parts = [pixels[part.slices_in(whole)] for part in blocks(whole, *SAMPLE_PX)]
    full = [part for part in parts if part.shape == parts[0].shape]
    return max(full, key=lambda part: part[::2, ::2].std((0, 1)).sum() * has_data(part).mean() ** 8)


def _looks_in_a_search(survey: Survey, view: View) -> float:
    """How many times as long as this look the whole search should take. A GPU takes as long for any batch."""
    steps, detector = survey.search.steps, survey.detector
    if detector.gpu_batch:
        return len(steps) / detector.gpu_batch
    return sum(step.core.area for step in steps) / view.core.area / min(detector.threads, len(steps))


def _middle_of(step: Step) -> Step:
    left, top = np.maximum((np.add(step.core[:2], step.core[2:]) - LOOK_PX) // 2, step.core[:2]).tolist()
    return step._replace(core=Window(left, top, left + LOOK_PX, top + LOOK_PX).clipped(step.core))
