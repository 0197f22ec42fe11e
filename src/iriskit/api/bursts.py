"""Choosing the best few captures of each eye from a burst or a video."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from iriskit.api.image_formats import EyeImage
from iriskit.api.names import DEFAULT_SEGMENTER
from iriskit.api.segmenters import SegmenterName
from iriskit.api.streams import Burst as Burst
from iriskit.api.streams import assess_frames
from iriskit.api.streams import is_burst as is_burst
from iriskit.support.errors import IrisError, MultipleEyesError, NoIrisError
from iriskit.support.files import source_name

GOOD_ENOUGH = 70
_LEAST_FRAMES = 10  # before stopping early, so that a short burst gives its very best
_HALF_SHUT = 0.75  # of the most iris that any frame of that eye has shown


@dataclass
class Selection:
    """The best `count` frames of each eye so far, best first. Lids that are closing rank below any that are open."""

    count: int
    kept: dict[str | None, list[EyeImage]] = field(default_factory=dict)
    frames: int = 0
    _widest: dict[str | None, float] = field(default_factory=dict)
    _advice: Counter[str] = field(default_factory=Counter)

    def add(self, eyes: list[EyeImage]) -> None:
        self.frames += 1
        if len(eyes) == 2 and eyes[0].eye is None:
            raise MultipleEyesError(f"frame {self.frames} shows two eyes, and it is unclear which is which")
        for eye in eyes:
            assert eye.quality
            if not eye.quality.score:
                self._advice.update(eye.quality.advice[:1])
                continue
            widest = self._widest[eye.eye] = max(self._widest.get(eye.eye, 0), _opening(eye))
            ranked = sorted(
                [*self.kept.get(eye.eye, []), eye], key=lambda e: (_opening(e) < _HALF_SHUT * widest, -_score(e))
            )
            self.kept[eye.eye] = ranked[: self.count]

    def best(self) -> list[EyeImage]:
        """A two-eye camera's frames with one eye shut show an eye of unknown side, which the others make needless."""
        sides = ("left", "right") if "left" in self.kept or "right" in self.kept else (None,)
        return [eye for side in sides for eye in self.kept.get(side, [])]

    def is_enough(self, score: float) -> bool:
        best = self.best()
        full = len(best) == self.count * (1 if best and best[0].eye is None else 2)
        return self.frames >= _LEAST_FRAMES and full and min(map(_score, best)) >= score

    def require_best(self, name: str) -> list[EyeImage]:
        if not (best := self.best()):
            advice = "".join(f": {text}" for text, _ in self._advice.most_common(1))
            raise NoIrisError(f"{name}: none of its {self.frames:,} frames shows a usable iris{advice}")
        return best


def best_captures(
    frames_or_video: Burst,
    count: int = 1,
    *,
    good_enough: float | None = GOOD_ENOUGH,
    on_frame: Callable[[list[EyeImage]], object] | None = None,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    device: str = "cpu",
) -> list[EyeImage]:
    """Pick the best captures of each eye from a burst, a video or a camera, in constant memory. Blinks are skipped.

    Args:
        frames_or_video: A video or multi-page TIFF, as a path or bytes; or any iterable of images.
        count: How many to keep of each eye.
        good_enough: Stop, after 10 frames at least, once all that are kept have this score. None reads to the end.
        on_frame: Called with each frame's eyes, as `assess_frames` gives them, to show live advice.
        segmenter: Whatever `segment` takes.
        device: Where networks run: "cpu" or "cuda".

    Returns:
        Up to `count` `EyeImage`s of each eye, best first, the left eye's before the right's.

    Raises:
        ImageError: The file or a frame cannot be read.
        NoIrisError: No frame shows a usable iris.

    Example:
        >>> frames = [iriskit.render_eye(1, defocus=blur).image for blur in (8, 4, 1, 4)]
        >>> [best.frame for best in iriskit.best_captures(frames)]
        [2]
    """
    if not isinstance(count, int) or count < 1:
        raise IrisError(f"count is {count!r}; give 1 or more")
    selection, stream = Selection(count), assess_frames(frames_or_video, segmenter=segmenter, device=device)
    for eyes in stream:
        selection.add(eyes)
        if on_frame:
            on_frame(eyes)
        if good_enough is not None and selection.is_enough(good_enough):
            break
    return selection.require_best(source_name(frames_or_video, "the burst"))


def _score(eye: EyeImage) -> float:
    return eye.quality.score if eye.quality else 0


def _opening(eye: EyeImage) -> float:
    return (eye.quality.measures["usable_area"] or 0) if eye.quality else 0
