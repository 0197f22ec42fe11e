"""Assessing an image."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from iriskit.api.detectors import DetectorName, load_detector
from iriskit.api.encoders import EncoderName, load_encoder
from iriskit.api.image_formats import EyeImage
from iriskit.api.images import ImageLike, read_eye_image
from iriskit.api.names import DEFAULT_DETECTOR, DEFAULT_ENCODER, DEFAULT_PREDICTOR, DEFAULT_SEGMENTER, PREDICTOR_FILE
from iriskit.api.segmenters import SegmenterName
from iriskit.api.shipped import network_file
from iriskit.api.unwrapping import segment_and_unwrap
from iriskit.core.segmentation import Segmentation
from iriskit.core.strip import Strip
from iriskit.core.template import Template
from iriskit.quality.advice import is_badly_blurred
from iriskit.quality.assessment import Quality, assess_refusal, judge
from iriskit.quality.attacks import verdict
from iriskit.quality.measures import Bounds
from iriskit.quality.predictor import Predictor
from iriskit.support.arrays import Pixels
from iriskit.support.errors import MultipleEyesError, NoIrisError
from iriskit.support.runtime import load_network, load_once

PredictorName = str | os.PathLike[str]


def assess(
    image: ImageLike,
    *,
    thresholds: Mapping[str, Bounds] | None = None,
    predictor: PredictorName = DEFAULT_PREDICTOR,
    detector: DetectorName = DEFAULT_DETECTOR,
    segmenter: SegmenterName | Segmentation = DEFAULT_SEGMENTER,
    device: str = "cpu",
) -> Quality:
    """Judge whether a capture will match later.

    Args:
        image: A path, a file's bytes, an array or a Pillow image.
        thresholds: Other (least, most) limits by measure, in the measure's unit. None leaves a side open.
        predictor: "compact", "open", or a file from `iriskit train quality`.
        detector: For attacks: "compact", "open", a file from `iriskit train attacks`, or a function. A function gets
            the pixels and their `Segmentation`, and returns a score from 0 to 1, or a mapping of kinds to scores.
        segmenter: Whatever `segment` takes, or the image's ready `Segmentation`.
        device: Where networks run: "cpu" or "cuda".

    Returns:
        A `Quality`. An image with no usable iris scores 0, and is no error.

    Raises:
        ImageError: The image cannot be read.
        ModelError: A model, function or device cannot be used.

    Example:
        >>> iriskit.assess(iriskit.render_eye(1, defocus=6).image).advice[0]
        'out of focus'
    """
    return _examine(read_eye_image(image), thresholds, predictor, detector, segmenter, device)[1]


def encode_and_assess(
    image: ImageLike,
    encoder: EncoderName = DEFAULT_ENCODER,
    *,
    thresholds: Mapping[str, Bounds] | None = None,
    predictor: PredictorName = DEFAULT_PREDICTOR,
    detector: DetectorName = DEFAULT_DETECTOR,
    segmenter: SegmenterName | Segmentation = DEFAULT_SEGMENTER,
    device: str = "cpu",
) -> tuple[Template | None, Quality]:
    """Encode and assess an image with one segmentation.

    Args:
        image: A path, a file's bytes, an array or a Pillow image.
        encoder: A name, file, function or `Encoder`: whatever `load_encoder` takes.
        thresholds: Other (least, most) limits by measure, in the measure's unit. None leaves a side open.
        predictor: "compact", "open", or a file from `iriskit train quality`.
        detector: For attacks: "compact", "open", a file from `iriskit train attacks`, or a function. A function gets
            the pixels and their `Segmentation`, and returns a score from 0 to 1, or a mapping of kinds to scores.
        segmenter: Whatever `segment` takes, or the image's ready `Segmentation`.
        device: Where networks run: "cpu" or "cuda".

    Returns:
        The template and the quality. The template is None exactly when the score is 0.

    Raises:
        ImageError: The image cannot be read.
        ModelError: A model, function or device cannot be used.

    Example:
        >>> template, quality = iriskit.encode_and_assess(iriskit.render_eye(1).image)
        >>> template is not None and quality.score > 50
        True
    """
    encoder = load_encoder(encoder, device)
    strip, quality = _examine(read_eye_image(image), thresholds, predictor, detector, segmenter, device)
    return encoder(strip) if strip and quality.score else None, quality


def assess_strip(
    pixels: Pixels,
    found: Segmentation,
    strip: Strip,
    thresholds: Mapping[str, Bounds] | None = None,
    predictor: PredictorName = DEFAULT_PREDICTOR,
    device: str = "cpu",
) -> Quality:
    """Assess what `segment_and_unwrap` gave, but for attacks."""
    return judge(
        pixels, found, strip, load_predictor(predictor, device), partial(load_predictor, device=device), thresholds
    )


def _examine(
    image: EyeImage,
    thresholds: Mapping[str, Bounds] | None,
    predictor: PredictorName,
    detector: DetectorName,
    segmenter: SegmenterName | Segmentation,
    device: str,
) -> tuple[Strip | None, Quality]:
    load_predictor(predictor, device)  # a wrong name is an error even if there is no iris
    load_detector(detector, device)
    pixels = image.pixels
    try:
        found, strip = segment_and_unwrap(pixels, segmenter, device, image.segmentation)
    except (NoIrisError, MultipleEyesError) as refusal:
        return None, assess_refusal(pixels, refusal, thresholds)
    quality = assess_strip(pixels, found, strip, thresholds, predictor, device)
    return strip, with_attack_score(quality, pixels, found, strip, detector, device)


def with_attack_score(
    quality: Quality,
    pixels: Pixels,
    found: Segmentation,
    strip: Strip,
    detector: DetectorName = DEFAULT_DETECTOR,
    device: str = "cpu",
) -> Quality:
    score, kind = verdict(load_detector(detector, device)(pixels, found, strip))
    return replace(
        quality, attack_score=score, attack=None if is_badly_blurred(quality.advice, quality.measures) else kind
    )


def load_predictor(name: PredictorName = DEFAULT_PREDICTOR, device: str = "cpu") -> Predictor:
    return load_once(_load, network_file(name, PREDICTOR_FILE, "predictor", "quality"), device)


def _load(path: Path, device: str) -> Predictor:
    return Predictor(load_network(path, device))
