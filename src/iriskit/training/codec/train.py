"""`iriskit train codec`."""

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from iriskit.api.compression import iris_mask
from iriskit.api.images import read_image
from iriskit.compression import dsslic
from iriskit.compression.codecs import CODECS
from iriskit.compression.weights import DESIGN, Weights, to_unit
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
_RESTORED_CROP, _RESTORED_FRAMES = 48, 2400
_RESTORED_STEPS = 0.42, 0.72  # of DSSLIC's settings: those that give 0.2 to 0.8 bits a pixel
_LAYERS_SHARE = 0.12  # of DSSLIC's training time

Trained = tuple[Dsslic | Cpdic, dict[str, Any]]


def _train_cpdic(frames: Array, width: int, bpp: float, run: Run) -> Trained:
    model = Cpdic(width, bpp)
    return model, fit(model, _crops(_as_planes(frames), _CROP, 2, run.device), model, run)


def _train_dsslic(frames: Array, width: int, _: float, run: Run) -> Trained:
    model, first = Dsslic(width), replace(run, minutes=run.minutes * _LAYERS_SHARE)
    record = {"layers": fit(model, _crops(_as_planes(frames), _CROP, 4, run.device), model, first)}
    weights, rng = Weights(packed_weights(dsslic.NAME, model), dsslic.NAME), np.random.default_rng(0)
    frames = rng.permutation(frames)[:_RESTORED_FRAMES]
    previews = map_batch(lambda frame: dsslic.Preview.of_image(weights, *frame), list(frames))
    model.count_symbols(previews)
    settings = (rng.uniform(*_RESTORED_STEPS, len(frames)) * len(dsslic.SETTINGS)).astype(int).tolist()

    def example(n: int) -> Array:
        image, estimate = frames[n, 0], previews[n].estimate
        inputs = dsslic.Residual.of(image, estimate, settings[n]).to_restore(estimate)[0]
        return np.concatenate([to_unit(image)[None], inputs]).astype(np.float16)

    planes = np.stack(map_batch(example, range(len(frames)), progress="Coding"))
    second = replace(run, minutes=run.minutes - first.minutes, checkpoint=run.checkpoint.with_stem("restoration"))
    crops = _crops(planes, _RESTORED_CROP, 16, run.device, align=8)
    return model, record | {"restoration": fit(model.restoration, crops, model.restoration_loss, second)}


class _Architecture(NamedTuple):
    train: Callable[[Array, int, float, Run], Trained]  # on frames, at a width and a rate
    default_width: int
    learning_rate: float


_ARCHITECTURES = {"dsslic": _Architecture(_train_dsslic, 48, 1.5e-3), "cpdic": _Architecture(_train_cpdic, 64, 1.5e-3)}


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
    """Train `dsslic`, or `cpdic` for rates around `bpp`, on frames at the study's size. Write the weights to `out`."""
    if arch not in _ARCHITECTURES:
        raise ModelError(f"unknown codec {arch!r}; choose from {', '.join(_ARCHITECTURES)}")
    check_outputs(out, [out], overwrite)
    target, chosen = training_device(device), _ARCHITECTURES[arch]
    frames = np.stack(map_batch(lambda capture: _frame(capture, CODECS[arch].takes_mask), captures, progress="Reading"))
    torch.manual_seed(0)
    with checkpoint_folder(out) as checkpoints:
        run = Run(minutes, target, checkpoints / f"{arch}.pt", chosen.learning_rate)
        model, budget = chosen.train(frames, width := width or chosen.default_width, bpp, run)
        write_file(out, packed_weights(arch, model), durable=True, overwrite=overwrite)
    return {"arch": arch, "width": width, "images": len(frames), **budget}


def packed_weights(arch: str, model: Dsslic | Cpdic) -> bytes:
    arrays: dict[str, Any] = {
        name: np.frombuffer(export(model.get_submodule(name), *shapes, any_size=True), np.uint8)
        for name, shapes in model.shapes.items()
    }
    arrays |= {"codec": np.array(arch), "design": np.array(DESIGN), **model.tables()}
    np.savez_compressed(buffer := io.BytesIO(), allow_pickle=False, **arrays)
    return buffer.getvalue()


def _frame(capture: Capture, with_mask: bool) -> Array:
    image = read_image(capture.path)
    if not with_mask:
        return to_study_size(image)[None]
    mask = capture.read_label(capture.iris_column, image.shape) if capture.iris_column else iris_mask(image)
    return np.stack([to_study_size(image), to_study_size(mask.view(np.uint8))])


def _as_planes(frames: Array) -> Array:
    return np.stack([np.array([to_unit(image), *mask], np.float16) for image, *mask in frames])


def _crops(planes: Array, side: int, size: int, device: torch.device, align: int = 1) -> Iterator[Batch]:
    """Yield `size` crops, or eight times as many on a GPU: of the image, and of the planes beside it."""
    bank, rng = torch.from_numpy(planes).to(device), np.random.default_rng()
    choices = len(planes), *((length - side) // align + 1 for length in planes.shape[2:])
    while True:
        corners = rng.integers(choices, size=(size * (8 if device.type == "cuda" else 1), 3)) * (1, align, align)
        crops = torch.stack([bank[n, :, top : top + side, left : left + side] for n, top, left in corners.tolist()])
        crops = (crops.flip(-1) if rng.random() < 0.5 else crops).float()
        yield {"image": crops[:, :1], "beside": crops[:, 1:]}
