"""Decisions on a probe: who it is, and whether it is who it claims to be."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from iriskit.core.impostors import over_tries, per_try
from iriskit.core.template import Template
from iriskit.gallery.index import Snapshot, least_by_key
from iriskit.gallery.probes import ProbeEye
from iriskit.gallery.store import Store
from iriskit.matching.fusion import joint_chance
from iriskit.matching.scores import Comparison, distances
from iriskit.matching.turning import compare_turned, turned_back


@dataclass(frozen=True)
class Candidate:
    """A subject who matches, from `Gallery.identify`.

    Attributes:
        subject: The person's name.
        distance: To their closest capture, from 0 to 1.
        fpir: The chance that a stranger comes this close to anyone in the gallery.

    Example:
        >>> gallery.enroll("Ann", iriskit.render_eye(1).image, "left").added
        True
        >>> gallery.identify(iriskit.render_eye(1, capture=1).image)[0].fpir < 1e-3
        True
    """

    subject: str
    distance: float
    fpir: float


def identify(snapshot: Snapshot, eyes: Sequence[ProbeEye], fpir: float, fast: bool) -> list[Candidate]:
    """Every template is searched whatever its label, so a left eye that was enrolled as a right is still found."""
    scheme, size = snapshot.encoder.scheme, snapshot.size
    # Two eyes match only if the product of their rates is under the limit, so the better is under its root.
    rate = per_try(fpir, size) ** (1 / len(eyes))
    close = least_by_key(
        hit
        for eye in eyes
        for turn in eye.turns
        for hit in snapshot.search(turned_back(eye.template, turn), per_try(rate, len(eye.turns)), fast).items()
    )
    if not close:
        return []
    found = []
    with Store.open(snapshot.database) as store:
        for owner, name in store.names(close).items():
            if len(eyes) == 1:
                distance = close[owner]
                chance = max(each.impostors.fmr(distance) for each in (scheme, eyes[0].template.scheme))
                chance = over_tries(chance, len(eyes[0].turns))
            else:
                store.require_encoder(snapshot.encoder_stamp)
                held = list(store.templates(store.captures([owner]), scheme))
                first, second = (best_comparison(eye, held, rate) for eye in eyes)
                distance, chance = min(first.distance, second.distance), joint_chance(first.fmr, second.fmr)
            found.append(Candidate(name, distance, over_tries(chance, size)))
    return sorted((c for c in found if c.fpir <= fpir), key=lambda c: (c.fpir, c.distance, c.subject))


def best_comparison(eye: ProbeEye, held: Sequence[Template], fmr: float) -> Comparison:
    """Compare with the closest of a subject's captures, at a rate that covers them all."""
    views = [turned_back(eye.template, turn) for turn in eye.turns]
    closest = held[int(distances(views, held).min(axis=0).argmin())] if len(held) > 1 else held[0]
    result = compare_turned(closest, eye.template, eye.turns, fmr)
    chance = over_tries(result.fmr, len(held))
    return replace(result, match=chance <= fmr, fmr=chance)
