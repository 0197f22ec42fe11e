"""One capture's score, measures and advice."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from iriskit.core.segmentation import Segmentation
from iriskit.core.strip import Strip
from iriskit.core.texture import REMOVE_LENS, require_texture
from iriskit.quality.advice import advice_for, with_lens_advice
from iriskit.quality.measures import Bounds, measure, outside_thresholds
from iriskit.quality.predictor import Predictor
from iriskit.support.arrays import Pixels
from iriskit.support.errors import MultipleEyesError, NoIrisError, PatternedLensError, TooFarError

GOOD_SCORE = 35  # from here up a capture is expected to match, and gets no advice
_REFUSAL_ADVICE = {
    MultipleEyesError: "two eyes in the frame: show one",
    TooFarError: "move closer",
    NoIrisError: "no iris found",
}
# Predicted distances and their scores. A score of 0 is kept for images that give no template.
_DISTANCES, _SCORES = (-0.05, 0.2, 0.45), (100, 63, 1)


@dataclass(frozen=True)
class Quality:
    """How well a capture will match, from `assess`.

    Attributes:
        score: From 0 to 100. From 35 up a capture is expected to match; 0 gives no template.
        advice: What to change, the most limiting cause first. It is empty for a good capture.
        measures: Each measure of docs/quality.md by name, or None if it could not be measured.
        flagged: The names of the measures that are past their thresholds.
        attack_score: From 0 to 1: how much it looks like a print, a screen or a patterned lens.
        attack: "print", "screen" or "lens" if that score is 0.5 or more, which a gallery refuses. Otherwise None,
            and also if the picture is too blurred to tell.
        roll: How far the eye is turned clockwise, in degrees, or None if no iris was found.

    Example:
        >>> quality = iriskit.assess(iriskit.render_eye(1).image)
        >>> quality.advice, quality.measures["iris_radius"] > 80
        ((), True)
    """

    score: float
    advice: tuple[str, ...]
    measures: Mapping[str, float | None]
    flagged: tuple[str, ...]
    attack_score: float = 0.0
    attack: str | None = None
    roll: float | None = None


def judge(
    pixels: Pixels,
    found: Segmentation,
    strip: Strip,
    predict: Predictor,
    load_adviser: Callable[[], Predictor],
    thresholds: Mapping[str, Bounds] | None,
) -> Quality:
    """Score an iris. The adviser names the causes of a poor score, if `predict` cannot."""
    distance, causes = predict(pixels, found, strip)
    score = round(float(np.interp(distance, _DISTANCES, _SCORES)), 2)
    try:
        require_texture(strip)
    except PatternedLensError:
        return _measured(0.0, [REMOVE_LENS], pixels, found, thresholds)
    except NoIrisError:
        score = 0.0
    if score >= GOOD_SCORE:
        return _measured(score, [], pixels, found, thresholds)
    if not predict.names_causes:
        _, causes = load_adviser()(pixels, found, strip)
    quality = _measured(score, [], pixels, found, thresholds)
    advice = advice_for(causes, quality.measures)
    if strip.under_lens:
        advice = with_lens_advice(advice, quality.measures)
    return replace(quality, advice=advice if score else (*advice, "too little iris texture"))


def assess_refusal(
    pixels: Pixels, refusal: NoIrisError | MultipleEyesError, thresholds: Mapping[str, Bounds] | None = None
) -> Quality:
    """Return the quality of an image that the segmenter refused."""
    advice = next(text for kind, text in _REFUSAL_ADVICE.items() if isinstance(refusal, kind))
    return _measured(0.0, [advice], pixels, None, thresholds)


def _measured(
    score: float, advice: list[str], pixels: Pixels, found: Segmentation | None, thresholds: Mapping[str, Bounds] | None
) -> Quality:
    measures = measure(pixels, found)
    flagged = outside_thresholds(measures, thresholds or {})
    return Quality(score, tuple(advice), measures, flagged, roll=found.roll.likeliest if found else None)
