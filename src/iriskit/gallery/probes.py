"""What a gallery does with everything that it is given, before it decides anything."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias

from iriskit.api.bursts import is_burst
from iriskit.api.detectors import DetectorName, load_detector
from iriskit.api.eyes import chosen, eyes_to_use
from iriskit.api.image_formats import EyeImage
from iriskit.api.pipeline import CaptureLike, as_template, stored_template
from iriskit.api.quality import assess_strip
from iriskit.api.segmenters import SegmenterName
from iriskit.api.unwrapping import segment_and_unwrap
from iriskit.core.segmentation import Segmentation
from iriskit.core.strip import Strip
from iriskit.core.template import Template
from iriskit.encoding.encoder import Encoder
from iriskit.gallery.bursts import frames_to_enrol
from iriskit.matching.fusion import require_two_eyes
from iriskit.quality.advice import is_badly_blurred
from iriskit.quality.assessment import Quality
from iriskit.quality.attacks import refuse_attack, verdict
from iriskit.support.errors import IrisError, PoorCaptureError, prefix_errors
from iriskit.support.files import source_name

# One eye; or both, as a pair, as {"left": ..., "right": ...}, or in one record or frame. Each may be a burst.
Probes: TypeAlias = CaptureLike | tuple[CaptureLike, CaptureLike] | list[CaptureLike]
_SIDES = ("left", "right")


@dataclass(frozen=True)
class Given:
    """One eye as it came. `side` is the user's label, and `name` is for messages."""

    content: Template | EyeImage
    side: str | None
    name: str
    other_frames: tuple[EyeImage, ...] = ()

    @property
    def stated(self) -> str | None:
        return self.content.eye if isinstance(self.content, EyeImage) else None


def given_eyes(
    probe: Probes, segmenter: SegmenterName, eye: str | None = None, enrolling: Encoder | None = None
) -> list[Given]:
    """Return a person's one or two eyes. From a source that holds both, `eye` chooses.

    With the encoder that is `enrolling`, a pair is (left, right), a list is a burst, and a burst gives several frames.
    """
    parts: list[tuple[str | None, Any]] = [(eye, probe)]
    if isinstance(probe, Mapping) and set(probe) <= set(_SIDES):
        parts = list(probe.items())
    elif isinstance(probe, tuple) or (isinstance(probe, list) and not _are_frames(probe, bool(enrolling))):
        parts = list(zip(_SIDES if len(probe) == 2 and enrolling else [eye] * len(probe), probe, strict=True))
    if len(parts) not in (1, 2):
        raise IrisError(f"give one eye, or a person's two; got {len(parts)}")
    if eye and (len(parts) > 1 or parts[0][0] != eye):
        raise IrisError("give no eye with captures that are labelled already, or with two")
    found = []
    for side, source in parts:
        if template := stored_template(source):
            found.append(Given(template, side, source_name(source, "template")))
            continue
        name = source_name(source, f"{side} eye" if len(parts) > 1 and side else "image")
        if enrolling and is_burst(source):
            others = {frames[0]: tuple(frames[1:]) for frames in frames_to_enrol(source, enrolling, segmenter)}
            images = chosen(list(others), side, name)
        else:
            images, others = eyes_to_use(source, segmenter, side), {}
        for image in images:
            found.append(
                Given(image, side, f"{name} ({image.eye} eye)" if len(images) > 1 else name, others.get(image, ()))
            )
    if len(found) > 2:
        raise IrisError(f"give one eye, or a person's two; these hold {len(found)}")
    return found


def _are_frames(listed: Sequence[CaptureLike], enrolling: bool) -> bool:
    return len(listed) > (1 if enrolling else 2) and not any(map(stored_template, listed))


def poor_capture(finding: str, advice: Sequence[str]) -> PoorCaptureError:
    error = PoorCaptureError(f"{finding}: {'; '.join(advice)}")
    error.advice = tuple(advice)
    return error


@dataclass(frozen=True)
class ProbeEye:
    """`turns` are the rolls to try it at. An image's `quality` is worked out only if nothing matches."""

    template: Template
    name: str
    turns: tuple[float, ...] = (0.0,)
    quality: Callable[[], Quality] | Quality | None = field(default=None, repr=False)

    def judged(self) -> Quality | None:
        return self.quality() if callable(self.quality) else self.quality


def refuse_if_too_poor(eyes: Sequence[ProbeEye]) -> None:
    """Call this when nothing matches. Told that a poor capture is a stranger's, an operator would enrol it again."""
    for eye in eyes:
        if (quality := eye.judged()) and quality.advice:
            finding = f"nothing matches, but at quality {int(quality.score)} the capture is too poor to tell"
            raise poor_capture(f"{eye.name}: {finding}", quality.advice)


@dataclass(frozen=True)
class Examiner:
    """The models that stand between an image and its template. Without a `detector`, attacks are let through."""

    encoder: Encoder
    segmenter: SegmenterName
    detector: DetectorName | None

    def live_eye(self, image: EyeImage) -> tuple[Segmentation, Strip]:
        self.encoder.require_images()
        found, strip = segment_and_unwrap(image.pixels, self.segmenter, found=image.segmentation)
        if self.detector is not None:
            score, kind = verdict(load_detector(self.detector)(image.pixels, found, strip))
            if kind and is_badly_blurred(
                (quality := assess_strip(image.pixels, found, strip)).advice, quality.measures
            ):
                raise poor_capture("the capture is too poor to tell that it is a live eye", quality.advice)
            refuse_attack(score, kind)
        return found, strip

    def probe_eyes(self, probe: Probes, eye: str | None = None) -> list[ProbeEye]:
        eyes = [self._probe_eye(given) for given in given_eyes(probe, self.segmenter, eye)]
        if len(eyes) == 2:
            first, second = (as_template(each.template, self.encoder) for each in eyes)
            require_two_eyes(first, second)
        return eyes

    def judged_probe_eyes(self, probe: Probes) -> list[ProbeEye]:
        """The same, but holding no images: for a batch."""
        return [replace(eye, quality=eye.judged()) for eye in self.probe_eyes(probe)]

    def _probe_eye(self, given: Given) -> ProbeEye:
        """A ready template keeps its own calibration, so that the stricter of it and the gallery's decides."""
        if isinstance(content := given.content, Template):
            self.encoder.scheme.require_same(content.scheme)
            return ProbeEye(content, given.name)
        with prefix_errors(given.name):
            found, strip = self.live_eye(content)
            judge = partial(assess_strip, content.pixels, found, strip)
            return ProbeEye(self.encoder(strip), given.name, found.roll.to_try(), judge)
