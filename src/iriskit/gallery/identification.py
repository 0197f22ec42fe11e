"""Decisions on a probe: who it is, and whether it is who it claims to be."""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from iriskit.core.impostors import over_tries, per_try
from iriskit.core.template import Template
from iriskit.gallery.index import Snapshot
from iriskit.gallery.probes import ProbeEye
from iriskit.gallery.results import Candidate
from iriskit.gallery.shards import Hit
from iriskit.gallery.store import Store
from iriskit.matching.fusion import PersonComparison, joint_chance
from iriskit.matching.scores import Comparison, distances
from iriskit.matching.turning import compare_turned, turned_back


def identify(
    snapshot: Snapshot, probes: Sequence[Sequence[ProbeEye]], fpir: float, fast: bool
) -> list[dict[int, Candidate]]:
    """Return the matches of each probe's one or two eyes by subject, best first.

    Every template is searched whatever its label, so a left eye that was enrolled as a right is still found.
    """
    # Two eyes match only if the product of their rates is under the limit, so the better is under its root.
    rates = [per_try(fpir, snapshot.size) ** (1 / len(eyes)) for eyes in probes]
    sought = [
        (_views(eye), per_try(rate, len(eye.turns))) for eyes, rate in zip(probes, rates, strict=True) for eye in eyes
    ]
    found = iter(snapshot.search(sought, fast))
    return [
        _candidates(snapshot, eyes, dict(ChainMap(*islice(found, len(eyes)))), rate, fpir)
        for eyes, rate in zip(probes, rates, strict=True)
    ]


def _views(eye: ProbeEye) -> list[Template]:
    return [turned_back(eye.template, turn) for turn in eye.turns]


def _candidates(
    snapshot: Snapshot, eyes: Sequence[ProbeEye], close: dict[int, Hit], rate: float, fpir: float
) -> dict[int, Candidate]:
    scheme, size = snapshot.encoder.scheme, snapshot.size
    if not close:
        return {}
    found = {}
    with Store.open(snapshot.database) as store:
        for owner, name in store.names(close).items():
            if len(eyes) == 1:
                distance = close[owner].distance
                chance = max(each.impostors.fmr(distance) for each in (scheme, eyes[0].template.scheme))
                chance = over_tries(chance, len(eyes[0].turns))
            else:
                store.require_encoder(snapshot.encoder_stamp)
                both = compare_both(eyes, list(store.templates(store.captures([owner]), scheme)), rate)
                distance, chance = min(both.left.distance, both.right.distance), both.fmr
            found[owner] = Candidate(name, distance, over_tries(chance, size))
    ranked = sorted(found, key=lambda owner: (found[owner].fpir, found[owner].distance, found[owner].subject))
    return {owner: found[owner] for owner in ranked if found[owner].fpir <= fpir}


def compare_both(eyes: Sequence[ProbeEye], held: Sequence[Template], fmr: float) -> PersonComparison:
    left, right = (best_comparison(eye, held, fmr) for eye in eyes)
    chance = joint_chance(left.fmr, right.fmr)
    return PersonComparison(chance <= fmr, chance, left, right)


def best_comparison(eye: ProbeEye, held: Sequence[Template], fmr: float) -> Comparison:
    """Compare with the closest of a subject's captures, at a rate that covers them all."""
    closest = held[int(distances(_views(eye), held).min(axis=0).argmin())] if len(held) > 1 else held[0]
    result = compare_turned(closest, eye.template, eye.turns, fmr)
    chance = over_tries(result.fmr, len(held))
    return replace(result, match=chance <= fmr, fmr=chance)
