"""The slow part of enrolment, which needs no gallery: from what a user gives to what is stored."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from iriskit.api.image_formats import EyeImage
from iriskit.api.pipeline import as_template
from iriskit.api.quality import assess_strip
from iriskit.api.records import record_of_assessed
from iriskit.core.roll import Roll
from iriskit.core.segmentation import Segmentation
from iriskit.core.template import Template
from iriskit.gallery.names import check_eye
from iriskit.gallery.probes import Examiner, Given, Probes, given_eyes, poor_capture
from iriskit.gallery.sides import side_of
from iriskit.matching.fusion import fuse_templates
from iriskit.matching.scores import compare_templates
from iriskit.matching.turning import turned_back
from iriskit.quality.assessment import Quality
from iriskit.segmentation.roll import seen_through, upright_window
from iriskit.support.errors import IrisError, prefix_errors
from iriskit.support.files import source_name

LEAST_SCORE = 30  # about the first percentile of Lamp's validation subjects, whose captures are the poorest
RECORD_BYTES = 8000  # two fit one of SQLite's pages
LEVEL_THE_CAMERA = "hold the camera level, and show both lids"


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
    """One eye, ready to store. A template comes with no `record` and no `quality`."""

    template: Template
    source: int
    eye: str | None  # as given, or else as its ISO record states
    given_eye: str | None
    disguises: tuple[Template, ...]  # every way that the eye may be held already: mirrored and turned too
    record: bytes | None = field(default=None, repr=False)
    quality: float | None = None


def prepare(examiner: Examiner, keep_image: bool, checks: Checks, labelled: tuple[Probes, GivenEye]) -> list[Prepared]:
    """Encode and judge the one or two eyes of a (capture, eye)."""
    capture, eye = labelled[0], labelled[1].eye
    with prefix_errors(source_name(capture, "capture")):
        check_eye(eye)
    eyes = given_eyes(capture, examiner.segmenter, eye, enrolling=examiner.encoder)
    if len(eyes) == 2 and {given.side or given.stated for given in eyes} != {"left", "right"}:
        raise IrisError(f"{source_name(capture, 'capture')}: it is unclear which of the two eyes is which")
    prepared = []
    for given in eyes:
        with prefix_errors(given.name):
            prepared.append(_prepared(examiner, keep_image, checks, given))
    return prepared


def require_enrollable(quality: Quality, found: Segmentation | None, strict: bool = True) -> None:
    if not quality.score or (quality.score < LEAST_SCORE and strict):
        raise poor_capture(f"the capture's quality is {int(quality.score)}, under {LEAST_SCORE}", quality.advice)
    if found and found.roll.doubtful and strict:  # stored so, it could hide from later duplicate checks
        raise poor_capture("it is unclear which way up the eye is", (LEVEL_THE_CAMERA,))


def source_of(content: Template | EyeImage) -> int:
    data = content.packed if isinstance(content, Template) else content.pixels.tobytes()
    return int.from_bytes(hashlib.sha256(data).digest()[:8]) >> 1


def _prepared(examiner: Examiner, keep_image: bool, checks: Checks, given: Given) -> Prepared:
    encoder, content, eye = examiner.encoder, given.content, side_of(given.side, given.stated, checks.own_eye)
    if isinstance(content, Template):
        template = as_template(content, encoder)
        return Prepared(template, source_of(content), eye, given.side, (template,))
    found, strip = examiner.live_eye(content)
    quality = assess_strip(content.pixels, found, strip)
    require_enrollable(quality, found, checks.quality)
    template = encoder(strip)
    disguises = _disguises(template, encoder(strip.mirrored()), found.roll) if checks.duplicates else ()
    template = _fused(template, given.other_frames, examiner)
    record = _upright_record(content, eye, found, quality) if keep_image else None
    return Prepared(template, source_of(content), eye, given.side, disguises, record, quality.score)


def _fused(best: Template, other_frames: Sequence[EyeImage], examiner: Examiner) -> Template:
    """Join in the other good frames of a burst, if they plainly match its best."""
    good = (frame for frame in other_frames if frame.quality and frame.quality.score >= LEAST_SCORE)
    others = [examiner.encoder(examiner.live_eye(frame)[1]) for frame in good]
    return fuse_templates([best, *(other for other in others if compare_templates(best, other))]).template


def _disguises(template: Template, mirrored: Template, roll: Roll) -> tuple[Template, ...]:
    return tuple(
        view for turn in roll.to_search() for view in (turned_back(template, turn), turned_back(mirrored, -turn))
    )


def _upright_record(image: EyeImage, eye: str | None, found: Segmentation, quality: Quality) -> bytes:
    """A record's tight crop says less about the roll than the frame did, so the roll is taken out now."""
    pixels = image.pixels
    if found.roll.correction:
        window = upright_window(found, found.roll.correction)
        pixels, found = window.sample(pixels), seen_through(window, found)
    return record_of_assessed([(EyeImage(pixels, eye), found, quality)], RECORD_BYTES)
