from dataclasses import replace

import numpy as np
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from ship_detector.engine.boxes import polygons
from ship_detector.engine.training_jobs import Labelled, Pair
from ship_detector.engine.windows import Window
from ship_detector.training.datasets import read_labelled
from ship_detector.training.recipes import SCRATCH
from ship_detector.training.sampling import CropSampler
from ship_detector.training.split import split_scenes
from support import UTM, on_map, paint, scene_of, working, write_layer, write_raster

WHOLE = Window(0, 0, 900, 700)


def scattered(count, seed=0):
    rng = np.random.default_rng(seed)
    return np.column_stack(
        [rng.uniform(0, 1, (count, 2)) * (900, 700), rng.uniform((15, 5, 0), (50, 12, 3), (count, 3))]
    )


@settings(max_examples=25)
@given(st.integers(40, 300), st.integers(0, 99))
def test_no_pixel_is_on_both_sides(count, seed):
    split = split_scenes([scene_of(scattered(count, seed))], [1], seed)
    trained = split.training[0].pixels.read(WHOLE).any(2)
    held = np.any([scene.pixels.read(WHOLE).any(2) for scene in split.held_out], 0)
    assert not (trained & held).any() and (trained | held).mean() > 0.9
    assert 0.12 * count < sum(scene.counted.sum() for scene in split.held_out) < 0.36 * count
    for scene in split.held_out:
        assert not shapely.intersects(split.training[0].visible, polygons(scene.boxes[scene.counted])).any()


def test_no_crop_shows_a_held_out_pixel(monkeypatch):
    for change in ("vary_appearance", "add_lettering"):
        monkeypatch.setattr(f"ship_detector.training.sampling.{change}", lambda pixels, rng: pixels)
    scene = scene_of(scattered(100), np.full((700, 900, 3), (0, 90, 90), np.uint8))
    split = split_scenes([scene], [2], 0)
    for held in split.held_out:
        scene.source.pixels[held.pixels.read(WHOLE).any(2), 0] = 255

    def reddest(training):
        sampler = CropSampler([working(training, 2)], SCRATCH, 0)
        return max(sampler.draw(number).pixels[..., 0].max() for number in range(40))

    assert reddest(split.training[0]) == 0 and reddest(scene) == 255


def test_whole_scenes_are_held_out_where_they_can_be():
    scenes = [replace(scene_of(scattered(10 * (index < 12), index)), name=str(index)) for index in range(20)]
    split, again, other = (split_scenes(scenes, [1] * 20, seed) for seed in (0, 0, 1))

    def names(part):
        return {scene.name for scene in part}

    assert [scene.ships for scene in split.held_out] == [10, 10, 10, 0, 0]
    assert len(names(split.training) | names(split.held_out)) == len(split.training) + len(split.held_out) == 20
    assert names(split.held_out) == names(again.held_out) != names(other.held_out)


def test_held_out_ground_is_hidden_in_an_image_of_another_day(tmp_path):
    ships, moved = scattered(80), (UTM[0], (UTM[1][0] + 50, *UTM[1][1:]))
    labels = str(write_layer(tmp_path / "a.gpkg", on_map(polygons(ships))))
    rasters = [write_raster(tmp_path / f"{day}.tif", paint([]), place) for day, place in enumerate((UTM, moved))]
    scenes = read_labelled(Labelled([Pair(str(raster), labels) for raster in rasters]), None, ()).scenes
    split = split_scenes(scenes, [1, 1], 0)

    def ground(part):
        return shapely.union_all([shapely.transform(scene.area, scene.georef.to_map) for scene in part])

    assert ground(split.held_out).area > 1e4 and not ground(split.held_out).intersects(ground(split.training))
