"""Starting ONNX Runtime on the best device, and knowing which that really is."""

from __future__ import annotations

import re
from collections.abc import Callable

import onnxruntime

from ..errors import ModelError

CPU, CUDA, DIRECTML = "CPUExecutionProvider", "CUDAExecutionProvider", "DmlExecutionProvider"


def open_session(content: bytes, provider: str = CPU, threads: int = 0) -> onnxruntime.InferenceSession:
    """From bytes, so that a model cannot name other files to be read as its weights. 0 threads is one a core."""
    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(4)  # failures come as exceptions
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.enable_mem_pattern = False  # it would reserve memory anew for each shape, and DirectML forbids it
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # other windows need the cores
    settings = {"cudnn_conv_algo_search": "HEURISTIC"} if provider == CUDA else {}
    session = onnxruntime.InferenceSession(content, options, [(provider, settings)], enable_fallback=False)
    session.disable_fallback()
    return session


def start_on_best_device(start: Callable[[str], onnxruntime.InferenceSession], device: str) -> str:
    """`start` opens and tries a session on a provider. Returns, in words, where the last one runs."""
    if device == "cpu":
        start(CPU)
        return "CPU"
    available = onnxruntime.get_available_providers()
    provider, name = (DIRECTML, "DirectML") if device == "auto" and DIRECTML in available else (CUDA, "CUDA")
    reason = "this build of ONNX Runtime has no CUDA support"
    if provider in available:
        try:
            if provider == CUDA:
                onnxruntime.preload_dlls()
            # It lists a provider as available, and falls back in silence, when the libraries are missing.
            if start(provider).get_providers()[0] == provider:
                return name
            reason = "the NVIDIA driver, CUDA or cuDNN did not load" if provider == CUDA else "it found no GPU"
        except Exception as cause:
            # Its message gives source paths and C++ signatures before the cause.
            found = re.search(r"\w+ failure \d+: ([^;]+)", str(cause))
            reason = " ".join((found[1] if found else str(cause)[-200:]).split())
    start(CPU)  # first, so that a bad model is not blamed on the GPU
    if device == "cuda":
        raise ModelError(
            f"Cannot use CUDA: {reason}. Install onnxruntime-gpu[cuda,cudnn] and an NVIDIA driver, or use the CPU."
        )
    return f"CPU (not {name}: {reason})"
