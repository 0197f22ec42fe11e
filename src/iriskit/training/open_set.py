"""`iriskit train open`: every network, from seeds alone. No real eye, nor any model that saw one, has a part."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

from iriskit.api.images import write_png
from iriskit.api.names import DETECTOR_FILE, ENCODER_FILE, LENS_FILE, PREDICTOR_FILE, ROLL_FILE, SEGMENTER_FOLDER
from iriskit.datasets.captures import Capture
from iriskit.encoding.terms import OPEN_TERMS
from iriskit.matching.calibration import MIN_EYES, MIN_IMAGES
from iriskit.segmentation.compact import LABELLER_FILE
from iriskit.support.files import write_file
from iriskit.synthesis import cameras
from iriskit.training.attacks.train import train_detector
from iriskit.training.calibrated import MIN_TRAINING_EYES, calibrated_encoder
from iriskit.training.encoder.network import CodeNetwork
from iriskit.training.encoder.strips import rendered_versions
from iriskit.training.encoder.train import fit_code, parameters_of, saved_state
from iriskit.training.lens.train import train_lens_detector
from iriskit.training.loop import Run, checkpoint_folder, training_device
from iriskit.training.quality.train import train_quality
from iriskit.training.roll import train_roll
from iriskit.training.segmenter.train import train_segmenter
from iriskit.training.sources import rendered_capture
from iriskit.training.workers import process_pool

log = logging.getLogger(__name__)

_UNSEEN_IDENTITY = 500_000  # past those that the code learns from
_CAPTURES = 4


@dataclass(frozen=True)
class _Job:
    """One network's part of a run. `calibration` is real data, from which only thresholds are taken."""

    folder: Path
    out: Path
    eyes: int
    minutes: float
    device: str
    calibration: Sequence[Sequence[Capture]]

    @property
    def segmenter(self) -> Path:
        return self.folder / SEGMENTER_FOLDER


def _segmenter(job: _Job) -> dict[str, Any]:
    return train_segmenter([], job.segmenter, minutes=job.minutes, device=job.device, rendered=job.eyes)


def _roll(job: _Job) -> dict[str, Any]:
    return train_roll([], job.out, eyes=job.eyes, minutes=job.minutes, device=job.device)


def _lens(job: _Job) -> dict[str, Any]:
    return train_lens_detector(
        [],
        job.out,
        held_out=job.calibration,
        eyes=job.eyes,
        minutes=job.minutes,
        segmenter=job.segmenter,
        device=job.device,
    )


def _encoder(job: _Job) -> dict[str, Any]:
    eyes = rendered_versions(max(job.eyes, MIN_TRAINING_EYES))
    torch.manual_seed(0)
    network = CodeNetwork()
    with checkpoint_folder(job.out) as checkpoints, TemporaryDirectory() as scratch:
        run = Run(job.minutes, training_device(job.device), checkpoints / "encoder.pt")
        notes = {"terms": OPEN_TERMS, "rendered_eyes": len(eyes), **fit_code(network, eyes, [0] * len(eyes), run)}
        identities = max(job.eyes // 10, 2 * MIN_EYES, MIN_IMAGES // _CAPTURES + 3)
        held_out = job.calibration or [_on_disk(identities, Path(scratch))]
        encoder = calibrated_encoder(
            "learned", parameters_of(network), held_out, job.segmenter, notes, saved_state(network)
        )
        write_file(job.out, encoder.to_bytes(), durable=True)
    return notes


def _quality(job: _Job) -> dict[str, Any]:
    with TemporaryDirectory() as scratch:
        captures, encoder = _on_disk(max(job.eyes, 2 * MIN_EYES), Path(scratch)), str(job.folder / ENCODER_FILE)
        return train_quality(
            captures, job.out, encoder=encoder, segmenter=job.segmenter, minutes=job.minutes, device=job.device
        )


def _attacks(job: _Job) -> dict[str, Any]:
    with TemporaryDirectory() as scratch:
        held_out = job.calibration or [_on_disk(job.eyes // 20 + MIN_EYES, Path(scratch))]
        return train_detector(
            [], held_out, {}, job.out, eyes=job.eyes, minutes=job.minutes, segmenter=job.segmenter, device=job.device
        )


# In order: the file that shows that a step is done, the step, the eyes that it renders, and its minutes.
_STEPS: tuple[tuple[str, Callable[[_Job], dict[str, Any]], int, float], ...] = (
    (f"{SEGMENTER_FOLDER}/{LABELLER_FILE}", _segmenter, 5000, 18),
    (f"{SEGMENTER_FOLDER}/{ROLL_FILE}", _roll, 5000, 2),
    (f"{SEGMENTER_FOLDER}/{LENS_FILE}", _lens, 1800, 2.5),
    (ENCODER_FILE, _encoder, 1800, 16),
    (PREDICTOR_FILE, _quality, 330, 1),
    (DETECTOR_FILE, _attacks, 2200, 3.5),
)


def train_open(
    out: Path, calibration: Sequence[Sequence[Capture]] = (), *, effort: float = 1, device: str = "cpu"
) -> dict[str, Any]:
    """Write a set of models into the folder `out`, leaving those that are there. `effort` scales eyes and time."""
    training_device(device)
    records = {}
    for file, step, eyes, minutes in _STEPS:
        if (out / file).exists():
            log.info("%s is there already", out / file)
            continue
        records[file] = step(_Job(out, out / file, round(eyes * effort) + 1, minutes * effort, device, calibration))
    return records


def _on_disk(identities: int, folder: Path) -> list[Capture]:
    with process_pool() as pool:
        jobs = list(product(range(_UNSEEN_IDENTITY, _UNSEEN_IDENTITY + identities), range(_CAPTURES)))
        return list(pool.map(partial(_written, folder), jobs, chunksize=8))


def _written(folder: Path, job: tuple[int, int]) -> Capture:
    eye, rng = rendered_capture(*job, frame=(3.8, 3)), np.random.default_rng(job)
    camera = cameras.poor_camera if job[0] % 8 == 0 else cameras.any_camera
    write_png(path := folder / f"{job[0]}-{job[1]}.png", camera(eye, rng).image)
    return Capture(path, str(job[0]), "left")
