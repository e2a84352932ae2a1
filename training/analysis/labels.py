"""The scale analysis of a user's labels, in the pixels of their imagery."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

import numpy as np

from ...engine.boxes import LENGTH, WIDTH
from ...engine.errors import LayerError
from ...engine.protocol import Answer, Note, Report
from ...engine.training_jobs import ScalesJob
from ..datasets import read_labelled
from ..datasets.folders import TRAINING
from ..report import write_report
from ..saving import PAGES, PLOTS, saving
from .scales import ShipScales, Spread


def analyse_labels(job: ScalesJob, report: Report) -> dict[str, Any]:
    reading = read_labelled(job.labelled, None, TRAINING)
    notes = list(reading.account())
    for note in notes:
        report(note)
    if not reading.ships:
        raise LayerError("The labels hold no usable ship. Add some, or accept some that are unreviewed.")
    ships = [scene.boxes[~scene.difficult] for scene in reading.scenes]
    scales = ShipScales(np.concatenate(ships))
    values, lines = scales.values(), scales.lines()
    if all(scene.grid.pixel_size_m for scene in reading.scenes):
        metres = np.concatenate([boxes * scene.grid.pixel_size_m for boxes, scene in zip(ships, reading.scenes)])
        for side, column in (("length", LENGTH), ("width", WIDTH)):
            spread = Spread.of(metres[:, column])
            values[f"{side}_m"] = asdict(spread)
            lines.append(f"{side.capitalize()} in metres: {spread}")
    for line in (*lines, f"Magnification for a finest stride of 4: {values['magnification']:g}"):
        notes.append(Note(line))
        report(notes[-1])
    if job.plot:
        with saving(job.plot, PLOTS + PAGES) as path:
            if path.suffix.lower() in PAGES:
                write_report(path, "Ship scales", [], [], notes, scales=scales)
            else:
                scales.figure().savefig(path, dpi=130)
    report(Answer(values))
    return values
