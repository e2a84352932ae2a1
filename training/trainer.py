"""A training loop that keeps to a budget of time or steps, and resumes from its checkpoint."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing
from copy import deepcopy
from dataclasses import asdict, dataclass, field
from threading import Event
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.optim.swa_utils import get_ema_multi_avg_fn

from ..engine.boxes import Array
from ..engine.errors import ModelError, OptionError
from .batch import Batch
from .checkpoint import Checkpoint
from .feeding import Feeder, drawing_processes
from .gate_loss import gate_loss
from .loss import network_loss
from .muon import Muon
from .networks.blocks import GNCBLinear
from .networks.gate import Gate
from .networks.head import score_layers
from .networks.network import Network
from .recipes import Recipe
from .sampling import NO_SPOTS, CropSampler, PatchSampler
from .streaming import WorkingScene

CPU_SHARDS = 2
CLASS_RATE = 0.01
CHECKPOINT_SECONDS = 10
CHECKPOINT_SHARE = 0.01  # of the time, at most
CURVE_POINTS = 400
MOST_FAILED_STEPS = 30  # in a row; mixed precision skips a few while it finds its scale

Trained = TypeVar("Trained", Network, Gate)


class Budget(NamedTuple):
    """Training stops at whichever comes first. Earlier runs count."""

    seconds: float = math.inf
    steps: float = math.inf


@dataclass
class Progress:
    steps: int = 0
    seconds: float = 0
    loss: float = 0
    curve: list[tuple[int, float]] = field(default_factory=list)  # steps and loss

    def spent(self, budget: Budget) -> float:
        return max(self.seconds / budget.seconds, self.steps / budget.steps)


class Shard(NamedTuple):
    gradients: Sequence[Tensor]
    loss: Tensor
    mistakes: Array


def choose_device(wanted: str) -> torch.device:
    if wanted == "cuda" and not torch.cuda.is_available():
        raise OptionError("torch finds no CUDA GPU. Install its CUDA build and an NVIDIA driver, or use the CPU.")
    return torch.device("cuda" if wanted != "cpu" and torch.cuda.is_available() else "cpu")


def fast_precision(device: torch.device) -> torch.dtype | None:
    """16 bits, where the hardware has them. A CPU that emulates them is far slower than in 32."""
    if device.type == "cuda":
        return torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else None


class Trainer(Generic[Trained]):
    def __init__(
        self,
        network: Trained,
        scenes: Sequence[WorkingScene],
        recipe: Recipe,
        device: torch.device,
        seed: int,
        teacher: Network | None = None,
    ) -> None:
        self.recipe, self.device = recipe, device
        self.teacher = teacher and teacher.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
        self.network = network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.average: Trained = deepcopy(self.network).eval()
        self.sampler = (PatchSampler if recipe.epochs else CropSampler)(scenes, recipe, seed)
        self.progress = Progress()
        self.parameters = [weights for weights in network.parameters() if weights.requires_grad]
        self._class_counts = np.sum([scene.class_counts for scene in scenes], 0).tolist()
        self.optimizers = _optimizers(network, self.parameters, recipe, len(self._class_counts) > 1)
        self.precision = fast_precision(device)
        self.scaler = torch.GradScaler(device.type, init_scale=1024, enabled=device.type == "cuda")
        # Layers this small spread badly over cores; half a batch on each half of them is faster.
        self._threads = 1 if device.type == "cuda" else min(CPU_SHARDS, torch.get_num_threads())
        self._shards = self._threads
        self._failed_steps = 0
        self.processes = drawing_processes(scenes, device)
        self._averaged, self._current = (
            [tensor for tensor in each.state_dict().values() if tensor.is_floating_point()]
            for each in (self.average, self.network)
        )

    def fit(
        self, budget: Budget, checkpoint: Checkpoint, report: Callable[[Progress], None], finish: Event | None = None
    ) -> Trained:
        """Train until the budget is spent or `finish` is set, and return the averaged network."""
        if notes := checkpoint.notes():
            self._restore(checkpoint, notes)
        threads = torch.get_num_threads()
        torch.set_num_threads(threads // self._threads)
        started = time.monotonic() - self.progress.seconds
        save_at, step_seconds = time.monotonic() + CHECKPOINT_SECONDS, 0.0
        try:
            with (
                _pool(self._threads, threads // self._threads) as learners,
                _pool(threads, 1) as readers,
                closing(Feeder(self.sampler).batches(self.progress.steps, readers, self.processes)) as batches,
            ):
                while self.progress.spent(budget) + step_seconds / budget.seconds < 1:
                    self._schedule(self.progress.spent(budget))
                    self._step(self._learn(next(batches), learners))
                    step_seconds = time.monotonic() - started - self.progress.seconds
                    self.progress.seconds += step_seconds
                    if (now := time.monotonic()) > save_at:
                        self._save(checkpoint)
                        save_at = now + max(CHECKPOINT_SECONDS, (time.monotonic() - now) / CHECKPOINT_SHARE)
                    report(self.progress)
                    if finish and finish.is_set():
                        break
        finally:
            torch.set_num_threads(threads)
        self._save(checkpoint)
        return self.average

    def _schedule(self, spent: float) -> None:
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = optimizer.defaults["lr"] * self.recipe.rate_factor(
                self.progress.steps, spent
            )
        for module in self.network.modules():
            if isinstance(module, GNCBLinear):
                module.frozen = spent >= self.recipe.freeze_group_norm_from

    def _learn(self, batch: Batch, learners: Executor) -> list[Shard]:
        while True:
            try:
                parts = (batch.part(number, self._shards, self.device) for number in range(self._shards))
                return list(learners.map(self._gradients, parts))
            except torch.OutOfMemoryError:
                if self._shards >= self.recipe.batch:
                    raise ModelError(
                        "One crop does not fit in the GPU. Train a smaller model, or on the CPU."
                    ) from None
                self._shards *= 2

    def _gradients(self, batch: Batch) -> Shard:
        with torch.autocast(self.device.type, self.precision, enabled=self.precision is not None):
            if isinstance(self.network, Gate):
                total, mistakes = gate_loss(self.network, batch)
            else:
                total, mistakes = network_loss(self.network, self.teacher, batch, self.recipe, self._class_counts)
        gradients = torch.autograd.grad(self.scaler.scale(total), self.parameters, materialize_grads=True)
        return Shard(gradients, total.detach(), mistakes)

    @torch.no_grad()
    def _step(self, shards: list[Shard]) -> None:
        for parameter, parts in zip(self.parameters, zip(*(shard.gradients for shard in shards))):
            parameter.grad = sum(parts[1:], parts[0])
        for optimizer in self.optimizers:
            self.scaler.unscale_(optimizer)
        finite = bool(torch.nn.utils.clip_grad_norm_(self.parameters, 10, foreach=True).isfinite())
        for optimizer in self.optimizers if finite else ():
            optimizer.step()
        self.scaler.update()
        self._failed_steps = 0 if finite else self._failed_steps + 1
        if self._failed_steps > MOST_FAILED_STEPS:
            raise ModelError("Training diverged. Try another seed or base model.")

        progress = self.progress
        progress.steps += 1
        if finite:
            self.sampler.remember_mistakes(np.concatenate([shard.mistakes for shard in shards]))
            loss = float(np.mean([shard.loss.item() for shard in shards]))
            progress.loss += (loss - progress.loss) / min(progress.steps, 30)
        if progress.steps % (2 ** max(progress.steps // CURVE_POINTS, 0).bit_length()) == 0:
            progress.curve.append((progress.steps, round(progress.loss, 4)))
        share = max(0.002, min(1, 10 / progress.steps))
        get_ema_multi_avg_fn(1 - share)(self._averaged, self._current, 0)

    def _save(self, checkpoint: Checkpoint) -> None:
        notes = {"progress": asdict(self.progress), "spots": self.sampler.hard_spots.tolist()}
        checkpoint.save([self.network, self.average, *self.optimizers], notes)

    def _restore(self, checkpoint: Checkpoint, notes: dict[str, Any]) -> None:
        checkpoint.restore([self.network, self.average, *self.optimizers])
        self.progress = Progress(**notes["progress"])
        self.sampler.remember_mistakes(np.vstack([NO_SPOTS, *notes["spots"]]))


def _pool(workers: int, threads_each: int) -> Executor:
    """OpenMP's limit is each thread's own. Without one, numpy and OpenCV start teams that spin on the other cores."""

    def limit() -> None:
        torch.get_num_threads()  # or torch would set its own limit later, to whichever was given last
        torch.set_num_threads(threads_each)

    return ThreadPoolExecutor(workers, initializer=limit)


def _optimizers(
    network: Network | Gate, parameters: Sequence[Tensor], recipe: Recipe, several_classes: bool
) -> list[torch.optim.Optimizer]:
    if not recipe.muon_rate:
        return [torch.optim.Adam(parameters, recipe.adam_rate)]
    # Muon suits hidden layers. The last layer of each of a head's branches is the only kind there with a bias.
    heads = [module for name, module in network.named_modules() if "head" in name.split(".")]
    outputs = {id(layer.weight) for layer in heads if isinstance(layer, torch.nn.Conv2d) and layer.bias is not None}
    hidden = {id(p): p for p in parameters if p.ndim == 4 and p.shape[1] > 1 and id(p) not in outputs}
    # Telling classes apart starts from nothing, even in a trained base.
    layers = score_layers(network.head) if several_classes and isinstance(network, Network) else []
    scoring = {id(p): p for layer in layers for p in layer.parameters()}
    rest = [p for p in parameters if id(p) not in hidden and id(p) not in scoring]
    groups: list[tuple[list[Tensor], float]] = [(rest, recipe.adam_rate), (list(scoring.values()), CLASS_RATE)]
    return [
        Muon(hidden.values(), recipe.muon_rate, weight_decay=0.03),
        *(
            torch.optim.AdamW(each, rate, betas=(0.9, 0.99), weight_decay=0, foreach=True)
            for each, rate in groups
            if each
        ),
    ]
