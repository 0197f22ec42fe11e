"""What a gallery tells of the people in it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime


@dataclass(frozen=True)
class Subject:
    """One person, from `Gallery.subjects`.

    Attributes:
        name: Their name or ID.
        left: The number of captures of the left eye.
        right: The number of the right eye.
        unlabelled: The number with no eye given.
        attributes: Free text by name, such as a date of birth.

    Example:
        >>> gallery.enroll("Ann", iriskit.render_eye(1).image, "left").added
        True
        >>> gallery.subjects()
        [Subject(name='Ann', left=1, right=0, unlabelled=0, attributes={})]
    """

    name: str
    left: int
    right: int
    unlabelled: int
    attributes: Mapping[str, str] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Capture:
    """One enrolled image or template, from `Gallery.captures`. What was not recorded is None.

    Attributes:
        id: Its number, which is never used again.
        eye: "left", "right" or None.
        time: When it was enrolled, in UTC.
        quality: Its score from 0 to 100.
        enrolled_by: The actor who enrolled it.
        has_image: Whether `Gallery.image` can show it.

    Example:
        >>> _ = gallery.enroll("Ann", iriskit.render_eye(1).image, "left")
        >>> [(capture.id, capture.eye) for capture in gallery.captures("Ann")]
        [(1, 'left')]
    """

    id: int
    eye: str | None
    time: datetime | None
    quality: float | None
    enrolled_by: str | None
    has_image: bool


@dataclass(frozen=True)
class Enrollment:
    """What `Gallery.enroll` did.

    Attributes:
        subject: The person's name.
        eye: "left", "right", "both" or None.
        added: False if the subject had all that was given already.
        quality: The score from 0 to 100, the lower of two, or None if no image was judged.
        new_eye: Whether this gave a new eye to someone who was enrolled before. Nothing proves that it is theirs,
            unless one of their known eyes came with it.
        captures: The ids of the captures, new or not.

    Example:
        >>> [gallery.enroll("Ann", iriskit.render_eye(1).image).added for _ in range(2)]
        [True, False]
    """

    subject: str
    eye: str | None
    added: bool
    quality: float | None
    new_eye: bool = False
    captures: tuple[int, ...] = field(default=(), compare=False)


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
    """Two subjects who have an eye in common, from `Gallery.duplicates` or a `DuplicateEyeError`.

    Attributes:
        first: The name that was enrolled earlier.
        second: The other name.
        distance: Between their closest captures, from 0 to 1.
        first_eye: The side of the first one's capture, or None.
        second_eye: The same for the second.
        first_capture: The id of the first one's capture.
        second_capture: The second one's, or None if it was not stored.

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
    first_eye: str | None = None
    second_eye: str | None = None
    first_capture: int | None = None
    second_capture: int | None = None


@dataclass(frozen=True)
class ImportReport:
    """What an import would do, from `Gallery.check_import`.

    Attributes:
        added: How many captures are new.
        contradictions: For each subject whose eyes or attributes contradict those held, the reason.
        new_eyes: The subjects who are held already and gain an eye, with no eye in common to show that it is theirs.
        duplicates: The eyes that would be held under two names.

    Example:
        >>> template = iriskit.encode(iriskit.render_eye(1).image)
        >>> len(gallery.check_import([("Ann", template), ("Anne", template)]).duplicates)
        1
    """

    added: int
    contradictions: Mapping[str, str]
    new_eyes: list[str]
    duplicates: list[Duplicate]


@dataclass(frozen=True)
class Integrity:
    """What `Gallery.check` found. It is true if nothing is damaged.

    Attributes:
        subjects: How many were read.
        captures: How many were read.
        images: How many were read and decoded.
        events: How many the audit trail holds.
        faults: A line for each kind of damage.
        mixed: The subjects whose captures are not all of one person's two eyes. That is no damage, but needs a look.

    Example:
        >>> bool(gallery.check())
        True
    """

    subjects: int
    captures: int
    images: int
    events: int
    faults: list[str]
    mixed: list[str]

    def __bool__(self) -> bool:
        return not self.faults


@dataclass(frozen=True)
class Event:
    """One line of the audit trail, from `Gallery.audit`.

    Attributes:
        id: Its number; later events have higher ones.
        time: When it happened, in UTC.
        actor: Who did it: a token's name, or the system's user.
        action: Such as "enroll", "identify" or "remove".
        outcome: "done", "match", "no match" or "refused".
        subject: The person's name as it is now, or None if there was none or they have been removed.
        subject_id: Their number in this gallery, which outlives their name.
        other: A second person's name: the duplicate, say, or the one who was merged.
        capture: The capture's id, if it concerned one.
        detail: The overrides that were used, the kind of refusal, or a count.

    Example:
        >>> _ = gallery.enroll("Ann", iriskit.render_eye(1).image)
        >>> [(event.action, event.subject) for event in gallery.audit(limit=1)]
        [('enroll', 'Ann')]
    """

    id: int
    time: datetime
    actor: str
    action: str
    outcome: str
    subject: str | None
    subject_id: int | None
    other: str | None
    capture: int | None
    detail: str


@dataclass(frozen=True)
class Token:
    """A named token of the service, from `Gallery.tokens`. Its secret is not kept.

    Attributes:
        name: The actor that the audit trail shows for it.
        role: "monitor", "station", "supervisor" or "administrator".
        created: When it was made, in UTC.
        revoked: When it was revoked, or None.

    Example:
        >>> _ = gallery.add_token("front desk", "station")
        >>> [token.role for token in gallery.tokens()]
        ['station']
    """

    name: str
    role: str
    created: datetime
    revoked: datetime | None


def utc(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
