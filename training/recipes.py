"""Named ways to train."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Recipe:
    name: str
    crop_px: int = 192
    batch: int = 16
    longest_ship_px: float = 160  # a longer one belongs to a coarser scale of the search
    muon_rate: float = 0.008  # 0 leaves the convolutions to Adam too
    adam_rate: float = 0.003
    warm_up_steps: int = 60
    freeze_group_norm_from: float = 0.4  # share of the budget
    score_gain: float = 1.5
    crowd: float = 3  # in a patch with more ships than this, each counts for less
    any_sensor: bool = False  # crops also get cloud, blur, collars and other makers' tones
    open_sea: float = 0  # with that, the share of crops that are real hulls on made-up water
    quays: float = 0  # and at made-up quays
    mosaics: float = 0  # the share of crops made of four small ones, since most of a large one is empty water
    # For a model that must suit any imagery: add a second look and calibrate; keep no blend.
    general: bool = False
    mines: bool = False  # the base's false alarms first, which a long run comes upon by itself
    echoes: int = 1  # times that each crop is used, for a network that learns a crop faster than it is drawn
    # With epochs, training goes through a fixed grid of unchanged patches, on a cosine schedule.
    epochs: int = 0
    overlap_px: int = 0

    def rate_factor(self, step: int, spent: float) -> float:
        if self.epochs:
            return 0.1 + 0.9 * (1 + math.cos(math.pi * spent)) / 2
        return min((step + 1) / self.warm_up_steps, 1, 0.02 + (1 - spent) / 0.7)


SCRATCH = Recipe("scratch")
TUNE = replace(SCRATCH, name="tune", muon_rate=0.003, adam_rate=0.001, warm_up_steps=20, freeze_group_norm_from=0)
GENERAL = replace(
    TUNE,
    name="general",
    batch=32,
    muon_rate=0.005,
    adam_rate=0.002,
    any_sensor=True,
    open_sea=0.11,
    quays=0.06,
    mosaics=0.5,
    general=True,
    mines=True,
)
GPU = replace(
    GENERAL,
    name="gpu",
    batch=256,
    echoes=3,
    muon_rate=0.016,
    adam_rate=0.003,
    warm_up_steps=150,
    freeze_group_norm_from=0.06,
    mines=False,
)
GATE = Recipe("gate", batch=32, muon_rate=0.01, any_sensor=True, open_sea=0.15, quays=0.04, echoes=4)
PAPER = Recipe(
    "paper",
    crop_px=1024,
    batch=2,
    longest_ship_px=480,  # all that 16 distance bins reach at stride 16
    muon_rate=0,
    adam_rate=0.001,
    freeze_group_norm_from=math.inf,
    score_gain=0.5,
    crowd=1e9,
    epochs=100,
    overlap_px=256,
)
RECIPES = {recipe.name: recipe for recipe in (TUNE, SCRATCH, GENERAL, GPU, PAPER)}
