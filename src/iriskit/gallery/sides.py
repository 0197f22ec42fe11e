"""Which of a subject's two eyes a capture shows: what its record says, and what their other captures allow."""

from collections.abc import Sequence

from iriskit.core.impostors import DEFAULT_FMR
from iriskit.core.template import Scheme, Template
from iriskit.gallery.names import quoted
from iriskit.gallery.store import Store, StoredCapture
from iriskit.matching.scores import distances
from iriskit.support.errors import WrongEyeError

Sided = tuple[str | None, Template]


def sided(store: Store, held: Sequence[StoredCapture], scheme: Scheme) -> list[Sided]:
    return list(zip((capture.eye for capture in held), store.templates(held, scheme), strict=True))


def side_of(given: str | None, stated: str | None, refuse_contrary: bool) -> str | None:
    """Return the side that was given, or else the one that the capture's record states."""
    if refuse_contrary and given and stated not in (None, given):
        raise WrongEyeError(
            f"the capture is given as the {given} eye, but its record says {stated}; "
            "give no eye, or allow the mismatch if the record is wrong"
        )
    return given or stated


def objection(subject: str, new: Sided, held: Sequence[Sided], unlabelled_may_be_new: bool = False) -> str | None:
    """Say why a capture contradicts those that its subject has, if it does."""
    (eye, template), sides, templates = new, [side for side, _ in held], [each for _, each in held]
    matched = {sides[place] for place in _matches(template, templates)}
    if not held or eye in matched or (eye is None and matched):
        return None
    if eye is None and not unlabelled_may_be_new:
        return f"the capture matches no eye of {quoted(subject)}; if it is their other eye, say which that is"
    same = _same_eye(template, templates)
    if other := (matched - {None}) or {sides[place] for place in same} - {None, eye}:
        return f"the capture is given as the {eye} eye of {quoted(subject)}, but matches their {other.pop()}"
    if eye and eye in sides and not any(sides[place] == eye for place in same):
        return f"the capture does not match the {eye} eye of {quoted(subject)}"
    if not same and len(_same_eye(templates[0], templates) | {0}) < len(held):
        return f"{quoted(subject)} has two different eyes already, and the capture matches neither"
    return None


def contradiction(
    subject: str, held: Sequence[Sided], joining: Sequence[Sided], unlabelled_may_be_new: bool = False
) -> str | None:
    """Say why some captures cannot all join those held. A poor one may match only by way of a better one."""
    held, waiting = list(held), list(joining)
    while waiting:
        # Those with a match go first, so that they do not pass for a new eye.
        waiting.sort(key=lambda new: not shares_an_eye([new], held))
        if not (new := next((w for w in waiting if not objection(subject, w, held, unlabelled_may_be_new)), None)):
            return objection(subject, waiting[0], held, unlabelled_may_be_new)
        held.append(new)
        waiting.remove(new)
    return None


def shares_an_eye(some: Sequence[Sided], others: Sequence[Sided]) -> bool:
    return any(_matches(template, [each for _, each in others]) for _, template in some)


def _matches(template: Template, held: Sequence[Template]) -> set[int]:
    threshold = template.scheme.impostors.threshold(DEFAULT_FMR)
    return {place for place, distance in enumerate(distances(template, held)[0]) if distance <= threshold}


def _same_eye(template: Template, held: Sequence[Template]) -> set[int]:
    """Return the places of the captures that a chain of matches joins to a template."""
    found = _matches(template, held)
    to_follow = list(found)
    while to_follow and len(found) < len(held):
        further = _matches(held[to_follow.pop()], held) - found
        found |= further
        to_follow += further
    return found
