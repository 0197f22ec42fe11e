"""One capture's score, measures and advice."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from iriskit.arrays import Pixels
from iriskit.encoding import DEFAULT_ENCODER, EncoderName, load_encoder
from iriskit.encoding.encoder import require_texture
from iriskit.errors import MultipleEyesError, NoIrisError
from iriskit.images import ImageLike, read_image
from iriskit.normalization import Strip, unwrap
from iriskit.pipeline import locate
from iriskit.quality.degradations import DEGRADATIONS
from iriskit.quality.measures import Bounds, measure, outside_thresholds
from iriskit.quality.predictor import DEFAULT_PREDICTOR, PredictorName, load_predictor
from iriskit.segmentation import DEFAULT_SEGMENTER, SegmenterName
from iriskit.segmentation.result import Segmentation
from iriskit.template import Template

GOOD_SCORE = 35  # from here up a capture is expected to match, and gets no advice
# The predicted distances that score 100 and 1. A score of 0 is kept for images that give no template.
_BEST, _USELESS = 0.05, 0.45
_LIKELY_CAUSE = 0.2


@dataclass(frozen=True)
class Quality:
    """`score` runs from 0 to 100. `advice` puts the most limiting cause first, and is empty for a good capture.

    `measures` holds None for what could not be measured, and `flagged` names those past their thresholds.
    """

    score: float
    advice: tuple[str, ...]
    measures: Mapping[str, float | None]
    flagged: tuple[str, ...]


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
