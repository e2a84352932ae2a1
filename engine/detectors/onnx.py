"""ONNX Runtime behind the detector protocol."""

from __future__ import annotations

import hashlib
import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np
import onnxruntime

from ..boxes import Array
from ..cards import GATE_FILE, HALF_FILE, ONNX_FILE, SECOND_LOOK_FILE, locate_model
from ..errors import ModelError
from ..windows import ALIGN_PX, Window
from .batches import Batches
from .layouts import card_from_metadata, decode, is_end_to_end
from .second_look import look_again
from .sessions import CPU, open_session, start_on_best_device

WINDOW_PX = 1280
INPUT_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}
MOST_CPU_THREADS = 4  # each holds a window's activations; further cores work within the layers
GPU_BATCH = 4


class OnnxDetector:
    def __init__(self, model: str | None = None, device: str = "auto") -> None:
        self.path, card = locate_model(model)
        self._batches: Batches | None = None
        self._is_ours = card is not None
        with self._failing_to("load"):
            files = {ONNX_FILE: self.path.read_bytes()}
            files |= {name: self.path.with_name(name).read_bytes() for name in (card.parts if card else ())}
            self.device = start_on_best_device(partial(self._start, files), device)
            self._parts = {
                name: open_session(files[name], threads=1) for name in (GATE_FILE, SECOND_LOOK_FILE) if name in files
            }
        self.sha256 = hashlib.sha256(b"".join(files.values())).hexdigest()
        self.card = card or card_from_metadata(self.path.stem, self._session.get_modelmeta().custom_metadata_map)
        self.window_px = min(side or WINDOW_PX for side in self._sides)
        self.most_detections = self._trial_shape[1] if is_end_to_end(self._trial_shape, self.card) else math.inf
        self.threads = 2 * GPU_BATCH if self._batches else min(os.cpu_count() or 1, MOST_CPU_THREADS)
        self.gpu_batch = self._batches.size if self._batches else 0
        # A GPU searches every pixel sooner than the gate could tell it where not to.
        gated = GATE_FILE in self._parts and not self._batches
        self.gate: Callable[[Array], Array] | None = self._gate if gated else None
        self.second_look: Callable[[Array, Array], Array] | None = self._look if self.card.second_look else None

    def detect(self, pixels: Array, confidence: float) -> Array:
        with self._failing_to("run"):
            return decode(self._run([pixels])[:1], self.card, confidence)[0]

    def detect_in(self, pixels: Array, patches: Sequence[Window], confidence: float) -> tuple[Array, Array]:
        # A call costs as much as the smallest patch, so those of one shape go together.
        alike, found, owners = defaultdict(list), [], []
        for index, patch in enumerate(patches):
            alike[patch.width, patch.height].append(index)
        for indices in alike.values():
            pictures = [
                pixels[top:bottom, left:right] for left, top, right, bottom in map(patches.__getitem__, indices)
            ]
            with self._failing_to("run"):
                boxes, places = decode(self._run(pictures), self.card, confidence)
            found.append(boxes)
            owners.append(np.array(indices)[places])
        boxes, places = np.concatenate(found), np.concatenate(owners)
        boxes["box"][:, :2] += np.array(patches)[places, :2]
        return boxes, places

    def _gate(self, pixels: Array) -> Array:
        gaps = [(0, -side % ALIGN_PX) for side in pixels.shape[:2]]
        pixels = np.pad(pixels, [*gaps, (0, 0)]) if np.any(gaps) else pixels
        with self._failing_to("run"):
            scores: Array = self._parts[GATE_FILE].run(None, {"pixels": pixels})[0]
        return scores

    def _look(self, pixels: Array, found: Array) -> Array:
        with self._failing_to("run"):
            return look_again(self._parts[SECOND_LOOK_FILE], self.card.second_look, pixels, found)

    def _start(self, files: Mapping[str, bytes], provider: str) -> onnxruntime.InferenceSession:
        content = files[HALF_FILE if provider != CPU and HALF_FILE in files else ONNX_FILE]
        # Patches are too small to share among cores, so each has one while there are no more cores than threads.
        alone = GATE_FILE in files and (os.cpu_count() or 1) <= MOST_CPU_THREADS
        self._session = open_session(content, provider, threads=int(alone))
        self._input, *others = self._session.get_inputs()
        shape = [side if isinstance(side, int) else None for side in self._input.shape]
        if others or len(shape) != 4 or shape[1] not in (3, None) or self._input.type not in INPUT_TYPES:
            raise ModelError(
                f"{self.path} takes {self._input.type} of shape {self._input.shape}, not one (batch, 3, rows, columns) "
                "picture of floats. Use a model with oriented boxes."
            )
        self.stride_px = int(self._session.get_modelmeta().custom_metadata_map.get("stride", ALIGN_PX))
        if not self._is_ours:  # Ultralytics gives the stride of the heads, and a backbone may go deeper
            self.stride_px = max(self.stride_px, ALIGN_PX)
        self._sides, self._batches = shape[2:], None
        if self._session.get_providers()[0] != CPU:
            self._sides = [side or WINDOW_PX for side in self._sides]
            # Ultralytics' NMS serves only as many pictures as it was exported with, even if the axis is free.
            size = shape[0] or (GPU_BATCH if self._is_ours else 1)
            self._batches = Batches(self._session, size, shrinkable=not shape[0])
        self._batch = 1 if self._batches else shape[0] or 1
        # An end-to-end model needs enough cells to fill its list.
        self._least_px = 2 * self.stride_px if self._is_ours else 256
        self._trial_shape = self._run(
            [np.zeros((min(side or self._least_px for side in self._sides),) * 2 + (3,), np.uint8)]
        ).shape
        return self._session

    def _run(self, pictures: Sequence[Array]) -> Array:
        rows, columns = pictures[0].shape[:2]
        padded = [
            fixed or math.ceil(max(n, self._least_px) / self.stride_px) * self.stride_px
            for fixed, n in zip(self._sides, (rows, columns))
        ]
        batch = np.zeros((max(self._batch, len(pictures)), 3, *padded), INPUT_TYPES[self._input.type])
        for pixels, image in zip(pictures, batch):
            np.multiply(pixels.transpose(2, 0, 1), np.float32(1 / 255), out=image[:, :rows, :columns])
        return self._batches.run(batch) if self._batches else self._session.run(None, {self._input.name: batch})[0]

    @contextmanager
    def _failing_to(self, action: str) -> Iterator[None]:
        try:
            yield
        except ModelError:
            raise
        except Exception as cause:  # ONNX Runtime's errors share no narrower base
            raise ModelError(
                f"Cannot {action} the model {self.path}: {str(cause).rstrip('. ')[:200]}. "
                "Check that its files are complete, or choose another model."
            ) from cause
