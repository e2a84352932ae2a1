"""A training loop that keeps to a time budget and resumes from its checkpoint."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .crops import CropSampler, Spot
from .loss import detection_loss
from .muon import Muon
from .networks.blocks import GNCBLinear
from .networks.lim_yolo import LimYolo
from .scenes import Scene

BATCH = 16
CPU_SHARDS = 2
MUON_RATE, ADAM_RATE = 0.008, 0.003
WARM_UP_STEPS = 60
DECAY_FROM = 0.3  # share of the budget
FREEZE_GROUP_NORM_FROM = 0.4
CHECKPOINT_SECONDS = 120


@dataclass
class Progress:
    steps: int = 0
    seconds: float = 0
    loss: float = 0


class Trainer:
    def __init__(self, network: LimYolo, scenes: Sequence[Scene], device: torch.device, seed: int) -> None:
        self.device, self.seed = device, seed
        self.network = network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.average = deepcopy(self.network).eval()
        self.sampler = CropSampler(scenes)
        self.progress = Progress()
        self.parameters = list(network.parameters())
        outputs = {id(branch[-1].weight) for branch in self.network.head.branches}
        hidden = {id(p): p for p in self.parameters if p.ndim == 4 and id(p) not in outputs}
        rest = [p for p in self.parameters if id(p) not in hidden]
        self.optimizers = [
            Muon(hidden.values(), MUON_RATE, weight_decay=0.03),
            torch.optim.AdamW(rest, ADAM_RATE, betas=(0.9, 0.99), weight_decay=0, foreach=True),
        ]

    def fit(self, seconds: float, checkpoint: Path, report: Callable[[Progress], None]) -> LimYolo:
        """Train until `seconds` are spent, earlier runs included, and return the averaged network."""
        if checkpoint.exists():
            self._restore(checkpoint)
        # Layers this small spread badly over cores; half a batch on each half of them is faster.
        threads = torch.get_num_threads()
        shards = 1 if self.device.type == "cuda" else min(CPU_SHARDS, threads)
        torch.set_num_threads(threads // shards)
        started = time.monotonic() - self.progress.seconds
        saved = self.progress.seconds
        try:
            with ThreadPoolExecutor(shards) as pool:
                while self.progress.seconds < seconds:
                    self._schedule(self.progress.seconds / seconds)
                    self._step(list(pool.map(self._gradients, range(shards), [BATCH // shards] * shards)))
                    self.progress.seconds = time.monotonic() - started
                    report(self.progress)
                    if self.progress.seconds - saved > CHECKPOINT_SECONDS:
                        self._save(checkpoint)
                        saved = self.progress.seconds
        finally:
            torch.set_num_threads(threads)
        self._save(checkpoint)
        average: LimYolo = self.average
        return average

    def _schedule(self, spent: float) -> None:
        factor = min((self.progress.steps + 1) / WARM_UP_STEPS, 1, 0.02 + (1 - spent) / (1 - DECAY_FROM))
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = optimizer.defaults["lr"] * factor
        for module in self.network.modules():
            if isinstance(module, GNCBLinear):
                module.frozen = spent >= FREEZE_GROUP_NORM_FROM

    def _gradients(self, shard: int, size: int) -> tuple[Sequence[Tensor], float, list[Spot]]:
        rng = np.random.default_rng([self.seed, self.progress.steps, shard])
        crops = [self.sampler.draw(rng) for _ in range(size)]
        images = torch.from_numpy(np.stack([crop.pixels for crop in crops])).to(self.device)
        loss, mistakes = detection_loss(self.network(images.permute(0, 3, 1, 2) / 255), crops)
        return torch.autograd.grad(loss, self.parameters), loss.item(), mistakes

    @torch.no_grad()
    def _step(self, shards: list[tuple[Sequence[Tensor], float, list[Spot]]]) -> None:
        gradients, losses, mistakes = zip(*shards)
        for parameter, parts in zip(self.parameters, zip(*gradients)):
            parameter.grad = sum(parts[1:], parts[0])
        if torch.nn.utils.clip_grad_norm_(self.parameters, 10, foreach=True).isfinite():
            for optimizer in self.optimizers:
                optimizer.step()
        self.sampler.remember_mistakes([spot for spots in mistakes for spot in spots])
        self.progress.steps += 1
        self.progress.loss += (float(np.mean(losses)) - self.progress.loss) / min(self.progress.steps, 200)
        share = max(0.002, min(1, 10 / self.progress.steps))
        for averaged, current in zip(self.average.state_dict().values(), self.network.state_dict().values()):
            if averaged.is_floating_point():
                averaged.lerp_(current, share)

    def _stateful(self) -> list[Any]:
        return [self.network, self.average, *self.optimizers]

    def _save(self, checkpoint: Path) -> None:
        partial = checkpoint.with_suffix(".partial")
        states = [part.state_dict() for part in self._stateful()]
        torch.save({"progress": asdict(self.progress), "states": states}, partial)
        partial.replace(checkpoint)

    def _restore(self, checkpoint: Path) -> None:
        saved = torch.load(checkpoint, map_location=self.device, weights_only=True)
        self.progress = Progress(**saved["progress"])
        for part, state in zip(self._stateful(), saved["states"]):
            part.load_state_dict(state)
