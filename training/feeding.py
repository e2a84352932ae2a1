"""Drawing each step's batch: on threads as it is needed, or ahead in processes, which alone keep up with a GPU."""

from __future__ import annotations

import itertools
import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Executor

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from ..engine.boxes import Array
from .batch import Batch
from .crops import TURNS, Crop
from .sampling import CropSampler, PatchSampler
from .streaming import WorkingScene

RECENT_CROPS = 1500
MOST_PROCESSES = 16


def drawing_processes(scenes: Sequence[WorkingScene], device: torch.device) -> int:
    """They are forked, to share the pixels. All of those must be in memory, for they cannot share an open raster."""
    held = sum(scene.bytes for scene in scenes) <= scenes[0].cache.most_bytes
    if device.type != "cuda" or sys.platform != "linux" or not held:
        return 0
    return min(len(os.sched_getaffinity(0)) - 1, MOST_PROCESSES)


class Feeder(Dataset[Batch]):
    def __init__(self, sampler: CropSampler | PatchSampler) -> None:
        self.sampler = sampler
        self._recent: deque[Crop] = deque(maxlen=RECENT_CROPS)

    def batches(self, first_step: int, readers: Executor, processes: int) -> Generator[Batch]:
        steps = itertools.count(first_step)
        if not processes:
            yield from (self._draw(step, readers.map) for step in steps)
        else:
            list(readers.map(WorkingScene.read_all, self.sampler.scenes))
            orders = ((step, self.sampler.hard_spots) for step in steps)
            yield from DataLoader(
                self,
                batch_size=None,
                sampler=orders,
                num_workers=processes,
                pin_memory=torch.cuda.is_available(),
                multiprocessing_context="fork",
            )

    def __getitem__(self, order: tuple[int, Array]) -> Batch:
        """In a process, which learns of the latest mistakes with each order."""
        step, self.sampler.hard_spots = order
        return self._draw(step, map)

    def _draw(self, step: int, apply: Callable[..., Iterator[Crop]]) -> Batch:
        size = self.sampler.recipe.batch
        fresh = size // self.sampler.recipe.echoes
        crops = list(apply(self.sampler.draw, step * fresh + np.arange(fresh)))
        if fresh < size:
            self._recent += crops
            echoes = np.random.default_rng(step).integers((len(self._recent), TURNS), size=(size - fresh, 2))
            crops += [self._recent[place].turned(turn) for place, turn in echoes]
        return Batch.of(crops)
