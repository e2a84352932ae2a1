"""Feeding a GPU: the windows that several threads bring go through it together, always in one shape."""

from __future__ import annotations

import re
import threading
from collections import deque
from concurrent.futures import Future

import numpy as np
import onnxruntime

from ..boxes import Array
from .sessions import CUDA

OUT_OF_MEMORY = re.compile(r"out of memory|failed to allocate|alloc_failed|E_OUTOFMEMORY|8007000E", re.IGNORECASE)


class Batches:
    def __init__(self, session: onnxruntime.InferenceSession, size: int, shrinkable: bool) -> None:
        self.size = size
        self._session, self._shrinkable = session, shrinkable
        self._device = "cuda" if session.get_providers()[0] == CUDA else "cpu"
        self._waiting: deque[tuple[Array, Future[Array]]] = deque()
        self._running = threading.Lock()
        self._buffers: tuple[Array, onnxruntime.OrtValue] | None = None

    def run(self, image: Array) -> Array:
        """The output for a (1, 3, rows, columns) input. Whichever thread gets the device runs all that wait."""
        self._waiting.append((image, result := Future[Array]()))
        with self._running:
            while not result.done():
                self._run_waiting()
        return result.result()

    def _run_waiting(self) -> None:
        taken = [self._waiting.popleft() for _ in range(min(self.size, len(self._waiting)))]
        try:
            outputs = self._run([image for image, _ in taken])
        except Exception as error:
            if self._shrinkable and self.size > 1 and OUT_OF_MEMORY.search(str(error)):
                self.size, self._buffers = self.size // 2, None
                self._waiting.extendleft(taken[::-1])
                return
            for _, result in taken:
                result.set_exception(error)
        else:
            for index, (_, result) in enumerate(taken):
                result.set_result(outputs[index : index + 1])

    def _run(self, images: list[Array]) -> Array:
        if self._buffers is None:
            batch = np.zeros((self.size, *images[0].shape[1:]), images[0].dtype)
            self._buffers = batch, onnxruntime.OrtValue.ortvalue_from_numpy(batch.copy(), self._device, 0)
        batch, on_device = self._buffers
        np.concatenate(images, out=batch[: len(images)])
        on_device.update_inplace(batch)
        binding = self._session.io_binding()
        binding.bind_ortvalue_input(self._session.get_inputs()[0].name, on_device)
        binding.bind_output(self._session.get_outputs()[0].name, self._device)
        binding.synchronize_inputs()
        self._session.run_with_iobinding(binding)
        outputs: Array = binding.copy_outputs_to_cpu()[0]
        return outputs
