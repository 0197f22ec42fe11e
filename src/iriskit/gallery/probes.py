"""What a gallery does with every image that it is given, before it decides anything."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeAlias

from iriskit.api.detectors import DetectorName, load_detector
from iriskit.api.images import read_both_eyes, read_image
from iriskit.api.pipeline import CaptureLike, as_template, stored_template
from iriskit.api.quality import assess_strip
from iriskit.api.segmenters import SegmenterName
from iriskit.api.unwrapping import segment_and_unwrap
from iriskit.core.segmentation import Segmentation
from iriskit.core.strip import Strip
from iriskit.core.template import Template
from iriskit.encoding.encoder import Encoder
from iriskit.matching.fusion import require_two_eyes
from iriskit.quality.assessment import Quality
from iriskit.quality.attacks import refuse_attack, verdict
from iriskit.support.arrays import Pixels
from iriskit.support.errors import IrisError, prefix_errors
from iriskit.support.files import source_name

# One eye; or both, as a pair, as {"left": ..., "right": ...} or as an ISO record.
Probes: TypeAlias = CaptureLike | tuple[CaptureLike, CaptureLike] | list[CaptureLike]


@dataclass(frozen=True)
class ProbeEye:
    """`turns` are the rolls to try it at. A template comes with no `judge`; an image's is called only if need be."""

    template: Template
    turns: tuple[float, ...] = (0.0,)
    judge: Callable[[], Quality] | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Examiner:
    """The models that stand between an image and its template. Without a `detector`, attacks are let through."""

    encoder: Encoder
    segmenter: SegmenterName
    detector: DetectorName | None

    def live_eye(self, pixels: Pixels) -> tuple[Segmentation, Strip]:
        self.encoder.require_images()
        found, strip = segment_and_unwrap(pixels, self.segmenter)
        if self.detector is not None:
            refuse_attack(*verdict(load_detector(self.detector)(pixels, found, strip)))
        return found, strip

    def probe_eye(self, capture: CaptureLike) -> ProbeEye:
        """A ready template keeps its own calibration, so that the stricter of it and the gallery's decides."""
        if ready := stored_template(capture):
            self.encoder.scheme.require_same(ready.scheme)
            return ProbeEye(ready)
        pixels = read_image(capture)  # type: ignore[arg-type]
        with prefix_errors(source_name(capture)):
            found, strip = self.live_eye(pixels)
            return ProbeEye(self.encoder(strip), found.roll.to_try(), partial(assess_strip, pixels, found, strip))

    def probe_eyes(self, probe: Probes) -> list[ProbeEye]:
        eyes = [self.probe_eye(capture) for capture in _eyes_in(probe)]
        if len(eyes) == 2:
            first, second = (as_template(eye.template, self.encoder) for eye in eyes)
            require_two_eyes(first, second)
        return eyes

    def light_probe_eyes(self, probe: Probes) -> list[ProbeEye]:
        """The same without their images, for a batch."""
        return [replace(eye, judge=None) for eye in self.probe_eyes(probe)]


def _eyes_in(probe: Probes) -> list[CaptureLike]:
    if isinstance(probe, Mapping) and set(probe) <= {"left", "right"}:
        probe = list(probe.values())
    if isinstance(probe, tuple | list):
        if len(probe) not in (1, 2):
            raise IrisError(f"a probe is one eye, or a person's two; got {len(probe)}")
        return list(probe)
    return list(read_both_eyes(probe) or [probe])
