"""A burst for enrolment: the best few frames of each eye, if it shows one person throughout."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from iriskit.api.bursts import GOOD_ENOUGH, Burst, best_captures
from iriskit.api.image_formats import EyeImage
from iriskit.api.segmenters import SegmenterName
from iriskit.api.unwrapping import segment_and_unwrap
from iriskit.core.template import Template
from iriskit.encoding.encoder import Encoder
from iriskit.matching.scores import distances
from iriskit.support.errors import WrongEyeError
from iriskit.support.files import source_name

FUSED = 3
_SURE_SCORE = 45  # a poorer frame may fail to match its own eye, so it is no evidence
_SAME_EYE = 1e-4  # false match rate
_REMEMBERED = 12  # views of an eye, and frames that fit none of them
_SHORT = 30  # frames


@dataclass
class _Continuity:
    """One eye's frames so far. In a long video a stray frame may fit nothing, but two will not fit each other."""

    views: list[Template] = field(default_factory=list)
    strays: list[Template] = field(default_factory=list)
    frames: int = 0
    changed: bool = False

    def add(self, template: Template) -> None:
        self.frames += 1
        if not self.views or _fits(template, self.views):
            self.strays = [stray for stray in self.strays if not _fits(stray, [template])]
            self.views = [*self.views[:1], *self.views[1:][2 - _REMEMBERED :], template]
        else:
            self.changed |= _fits(template, self.strays)
            self.strays = [*self.strays[-_REMEMBERED:], template]

    @property
    def broken(self) -> bool:
        return self.changed or (bool(self.strays) and self.frames < _SHORT)


def frames_to_enrol(burst: Burst, encoder: Encoder, segmenter: SegmenterName) -> list[list[EyeImage]]:
    """Return each eye's best frames. A file or list is read to its end; a stream may have none, so it is not."""
    encoder.require_images()
    seen: dict[str | None, _Continuity] = defaultdict(_Continuity)

    def follow(eyes: list[EyeImage]) -> None:
        for eye in eyes:
            if eye.quality and eye.quality.score >= _SURE_SCORE:
                seen[eye.eye].add(encoder(segment_and_unwrap(eye.pixels, segmenter, found=eye.segmentation)[1]))

    enough = GOOD_ENOUGH if isinstance(burst, Iterator) else None
    best = best_captures(burst, FUSED, good_enough=enough, on_frame=follow, segmenter=segmenter)
    sides = dict.fromkeys(eye.eye for eye in best)
    if any(seen[side].broken for side in sides):
        raise WrongEyeError(f"{source_name(burst, 'the burst')}: the person changes between its frames; capture again")
    return [[eye for eye in best if eye.eye == side] for side in sides]


def _fits(template: Template, others: list[Template]) -> bool:
    return bool(others) and float(distances(template, others).min()) <= template.scheme.impostors.threshold(_SAME_EYE)
