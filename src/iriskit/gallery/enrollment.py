"""What a gallery keeps of a capture, and the checks before it does."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from iriskit.api.image_formats import EyeImage
from iriskit.api.pipeline import CaptureLike, as_template, stored_template
from iriskit.api.quality import assess_strip
from iriskit.api.records import record_of_assessed
from iriskit.core.impostors import DEFAULT_FPIR, per_try
from iriskit.core.roll import Roll
from iriskit.core.segmentation import Segmentation
from iriskit.core.template import Template
from iriskit.gallery.index import Index, least_by_key
from iriskit.gallery.probes import Examiner
from iriskit.gallery.schema import check_eye, check_name, name_key
from iriskit.gallery.sides import read_with_eye, require_own_eye
from iriskit.gallery.store import Entry, Store
from iriskit.gallery.writer import Writer
from iriskit.matching.turning import turned_back
from iriskit.quality.assessment import Quality
from iriskit.segmentation.roll import seen_through, upright_window
from iriskit.support.arrays import Pixels
from iriskit.support.errors import (
    ClusterError,
    DuplicateEyeError,
    GalleryError,
    IrisError,
    PoorCaptureError,
    prefix_errors,
    with_prefix,
)
from iriskit.support.files import source_name
from iriskit.support.parallel import keeping_errors, map_batch
from iriskit.support.pools import stream

LEAST_SCORE = 30  # about the first percentile of Lamp's validation subjects, whose captures are the poorest
RECORD_BYTES = 8000  # two fit one of SQLite's pages


# A subject, a capture, and optionally its eye.
Labelled = tuple[str, CaptureLike] | tuple[str, CaptureLike, str | None]


@dataclass(frozen=True)
class Enrollment:
    """What `Gallery.enroll` did.

    Attributes:
        subject: The person's name.
        eye: "left", "right" or None.
        added: False if the subject had this very capture already.
        quality: The score from 0 to 100, or None if no image was judged.

    Example:
        >>> [gallery.enroll("Ann", iriskit.render_eye(1).image).added for _ in range(2)]
        [True, False]
    """

    subject: str
    eye: str | None
    added: bool
    quality: float | None


@dataclass(frozen=True)
class Checks:
    quality: bool
    duplicates: bool
    own_eye: bool


@dataclass(frozen=True)
class GivenEye:
    """A capture's label on its way through a pool, which takes bare text for a path."""

    eye: str | None


@dataclass(frozen=True)
class Prepared:
    """A capture, ready to store. A template comes with no `record` and no `quality`."""

    template: Template
    source: int
    eye: str | None  # as given, or else as its ISO record states
    record: bytes | None = field(default=None, repr=False)
    quality: float | None = None
    disguises: tuple[Template, ...] = ()  # every way that the eye may be held already: mirrored and turned too


Preparing = Callable[[tuple[CaptureLike, GivenEye]], Prepared]


def prepare(examiner: Examiner, keep_image: bool, checks: Checks, given: tuple[CaptureLike, GivenEye]) -> Prepared:
    """Encode and judge a (capture, eye). This is the slow part, and needs no gallery."""
    capture, eye, encoder = given[0], given[1].eye, examiner.encoder
    with prefix_errors(source_name(capture, "capture")):
        check_eye(eye)
    if template := stored_template(capture):
        with prefix_errors(source_name(capture, "template")):
            template = as_template(template, encoder)
            return Prepared(template, source_of(template.packed), eye, disguises=(template,))
    pixels, eye = read_with_eye(capture, eye, checks.own_eye)  # type: ignore[arg-type]
    with prefix_errors(source_name(capture)):
        found, strip = examiner.live_eye(pixels)
        quality = assess_strip(pixels, found, strip)
        if not quality.score or (quality.score < LEAST_SCORE and checks.quality):
            advice = "; ".join(quality.advice)
            raise PoorCaptureError(f"the capture's quality is {int(quality.score)}, under {LEAST_SCORE}: {advice}")
        if found.roll.doubtful and checks.quality:  # stored so, it could hide from later duplicate checks
            raise PoorCaptureError("it is unclear which way up the eye is: hold the camera level, and show both lids")
        template = encoder(strip)
        disguises = _disguises(template, encoder(strip.mirrored()), found.roll) if checks.duplicates else ()
        record = _upright_record(pixels, eye, found, quality) if keep_image else None
    return Prepared(template, source_of(pixels.data), eye, record, quality.score, disguises)


