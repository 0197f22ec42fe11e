"""Telling a print, a screen or a patterned lens from a live eye, in one image."""

import math
from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np

from iriskit.core.geometry import Ellipse, Window
from iriskit.core.segmentation import Segmentation
from iriskit.core.strip import Strip
from iriskit.core.texture import REMOVE_LENS
from iriskit.support.arrays import Array, Pixels
from iriskit.support.errors import AttackError, ModelError
from iriskit.support.runtime import Network
from iriskit.support.user_code import call

# Gives a score from 0 to 1 for each kind of attack that it knows.
Detector: TypeAlias = Callable[[Pixels, Segmentation, Strip], Mapping[str, float]]

KINDS = ("print", "screen", "lens")  # the network's outputs
REFUSED_FROM = 0.5
CROP_RADIUS, CROP_SIDE = 100, 240  # about a usual camera's scale, so that a halftone's dots survive

_CAUSES = {
    "print": "a printed picture of an eye: present the eye itself",
    "screen": "an eye shown on a screen: present the eye itself",
    "lens": f"an eye in a patterned contact lens: {REMOVE_LENS}",
}


def detector_crop(image: Pixels, iris: Ellipse) -> Array:
    window = Window.around(iris.centre, iris.radius / CROP_RADIUS, (CROP_SIDE, CROP_SIDE))
    return window.view(image)


def scores_by_network(network: Network, image: Pixels, found: Segmentation, strip: Strip) -> dict[str, float]:
    """The clean-up of the strip has looked for a lens too, and errs on other images. The network weighs that in."""
    odds = network(detector_crop(image, found.iris_boundary)[None, None], np.array([[strip.lens_odds]]))
    if odds.shape != (1, len(KINDS)):
        raise ModelError("the network is not an attack detector")
    return dict(zip(KINDS, (0.5 + np.tanh(odds[0] / 2) / 2).tolist(), strict=True))


def scores_by_function(
    function: Callable[..., object], image: Pixels, found: Segmentation, strip: Strip
) -> dict[str, float]:
    """Run a site's own detector. One that fails, or answers nonsense, must not let an attack in."""
    answer = call(function, image.copy(), found)
    try:
        given = answer if isinstance(answer, Mapping) else {"attack": answer}
        scores = {str(kind): float(score) for kind, score in given.items()}
    except (TypeError, ValueError):
        scores = {}
    if not scores or not all(math.isfinite(score) and 0 <= score <= 1 for score in scores.values()):
        raise ModelError("an attack detector must return a score from 0 to 1, or a mapping of kinds to such scores")
    return scores


def verdict(scores: Mapping[str, float]) -> tuple[float, str | None]:
    """Return the highest score, and its kind if that is refused."""
    kind = max(scores, key=scores.__getitem__)
    return scores[kind], kind if scores[kind] >= REFUSED_FROM else None


def refuse_attack(score: float, kind: str | None) -> None:
    if kind is not None:
        error = AttackError(f"the capture looks like {_CAUSES.get(kind, f'a presentation attack ({kind})')}")
        error.kind, error.score = kind, score
        raise error
