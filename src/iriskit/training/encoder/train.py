"""`iriskit train encoder`."""

import base64
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from iriskit.api.encoders import EncoderName, load_encoder
from iriskit.api.segmenters import SegmenterName
from iriskit.api.shipped import segmenter_for
from iriskit.core.strip import STRIP_SHAPE
from iriskit.datasets.captures import Capture
from iriskit.encoding.encoder import Encoder
from iriskit.encoding.terms import terms_after_training
from iriskit.support.errors import ModelError
from iriskit.support.files import write_file
from iriskit.training.calibrated import (
    MIN_TRAINING_EYES,
    calibrated_encoder,
    require_training_eyes,
    split_for_calibration,
)
from iriskit.training.encoder.batches import batches
from iriskit.training.encoder.loss import code_loss
from iriskit.training.encoder.network import CodeNetwork
from iriskit.training.encoder.strips import Versions, real_versions, rendered_versions
from iriskit.training.loop import LEARNING_RATE, Run, check_outputs, checkpoint_folder, export, fit, training_device

_RENDERED_SHARE = 0.3  # of the training time, if there are rendered eyes to begin on


def train_encoder(
    data_sets: Sequence[Sequence[Capture]],
    out: Path,
    *,
    start: EncoderName | None = None,
    rendered: int = 0,
    minutes: float = 30,
    segmenter: SegmenterName | None = None,
    device: str = "cpu",
    overwrite: bool = False,
) -> Encoder:
    """Train a learned code, from scratch or from the encoder `start`, calibrate it and write it to `out`.

    With `rendered`, the first part of the time goes to that many rendered identities.
    """
    check_outputs(out, [out], overwrite)
    if 0 < rendered < MIN_TRAINING_EYES:
        raise ModelError(f"give no rendered eyes, or at least {MIN_TRAINING_EYES}")
    target, segmenter = training_device(device), segmenter_for(start, segmenter)
    training, held_out = split_for_calibration(data_sets)
    torch.manual_seed(0)
    network, origin = CodeNetwork(), None if start is None else load_encoder(start)
    if origin:
        restore(network, origin)
    versions = real_versions(training, segmenter)
    require_training_eyes(list(versions))
    eyes, cameras = _repeated_eyes(data_sets, versions)
    notes: dict[str, Any] = {"images": sum(map(len, eyes)), "eyes": len(eyes), "start": origin and str(origin.scheme)}
    notes["terms"] = terms_after_training(origin.terms if origin else None, segmenter == "compact")
    with checkpoint_folder(out) as checkpoints:

        def train(
            name: str, eyes: Sequence[Sequence[Versions]], cameras: Sequence[int], share: float
        ) -> dict[str, float | str]:
            run = Run(minutes * share, target, checkpoints / f"{name}.pt", 1e-3 if origin else LEARNING_RATE)
            return fit_code(network, eyes, cameras, run)

        if rendered:
            made_up = rendered_versions(rendered)
            notes["rendered"] = train("rendered", made_up, [0] * len(made_up), _RENDERED_SHARE)
        notes |= train("encoder", eyes, cameras, 1 - _RENDERED_SHARE if rendered else 1)
        encoder = calibrated_encoder(
            "learned", parameters_of(network), held_out, segmenter, notes, saved_state(network)
        )
        write_file(out, encoder.to_bytes(), durable=True, overwrite=overwrite)
    return encoder


def fit_code(
    network: CodeNetwork, eyes: Sequence[Sequence[Versions]], cameras: Sequence[int], run: Run
) -> dict[str, float | str]:
    stream = batches(eyes, cameras, 64 if run.device.type == "cuda" else 8, run.device)
    return fit(network, stream, lambda batch: code_loss(network(batch["strips"]), batch), run)


def _repeated_eyes(
    data_sets: Sequence[Sequence[Capture]], versions: Mapping[Capture, Versions]
) -> tuple[list[list[Versions]], list[int]]:
    """Return the captures of each eye that has several, and the data set that each eye first appears in."""
    eyes: dict[tuple[str, str], tuple[list[Versions], int]] = {}
    for camera, captures in enumerate(data_sets):
        for capture in filter(versions.__contains__, captures):
            eyes.setdefault(capture.identity, ([], camera))[0].append(versions[capture])
    repeated = [(own, camera) for own, camera in eyes.values() if len(own) > 1]
    return [own for own, _ in repeated], [camera for _, camera in repeated]


def parameters_of(network: CodeNetwork) -> dict[str, Any]:
    """Return the parameters of a `learned` encoder that runs the network."""
    model = base64.b64encode(export(network, (2, *STRIP_SHAPE))).decode()
    return {"rows": network.rows, "columns": network.columns, "channels": network.channels, "network": model}


def saved_state(network: CodeNetwork) -> str:
    """Return the weights before export folded them, as NumPy's pickle-free archive in base64."""
    buffer = io.BytesIO()
    np.savez(
        buffer,
        allow_pickle=False,
        **{name: value.cpu().numpy() for name, value in network.state_dict().items()},
    )
    return base64.b64encode(buffer.getvalue()).decode()


def restore(network: CodeNetwork, origin: Encoder) -> None:
    """Load the weights that `saved_state` kept."""
    try:
        arrays = np.load(io.BytesIO(base64.b64decode(origin.training_state)), allow_pickle=False)
        network.start_from({name: torch.from_numpy(value) for name, value in arrays.items()})
    except (ValueError, EOFError, KeyError, RuntimeError) as cause:
        raise ModelError(f"the encoder {origin.scheme} holds no network to fine-tune") from cause
