"""Crops of honest eyes, and of the same eyes as simulated attacks, all through the same cameras."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from iriskit.api.images import read_image
from iriskit.api.names import DEFAULT_SEGMENTER
from iriskit.api.segmenters import SegmenterName
from iriskit.api.unwrapping import segment_and_unwrap
from iriskit.core.geometry import Window
from iriskit.datasets.captures import Capture
from iriskit.quality.attacks import KINDS, detector_crop
from iriskit.support.arrays import Array
from iriskit.support.errors import IrisError
from iriskit.synthesis import cameras, conditions
from iriskit.synthesis.attacks import SPECIES, photographed
from iriskit.synthesis.labelled import LabelledEye
from iriskit.training.sources import as_decoded, drawn_paths, labelled_eye
from iriskit.training.workers import process_pool

HONEST = -1  # in place of a kind
Example = tuple[Array, int]  # a crop, and its place in `KINDS`

_CONDITIONS = (
    conditions.glare,
    conditions.lashes,
    conditions.overexposure,
    conditions.underexposure,
    conditions.masked,
    conditions.defocus,
)
_ATTACKS_AN_EYE = 3


def simulated_examples(
    data_sets: Sequence[Sequence[Capture]], eyes: int, kinds: Sequence[str], segmenter: SegmenterName
) -> list[Example]:
    with process_pool() as pool:
        paths, seeds = drawn_paths(data_sets, eyes, 0.15), range(eyes)
        return [
            each
            for own in pool.map(partial(_examples, kinds=kinds, segmenter=segmenter), paths, seeds, chunksize=8)
            for each in own
        ]


def crops_of(paths: Sequence[Path], segmenter: SegmenterName = DEFAULT_SEGMENTER) -> list[tuple[Array, float]]:
    """Return what the detector sees of real images. One with no iris is refused without it, and so left out."""
    with process_pool() as pool:
        return [crop for crop in pool.map(partial(_crop, segmenter), paths, chunksize=8) if crop is not None]


def _crop(segmenter: SegmenterName, path: Path) -> tuple[Array, float] | None:
    image = read_image(path)
    try:
        found, strip = segment_and_unwrap(image, segmenter)
    except IrisError:
        return None
    return detector_crop(image, found.iris_boundary), strip.lens_odds


def _examples(path: Path | None, seed: int, kinds: Sequence[str], segmenter: SegmenterName) -> list[Example]:
    rng = np.random.default_rng(seed)
    try:
        eye = labelled_eye(path, seed, rng.uniform(75, 125), (3, 2.8), segmenter)
    except IrisError:
        return []
    examples = [(detector_crop(eye.image, eye.iris), HONEST)]
    step = max(eye.iris.radius / 130, 1)
    side = 2 * round(1.3 * eye.iris.radius / step)
    eye = eye.through(Window.around(np.rint(eye.iris.centre) + 0.5, step, (side, side)))
    species = [each for each in SPECIES.values() if each.kind in kinds]
    shares = np.array([each.share for each in species])
    for number in rng.choice(len(species), _ATTACKS_AN_EYE, p=shares / shares.sum()):
        attack = species[number].present(_at_any_size(eye, rng), rng)
        examples.append((_through_camera(attack, rng), KINDS.index(species[number].kind)))
    return examples + [(_through_camera(_honest(_at_any_size(eye, rng), rng), rng), HONEST) for _ in range(2)]


def _at_any_size(eye: LabelledEye, rng: Generator) -> LabelledEye:
    """A small eye is enlarged too, as a forger would print it."""
    return eye.scaled_to(rng.uniform(65, 135)) if rng.random() < (0.7 if eye.iris.radius < 65 else 0.4) else eye


def _honest(eye: LabelledEye, rng: Generator) -> LabelledEye:
    """Add what looks artificial, and is not an attack."""
    if (choice := rng.random()) < 0.07:
        try:
            return as_decoded(eye, rng)
        except IrisError:
            return eye
    if choice < 0.15:
        return cameras.poor_camera(eye, rng)
    return cameras.small_and_sharp(eye, rng) if choice < 0.3 else eye


def _through_camera(eye: LabelledEye, rng: Generator) -> Array:
    if rng.random() < 0.25:
        eye = _CONDITIONS[rng.integers(len(_CONDITIONS))](eye, 0.6 * rng.random(), rng)
    if rng.random() < 0.15:
        eye = cameras.ring_of_lamps(eye, rng, softest=0.008)
    if rng.random() < 0.85:
        eye = cameras.processed(photographed(eye, rng), rng, most_jpeg=0.45)
    if (flaw := rng.random()) < 0.05:
        eye = cameras.bands(eye, rng.uniform(1, 8), rng.uniform(8, 50), rng.choice([0, 90, rng.uniform(0, 180)]))
    elif flaw < 0.09:  # a sensor's rows or columns, or interlaced video
        eye = cameras.fixed_noise(eye, rng.uniform(0.5, 3), ((1, 400), (400, 1), (2, 1))[rng.integers(3)], rng)
    x, y = (eye.iris.centre + rng.normal(0, 0.015 * eye.iris.radius, 2)).tolist()
    grown = rng.uniform(0.97, 1.07)  # a lens's dark ring moves the boundary that is found
    if rng.random() < 0.2:  # the frame cuts the iris, and the crop fills the gap with streaks
        cut = max(round(y - eye.iris.radius * rng.uniform(0.5, 1.15)), 0)
        eye, y = eye.showing(eye.image[cut:]), y - cut
    return detector_crop(eye.image, replace(eye.iris, x=x, y=y, a=eye.iris.a * grown, b=eye.iris.b * grown))
