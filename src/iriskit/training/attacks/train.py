"""`iriskit train attacks`."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from iriskit.api.names import DETECTOR_FILE
from iriskit.api.segmenters import SegmenterName
from iriskit.api.shipped import network_file, segmenter_for
from iriskit.datasets.captures import Capture, hold_out
from iriskit.datasets.presentations import Presentation
from iriskit.quality.attacks import CROP_SIDE, KINDS
from iriskit.support.arrays import Array
from iriskit.support.errors import DataSetError, ModelError, prefix_errors
from iriskit.support.files import read_file, write_file
from iriskit.support.runtime import MAX_MODEL_BYTES
from iriskit.training.attacks.examples import HONEST, Example, crops_of, simulated_examples
from iriskit.training.attacks.network import STRIDE, AttackNetwork, planes_of
from iriskit.training.loop import Batch, Run, check_outputs, checkpoint_folder, export, fit, training_device

MIN_HONEST = 10  # images to calibrate on
_BATCH, _PATCH = 32, 136  # patches train three times as fast as whole crops
_REAL_SHARE = 0.25  # of each batch, if there are real attacks
# Each kind may accuse this share of the honest captures of the camera that it likes least.
_ACCUSED = 0.008
_LEAST_MARGINS = {"print": -1.0, "screen": 0.0, "lens": -1.0}  # log odds; an unseen camera needs some room


def train_on_presentations(listed: Sequence[Presentation], out: Path, **options: Any) -> dict[str, Any]:
    """Set some honest subjects aside for the thresholds, and train on the rest. `options` are `train_detector`'s."""
    honest = [Capture(each.path, each.subject, "") for each in listed if each.attack is None]
    if len(honest) < 2 * MIN_HONEST:
        raise DataSetError(f"training needs {2 * MIN_HONEST} honest images; found {len(honest)}")
    kept, held_out = hold_out(honest, min_images=MIN_HONEST)
    attacks = {each.path: each.attack for each in listed if each.attack}
    return train_detector([kept], [held_out], attacks, out, **options)


def train_detector(
    honest: Sequence[Sequence[Capture]],
    held_out: Sequence[Sequence[Capture]],
    attacks: Mapping[Path, str],
    out: Path,
    *,
    start: str | Path | None = None,
    kinds: Sequence[str] = KINDS,
    eyes: int = 3600,
    minutes: float = 10,
    segmenter: SegmenterName | None = None,
    device: str = "cpu",
    overwrite: bool = False,
) -> dict[str, Any]:
    """Train on `honest` data sets, on `kinds` of attack simulated on `eyes` draws from them, and on real `attacks`.

    The thresholds are set on the `held_out` data sets. With no `honest` ones, rendered eyes are drawn.
    """
    check_outputs(out, [out], overwrite)
    target, segmenter = training_device(device), segmenter_for(start, segmenter)
    if unknown := set(attacks.values()) - set(KINDS):
        raise DataSetError(f"the detector knows the kinds {', '.join(KINDS)}; label {min(unknown)!r} as the nearest")
    torch.manual_seed(0)
    network = AttackNetwork()
    if start:
        file = network_file(start, DETECTOR_FILE, "attack detector", "attacks")
        with prefix_errors(start):
            network = AttackNetwork.from_exported(read_file(file, MAX_MODEL_BYTES, ModelError))
    calibration = [crops_of([capture.path for capture in captures], segmenter) for captures in held_out]
    if (count := sum(map(len, calibration))) < MIN_HONEST:
        raise DataSetError(f"the thresholds need {MIN_HONEST} honest images that are set aside; found {count}")
    real = [
        (crop, number)
        for number, kind in enumerate(KINDS)
        for crop, _ in crops_of([p for p in attacks if attacks[p] == kind], segmenter)
    ]
    simulated = simulated_examples(honest, eyes, kinds, segmenter)
    with checkpoint_folder(out) as checkpoints:
        budget = fit_detector(
            network, simulated, real, Run(minutes, target, checkpoints / "attacks.pt", 1e-3 if start else 5e-3)
        )
        write_file(out, calibrated(network, calibration), durable=True, overwrite=overwrite)
    return {"simulated": len(simulated), "real_attacks": len(real), "held_out": count, **budget}


def fit_detector(
    network: AttackNetwork, simulated: Sequence[Example], real: Sequence[Example], run: Run
) -> dict[str, float | str]:
    return fit(network, _batches(simulated, real, network.reach.cpu()), partial(_loss, network), run)


@torch.no_grad()
def calibrated(network: AttackNetwork, cameras: Sequence[Sequence[tuple[Array, float]]]) -> bytes:
    """Move each kind's threshold past nearly all of each camera's honest crops, and export the network."""
    network.cpu().folded().set_margins(torch.zeros(len(KINDS)))
    margins = [torch.tensor([_LEAST_MARGINS[kind] for kind in KINDS])]
    for seen in filter(None, cameras):
        odds = torch.cat(
            [network(torch.from_numpy(crop)[None, None].float(), torch.tensor([[lens]])) for crop, lens in seen]
        )
        margins.append(odds.quantile(1 - _ACCUSED, dim=0, interpolation="lower"))
    network.set_margins(torch.stack(margins).amax(0))
    return export(network, (1, CROP_SIDE, CROP_SIDE), (1,))


def _batches(simulated: Sequence[Example], real: Sequence[Example], reach: Tensor) -> Iterator[Batch]:
    rng = np.random.default_rng(0)
    while True:
        sources = [real if real and rng.random() < _REAL_SHARE else simulated for _ in range(_BATCH)]
        crops, kinds = zip(*(source[int(rng.integers(len(source)))] for source in sources), strict=True)
        planes = torch.from_numpy(np.stack(crops))[:, None].float()
        planes = planes_of(planes.rot90(int(rng.integers(4)), (2, 3)).flip([2] if rng.random() < 0.5 else []))
        # A patch shows any halftone, and at least a quarter of a lens's ring.
        size = _PATCH // STRIDE
        top, left = rng.integers(CROP_SIDE // STRIDE - size + 1, size=2).tolist()
        yield {
            "planes": planes[..., top * STRIDE : top * STRIDE + _PATCH, left * STRIDE : left * STRIDE + _PATCH],
            "reach": reach[..., top : top + size, left : left + size],
            "kinds": torch.tensor(kinds),
        }


def _loss(network: AttackNetwork, batch: Batch) -> Tensor:
    cells, kinds = network.cells(batch["planes"], batch["reach"]), batch["kinds"][:, None]
    targets = (kinds == torch.arange(len(KINDS), device=kinds.device)).float()
    # To take one attack for another costs little: it is refused either way.
    weights = torch.where(kinds == HONEST, 1.5, 0.1 + 0.9 * targets)
    whole = binary_cross_entropy_with_logits(network.pooled(cells), targets, weights)
    # Asking every cell too teaches faster. Only those over the outer iris can see a lens.
    seen = torch.ones_like(cells[:, : len(KINDS)])
    seen[:, KINDS.index("lens")] = ((batch["reach"][:, 0] - 0.82).abs() < 0.18).float()
    each = targets[..., None, None].expand_as(seen)
    return whole + 0.3 * binary_cross_entropy_with_logits(
        cells[:, : len(KINDS)].float(), each, seen * weights[..., None, None]
    )
