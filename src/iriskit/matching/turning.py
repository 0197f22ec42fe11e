"""Matching an eye that may be turned further than the usual search reaches."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from iriskit.core.impostors import over_tries
from iriskit.core.template import Scheme, Template
from iriskit.matching.scores import Comparison, compare_templates, search_shifts
from iriskit.support.arrays import Array


def turned_back(template: Template, degrees: float) -> Template:
    """Return the template that the eye would have given without a clockwise roll."""
    if not (shift := -round(degrees * template.scheme.columns / 360)):
        return template
    planes = np.roll([template.bits, template.mask], shift, axis=2)
    return replace(template, packed=np.packbits(planes, bitorder="little").tobytes())


def all_shifts(scheme: Scheme) -> Array:
    return np.array(sorted(range(-scheme.columns // 2, scheme.columns // 2), key=abs), np.int32)


def searches_in_circle(scheme: Scheme) -> int:
    """Return how many usual searches `all_shifts` is worth, in time and in chances of a false match."""
    return -(-scheme.columns // len(search_shifts(scheme)))


def compare_turned(a: Template, b: Template, turns: Sequence[float], fmr: float) -> Comparison:
    """Compare with `b` turned back by each of several angles, at a rate that covers them all."""
    tried = ((compare_templates(a, turned_back(b, turn), fmr), turn) for turn in turns)
    best, turn = min(tried, key=lambda each: each[0].distance)
    if len(turns) == 1 and not turn:
        return best
    chance, step = over_tries(best.fmr, len(turns)), 360 / b.scheme.columns
    return replace(best, match=chance <= fmr, fmr=chance, rotation=best.rotation + step * round(turn / step))