def _disguises(template: Template, mirrored: Template, roll: Roll) -> tuple[Template, ...]:
    return tuple(
        view for turn in roll.to_search() for view in (turned_back(template, turn), turned_back(mirrored, -turn))
    )


def _upright_record(pixels: Pixels, eye: str | None, found: Segmentation, quality: Quality) -> bytes:
    """A record's tight crop says less about the roll than the frame did, so the roll is taken out now."""
    if found.roll.correction:
        window = upright_window(found, found.roll.correction)
        pixels, found = window.sample(pixels), seen_through(window, found)
    return record_of_assessed([(EyeImage(pixels, eye), found, quality)], RECORD_BYTES)


def admit(index: Index, subject: str, given_eye: str | None, new: Prepared, checks: Checks) -> Enrollment:
    """Check and store under the write lock, so that racing processes see each other's captures."""
    check_name(subject)
    if checks.duplicates:
        index.snapshot()  # loads now, so that other writers do not wait for that
    with Writer.open(index.database) as writer:
        encoder = index.encoder(writer)
        template, own_id = as_template(new.template, encoder), writer.subject_id(subject)
        held = writer.captures([own_id]) if own_id else []
        for capture in held:
            if capture.source == new.source and capture.eye in (new.eye, given_eye):
                return Enrollment(subject, capture.eye, False, new.quality)
        if checks.duplicates:
            snapshot = index.snapshot()
            fmr = per_try(DEFAULT_FPIR, snapshot.size * len(new.disguises))
            close = least_by_key(hit for view in new.disguises for hit in snapshot.search(view, fmr).items())
            if others := writer.names(owner for owner in close if owner != own_id):
                raise DuplicateEyeError(
                    f"this eye is already enrolled as {others[min(others, key=close.__getitem__)]!r}"
                )
        if checks.own_eye:
            sides = [capture.eye for capture in held]
            require_own_eye(subject, new.eye, template, sides, list(writer.templates(held, encoder.scheme)))
        writer.add([Entry(subject, new.eye, template, new.source, new.record)], encoder.scheme)
    return Enrollment(subject, new.eye, True, new.quality)


def admit_all(
    index: Index, listed: Sequence[Any], preparing: Preparing, checks: Checks
) -> list[Enrollment | IrisError]:
    """Admit each (subject, capture, eye) in its own transaction, so that an interrupted run keeps what it did."""
    done = _already_enrolled(index, listed, checks)
    to_do = [(capture, GivenEye(eye)) for (_, capture, eye), skipped in zip(listed, done, strict=True) if not skipped]
    prepared = stream(index.pool, preparing, to_do, "Enrolling")
    results: list[Enrollment | IrisError] = []
    for (subject, capture, eye), skipped in zip(listed, done, strict=True):
        if skipped:
            results.append(skipped)
        elif isinstance(new := next(prepared), IrisError):
            results.append(new)
        else:
            try:
                results.append(admit(index, subject, eye, new, checks))
            except (GalleryError, ClusterError):  # a full disk, say: the rest would fail too
                raise
            except IrisError as error:
                results.append(with_prefix(source_name(capture, "capture"), error))
    next(prepared, None)  # ends the progress bar
    return results


def source_of(content: bytes | memoryview) -> int:
    return int.from_bytes(hashlib.sha256(content).digest()[:8]) >> 1


def _already_enrolled(index: Index, listed: Sequence[Any], checks: Checks) -> list[Enrollment | None]:
    """Reading an image takes a twentieth of the time of preparing it, so a resumed run soon catches up."""
    with Store.open(index.database) as store:
        ids = store.subject_ids(subject for subject, _, _ in listed if isinstance(subject, str))
        held = {(capture.subject, capture.eye, capture.source) for capture in store.captures(ids.values())}

    def known(labelled: Any) -> Enrollment | None:
        subject, capture, given_eye = labelled
        if not isinstance(subject, str) or not (owner := ids.get(name_key(subject))) or stored_template(capture):
            return None
        pixels, eye = read_with_eye(capture, given_eye, checks.own_eye)
        return Enrollment(subject, eye, False, None) if (owner, eye, source_of(pixels.data)) in held else None

    if not held:
        return [None] * len(listed)
    return [None if isinstance(answer, IrisError) else answer for answer in map_batch(keeping_errors(known), listed)]
