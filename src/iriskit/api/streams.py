"""Judging each frame of a stream, following the eyes from one frame to the next."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from iriskit.api.detectors import DetectorName
from iriskit.api.image_formats import EyeImage, unarmoured
from iriskit.api.images import ImageLike, read_image
from iriskit.api.names import DEFAULT_PREDICTOR, DEFAULT_SEGMENTER
from iriskit.api.quality import PredictorName, assess_strip, with_attack_score
from iriskit.api.segmenters import SegmenterName, load_segmenter
from iriskit.api.two_eyes import split_eyes
from iriskit.api.unwrapping import segment_and_unwrap
from iriskit.core.segmentation import Segmentation
from iriskit.formats import frames as frame_files
from iriskit.quality.assessment import assess_refusal
from iriskit.quality.measures import Bounds
from iriskit.support.arrays import Array, Pixels
from iriskit.support.errors import MultipleEyesError, NoIrisError, prefix_errors
from iriskit.support.files import source_name
from iriskit.support.parallel import core_count, enter_batch, in_batch

# A video or multi-page TIFF, as a path or bytes; or any frames, such as a list, a generator or a stack of arrays.
Burst: TypeAlias = str | os.PathLike[str] | bytes | Iterable[ImageLike]
_LOOK_AGAIN = 10  # frames between searches of the whole frame, for an eye that has come into it
_LAG = 2  # frames between one and that which it is followed from. It is fixed, so that results do not depend on cores.


def is_burst(source: object) -> bool:
    if isinstance(source, bytes | bytearray | memoryview):
        return frame_files.is_burst(unarmoured(bytes(source)))
    if isinstance(source, str | os.PathLike):
        return frame_files.is_burst(source)
    if isinstance(source, np.ndarray):
        return source.ndim == 4 or (source.ndim == 3 and source.shape[2] > 4 and source.shape[0] > 4)
    return isinstance(source, Iterator | list)


def assess_frames(
    frames: Burst,
    *,
    thresholds: Mapping[str, Bounds] | None = None,
    predictor: PredictorName = DEFAULT_PREDICTOR,
    detector: DetectorName | None = None,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    device: str = "cpu",
) -> Iterator[list[EyeImage]]:
    """Judge every frame of a video, a burst or a camera as it comes, in constant memory.

    Args:
        frames: A video or multi-page TIFF, as a path or bytes; or any iterable of images.
        thresholds: As for `assess`.
        predictor: As for `assess`.
        detector: As for `assess`. By default no attack is looked for, as a gallery does that on the frame it gets.
        segmenter: Whatever `segment` takes.
        device: Where networks run: "cpu" or "cuda".

    Returns:
        An iterator that gives each frame's one or two `EyeImage`s, with their `quality`. A frame with no usable eye,
        such as a blink, gives one whose score is 0 and whose advice says why.

    Raises:
        ImageError: The file or a frame cannot be read.

    Example:
        >>> frames = (iriskit.render_eye(1, defocus=blur).image for blur in (6, 1))
        >>> [eyes[0].quality.advice[:1] for eyes in iriskit.assess_frames(frames)]
        [('out of focus',), ()]
    """
    loaded = load_segmenter(segmenter, device)

    def judge(eye: EyeImage) -> EyeImage:
        found, strip = segment_and_unwrap(eye.pixels, segmenter, device, eye.segmentation)
        quality = assess_strip(eye.pixels, found, strip, thresholds, predictor, device)
        if detector is not None:
            quality = with_attack_score(quality, eye.pixels, found, strip, detector, device)
        return replace(eye, quality=quality)

    def look(frame: EyeImage, known: Sequence[Segmentation]) -> tuple[list[EyeImage], list[Segmentation]]:
        try:
            found = loaded.followed(frame.pixels, known) or loaded.every_eye(frame.pixels)
            eyes = split_eyes(frame, found)
        except (NoIrisError, MultipleEyesError) as refusal:
            return [replace(frame, quality=assess_refusal(frame.pixels, refusal, thresholds))], []
        return list(map(judge, eyes)), found

    pending: deque[Future[tuple[list[EyeImage], list[Segmentation]]]] = deque()
    with ThreadPoolExecutor(1 if in_batch() else min(core_count(), _LAG + 1), initializer=enter_batch) as pool:
        last: list[Segmentation] = []
        for number, pixels in enumerate(_pixels(frames)):
            known = last if number % _LOOK_AGAIN else []
            pending.append(pool.submit(look, EyeImage(pixels, frame=number), known))
            if len(pending) > _LAG:
                eyes, last = pending.popleft().result()
                yield eyes
        while pending:
            yield pending.popleft().result()[0]


def _pixels(frames: Burst | Array) -> Iterator[Pixels]:
    if isinstance(frames, bytes | bytearray | memoryview | str | os.PathLike) and is_burst(frames):
        with prefix_errors(source_name(frames)):
            file = frames if isinstance(frames, str | os.PathLike) else unarmoured(bytes(frames))
            yield from frame_files.frames_of(file)
    elif isinstance(frames, Iterable) and not isinstance(frames, bytes | str) and getattr(frames, "ndim", 3) > 2:
        for frame in frames:
            # A camera's driver may fill the same array again.
            yield np.array(read_image(frame))
    else:
        yield read_image(frames)  # type: ignore[arg-type]
