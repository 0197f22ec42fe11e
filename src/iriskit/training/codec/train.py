"""`iriskit train codec`."""

import io
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from iriskit.api.compression import iris_mask
from iriskit.api.images import read_image
from iriskit.compression.codecs import CODECS
from iriskit.datasets.captures import Capture
from iriskit.evaluation.compression import to_study_size
from iriskit.support.arrays import Array
from iriskit.support.errors import ModelError
from iriskit.support.files import write_file
from iriskit.support.parallel import map_batch
from iriskit.training.codec.cpdic import Cpdic
from iriskit.training.codec.dsslic import Dsslic
from iriskit.training.loop import Batch, Run, check_outputs, checkpoint_folder, export, fit, training_device

_CROP = 192  # MS-SSIM's five scales need over 160


class _Architecture(NamedTuple):
    build: Callable[[int, float], Dsslic | Cpdic]  # from a width and a rate
    default_width: int
    learning_rate: float


_ARCHITECTURES = {
    "dsslic": _Architecture(lambda width, _: Dsslic(width), 8, 1e-3),
    "cpdic": _Architecture(Cpdic, 32, 2e-3),
}


def train_codec(
    captures: Sequence[Capture],
    out: Path,
    *,
    arch: str,
    width: int | None = None,
    bpp: float = 0.3,
    minutes: float = 30,
    device: str = "cpu",
    overwrite: bool = False,
) -> dict[str, Any]:
    """Train `dsslic`, or `cpdic` for one rate `bpp`, on frames at the study's size. Write the weights to `out`."""
    if arch not in _ARCHITECTURES:
        raise ModelError(f"unknown codec {arch!r}; choose from {', '.join(_ARCHITECTURES)}")
    check_outputs(out, [out], overwrite)
    target, width = training_device(device), width or _ARCHITECTURES[arch].default_width
    frames = np.stack(map_batch(lambda capture: _frame(capture, CODECS[arch].takes_mask), captures, progress="Reading"))
    torch.manual_seed(0)
    model = _ARCHITECTURES[arch].build(width, bpp)
    with checkpoint_folder(out) as checkpoints:
        run = Run(minutes, target, checkpoints / f"{arch}.pt", _ARCHITECTURES[arch].learning_rate)
        budget = fit(model, _crops(frames, 16 if device == "cuda" else 2, target), model, run)
        write_file(out, packed_weights(arch, model), durable=True, overwrite=overwrite)
    return {"arch": arch, "width": width, "images": len(frames), **budget}


def packed_weights(arch: str, model: Dsslic | Cpdic) -> bytes:
    networks = zip(("analysis", "synthesis"), (model.analysis, model.synthesis), model.shapes, strict=True)
    arrays = {name: np.frombuffer(export(part, *shapes, any_size=True), np.uint8) for name, part, shapes in networks}
    np.savez_compressed(buffer := io.BytesIO(), allow_pickle=False, codec=np.array(arch), **arrays, **model.tables())
    return buffer.getvalue()


def _frame(capture: Capture, with_mask: bool) -> Array:
    image = read_image(capture.path)
    if with_mask and capture.iris_column:
        mask = capture.read_label(capture.iris_column, image.shape)
    else:
        mask = iris_mask(image) if with_mask else np.zeros_like(image)
    return np.stack([to_study_size(image), to_study_size(mask.view(np.uint8))])


def _crops(frames: Array, size: int, device: torch.device) -> Iterator[Batch]:
    bank, rng = torch.from_numpy(frames).to(device), np.random.default_rng(0)
    while True:
        corners = rng.integers(
            np.subtract((len(frames) + _CROP - 1, *frames.shape[2:]), _CROP - 1), size=(size, 3)
        ).tolist()
        crops = torch.stack([bank[n, :, top : top + _CROP, left : left + _CROP] for n, top, left in corners]).float()
        crops = crops.flip(-1) if rng.random() < 0.5 else crops
        yield {"image": crops[:, :1] / 127.5 - 1, "mask": crops[:, 1:]}
