"""Decisions on a probe: who it is, and whether it is who it claims to be."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from iriskit.api.images import read_both_eyes
from iriskit.api.pipeline import CaptureLike, as_template, stored_template
from iriskit.api.segmenters import SegmenterName
from iriskit.core.impostors import over_tries, per_try
from iriskit.core.template import Template
from iriskit.encoding.encoder import Encoder
from iriskit.gallery.index import Snapshot
from iriskit.gallery.store import Store
from iriskit.matching.fusion import joint_chance, require_two_eyes
from iriskit.matching.scores import Comparison, compare_templates, distances
from iriskit.support.errors import IrisError

# One eye; or both, as a pair, as {"left": ..., "right": ...} or as an ISO record.
Probes: TypeAlias = CaptureLike | tuple[CaptureLike, CaptureLike] | list[CaptureLike]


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


@dataclass(frozen=True)
class Duplicate:
    """Two subjects who have an eye in common, from `Gallery.duplicates`.

    Attributes:
        first: The name that was enrolled earlier.
        second: The other name.
        distance: Between their closest captures, from 0 to 1.

    Example:
        >>> template = iriskit.encode(iriskit.render_eye(1).image)
        >>> gallery.import_templates([("Ann", template), ("Anne", template)])
        2
        >>> [(pair.first, pair.second) for pair in gallery.duplicates()]
        [('Ann', 'Anne')]
    """

    first: str
    second: str
    distance: float


def probe_template(capture: CaptureLike, encoder: Encoder, segmenter: SegmenterName) -> Template:
    """A ready template keeps its own calibration, so that the stricter of it and the gallery's decides."""
    if ready := stored_template(capture):
        encoder.scheme.require_same(ready.scheme)
        return ready
    return as_template(capture, encoder, segmenter)


def probe_templates(probe: Probes, encoder: Encoder, segmenter: SegmenterName) -> list[Template]:
    templates = [probe_template(capture, encoder, segmenter) for capture in _eyes_in(probe)]
    if len(templates) == 2:
        first, second = (as_template(template, encoder) for template in templates)
        require_two_eyes(first, second)
    return templates


def identify(snapshot: Snapshot, probes: Sequence[Template], fpir: float, fast: bool) -> list[Candidate]:
    """Every template is searched whatever its label, so a left eye that was enrolled as a right is still found."""
    scheme, size = snapshot.encoder.scheme, snapshot.size
    # Two eyes match only if the product of their rates is under the limit, so the better is under its root.
    rate = per_try(fpir, size) ** (1 / len(probes))
    close = {owner: distance for probe in probes for owner, distance in snapshot.search(probe, rate, fast).items()}
    if not close:
        return []
    found = []
    with Store.open(snapshot.database) as store:
        for owner, name in store.names(close).items():
            if len(probes) == 1:
                distance = close[owner]
                chance = max(each.impostors.fmr(distance) for each in (scheme, probes[0].scheme))
            else:
                store.require_encoder(snapshot.encoder_stamp)
                held = list(store.templates(store.captures([owner]), scheme))
                first, second = (best_comparison(probe, held, rate) for probe in probes)
                distance, chance = min(first.distance, second.distance), joint_chance(first.fmr, second.fmr)
            found.append(Candidate(name, distance, over_tries(chance, size)))
    return sorted((c for c in found if c.fpir <= fpir), key=lambda c: (c.fpir, c.distance, c.subject))


def _eyes_in(probe: Probes) -> list[CaptureLike]:
    if isinstance(probe, Mapping) and set(probe) <= {"left", "right"}:
        probe = list(probe.values())
    if isinstance(probe, tuple | list):
        if len(probe) not in (1, 2):
            raise IrisError(f"a probe is one eye, or a person's two; got {len(probe)}")
        return list(probe)
    return list(read_both_eyes(probe) or [probe])


def best_comparison(probe: Template, held: Sequence[Template], fmr: float) -> Comparison:
    """Compare with the closest of a subject's captures, at a rate that covers them all."""
    closest = held[int(distances(probe, held).argmin())] if len(held) > 1 else held[0]
    result = compare_templates(closest, probe, fmr)
    chance = over_tries(result.fmr, len(held))
    return replace(result, match=chance <= fmr, fmr=chance)
