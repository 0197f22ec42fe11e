"""Every eye in a source: an image, a two-eye frame, a record, or a burst."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

from iriskit.api.bursts import Burst, best_captures, is_burst
from iriskit.api.image_formats import EyeImage
from iriskit.api.images import ImageLike, read_all_images, read_eye_image
from iriskit.api.names import DEFAULT_SEGMENTER
from iriskit.api.quality import assess
from iriskit.api.segmenters import SegmenterName, load_segmenter
from iriskit.api.streams import assess_frames
from iriskit.api.two_eyes import split_eyes
from iriskit.quality.assessment import Quality, assess_refusal
from iriskit.support.errors import MultipleEyesError, NoIrisError, TooFarError, prefix_errors
from iriskit.support.files import source_name

Result = TypeVar("Result")


def read_eyes(
    source: ImageLike | Burst, *, segmenter: SegmenterName = DEFAULT_SEGMENTER, device: str = "cpu"
) -> list[EyeImage]:
    """Read every eye in a source, with its side where that is known.

    In a frame of two eyes, the one on the image's left is the person's right. A picture in which no iris is found
    comes back whole, with no `segmentation`.

    Args:
        source: Any image or record, also as base64 or a data URL; or a burst, which gives its best of each eye.
        segmenter: Whatever `segment` takes. Only "compact", "open" and their kind tell two eyes apart.
        device: Where networks run: "cpu" or "cuda".

    Returns:
        One or two `EyeImage`s, the left eye first.

    Raises:
        ImageError: The source cannot be read.
        MultipleEyesError: It holds more than two eyes.
        NoIrisError: The eyes in it are too small, or no frame of a burst is usable.

    Example:
        >>> frame = np.hstack([iriskit.render_eye(2).image, iriskit.render_eye(1).image])
        >>> [image.eye for image in iriskit.read_eyes(frame)]
        ['left', 'right']
    """
    if isinstance(source, str) and source.startswith("data:") and not os.path.lexists(source):
        source = source.encode()
    return eyes_to_use(source, segmenter, device=device, keep_empty=True)


def eyes_to_use(
    source: ImageLike | Burst,
    segmenter: SegmenterName,
    eye: str | None = None,
    device: str = "cpu",
    keep_empty: bool = False,
) -> list[EyeImage]:
    """Like `read_eyes`, but a picture with no iris is an error. Of two eyes, `eye` chooses one."""
    return chosen(named(source, list(_eyes(source, segmenter, device, keep_empty, eye))), eye, source_name(source))


def assess_eyes(
    source: ImageLike,
    eye: str | None,
    *,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    device: str = "cpu",
    **options: Any,
) -> Iterator[tuple[EyeImage, Quality]]:
    """Judge each eye of a still, or of each frame of a burst. `options` are those of `assess`."""
    if is_burst(source):
        for eyes in assess_frames(source, segmenter=segmenter, device=device, **options):  # type: ignore[arg-type]
            yield from ((each, each.quality) for each in chosen(eyes, eye, source_name(source)) if each.quality)
        return
    for image in whole_images(source, eye):
        try:
            eyes = chosen(
                split_eyes(image, load_segmenter(segmenter, device).every_eye(image.pixels)), eye, image.source_name
            )
        except (NoIrisError, MultipleEyesError) as refusal:
            yield image, assess_refusal(image.pixels, refusal, options.get("thresholds"))
        else:
            yield from ((each, assess(each, segmenter=segmenter, device=device, **options)) for each in eyes)


def whole_images(source: ImageLike, eye: str | None = None) -> list[EyeImage]:
    """Return a record's one or two pictures, or a burst's best, for work that needs no iris in them."""
    images = best_captures(source) if is_burst(source) else read_all_images(source)  # type: ignore[arg-type]
    return chosen(named(source, images), eye, source_name(source))


def named(source: object, eyes: list[EyeImage]) -> list[EyeImage]:
    name = source_name(source)
    return [replace(each, source_name=f"{name} ({each.eye or 'one'} eye)" if len(eyes) > 1 else name) for each in eyes]


def for_each_eye(work: Callable[[EyeImage], Result], eyes: list[EyeImage]) -> dict[str, Result]:
    return dict(zip(side_names(eyes), map(work, eyes), strict=True))


def side_names(eyes: list[EyeImage]) -> list[str]:
    """Return what tells each of two eyes' results apart."""
    return [each.eye or str(number) for number, each in enumerate(eyes, 1)]


def chosen(eyes: list[EyeImage], eye: str | None, name: str) -> list[EyeImage]:
    if eye is None or len(eyes) < 2:
        return eyes
    if not (own := [image for image in eyes if image.eye == eye]):
        raise MultipleEyesError(f"{name}: it is unclear which of its two eyes is the {eye}; give that one by itself")
    return own


def one_eye(image: ImageLike, segmenter: object, device: str) -> EyeImage:
    """Read an image, or take a burst's best frame, for work that takes exactly one eye."""
    if not is_burst(image) or isinstance(image, list):
        return read_eye_image(image)
    runs = segmenter if isinstance(segmenter, str | os.PathLike) or callable(segmenter) else DEFAULT_SEGMENTER
    best, *others = best_captures(image, segmenter=runs, device=device)  # type: ignore[arg-type]
    if others:
        raise MultipleEyesError(f"{source_name(image)}: two eyes are in the frames; choose from iriskit.read_eyes")
    return best


def _eyes(
    source: ImageLike | Burst, segmenter: SegmenterName, device: str, keep_empty: bool, wanted: str | None = None
) -> Iterator[EyeImage]:
    if is_burst(source):
        yield from best_captures(source, segmenter=segmenter, device=device)  # type: ignore[arg-type]
        return
    loaded, images = load_segmenter(segmenter, device), read_all_images(source)  # type: ignore[arg-type]
    for image in chosen(images, wanted, source_name(source)):
        with prefix_errors(source_name(source) + (f" ({image.eye} eye)" if len(images) > 1 and image.eye else "")):
            try:
                found = loaded.every_eye(image.pixels)
            except NoIrisError as error:
                if not keep_empty or isinstance(error, TooFarError):
                    raise
                yield replace(image, segmentation=None)
                continue
            if len(found) > 1 and len(images) > 1:
                raise MultipleEyesError("more than two eyes are in the record's images; give one person's")
            yield from split_eyes(image, found)
