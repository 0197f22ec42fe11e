"""`iriskit train quality`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from iriskit.api.encoders import load_encoder
from iriskit.api.names import DEFAULT_ENCODER, DEFAULT_SEGMENTER
from iriskit.api.segmenters import SegmenterName
from iriskit.core.strip import STRIP_SHAPE
from iriskit.datasets.captures import Capture
from iriskit.quality.degradations import DEGRADATIONS
from iriskit.quality.predictor import CUES, FRAME
from iriskit.support.arrays import Array
from iriskit.support.errors import ModelError
from iriskit.support.files import write_file
from iriskit.training.encoder.network import CodeNetwork
from iriskit.training.encoder.train import restore
from iriskit.training.loop import Batch, Run, check_outputs, checkpoint_folder, export, fit, training_device
from iriskit.training.quality.examples import INTACT, labelled_examples
from iriskit.training.quality.networks import UNIT, CompactPredictor, PaperPredictor

_HELD_OUT = [number for number, kind in enumerate(DEGRADATIONS.values()) if kind.held_out]
_HEAT_HALF_LIFE = 300  # steps


def train_quality(
    captures: Sequence[Capture],
    out: Path,
    *,
    backbone: str = "compact",
    encoder: str = DEFAULT_ENCODER,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    minutes: float = 30,
    device: str = "cpu",
    overwrite: bool = False,
) -> dict[str, Any]:
    """Train a predictor of distance in `encoder`'s feature space, write it to `out`, and return a record."""
    if backbone not in ("compact", "mobilenet"):
        raise ModelError(f"unknown backbone {backbone!r}; use compact or mobilenet")
    check_outputs(out, [out], overwrite)
    target, paper = training_device(device), backbone == "mobilenet"
    examples = labelled_examples(captures, encoder, segmenter, versions=3, frames=paper)
    torch.manual_seed(0)
    if paper:
        learner = _Learner(PaperPredictor())
    else:
        # The encoder's own network if it has one, so that no other's terms come in.
        own = load_encoder(encoder)
        restore(code_network := CodeNetwork(), own if own.training_state and own.scheme.channels else load_encoder())
        learner = _Learner(compact := CompactPredictor(code_network))
        examples["summary"] = _summaries(compact.to(target), examples.pop("strip"), examples.pop("cues"), target)
    size = (32 if device == "cuda" else 4) if paper else 256
    with checkpoint_folder(out) as checkpoints:
        run = Run(minutes, target, checkpoints / "quality.pt", 1e-3)
        budget = fit(learner, _batches(examples, size, target), learner, run)
        write_file(
            out,
            export(learner.network, *([(1, *FRAME)] if paper else [(2, *STRIP_SHAPE), (CUES,)])),
            durable=True,
            overwrite=overwrite,
        )
    return {
        "backbone": backbone,
        "labels": len(examples["cause"]),
        "flattery": UNIT * learner.flattery.item(),
        **budget,
    }


class _Learner(nn.Module):
    """A predictor and its loss. `flattery` absorbs how much better the encoder does on its own training subjects."""

    def __init__(self, network: CompactPredictor | PaperPredictor) -> None:
        super().__init__()
        self.network, self.flattery, self.steps = network, nn.Parameter(torch.zeros(())), 0

    def forward(self, batch: Batch) -> Tensor:
        self.steps += 1
        if isinstance(self.network, PaperPredictor):
            distance, heat = self.network.estimate(batch["frame"].float())
            side_loss = (
                10
                * 0.5 ** (self.steps / _HEAT_HALF_LIFE)
                * functional.binary_cross_entropy_with_logits(heat, batch["heat"].float())
            )
        else:
            distance, causes = self.network.estimate(batch["summary"])
            losses = functional.cross_entropy(causes, batch["cause"], ignore_index=INTACT, reduction="none")
            side_loss = 0.1 * losses.mean()
        error = (distance - batch["distance"]) / UNIT - self.flattery * batch["seen"]
        counted = ~torch.isin(batch["cause"], batch["cause"].new_tensor(_HELD_OUT))
        # Squared for small errors only: a mislabelled capture must not steer the fit.
        misfit = functional.huber_loss(error, torch.zeros_like(error), reduction="none", delta=0.5)
        return torch.add(torch.mean(misfit * counted), side_loss)


@torch.no_grad()
def _summaries(network: CompactPredictor, strips: Array, cues: Array, device: torch.device) -> Array:
    parts = zip(*(torch.from_numpy(values).split(8) for values in (strips, cues)), strict=True)
    return torch.cat([network.summary(*(t.to(device).float() for t in part)).cpu() for part in parts]).numpy()


def _batches(examples: dict[str, Array], size: int, device: torch.device) -> Iterator[Batch]:
    bank = {name: torch.from_numpy(values).to(device) for name, values in examples.items()}
    # Most captures in use are intact, so those are drawn more often.
    odds = torch.where(bank["cause"] == INTACT, 2.0, 1.0)
    while True:
        chosen, mirrored = torch.multinomial(odds, size, replacement=True), bool(torch.rand(()) < 0.5)
        batch = {name: values[chosen] for name, values in bank.items()}
        for name in batch.keys() & {"frame", "heat"} if mirrored else ():
            batch[name] = batch[name].flip(-1)
        yield batch
