"""The one training loop, and export to ONNX."""

import io
import logging
import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import onnx
import torch
from llvmlite.binding import get_host_cpu_features
from torch import Tensor, nn
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from iriskit.support.arrays import Array
from iriskit.support.errors import ModelError
from iriskit.support.files import holds_content, occupied, starts_with, write_file
from iriskit.support.parallel import core_count
from iriskit.training.optimiser import optimisers_for

log = logging.getLogger(__name__)

Batch = dict[str, Tensor]
LEARNING_RATE = 8e-3  # for a network that starts from nothing
_REPORT_SECONDS = 20
_LEAST_STEPS = 50  # so that a slow first one (starting loaders, tuning kernels) cannot skip the warm-up
_CHECKPOINT_NOTE = b"Checkpoints of an unfinished run. Repeat its command to resume.\n"


@dataclass(frozen=True)
class Run:
    """How long to train and where. An interrupted run resumes from its `checkpoint`."""

    minutes: float
    device: torch.device
    checkpoint: Path
    learning_rate: float = LEARNING_RATE


def training_device(name: str) -> torch.device:
    if name not in ("cpu", "cuda"):
        raise ModelError(f"unknown device {name!r}; use 'cpu' or 'cuda'")
    if name == "cuda" and not torch.cuda.device_count():
        raise ModelError("device 'cuda' is not available: torch finds no NVIDIA GPU")
    return torch.device(name)


def check_outputs(out: Path, files: Iterable[Path], overwrite: bool) -> None:
    """Refuse, before a run, the files that it could not write. No two runs give the same weights."""
    folder = _checkpoints_of(out)
    if starts_with(folder / "README", _CHECKPOINT_NOTE):
        return  # the files may be this run's own, from before it was interrupted
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ModelError(f"{folder}: the run's checkpoints would go here, among other files; give another --out")
    for path in files:
        if holds_content(path) and not overwrite:
            raise occupied(path)


@contextmanager
def checkpoint_folder(out: Path) -> Iterator[Path]:
    """Give a place beside `out` that outlives an interrupted run, and goes when the run succeeds."""
    folder = _checkpoints_of(out)
    write_file(folder / "README", _CHECKPOINT_NOTE)
    yield folder
    for path in (*folder.glob("*.pt"), folder / "README"):
        path.unlink()
    with suppress(OSError):  # it stays if someone put other files there
        folder.rmdir()


def _checkpoints_of(out: Path) -> Path:
    return Path(f"{out.absolute()}.checkpoints")


def fit(
    model: nn.Module, batches: Iterable[Batch], loss_of: Callable[[Batch], Tensor], run: Run
) -> dict[str, float | str]:
    """Minimise `loss_of` for `run.minutes`, and return a record of the budget spent."""
    on_gpu = run.device.type == "cuda"
    in_bfloat16 = on_gpu or _processor_has_bfloat16()
    torch.backends.cudnn.benchmark = True
    for layer in model.to(run.device).modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
            layer.to(memory_format=torch.channels_last)
    optimisers = optimisers_for(model)
    progress, steps, examples = 0.0, 0, 0
    if run.checkpoint.exists():
        state = torch.load(run.checkpoint, map_location=run.device, weights_only=True)
        model.load_state_dict(state["model"])
        for optimiser, own in zip(optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(own)
        progress, steps, examples = state["position"]
        log.info("resuming %s at %.0f%%", run.checkpoint, 100 * progress)

    log.info("%s: training for %.1f minutes", run.checkpoint.stem, run.minutes)
    model.train()
    stream, losses, reported, statistics_frozen = iter(batches), [], time.monotonic(), False
    while progress < 1:
        started = time.monotonic()
        if progress > 0.8 and not statistics_frozen:
            # Batches differ in shape and content; end on the statistics that inference will use.
            model.apply(lambda layer: layer.eval() if isinstance(layer, nn.BatchNorm2d) else None)  # type: ignore[arg-type]
            statistics_frozen = True
        batch = {name: value.to(run.device, non_blocking=True) for name, value in next(stream).items()}
        with torch.autocast(run.device.type, torch.bfloat16, enabled=in_bfloat16):
            loss = loss_of(batch)
        model.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        rate = run.learning_rate * min(0.02 + progress / 0.04, (1 + math.cos(math.pi * progress)) / 2)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
        losses.append(loss.detach())
        steps, examples = steps + 1, examples + len(next(iter(batch.values())))
        progress += min((time.monotonic() - started) / (60 * run.minutes), 1 / _LEAST_STEPS)
        if progress >= 1 or time.monotonic() - reported > _REPORT_SECONDS:
            mean = torch.stack(losses).mean().item()
            if not math.isfinite(mean):
                raise ModelError("training diverged; check that the images and masks belong together")
            log.info("%s: %3.0f%%, step %d, loss %.4f", run.checkpoint.stem, 100 * progress, steps, mean)
            state = {"model": model.state_dict(), "optimisers": [each.state_dict() for each in optimisers]}
            torch.save(state | {"position": (progress, steps, examples)}, buffer := io.BytesIO())
            write_file(run.checkpoint, buffer.getvalue(), overwrite=True)
            losses, reported = [], time.monotonic()
    model.eval()
    hardware = torch.cuda.get_device_name() if on_gpu else f"{core_count()} CPU cores"
    return {"minutes": round(run.minutes, 2), "steps": steps, "examples": examples, "hardware": hardware}


def _processor_has_bfloat16() -> bool:
    """Where it has, a step takes little over half the time. Elsewhere torch would emulate it, slowly."""
    with suppress(RuntimeError):  # LLVM cannot tell every processor's features
        return bool(get_host_cpu_features().get("avx512bf16"))
    return False


def background_batches(make: Callable[[np.random.Generator], dict[str, Array]], run: Run) -> Iterable[Batch]:
    """Make batches without end in other processes: most cores beside a GPU, a quarter of them otherwise."""
    on_gpu = run.device.type == "cuda"
    workers = max(1, core_count() - 1 if on_gpu else core_count() // 4)
    return DataLoader(_Endless(make), batch_size=None, num_workers=workers, pin_memory=on_gpu)


class _Endless(IterableDataset[dict[str, Array]]):
    def __init__(self, make: Callable[[np.random.Generator], dict[str, Array]]) -> None:
        self.make = make

    def __iter__(self) -> Iterator[dict[str, Array]]:
        cv2.setNumThreads(0)
        worker = get_worker_info()
        rng = np.random.default_rng(worker.seed if worker else 0)
        while True:
            yield self.make(rng)


def export(model: nn.Module, *input_shapes: tuple[int, ...], any_size: bool = False, any_count: bool = False) -> bytes:
    """Return a model as ONNX: for one input at a time or `any_count`, of one size or `any_size` that strides divide."""
    model = model.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    free = dict.fromkeys([0] * any_count + [2, 3] * any_size, torch.export.Dim.AUTO)
    sizes = (free,) * len(input_shapes) if free else None
    example = tuple(torch.zeros(1 + any_count, *shape) for shape in input_shapes)  # an axis of 1 would be fixed
    program = torch.onnx.export(model, example, dynamic_shapes=sizes, opset_version=18, dynamo=True, verbose=False)
    assert program is not None
    proto = program.model_proto
    # The exporter records stack traces, with the paths of the machine it ran on.
    graph = proto.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]
    del graph.value_info[:]
    proto.ir_version = 8  # what opset 18 needs, so that older runtimes load it
    onnx.checker.check_model(proto)
    return bytes(proto.SerializeToString())
