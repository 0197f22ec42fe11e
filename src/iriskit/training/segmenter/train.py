"""`iriskit train segmenter`."""

import logging
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any

import cv2
import torch
from numpy.random import Generator
from torch import Tensor, nn

from iriskit.datasets import Capture
from iriskit.errors import DataSetError, IrisError, ModelError
from iriskit.files import write_file
from iriskit.parallel import core_count, enter_batch
from iriskit.segmentation.compact import IRIS_CROP, LABELLER_FILE, LOCATOR_FILE, CompactSegmenter
from iriskit.synthesis import LabelledEye
from iriskit.training.loop import Batch, Run, background_batches, export, fit, training_device
from iriskit.training.segmenter import compact, losses
from iriskit.training.segmenter.examples import Example, Examples
from iriskit.training.segmenter.labels import iris_column, label_capture, rendered_eye
from iriskit.training.segmenter.published import PUBLISHED

log = logging.getLogger(__name__)

MIN_IMAGES = 10
_LOCATOR_SHARE = 0.22  # of the training time


def train_segmenter(
    data_sets: Sequence[Sequence[Capture]],
    out: Path,
    *,
    arch: str = "compact",
    minutes: float = 30,
    device: str = "cpu",
    teacher: Path | None = None,
    width: int = 1,
    frame: tuple[int, int] = (256, 320),
) -> dict[str, Any]:
    """Train a segmenter and return a record of the run.

    `compact` writes a folder, with `width` times the default channels. The published networks write one
    ONNX file that reads whole frames at `frame` (height, width). Images without a mask are used only with
    a `teacher`: the folder of a compact segmenter, which labels whatever the masks leave unknown.
    """
    if arch != "compact" and arch not in PUBLISHED:
        raise ModelError(f"unknown architecture {arch!r}; choose from compact, {', '.join(PUBLISHED)}")
    target, checkpoints = training_device(device), out.with_name(f"{out.name}.checkpoints")
    groups = _labelled_groups(data_sets, teacher)
    torch.manual_seed(0)
    record: dict[str, Any] = {"arch": arch, "real_images": sum(map(len, groups[:-1])), "rendered_images": len(groups[-1])}

    def train(
        name: str,
        model: nn.Module,
        make: Callable[[Generator], Example],
        loss: Callable[[Tensor, Batch], Tensor],
        share: float,
    ) -> nn.Module:
        rate = 4e-3 if arch == "compact" else 1.5e-3
        run = Run(minutes * share, target, checkpoints / f"{name}.pt", rate)
        record[name] = fit(model, background_batches(make, run), lambda b: loss(model(b["image"].float()), b), run)
        return model

    if arch == "compact":
        examples = Examples(groups, 64 if device == "cuda" else 12)
        locator = train("locator", compact.locator(), examples.for_locator, losses.locator_loss, _LOCATOR_SHARE)
        labeller = train("labeller", compact.labeller(width), examples.for_labeller, losses.labeller_loss, 1 - _LOCATOR_SHARE)
        files = {
            out / LOCATOR_FILE: export(locator, (1, 128, 160), any_size=True),
            out / LABELLER_FILE: export(nn.Sequential(labeller, nn.Sigmoid()), (1, *IRIS_CROP), any_size=True),
        }
    else:
        make = partial(Examples(groups, 16 if device == "cuda" else 4).for_whole_frames, shape=frame)
        network = train(arch, PUBLISHED[arch](), make, losses.published_loss, 1)
        files = {out: export(nn.Sequential(network, nn.Sigmoid()), (3, *frame))}
    for path, model in files.items():
        write_file(path, model)
    shutil.rmtree(checkpoints)
    return record


def _labelled_groups(data_sets: Sequence[Sequence[Capture]], teacher: Path | None) -> list[list[LabelledEye]]:
    """Return the eyes of each data set, and then rendered ones."""
    if teacher:
        CompactSegmenter(teacher)  # fail now, not once for every image
    groups = []
    # Labelling is mostly small NumPy steps, which threads would queue for.
    with ProcessPoolExecutor(core_count(), initializer=_start_worker) as pool:
        for captures in data_sets:
            usable = [capture for capture in captures if teacher or iris_column(capture)]
            results = list(pool.map(partial(_label, teacher=teacher), usable, chunksize=8))
            for capture, result in zip(usable, results, strict=True):
                if isinstance(result, IrisError):
                    log.warning("left out %s: %s", capture.path, result)
            groups.append([result for result in results if isinstance(result, LabelledEye)])
            log.info("labelled %d of %d images", len(groups[-1]), len(captures))
        count = sum(map(len, groups))
        if count < MIN_IMAGES:
            raise DataSetError(f"training needs {MIN_IMAGES} images with a mask, or a teacher; found {count}")
        groups.append(list(pool.map(rendered_eye, range(min(count, 2500)), chunksize=8)))
    return [group for group in groups if group]


def _start_worker() -> None:
    enter_batch()
    cv2.setNumThreads(0)


_load_teacher = cache(CompactSegmenter)


def _label(capture: Capture, teacher: Path | None) -> LabelledEye | IrisError:
    try:
        return label_capture(capture, _load_teacher(teacher) if teacher else None)
    except IrisError as error:
        return error
