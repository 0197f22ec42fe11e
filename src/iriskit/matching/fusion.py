"""Several captures into one template, and two eyes into one decision."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from iriskit.core.impostors import DEFAULT_FMR, ImpostorModel, check_rate, strictest
from iriskit.core.template import Template
from iriskit.matching.scores import Comparison, common_scheme, compare_templates, distances, scores_of_few
from iriskit.support.errors import IrisError


@dataclass(frozen=True)
class Fusion:
    """`dropped` are the positions of the captures that did not match the rest."""

    template: Template
    dropped: tuple[int, ...]


def fuse_templates(captures: Sequence[Template]) -> Fusion:
    """Align the captures of the eye that most of them show, and vote on each bit."""
    scheme = common_scheme(captures)
    if len(captures) == 1:
        return Fusion(captures[0], ())
    calibrations = {capture.scheme.impostors for capture in captures}
    threshold = min(model.threshold(DEFAULT_FMR) for model in calibrations)
    between = distances(captures, captures)
    matches = (between <= threshold) | np.eye(len(captures), dtype=np.bool_)
    anchor = int(np.lexsort((between.sum(axis=1), -matches.sum(axis=1)))[0])
    if 2 * matches[anchor].sum() <= len(captures):
        raise IrisError("the captures do not show one eye: no majority of them match each other")

    shifts = scores_of_few(captures[anchor], captures).shift.astype(int)
    aligned = [
        np.roll(np.where(captures[i].bits, 1, -1) * captures[i].mask, -shifts[i], axis=1)
        for i in np.flatnonzero(matches[anchor]).tolist()
    ]
    votes, voters = np.sum(aligned, axis=0), np.abs(aligned).sum(axis=0)
    scheme = replace(scheme, impostors=strictest(calibrations))
    # A bit is stable if at least three in four of the captures that trust it agree.
    template = Template.from_bits(scheme, votes > 0, (2 * np.abs(votes) >= voters) & (voters > 0))
    return Fusion(template, tuple(np.flatnonzero(~matches[anchor]).tolist()))


@dataclass(frozen=True)
class PersonComparison:
    """One decision from two eyes, from `compare_both_eyes`. It is true if the people match.

    Attributes:
        match: Whether `fmr` is at most the rate that was asked for.
        fmr: The chance that two different people are this close.
        left: The left eyes' `Comparison`.
        right: The right eyes'.

    Example:
        >>> a, b = ([iriskit.render_eye(eye, capture).image for eye in (1, 2)] for capture in (0, 1))
        >>> result = iriskit.compare_both_eyes(a, b)
        >>> result.left.match, result.right.match
        (True, True)
    """

    match: bool
    fmr: float
    left: Comparison
    right: Comparison

    def __bool__(self) -> bool:
        return self.match


def compare_eye_pairs(a: Sequence[Template], b: Sequence[Template], fmr: float = DEFAULT_FMR) -> PersonComparison:
    """Compare one person's (left, right) with another's. The strictest of the four calibrations decides."""
    check_rate(fmr)
    calibrations = {template.scheme.impostors for template in (*a, *b)}
    for person in (a, b):
        if len(person) != 2:
            raise IrisError("give each person as a pair: (left eye, right eye)")
        require_two_eyes(person[0], person[1], calibrations=calibrations)
    left, right = (compare_templates(x, y, fmr, calibrations) for x, y in zip(a, b, strict=True))
    chance = joint_chance(left.fmr, right.fmr)
    return PersonComparison(chance <= fmr, chance, left, right)


def require_two_eyes(left: Template, right: Template, *, calibrations: Collection[ImpostorModel] = ()) -> None:
    """One eye given twice would count its evidence twice."""
    if compare_templates(left, right, calibrations=calibrations):
        raise IrisError("the left and right captures show the same eye")


def joint_chance(first: float, second: float) -> float:
    """Fisher's method: the chance that two independent uniform draws have so small a product."""
    product = first * second
    return product * (1 - math.log(product)) if product else 0.0
