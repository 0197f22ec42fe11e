"""`iriskit train segmenter`."""

import logging
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from numpy.random import Generator
from torch import Tensor, nn

from iriskit.datasets.captures import Capture
from iriskit.segmentation.compact import IRIS_CROP, LABELLER_FILE, LOCATOR_FILE, CompactSegmenter
from iriskit.support.errors import DataSetError, IrisError, ModelError
from iriskit.support.files import write_files
from iriskit.synthesis.labelled import LabelledEye
from iriskit.training.loop import (
    Batch,
    Run,
    background_batches,
    check_outputs,
    checkpoint_folder,
    export,
    fit,
    training_device,
)
from iriskit.training.segmenter import compact, losses
from iriskit.training.segmenter.examples import Example, Examples
from iriskit.training.segmenter.labels import label_capture
from iriskit.training.segmenter.published import PUBLISHED
from iriskit.training.sources import rendered_eye
from iriskit.training.workers import process_pool

log = logging.getLogger(__name__)

MIN_IMAGES = 10
_LOCATOR_SHARE = 0.16  # of the training time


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
    rendered: int | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Train a segmenter and return a record of the run.

    `compact` writes a folder, with `width` times the default channels. The published networks write one
    ONNX file that reads whole frames at `frame` (height, width). Images without a mask are used only with
    a `teacher`: the folder of a compact segmenter, which labels whatever the masks leave unknown. As many eyes are
    rendered as there are real ones, unless `rendered` gives their number; then there need be no real ones.
    """
    if arch != "compact" and arch not in PUBLISHED:
        raise ModelError(f"unknown architecture {arch!r}; choose from compact, {', '.join(PUBLISHED)}")
    if out.exists() and out.is_dir() != (arch == "compact"):
        raise ModelError(f"{out}: the output must be a folder for compact, and a file for the other networks")
    files = segmenter_files(out, arch)
    check_outputs(out, files, overwrite)
    target = training_device(device)
    groups = _labelled_groups(data_sets, teacher, rendered)
    torch.manual_seed(0)
    record: dict[str, Any] = {
        "arch": arch,
        "real_images": sum(map(len, groups[:-1])),
        "rendered_images": len(groups[-1]),
    }

    def train(
        model: nn.Module,
        make: Callable[[Generator], Example],
        loss: Callable[[Tensor, Batch], Tensor],
        run: Run,
    ) -> nn.Module:
        batches = background_batches(make, run)
        record[run.checkpoint.stem] = fit(model, batches, lambda batch: loss(model(batch["image"].float()), batch), run)
        return model

    with checkpoint_folder(out) as checkpoints:
        if arch == "compact":
            examples = Examples(groups, 96 if device == "cuda" else 8)
            run = Run(minutes * _LOCATOR_SHARE, target, checkpoints / "locator.pt")
            locator = train(compact.locator(), examples.for_locator, losses.locator_loss, run)
            run = Run(minutes - run.minutes, target, checkpoints / "labeller.pt")
            labeller = train(compact.labeller(width), examples.for_labeller, losses.labeller_loss, run)
            networks = [
                export(locator, (1, 128, 160), any_size=True),
                export(nn.Sequential(labeller, nn.Sigmoid()), (1, *IRIS_CROP), any_size=True),
            ]
        else:
            make = partial(Examples(groups, 16 if device == "cuda" else 4).for_whole_frames, shape=frame)
            run = Run(minutes, target, checkpoints / f"{arch}.pt", learning_rate=1.5e-3)
            network = train(PUBLISHED[arch](), make, losses.published_loss, run)
            networks = [export(nn.Sequential(network, nn.Sigmoid()), (3, *frame))]
        write_files(dict(zip(files, networks, strict=True)), durable=True, overwrite=overwrite)
    return record


def segmenter_files(out: Path, arch: str) -> list[Path]:
    return [out / LOCATOR_FILE, out / LABELLER_FILE] if arch == "compact" else [out]


def _labelled_groups(
    data_sets: Sequence[Sequence[Capture]], teacher: Path | None, rendered: int | None
) -> list[list[LabelledEye]]:
    """Return the eyes of each data set, and then rendered ones."""
    if teacher:
        CompactSegmenter(teacher)  # fail now, not once for every image
    groups = []
    with process_pool() as pool:
        for captures in data_sets:
            usable = [capture for capture in captures if teacher or capture.iris_column]
            results = list(pool.map(partial(_label, teacher=teacher), usable, chunksize=8))
            for capture, result in zip(usable, results, strict=True):
                if isinstance(result, IrisError):
                    log.warning("left out %s: %s", capture.path, result)
            groups.append([result for result in results if isinstance(result, LabelledEye)])
            log.info("labelled %d of %d images", len(groups[-1]), len(captures))
        count = sum(map(len, groups))
        if count < MIN_IMAGES and not rendered:
            raise DataSetError(f"training needs {MIN_IMAGES} images with a mask, or a teacher; found {count}")
        groups.append(
            list(
                pool.map(
                    partial(rendered_eye, radius=66, frame=(6, 4.2)), range(rendered or min(count, 2500)), chunksize=8
                )
            )
        )
    return [group for group in groups if group]


_load_teacher = cache(CompactSegmenter)


def _label(capture: Capture, teacher: Path | None) -> LabelledEye | IrisError:
    try:
        return label_capture(capture, _load_teacher(teacher) if teacher else None)
    except IrisError as error:
        return error
