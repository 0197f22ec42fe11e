"""`iriskit train encoder`."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from iriskit.api.encoders import EncoderName, load_encoder
from iriskit.api.names import DEFAULT_SEGMENTER
from iriskit.api.segmenters import SegmenterName
from iriskit.core.strip import STRIP_SHAPE
from iriskit.datasets.captures import Capture, numbered
from iriskit.encoding.encoder import Encoder
from iriskit.support.errors import ModelError
from iriskit.support.files import write_file
from iriskit.training.calibrated import calibrated_encoder, require_training_eyes, split_for_calibration
from iriskit.training.encoder.batches import batches
from iriskit.training.encoder.loss import code_loss
from iriskit.training.encoder.network import CodeNetwork
from iriskit.training.encoder.strips import training_strips
from iriskit.training.loop import Run, check_outputs, checkpoint_folder, export, fit, training_device


def train_encoder(
    data_sets: Sequence[Sequence[Capture]],
    out: Path,
    *,
    start: EncoderName | None = None,
    minutes: float = 30,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    device: str = "cpu",
    overwrite: bool = False,
) -> Encoder:
    """Train a learned code, from scratch or from the encoder `start`, calibrate it and write it to `out`."""
    check_outputs(out, [out], overwrite)
    target = training_device(device)
    training, held_out = split_for_calibration(data_sets)
    torch.manual_seed(0)
    network, origin = CodeNetwork(), None if start is None else load_encoder(start)
    if origin:
        restore(network, origin)
    training, strips = training_strips(training, segmenter)
    require_training_eyes(training)
    eyes = numbered(capture.identity for capture in training)
    camera = {capture: number for number, captures in enumerate(data_sets) for capture in captures}
    with checkpoint_folder(out) as checkpoints:
        run = Run(minutes, target, checkpoints / "encoder.pt", 5e-4 if origin else 4e-3)
        stream = batches(
            strips, eyes, [camera[capture] for capture in training], 64 if device == "cuda" else 12, target
        )
        budget = fit(network, stream, lambda batch: code_loss(network(batch["strips"]), batch), run)
        model = base64.b64encode(export(network, (2, *STRIP_SHAPE))).decode()
        parameters = {"rows": network.rows, "columns": network.columns, "network": model}
        notes = {
            "images": len(training),
            "eyes": len(set(eyes)),
            "start": origin and str(origin.scheme),
            **budget,
        }
        encoder = calibrated_encoder("learned", parameters, held_out, segmenter, notes, saved_state(network))
        write_file(out, encoder.to_bytes(), durable=True, overwrite=overwrite)
    return encoder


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
        network.load_state_dict({name: torch.from_numpy(value) for name, value in arrays.items()})
    except (ValueError, EOFError, RuntimeError) as cause:
        raise ModelError(f"the encoder {origin.scheme} holds no network to fine-tune") from cause
