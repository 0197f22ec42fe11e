"""The strips that the code is learned from: each capture as it is, and as worse cameras would see it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from iriskit.api.images import read_image
from iriskit.api.segmenters import SegmenterName, load_segmenter
from iriskit.api.unwrapping import segment_and_unwrap
from iriskit.core.segmentation import Segmentation
from iriskit.core.strip import Strip, unwrap
from iriskit.datasets.captures import Capture
from iriskit.support.arrays import Array
from iriskit.support.errors import IrisError
from iriskit.synthesis import conditions
from iriskit.synthesis.cameras import any_camera, poor_camera
from iriskit.synthesis.labelled import LabelledEye
from iriskit.training.encoder.network import HALVED_STRIP
from iriskit.training.sources import drawn_roughly, rendered_capture
from iriskit.training.workers import process_pool

log = logging.getLogger(__name__)

# A capture's versions, by their place.
INTACT, UNDER_CONDITION, POOR_CAMERAS = 0, 1, (2, 3)
RENDERED_CAPTURES = 4  # of each identity
_CONDITIONS = (
    conditions.glare,
    conditions.lashes,
    conditions.off_gaze,
    conditions.dilation,
    conditions.dilation,
    conditions.underexposure,
    conditions.jpeg_blocks,
    conditions.defocus,
    conditions.motion,
)


@dataclass(frozen=True)
class Versions:
    """One capture: `strips` is versions x (pixels, usable) x `HALVED_STRIP`, and `dilations` has one for each."""

    strips: Array
    dilations: Array


def real_versions(captures: Sequence[Capture], segmenter: SegmenterName) -> dict[Capture, Versions]:
    """Return the versions of the captures that could be segmented."""
    load_segmenter(segmenter)  # fail now, not once for every image
    kept = {}
    with process_pool() as pool:
        results = pool.map(partial(_versions, segmenter=segmenter), captures, range(len(captures)), chunksize=8)
        for capture, result in zip(captures, results, strict=True):
            if isinstance(result, IrisError):
                log.warning("left out %s: %s", capture.path, result)
            else:
                kept[capture] = result
    return kept


def rendered_versions(identities: int) -> list[list[Versions]]:
    """Return the captures of each of so many rendered eyes."""
    with process_pool() as pool:
        return [own for own in pool.map(_rendered, range(identities), chunksize=8) if len(own) > 1]


def halved_planes(strip: Strip) -> Array:
    strip = strip.resized(HALVED_STRIP)
    return np.array([strip.pixels, strip.usable], np.float16)


def _versions(capture: Capture, seed: int, segmenter: SegmenterName) -> Versions | IrisError:
    rng = np.random.default_rng(seed)
    try:
        image = read_image(capture.path)
        seen = [segment_and_unwrap(image, segmenter)]
    except IrisError as error:
        return error
    eye = LabelledEye.from_segmentation(image, seen[INTACT][0]).close_up()
    condition = _CONDITIONS[rng.integers(len(_CONDITIONS))]
    for worse in (condition(eye, 0.8 * rng.random(), rng), *(poor_camera(eye, rng) for _ in POOR_CAMERAS)):
        # Segmenting afresh brings in the errors that such an image really causes.
        try:
            seen.append(segment_and_unwrap(worse.image, segmenter))
        except IrisError:
            seen.append(seen[INTACT])
    return _stacked(seen)


def _rendered(identity: int) -> list[Versions]:
    """The true labels stand in for a segmenter, so nothing that was learned from real eyes has a part."""
    captures = []
    for capture in range(RENDERED_CAPTURES):
        rng, eye = np.random.default_rng([identity, capture]), rendered_capture(identity, capture, (2.5, 2.4))
        condition = _CONDITIONS[rng.integers(len(_CONDITIONS))]
        # Most must be as sharp as real captures are, or the code learns to do without fine detail.
        eyes = [eye if identity % 3 else any_camera(eye, rng), any_camera(condition(eye, 0.8 * rng.random(), rng), rng)]
        eyes += [poor_camera(eye, rng) for _ in POOR_CAMERAS]
        try:
            founds = [(each, drawn_roughly(each, rng) if rng.random() < 0.2 else each.segmentation()) for each in eyes]
        except IrisError:  # the pupil left the iris
            continue
        captures.append(_stacked([(found, unwrap(each.image, found)) for each, found in founds]))
    return captures


def _stacked(seen: Sequence[tuple[Segmentation, Strip]]) -> Versions:
    dilations = [found.pupil_boundary.radius / found.iris_boundary.radius for found, _ in seen]
    return Versions(np.stack([halved_planes(strip) for _, strip in seen]), np.array(dilations, np.float32))
