"""ONNX Runtime behind the detector protocol."""

from __future__ import annotations

import hashlib
import math
import re

import numpy as np
import onnxruntime

from ..boxes import Array
from ..cards import locate_model
from ..errors import ModelError
from ..windows import ALIGN_PX
from .layouts import card_from_metadata, decode, is_end_to_end

WINDOW_PX = 1280
CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
INPUT_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


class OnnxDetector:
    def __init__(self, model: str | None = None, device: str = "auto") -> None:
        self.path, card = locate_model(model)
        onnxruntime.disable_telemetry_events()
        onnxruntime.set_default_logger_severity(4)  # failures come as exceptions
        try:
            # From bytes, so that the model cannot name other files to be read as its weights.
            content = self.path.read_bytes()
            self.device = self._start_on_best_device(content, device)
        except ModelError:
            raise
        except Exception as cause:  # ONNX Runtime's errors share no narrower base
            raise self._failure("load", cause) from cause
        self.sha256 = hashlib.sha256(content).hexdigest()
        self.card = card or card_from_metadata(self.path.stem, self._session.get_modelmeta().custom_metadata_map)
        self.window_px = min(side or WINDOW_PX for side in self._sides)
        self.most_detections = self._trial_shape[1] if is_end_to_end(self._trial_shape, self.card) else math.inf

    def detect(self, pixels: Array, confidence: float) -> Array:
        try:
            output = self._run(pixels)
        except Exception as cause:
            raise self._failure("run", cause) from cause
        return decode(output, self.card, confidence)

    def _start_on_best_device(self, content: bytes, device: str) -> str:
        """Start a session, and say in words where it runs."""
        if device == "cpu":
            self._start(content, CPU)
            return "CPU"
        reason = "this build of ONNX Runtime has no CUDA support"
        if CUDA in onnxruntime.get_available_providers():
            try:
                onnxruntime.preload_dlls()
                self._start(content, CUDA)
            except Exception as cause:
                # Its message gives source paths and C++ signatures before the cause.
                found = re.search(r"\w+ failure \d+: ([^;]+)", str(cause))
                reason = " ".join((found[1] if found else str(cause)[-200:]).split())
            else:
                # It lists CUDA as available, and falls back in silence, when the libraries are missing.
                if self._session.get_providers()[0] == CUDA:
                    return "CUDA"
                reason = "the NVIDIA driver, CUDA or cuDNN did not load"
        self._start(content, CPU)  # first, so that a bad model is not blamed on the GPU
        if device == "cuda":
            raise ModelError(
                f"Cannot use CUDA: {reason}. Install onnxruntime-gpu[cuda,cudnn] and an NVIDIA driver, or use the CPU."
            )
        return f"CPU (not CUDA: {reason})"

    def _start(self, content: bytes, provider: str) -> None:
        options = onnxruntime.SessionOptions()
        options.enable_mem_pattern = False  # it would reserve memory anew for each shape of window
        options.add_session_config_entry("session.force_spinning_stop", "1")  # reading needs the cores too
        settings = {"cudnn_conv_algo_search": "HEURISTIC"} if provider == CUDA else {}
        self._session = onnxruntime.InferenceSession(content, options, [(provider, settings)], enable_fallback=False)
        self._session.disable_fallback()
        self._input, *others = self._session.get_inputs()
        shape = [side if isinstance(side, int) else None for side in self._input.shape]
        if others or len(shape) != 4 or shape[1] not in (3, None) or self._input.type not in INPUT_TYPES:
            raise ModelError(
                f"{self.path} takes {self._input.type} of shape {self._input.shape}, not one (batch, 3, rows, columns) "
                "picture of floats. Use a model with oriented boxes."
            )
        self._stride = max(int(self._session.get_modelmeta().custom_metadata_map.get("stride", 0)), ALIGN_PX)
        self._batch, self._sides = shape[0] or 1, shape[2:]
        # Large enough that an end-to-end model's list has its full length.
        self._trial_shape = self._run(np.zeros((min(side or 256 for side in self._sides),) * 2 + (3,), np.uint8)).shape

    def _run(self, pixels: Array) -> Array:
        rows, columns = pixels.shape[:2]
        padded = [
            fixed or math.ceil(max(n, 128) / self._stride) * self._stride
            for fixed, n in zip(self._sides, (rows, columns))
        ]
        batch = np.zeros((self._batch, 3, *padded), INPUT_TYPES[self._input.type])
        np.multiply(pixels.transpose(2, 0, 1), np.float32(1 / 255), out=batch[0, :, :rows, :columns])
        output: Array = self._session.run(None, {self._input.name: batch})[0]
        return output

    def _failure(self, action: str, cause: Exception) -> ModelError:
        return ModelError(
            f"Cannot {action} the model {self.path}: {str(cause).rstrip('. ')[:200]}. "
            "Check that it is a complete ONNX file, or choose another model."
        )
