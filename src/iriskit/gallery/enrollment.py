"""What a gallery keeps of a capture, and the checks before it does."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from iriskit.encoding import Encoder
from iriskit.errors import PoorCaptureError, WrongEyeError, naming
from iriskit.gallery.schema import check_eye
from iriskit.images import read_image
from iriskit.impostors import DEFAULT_FMR
from iriskit.matching.scores import distances
from iriskit.pipeline import Eye, as_template, locate, stored_template
from iriskit.quality.assessment import encode_and_assess
from iriskit.raster import source_name
from iriskit.records.writer import write_record
from iriskit.segmentation import SegmenterName
from iriskit.template import Template

LEAST_SCORE = 30  # about the first percentile of Lamp's validation subjects, whose captures are the poorest
RECORD_BYTES = 8000  # two fit one of SQLite's pages


@dataclass(frozen=True)
class Prepared:
    """A capture, ready to store. A template comes with no `record` and no `quality`."""

    template: Template
    source: int
    record: bytes | None = field(default=None, repr=False)
    quality: float | None = None


def prepare(
    given: tuple[Eye, str | None], encoder: Encoder, segmenter: SegmenterName, keep_image: bool, allow_poor: bool
) -> Prepared:
    """Encode and judge a (capture, eye)."""
    capture, eye = given
    if template := stored_template(capture):
        with naming(source_name(capture, "template")):
            return Prepared(as_template(template, encoder), source_of(template.packed))
    pixels = read_image(capture)  # type: ignore[arg-type]
    with naming(source_name(capture)):
        check_eye(eye)
        encoder.require_images()
        found = locate(pixels, segmenter)
        template, quality = encode_and_assess(pixels, encoder, segmenter=found)
        if template is None or (quality.score < LEAST_SCORE and not allow_poor):
            advice = "; ".join(quality.advice)
            raise PoorCaptureError(f"the capture's quality is {int(quality.score)}, under {LEAST_SCORE}: {advice}")
        record = write_record(pixels, eye, max_bytes=RECORD_BYTES, segmenter=found) if keep_image else None
    return Prepared(template, source_of(pixels.data), record, quality.score)


def source_of(content: bytes | memoryview) -> int:
    return int.from_bytes(hashlib.sha256(content).digest()[:8]) >> 1


def require_own_eye(
    subject: str, eye: str | None, template: Template, held: Sequence[tuple[str | None, Template]]
) -> None:
    """Refuse a capture that contradicts the (eye, template) pairs that its subject has."""
    close = distances(template, [own for _, own in held])[0] <= template.scheme.impostors.threshold(DEFAULT_FMR)
    matched = {side for (side, _), match in zip(held, close, strict=True) if match}
    if eye is None and held and not matched:
        raise WrongEyeError(f"the capture matches no eye of {subject!r}; if it is their other eye, say which that is")
    if eye is None or eye in matched:
        return
    if other := matched - {None}:
        raise WrongEyeError(f"the capture is given as the {eye} eye of {subject!r}, but matches their {other.pop()}")
    if not matched and any(side == eye for side, _ in held):
        raise WrongEyeError(f"the capture does not match the {eye} eye of {subject!r}")
