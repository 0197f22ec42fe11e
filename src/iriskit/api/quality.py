"""Assessing an image."""

import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from iriskit.api.encoders import DEFAULT_ENCODER, EncoderName, load_encoder
from iriskit.api.images import ImageLike, read_image
from iriskit.api.pipeline import locate
from iriskit.api.segmenters import DEFAULT_SEGMENTER, SegmenterName
from iriskit.core.segmentation import Segmentation
from iriskit.core.strip import Strip, unwrap
from iriskit.core.template import Template
from iriskit.core.texture import require_texture
from iriskit.quality.assessment import _BEST, _LIKELY_CAUSE, _USELESS, GOOD_SCORE, Quality
from iriskit.quality.degradations import DEGRADATIONS
from iriskit.quality.measures import Bounds, measure, outside_thresholds
from iriskit.quality.predictor import Predictor
from iriskit.support.arrays import Pixels
from iriskit.support.errors import ModelError, MultipleEyesError, NoIrisError, naming
from iriskit.support.files import read_file
from iriskit.support.runtime import MAX_MODEL_BYTES, SHIPPED_MODELS, Network, load_once

DEFAULT_PREDICTOR = "compact"
PredictorName = str | os.PathLike[str]


def assess(
    image: ImageLike,
    *,
    thresholds: Mapping[str, Bounds] | None = None,
    predictor: PredictorName = DEFAULT_PREDICTOR,
    segmenter: SegmenterName | Segmentation = DEFAULT_SEGMENTER,
    device: str = "cpu",
) -> Quality:
    """Judge whether a capture will match later. `thresholds` gives measures other (least, most) limits."""
    return _examine(read_image(image), thresholds, predictor, segmenter, device)[1]


def encode_and_assess(
    image: ImageLike,
    encoder: EncoderName = DEFAULT_ENCODER,
    *,
    thresholds: Mapping[str, Bounds] | None = None,
    predictor: PredictorName = DEFAULT_PREDICTOR,
    segmenter: SegmenterName | Segmentation = DEFAULT_SEGMENTER,
    device: str = "cpu",
) -> tuple[Template | None, Quality]:
    """Encode and assess with one segmentation. The template is None exactly when the score is 0."""
    code = load_encoder(encoder, device)
    strip, quality = _examine(read_image(image), thresholds, predictor, segmenter, device)
    return code(strip) if strip and quality.score else None, quality


def _examine(
    pixels: Pixels,
    thresholds: Mapping[str, Bounds] | None,
    predictor: PredictorName,
    segmenter: SegmenterName | Segmentation,
    device: str,
) -> tuple[Strip | None, Quality]:
    predict = load_predictor(predictor, device)

    def quality(score: float, advice: list[str], found: Segmentation | None) -> Quality:
        measures = measure(pixels, found)
        return Quality(score, tuple(advice), measures, outside_thresholds(measures, thresholds or {}))

    try:
        found = locate(pixels, segmenter, device)
    except MultipleEyesError:
        return None, quality(0.0, ["two eyes in the frame: show one"], None)
    except NoIrisError:
        return None, quality(0.0, ["no iris found"], None)

    strip = unwrap(pixels, found)
    distance, causes = predict(pixels, found, strip)
    score = round(float(np.interp(distance, (_BEST, _USELESS), (100, 1))), 2)
    try:
        require_texture(strip)
    except NoIrisError:
        score = 0.0
    if score >= GOOD_SCORE:
        return strip, quality(score, [], found)
    if not predict.names_causes:
        _, causes = load_predictor(device=device)(pixels, found, strip)
    ranked = sorted(zip(causes.tolist(), (kind.advice for kind in DEGRADATIONS.values()), strict=True), reverse=True)
    advice = [text for chance, text in ranked if chance >= min(_LIKELY_CAUSE, ranked[0][0])]
    return strip, quality(score, advice if score else [*advice, "too little iris texture"], found)


def load_predictor(name: PredictorName = DEFAULT_PREDICTOR, device: str = "cpu") -> Predictor:
    path = SHIPPED_MODELS / "quality.onnx" if name == DEFAULT_PREDICTOR else Path(name).absolute()
    if not path.is_file():
        raise ModelError(f"{name}: no such predictor; use compact, or a file from 'iriskit train quality'")
    return load_once(_load, path, device)


def _load(path: Path, device: str) -> Predictor:
    with naming(path):
        return Predictor(Network(read_file(path, MAX_MODEL_BYTES, ModelError), device))
