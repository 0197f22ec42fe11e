"""Drawing labelled eyes, real and rendered, for the small networks that need no identities."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.random import Generator

from iriskit.api.images import read_image
from iriskit.api.names import DEFAULT_SEGMENTER
from iriskit.api.segmenters import SegmenterName
from iriskit.api.unwrapping import segmentation_of
from iriskit.compression.codecs import decode_container
from iriskit.compression.iris import codec
from iriskit.core.segmentation import Segmentation
from iriskit.core.strip import unwrap
from iriskit.datasets.captures import Capture
from iriskit.synthesis import cameras
from iriskit.synthesis.labelled import LabelledEye
from iriskit.synthesis.renderer import FIRST_TRAINING_IDENTITY, render_eye
from iriskit.synthesis.varied import varied_eye


def drawn_paths(data_sets: Sequence[Sequence[Capture]], count: int, rendered_share: float) -> list[Path | None]:
    """Draw images, with None for an eye to render. Without data sets, all are rendered."""
    rng, data_sets = np.random.default_rng(0), [captures for captures in data_sets if captures]
    if not data_sets:
        return [None] * count
    shares = np.sqrt([len(captures) for captures in data_sets])  # so that small sets count too
    drawn = (data_sets[number] for number in rng.choice(len(shares), count, p=shares / shares.sum()))
    return [None if rng.random() < rendered_share else own[int(rng.integers(len(own)))].path for own in drawn]


def labelled_eye(
    path: Path | None,
    seed: int,
    radius: float,
    frame: tuple[float, float],
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
) -> LabelledEye:
    """Return an image with the segmenter's labels, or a rendered eye in a `frame` so many radii wide and high."""
    if path is not None:
        return LabelledEye.from_segmentation(image := read_image(path), segmentation_of(image, segmenter))
    eye, rng = rendered_eye(seed, radius, frame), np.random.default_rng([seed, 11])
    eye = cameras.shiny_skin(eye, rng) if rng.random() < 0.4 else eye
    return cameras.vivid(eye, rng) if rng.random() < 0.55 else eye  # or any strong pattern is taken for a print


def rendered_eye(seed: int, radius: float, frame: tuple[float, float]) -> LabelledEye:
    """Most are of the varied kind. The rest are `render_eye`'s own, which the docs' examples use."""
    rng, size = np.random.default_rng([seed, 9]), (round(frame[0] * radius), round(frame[1] * radius))
    if rng.random() < 0.08:
        return render_eye(FIRST_TRAINING_IDENTITY + seed, size=size, radius=radius, openness=rng.uniform(0.55, 1.05))
    return in_any_light(varied_eye(FIRST_TRAINING_IDENTITY + seed, 0, size, radius), rng)


def in_any_light(eye: LabelledEye, rng: Generator) -> LabelledEye:
    if (choice := rng.random()) < 0.1:
        return cameras.visible_light(eye, rng.uniform(0.1, 0.8), rng)
    return cameras.ring_of_lamps(eye, rng) if choice < 0.16 else eye


def as_decoded(eye: LabelledEye, rng: Generator) -> LabelledEye:
    """Return the eye as the `iris` codec draws it again, at some budget. No network has a part in that."""
    found = eye.segmentation()
    return eye.showing(decode_container(codec.compress(found, unwrap(eye.image, found), int(rng.integers(250, 3000)))))


def drawn_roughly(eye: LabelledEye, rng: Generator) -> Segmentation:
    """Misplace the limbus a little, as a person or a segmenter would."""
    (x, y), grown = (eye.iris.centre + rng.normal(0, 0.015 * eye.iris.radius, 2)).tolist(), rng.normal(1, 0.025)
    return replace(eye, iris=replace(eye.iris, x=x, y=y, a=eye.iris.a * grown, b=eye.iris.b * grown)).segmentation()


def rendered_capture(identity: int, capture: int, frame: tuple[float, float]) -> LabelledEye:
    """Return one of several captures of an eye, whose size and light stay much the same."""
    own, rng = np.random.default_rng([identity, 10]), np.random.default_rng([identity, 10, capture])
    radius = own.uniform(85, 115) * rng.uniform(0.95, 1.05)
    size = (round(frame[0] * radius), round(frame[1] * radius))
    return in_any_light(varied_eye(FIRST_TRAINING_IDENTITY + identity, capture, size, radius), own)
