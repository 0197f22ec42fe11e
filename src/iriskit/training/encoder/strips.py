"""The strips that the code is learned from: each capture as it is, and as worse cameras would see it."""

import logging
from collections.abc import Sequence
from functools import partial

import numpy as np

from iriskit.api.images import read_image
from iriskit.api.segmenters import SegmenterName, load_segmenter
from iriskit.api.unwrapping import segment_and_unwrap
from iriskit.datasets.captures import Capture
from iriskit.support.arrays import Pixels
from iriskit.support.errors import IrisError
from iriskit.synthesis import conditions
from iriskit.synthesis.labelled import LabelledEye, as_pixels
from iriskit.training.workers import process_pool

log = logging.getLogger(__name__)

VERSIONS = 3
_DEGRADATIONS = (
    conditions.glare,
    conditions.lashes,
    conditions.off_gaze,
    conditions.dilation,
    conditions.underexposure,
    conditions.small_iris,
    conditions.jpeg_blocks,
)


def training_strips(captures: Sequence[Capture], segmenter: SegmenterName) -> tuple[list[Capture], Pixels]:
    """Return the captures that could be segmented, and captures x `VERSIONS` x (pixels, usable) x rows x columns."""
    load_segmenter(segmenter)  # fail now, not once for every image
    kept, strips = [], []
    with process_pool() as pool:
        results = pool.map(partial(_versions, segmenter=segmenter), captures, range(len(captures)), chunksize=8)
        for capture, result in zip(captures, results, strict=True):
            if isinstance(result, IrisError):
                log.warning("left out %s: %s", capture.path, result)
            else:
                kept.append(capture)
                strips.append(result)
    return kept, np.array(strips, np.uint8)


def _versions(capture: Capture, seed: int, segmenter: SegmenterName) -> Pixels | IrisError:
    rng = np.random.default_rng(seed)
    try:
        image = read_image(capture.path)
        found, strip = segment_and_unwrap(image, segmenter)
    except IrisError as error:
        return error
    eye, strips = LabelledEye.from_segmentation(image, found), [strip]
    for choice in rng.choice(len(_DEGRADATIONS), VERSIONS - 1, replace=False):
        # Segmenting afresh brings in the errors that such an image really causes.
        worse = _DEGRADATIONS[choice](eye, 0.8 * rng.random(), rng).image
        try:
            strips.append(segment_and_unwrap(worse, segmenter)[1])
        except IrisError:
            strips.append(strips[0])
    return as_pixels(np.array([(strip.pixels, strip.usable) for strip in strips]))
