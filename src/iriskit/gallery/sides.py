"""Which of a subject's two eyes a capture shows: what its record says, and what their other captures allow."""

from collections.abc import Sequence

from iriskit.api.images import ImageLike, read_eye_image
from iriskit.core.impostors import DEFAULT_FMR
from iriskit.core.template import Template
from iriskit.matching.scores import distances
from iriskit.support.arrays import Pixels
from iriskit.support.errors import WrongEyeError
from iriskit.support.files import source_name


def read_with_eye(image: ImageLike, given: str | None, refuse_contrary: bool) -> tuple[Pixels, str | None]:
    """Return an image's pixels and its eye: the one given, or else the one that its ISO record states."""
    stored = read_eye_image(image)
    if refuse_contrary and given and stored.eye not in (None, given):
        raise WrongEyeError(
            f"{source_name(image)}: the capture is given as the {given} eye, but its record says {stored.eye}; "
            "give no eye, or allow the mismatch if the record is wrong"
        )
    return stored.pixels, given or stored.eye


def require_own_eye(
    subject: str, eye: str | None, template: Template, sides: Sequence[str | None], held: Sequence[Template]
) -> None:
    """Refuse a capture that contradicts the templates that its subject has, whose labels are `sides`."""
    matched = {sides[place] for place in _matches(template, held)}
    if not held or eye in matched or (eye is None and matched):
        return
    if eye is None:
        raise WrongEyeError(f"the capture matches no eye of {subject!r}; if it is their other eye, say which that is")
    same = _same_eye(template, held)
    if other := (matched - {None}) or {sides[place] for place in same} - {None, eye}:
        raise WrongEyeError(f"the capture is given as the {eye} eye of {subject!r}, but matches their {other.pop()}")
    if eye in sides and not any(sides[place] == eye for place in same):
        raise WrongEyeError(f"the capture does not match the {eye} eye of {subject!r}")
    if not same and len(_same_eye(held[0], held) | {0}) < len(held):
        raise WrongEyeError(f"{subject!r} has two different eyes already, and the capture matches neither")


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
