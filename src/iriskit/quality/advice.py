"""What to tell the operator: the predictor's causes, weighed against what was measured."""

import math
from collections.abc import Mapping

from iriskit.core.texture import REMOVE_LENS
from iriskit.quality.degradations import DEGRADATIONS
from iriskit.support.arrays import Array

_NO_DETAIL = 0.1  # of `sharpness`
_LIKELY, _NEVER_SURE = 0.2, 0.01
# The predictor learnt the causes from simulations, and is less sure of the real thing. So where a measure lies in
# a range, a cause's odds are multiplied: (measure, least, most, factor).
_SIGNS = {
    "occlusion": ("usable_area", 0, 55, 50),
    "visible_light": ("iris_sclera_contrast", 45, math.inf, 40),
    "compression": ("usable_area", 0, 55, 0.1),  # any JPEG file looks guilty when nothing else does
    "off_angle": ("off_angle", 0, 25, 0.02),
    "low_resolution": ("iris_radius", 80, math.inf, 0.02),
}


def advice_for(causes: Array, measures: Mapping[str, float | None]) -> tuple[str, ...]:
    """Return the likely causes' advice, likeliest first. A predictor from before the last kinds gives fewer chances."""
    odds = dict(zip(DEGRADATIONS, causes.tolist(), strict=False))
    for kind, (name, least, most, factor) in _SIGNS.items():
        if kind in odds and (value := measures[name]) is not None and least <= value <= most:
            odds[kind] = (odds[kind] + _NEVER_SURE) * factor
    bar = min(_LIKELY * sum(odds.values()), max(odds.values()))
    return tuple(DEGRADATIONS[kind].advice for kind in sorted(odds, key=lambda kind: -odds[kind]) if odds[kind] >= bar)


def is_badly_blurred(advice: tuple[str, ...], measures: Mapping[str, float | None]) -> bool:
    """Such a picture shows no dots of any print, whatever a detector makes of its smeared rings."""
    return DEGRADATIONS["defocus"].advice in advice and (measures["sharpness"] or 0) < _NO_DETAIL


def with_lens_advice(advice: tuple[str, ...], measures: Mapping[str, float | None]) -> tuple[str, ...]:
    """Name a doubtful print first, as the predictor sees only that much is masked, unless a flaw could pass for it."""
    grainy = advice[0] in (DEGRADATIONS[kind].advice for kind in ("underexposure", "noise"))
    return (*advice, REMOVE_LENS) if grainy or is_badly_blurred(advice, measures) else (REMOVE_LENS, *advice)
