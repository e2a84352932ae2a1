"""What the gate costs in ships: a default search against a dense one by the same model, on each set of images."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ship_detector.engine.boxes import LENGTH, Array, envelopes
from ship_detector.engine.cards import suited_model
from ship_detector.engine.console import Parser
from ship_detector.engine.detectors.onnx import OnnxDetector
from ship_detector.engine.metrics import HIT, Ranking
from ship_detector.engine.windows import Window
from ship_detector.training.datasets import read_labelled
from ship_detector.training.datasets.folders import VALIDATION
from ship_detector.training.options import add_label_options, labelled_from
from ship_detector.training.scenes import Scene
from ship_detector.training.scoring import search_scenes


def brightness(scene: Scene) -> Array:
    """Of each ship's middle."""
    whole = Window(0, 0, scene.grid.columns, scene.grid.rows)
    middles = envelopes(scene.boxes * (1, 1, 0.3, 0.3, 1)).reshape(-1, 2)
    windows = [Window.around(bounds.tolist()).clipped(whole) for bounds in scene.grid.to_raster(middles).reshape(-1, 4)]
    return np.array([scene.source.read(window).mean() if window.area else 255 for window in windows])


def table_rows(name: str, scenes: Sequence[Scene], model: str | None) -> None:
    detector = OnnxDetector(model or suited_model(scenes[0].grid.pixel_size_m), "cpu")
    hits = []
    for dense in (True, False):
        ranking = Ranking(search_scenes(scenes, detector, lambda _: None, detector.card.confidence, dense))
        hits.append(np.isin(np.arange(len(ranking.truth)), ranking.partners[0, ranking.outcomes[0] == HIT]))
    found, kept = hits
    cells = [name, found.sum(), (found & ~kept).sum(), (kept & ~found).sum()]
    for measure in (ranking.truth[:, LENGTH], np.concatenate([brightness(scene) for scene in scenes])):
        tenth = found & (measure <= np.quantile(measure[found], 0.1))
        cells.append(f"{(tenth & ~kept).sum()} of {tenth.sum()}")
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main() -> None:
    parser = Parser(prog="python -m benchmarks.gate", description=__doc__)
    add_label_options(parser)
    parser.add_argument("--model")
    given = parser.read(None)
    groups: dict[str, list[Scene]] = {}
    for scene in read_labelled(labelled_from(given), None, VALIDATION).scenes:
        groups.setdefault("rasters" if scene.georef else scene.name.partition("_")[0], []).append(scene)
    print("| Images | Found by a dense search | Lost | Gained | Lost of the shortest tenth | Of the darkest tenth |")
    print("|---" * 6 + "|")
    for name, scenes in groups.items():
        if any(scene.ships for scene in scenes):
            table_rows(name, scenes, given.model)


if __name__ == "__main__":
    main()
