"""Training the lens detector on honest eyes, with and without simulated lenses. No real lens is needed."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, interpolate

from iriskit.api.images import read_image
from iriskit.api.names import DEFAULT_SEGMENTER
from iriskit.api.segmenters import SegmenterName
from iriskit.api.unwrapping import segmentation_of
from iriskit.cleaning.bands import without_bands
from iriskit.cleaning.lenses import faint_sign, without_lens
from iriskit.core.strip import STRIP_SHAPE, unwrap
from iriskit.datasets.captures import Capture
from iriskit.support.arrays import Array
from iriskit.support.errors import IrisError
from iriskit.support.files import write_file
from iriskit.support.parallel import keeping_errors, map_batch
from iriskit.support.runtime import Network
from iriskit.synthesis import cameras, conditions
from iriskit.synthesis.labelled import LabelledEye
from iriskit.synthesis.lenses import Lens
from iriskit.training.encoder.network import HALVED_STRIP
from iriskit.training.encoder.strips import halved_planes
from iriskit.training.lens.network import CELLS, LensNetwork
from iriskit.training.loop import Batch, Run, check_outputs, checkpoint_folder, export, fit, training_device
from iriskit.training.sources import as_decoded, drawn_paths, labelled_eye
from iriskit.training.workers import process_pool

_CONDITIONS = (conditions.glare, conditions.lashes, conditions.overexposure, conditions.underexposure)
_RENDERED_SHARE = 0.08
_BATCH = 56
# Of all honest captures. To go by the worst camera would leave too many real prints unmasked on the others.
_MASKED = 0.01

Example = tuple[Array, Array]  # a halved strip, and how much of each cell lies in the print's zone


def train_lens_detector(
    data_sets: Sequence[Sequence[Capture]],
    out: Path,
    *,
    held_out: Sequence[Sequence[Capture]] = (),
    eyes: int = 4000,
    minutes: float = 5,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    device: str = "cpu",
) -> dict[str, Any]:
    """Write a detector to `out`, from `eyes` draws of an image, each seen honest and in a lens. Return a record.

    Its odds are lowered until it masks hardly any honest capture in the `held_out` data sets.
    """
    check_outputs(out, [out], overwrite=False)
    target, paths = training_device(device), drawn_paths(data_sets, eyes, _RENDERED_SHARE)
    with process_pool() as pool:
        examples = [
            example
            for made in pool.map(partial(_examples, segmenter=segmenter), paths, range(eyes), chunksize=8)
            for example in made
        ]
    torch.manual_seed(0)
    network = LensNetwork()
    with checkpoint_folder(out) as checkpoints:
        run = Run(minutes, target, checkpoints / "lens.pt")
        budget = fit(network, _batches(examples), partial(_loss, network), run)
        margin = needed_margin(Network(export(network, (2, *STRIP_SHAPE))), held_out, segmenter) if held_out else 0
        network.get_parameter("head.2.bias").data -= margin
        write_file(out, export(network, (2, *STRIP_SHAPE)), durable=True)
    return {"strips": len(examples), "margin": margin, **budget}


def needed_margin(detector: Network, held_out: Sequence[Sequence[Capture]], segmenter: SegmenterName) -> float:
    def excess(capture: Capture) -> float:
        found = segmentation_of(image := read_image(capture.path), segmenter)
        radius = found.iris_boundary.radius
        return without_lens(unwrap(image, found, without_bands), radius, detector).lens_odds - faint_sign(radius)

    results = map_batch(keeping_errors(excess), [capture for captures in held_out for capture in captures])
    return max(float(np.quantile([0, *(each for each in results if isinstance(each, float))], 1 - _MASKED)), 0)


def _examples(path: Path | None, seed: int, segmenter: SegmenterName) -> list[Example]:
    """Honest and lens pictures go through the same cameras, so that none of their flaws is the cue."""
    rng, examples = np.random.default_rng(seed), []
    try:
        eye = labelled_eye(path, seed, rng.uniform(70, 100), (3.6, 2.8), segmenter)
        examples.append((halved_planes(unwrap(eye.image, eye.segmentation())), np.zeros(CELLS, np.float16)))
        eye = eye.close_up()
        examples.append(_photographed(*Lens.random(rng).worn(eye, rng), segmenter, rng))
        if rng.random() < 0.06:
            eye = as_decoded(eye, rng)
        examples.append(_photographed(eye, np.zeros(eye.image.shape, np.float32), segmenter, rng))
    except IrisError:  # no iris was found in what is left
        pass
    return examples


def _photographed(eye: LabelledEye, zone: Array, segmenter: SegmenterName, rng: np.random.Generator) -> Example:
    zone_cells = unwrap(zone, eye.segmentation()).resized(CELLS).pixels
    if rng.random() < 0.25:
        eye = _CONDITIONS[rng.integers(len(_CONDITIONS))](eye, 0.7 * rng.random(), rng)
    if rng.random() < 0.25:  # dots on the iris, but no print
        eye = cameras.ring_of_lamps(eye, rng)
    eye = cameras.poor_camera(eye, rng) if rng.random() < 0.12 else cameras.any_camera(eye, rng)
    if rng.random() < 0.1:
        eye = cameras.bands(eye, rng.uniform(2, 12), rng.uniform(3, 50), rng.choice([0, 90, rng.uniform(0, 180)]))
    # A limbal ring moves the boundary that the segmenter finds.
    found = segmentation_of(eye.image, segmenter) if rng.random() < 0.35 else eye.segmentation()
    return halved_planes(unwrap(eye.image, found, without_bands)), zone_cells.astype(np.float16)


def _batches(examples: Sequence[Example]) -> Iterator[Batch]:
    rng = np.random.default_rng(0)
    while True:
        chosen = [examples[number] for number in rng.integers(len(examples), size=_BATCH)]
        strips, zones = (torch.from_numpy(np.stack(part)).float() for part in zip(*chosen, strict=True))
        turn = int(rng.integers(CELLS[1]))
        strips, zones = strips.roll(turn * STRIP_SHAPE[1] // CELLS[1], -1), zones.roll(turn, -1)
        if rng.random() < 0.5:
            strips, zones = strips.flip(-1), zones.flip(-1)
        strips[:, 0] = 255 * (strips[:, 0].clamp(min=1) / 255) ** (0.8 * torch.rand(_BATCH, 1, 1) - 0.4).exp()
        strips[:, 0] *= _mottling()
        yield {"strips": strips, "zones": zones[:, None].clamp(0, 1)}


def _mottling() -> Tensor:
    """Return gains that make soft blotches out to the limbus. Real irises have them, and rendered ones too seldom."""
    levels = torch.zeros(_BATCH, 1, *HALVED_STRIP)
    for knots in ((5, 24), (6, 64), (10, 96), (8, 200)):
        strength = 0.1 * torch.rand(_BATCH, 1, 1, 1) ** 1.5
        levels += interpolate(torch.randn(_BATCH, 1, *knots) * strength, HALVED_STRIP, mode="bilinear")
    by_ring = interpolate(torch.rand(_BATCH, 1, 4, 1) * 2, HALVED_STRIP, mode="bilinear")
    return (levels * by_ring)[:, 0].exp()


def _loss(network: LensNetwork, batch: Batch) -> Tensor:
    (features, cover), zones = network.features(batch["strips"]), batch["zones"]
    by_ring = ((zones * (cover + 0.01)).sum(3) / (cover + 0.01).sum(3))[:, 0]
    ring_loss = binary_cross_entropy_with_logits(network.rings(features, cover), by_ring)
    return ring_loss + binary_cross_entropy_with_logits(network.cell(features), zones, weight=cover)
