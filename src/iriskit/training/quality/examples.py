"""Each capture as it is and degraded, with its distance in feature space."""

import logging
from collections.abc import Sequence
from functools import partial

import numpy as np

from iriskit.api.encoders import load_encoder
from iriskit.api.images import read_image
from iriskit.api.pipeline import encode
from iriskit.api.segmenters import SegmenterName
from iriskit.api.unwrapping import segment_and_unwrap, segmentation_of
from iriskit.core.geometry import Window
from iriskit.core.template import Template
from iriskit.datasets.captures import Capture, hold_out
from iriskit.encoding.encoder import Encoder
from iriskit.evaluation.true_templates import feature_distance, true_templates
from iriskit.quality.degradations import DEGRADATIONS, degrade
from iriskit.quality.predictor import FRAME, cues, frame_window
from iriskit.support.arrays import Array
from iriskit.support.errors import DataSetError, IrisError
from iriskit.support.parallel import keeping_errors
from iriskit.synthesis.labelled import LabelledEye
from iriskit.training.encoder.strips import halved_planes
from iriskit.training.workers import process_pool

log = logging.getLogger(__name__)

MIN_IMAGES = 30
INTACT = -1  # in place of a cause
_HEAT_STRIDE = 8


def labelled_examples(
    captures: Sequence[Capture], encoder: str, segmenter: SegmenterName, versions: int, frames: bool
) -> dict[str, Array]:
    """Return arrays with a row for each example: whole `frames` with heat maps, or else strips with cues."""
    load_encoder(encoder)  # fail now, not once for every image
    # An encoder matches the subjects that it learned from a little too well; mark them, to allow for that.
    unseen = set(hold_out(captures)[1])
    with process_pool() as pool:
        templates = list(pool.map(partial(_template, encoder=encoder, segmenter=segmenter), captures, chunksize=16))
        truths = true_templates(captures, templates, settle_for_one=True)
        jobs = [(capture, truth) for capture, truth in zip(captures, truths, strict=True) if truth]
        if len(jobs) < MIN_IMAGES:
            raise DataSetError(f"training needs {MIN_IMAGES} images of eyes with 3 captures or more; found {len(jobs)}")
        log.info("degrading and labelling %d images", len(jobs))
        make = partial(_examples, encoder=encoder, segmenter=segmenter, versions=versions, frames=frames)
        made = pool.map(make, jobs, range(len(jobs)), chunksize=4)
        rows = [
            row | {"seen": np.float32(job[0] not in unseen)} for job, own in zip(jobs, made, strict=True) for row in own
        ]
    return {name: np.stack([row[name] for row in rows]) for name in rows[0]}


def _template(capture: Capture, encoder: str, segmenter: SegmenterName) -> Template | IrisError:
    return keeping_errors(partial(encode, encoder=encoder, segmenter=segmenter))(capture.path)


def _examples(
    job: tuple[Capture, Template], seed: int, encoder: str, segmenter: SegmenterName, versions: int, frames: bool
) -> list[dict[str, Array]]:
    (capture, truth), rng = job, np.random.default_rng(seed)
    try:
        image = read_image(capture.path)
        eye = LabelledEye.from_segmentation(image, segmentation_of(image, segmenter))
        eye = eye if frames else eye.close_up()
    except IrisError:
        return []
    images = {INTACT: image} | {
        int(cause): degrade(eye, list(DEGRADATIONS)[cause], rng)[0]
        for cause in rng.choice(len(DEGRADATIONS), versions - 1, replace=False)
    }
    attempt = keeping_errors(
        partial(_example, truth=truth, encoder=load_encoder(encoder), segmenter=segmenter, frames=frames)
    )
    rows = {cause: attempt(version) for cause, version in images.items()}
    return [row | {"cause": np.array(cause)} for cause, row in rows.items() if isinstance(row, dict)]


def _example(
    image: Array, truth: Template, encoder: Encoder, segmenter: SegmenterName, frames: bool
) -> dict[str, Array]:
    found, strip = segment_and_unwrap(image, segmenter)
    label = {"distance": np.array(feature_distance(keeping_errors(encoder)(strip), truth), np.float32)}
    if not frames:
        return label | {"strip": halved_planes(strip), "cues": cues(image, found, strip)}
    window = frame_window(image.shape)
    heat = Window.whole(FRAME, (FRAME[0] // _HEAT_STRIDE, FRAME[1] // _HEAT_STRIDE))
    iris = heat.view(window.sample(found.probability("iris"), fill=0))
    return label | {"frame": window.sample(image, fill=0)[None], "heat": iris[None].astype(np.float16)}
