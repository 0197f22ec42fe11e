"""Running ONNX networks."""

import os
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar, cast
from weakref import WeakSet

import numpy as np

from iriskit.support.arrays import Array
from iriskit.support.errors import ModelError, prefix_errors
from iriskit.support.files import read_file
from iriskit.support.parallel import core_count, in_batch

Model = TypeVar("Model")

SHIPPED_MODELS = Path(__file__).parent.with_name("models")
_SHIPPED_PREFIX = f"{SHIPPED_MODELS}{os.sep}"
MAX_MODEL_BYTES = 2**31  # the most that one ONNX file can hold
_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
# Our networks run for a few milliseconds, which more threads than this do not shorten.
_MAX_THREADS = 4
_NO_GPU = "device 'cuda' is not available: it needs an NVIDIA GPU, and onnxruntime-gpu in place of onnxruntime"

# A forked child must never free a network of its parent's: that would wait for threads that did not come along.
_networks: "WeakSet[Network]" = WeakSet()
_inherited: list["Network"] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _inherited.extend(_networks))


def load_once(load: Callable[[Path, str], Model], path: Path, option: str) -> Model:
    """Return `load(path, option)`, which runs again only when the file, or a file in the folder, has changed."""
    written = 0  # asking the disk about the shipped models would take a thirtieth of each image's time
    if not str(path).startswith(_SHIPPED_PREFIX):
        written = max(file.stat().st_mtime_ns for file in (path, *(path.iterdir() if path.is_dir() else ())))
    return cast(Model, _loaded(load, path, option, written))


@lru_cache(maxsize=24)
def _loaded(load: Callable[[Path, str], object], path: Path, option: str, written: int) -> object:
    return load(path, option)


def load_network(path: Path, device: str) -> "Network":
    with prefix_errors(path):
        return Network(read_file(path, MAX_MODEL_BYTES, ModelError), device)


def check_device(device: str) -> None:
    if device not in _PROVIDERS:
        raise ModelError(f"unknown device {device!r}; use 'cpu' or 'cuda'")
    if device == "cuda":
        import onnxruntime

        if _PROVIDERS[device] not in onnxruntime.get_available_providers():
            raise ModelError(_NO_GPU)


class Network:
    """An ONNX model, safe to call from many threads."""

    def __init__(self, model: bytes, device: str = "cpu") -> None:
        check_device(device)
        self._model, self._provider = model, _PROVIDERS[device]
        self._sessions: dict[int, Any] = {}
        _networks.add(self)
        session = self._session()
        self.input_shapes: dict[str, list[int | str | None]] = {i.name: i.shape for i in session.get_inputs()}

    def __call__(self, *batches: Array) -> Array:
        """Return the network's first output."""
        return self.outputs(*batches)[0]

    def outputs(self, *batches: Array) -> list[Array]:
        try:
            floats = (batch.astype(np.float32, copy=False) for batch in batches)
            outputs = self._session().run(None, dict(zip(self.input_shapes, floats, strict=True)))
        except Exception as cause:  # ONNX Runtime's errors share no narrower base
            raise ModelError(f"the network failed on its input: {' '.join(str(cause).split())}") from cause
        return [np.asarray(output) for output in outputs]

    def _session(self) -> Any:
        threads = 1 if in_batch() else min(core_count(), _MAX_THREADS)
        if threads not in self._sessions:
            self._sessions[threads] = self._open(threads)
        return self._sessions[threads]

    def _open(self, threads: int) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        # Each network has its own threads; left spinning, they would starve the next network's.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            session = onnxruntime.InferenceSession(self._model, options, providers=[self._provider])
        except Exception as cause:
            raise ModelError("not an ONNX model that ONNX Runtime can load") from cause
        if self._provider not in session.get_providers():  # it fell back to the CPU while loading
            raise ModelError(_NO_GPU)
        session.disable_fallback()  # or it would do so when a run fails
        return session
