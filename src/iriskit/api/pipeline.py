"""From images to templates and decisions."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from iriskit.api.encoders import EncoderName, encoder_of, load_encoder, load_encoder_for
from iriskit.api.eyes import eyes_to_use, for_each_eye, one_eye
from iriskit.api.images import ImageLike
from iriskit.api.names import DEFAULT_ENCODER, DEFAULT_SEGMENTER
from iriskit.api.segmenters import SegmenterName, load_segmenter
from iriskit.api.unwrapping import segment_and_unwrap
from iriskit.core.impostors import DEFAULT_FMR, check_rate
from iriskit.core.roll import UPRIGHT, Roll
from iriskit.core.segmentation import Segmentation
from iriskit.core.strip import Strip
from iriskit.core.template import MAGIC, MAX_TEMPLATE_BYTES, SUFFIX, Template
from iriskit.encoding.encoder import Encoder
from iriskit.formats import open_iris
from iriskit.matching.fusion import PersonComparison, compare_eye_pairs, fuse_templates
from iriskit.matching.scores import Comparison
from iriskit.matching.turning import compare_turned
from iriskit.support.errors import IrisError, MultipleEyesError, TemplateError, prefix_errors, warn
from iriskit.support.files import read_file, source_name, starts_with

# An image, or a template as an object, its bytes or its file. A mapping comes from open-iris.
CaptureLike: TypeAlias = ImageLike | Template | open_iris.IrisTemplate | Mapping[str, Any]
TEMPLATE_SUFFIXES = frozenset({SUFFIX, ".json"})
_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*["}]')


def segment(image: ImageLike, segmenter: SegmenterName = DEFAULT_SEGMENTER, *, device: str = "cpu") -> Segmentation:
    """Find the parts of the one eye in an image.

    Args:
        image: A path, a file's bytes, an array or a Pillow image.
        segmenter: "compact", "open", "hough", a folder from training, an ONNX file, or a function. A function gets
            the 2-D uint8 pixels, and returns a `Segmentation` or a mask of the visible iris in the image's shape.
        device: Where networks run: "cpu" or "cuda".

    Returns:
        The masks and both boundaries.

    Raises:
        ImageError: The image cannot be read.
        NoIrisError: It shows no usable iris.
        MultipleEyesError: It shows two eyes.
        ModelError: A model, function or device cannot be used.

    Example:
        >>> found = iriskit.segment(iriskit.render_eye(1).image)
        >>> found.usable.shape, found.confidence > 0.9
        ((480, 640), True)
    """
    run, eye = load_segmenter(segmenter, device), one_eye(image, segmenter, device)
    with prefix_errors(source_name(image)):
        return eye.segmentation or run(eye.pixels)


def unwrap(
    image: ImageLike, segmenter: SegmenterName | Segmentation = DEFAULT_SEGMENTER, *, device: str = "cpu"
) -> Strip:
    """Unwrap the iris into the strip that every encoder reads.

    Args:
        image: A path, a file's bytes, an array or a Pillow image.
        segmenter: Whatever `segment` takes, or the image's ready `Segmentation`.
        device: Where networks run: "cpu" or "cuda".

    Returns:
        A `Strip` of 64 radii by 512 angles.

    Raises:
        ImageError: The image cannot be read.
        NoIrisError: It shows no usable iris.
        MultipleEyesError: It shows two eyes.
        ModelError: A model, function or device cannot be used.

    Example:
        >>> strip = iriskit.unwrap(iriskit.render_eye(1).image)
        >>> strip.pixels.shape, strip.usable.shape
        ((64, 512), (64, 512))
    """
    eye = one_eye(image, segmenter, device)
    with prefix_errors(source_name(image)):
        return segment_and_unwrap(eye.pixels, segmenter, device, eye.segmentation)[1]


def encode(
    image: ImageLike,
    encoder: EncoderName = DEFAULT_ENCODER,
    *,
    segmenter: SegmenterName | Segmentation = DEFAULT_SEGMENTER,
    device: str = "cpu",
) -> Template:
    """Make the template of the one eye in an image.

    Args:
        image: A path, a file's bytes, an array or a Pillow image.
        encoder: A name, file, function or `Encoder`: whatever `load_encoder` takes.
        segmenter: Whatever `segment` takes, or the image's ready `Segmentation`.
        device: Where networks run: "cpu" or "cuda".

    Returns:
        The eye's `Template`.

    Raises:
        ImageError: The image cannot be read.
        NoIrisError: It shows no usable iris.
        MultipleEyesError: It shows two eyes.
        ModelError: A model, function or device cannot be used.

    Example:
        >>> iriskit.encode(iriskit.render_eye(1).image, "gabor").bits.shape
        (48, 256)
    """
    return _encoded(image, load_encoder(encoder, device), segmenter, device)[0]


def encode_eyes(
    source: ImageLike, encoder: Encoder, segmenter: SegmenterName, device: str, eye: str | None
) -> dict[str, Template]:
    """Return the template of each eye in a source, by its side."""
    eyes = eyes_to_use(source, segmenter, eye, device)
    return for_each_eye(lambda each: _encoded(each, encoder, segmenter, device)[0], eyes)


def eyes_to_compare(
    a: CaptureLike, b: CaptureLike, eye: str | None, segmenter: SegmenterName, device: str = "cpu"
) -> tuple[list[CaptureLike], list[CaptureLike]]:
    """Return one eye from each source, or two. Which of two to set against one is the user's choice."""
    first, second = (
        [template] if (template := stored_template(each)) else eyes_to_use(each, segmenter, eye, device)  # type: ignore[arg-type]
        for each in (a, b)
    )
    if len(first) != len(second):
        name = source_name(a if len(first) == 2 else b)
        raise MultipleEyesError(f"{name}: it holds two eyes, and the other one; say which eye to compare")
    return list(first), list(second)


def _encoded(
    image: ImageLike, encoder: Encoder, segmenter: SegmenterName | Segmentation, device: str
) -> tuple[Template, Roll]:
    eye = one_eye(image, segmenter, device)
    with prefix_errors(source_name(image)):
        encoder.require_images()
        found, strip = segment_and_unwrap(eye.pixels, segmenter, device, eye.segmentation)
        return encoder(strip), found.roll


def compare(
    a: CaptureLike,
    b: CaptureLike,
    fmr: float = DEFAULT_FMR,
    *,
    encoder: EncoderName | None = None,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    device: str = "cpu",
) -> Comparison:
    """Decide whether two captures show the same eye.

    Args:
        a: An image, or a template as an object, its bytes or its file.
        b: The other capture, in any of those forms.
        fmr: The chance of a false match to accept, between 0 and 1.
        encoder: Whatever `load_encoder` takes; its calibration then decides. By default the templates' own.
        segmenter: A name, model file or function: whatever `segment` takes.
        device: Where networks run: "cpu" or "cuda".

    Returns:
        A `Comparison`, which is true for a match.

    Raises:
        IrisError: A capture cannot be read or encoded; see `encode`.
        EncoderMismatchError: The templates come from different encoders.
        ModelError: The encoder is not calibrated.

    Example:
        >>> iriskit.compare(iriskit.render_eye(1).image, iriskit.render_eye(1, capture=1).image, fmr=1e-6).match
        True
    """
    check_rate(fmr)
    (first, own), (second, other) = _with_rolls([a, b], encoder, segmenter, device)
    result = compare_turned(first, second, other.to_try(own), fmr)
    if corrected := other.correction - own.correction:
        return replace(result, rotation=(result.rotation + corrected + 180) % 360 - 180)
    return result


def compare_both_eyes(
    a: Sequence[CaptureLike] | ImageLike,
    b: Sequence[CaptureLike] | ImageLike,
    fmr: float = DEFAULT_FMR,
    *,
    encoder: EncoderName | None = None,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    device: str = "cpu",
) -> PersonComparison:
    """Decide whether two pairs of eyes are one person's.

    Args:
        a: One person's (left, right) images or templates; or a frame or record that holds both.
        b: The other person's, in the same order.
        fmr: The chance of a false match to accept, between 0 and 1.
        encoder: Whatever `load_encoder` takes; its calibration then decides. By default the templates' own.
        segmenter: A name, model file or function: whatever `segment` takes.
        device: Where networks run: "cpu" or "cuda".

    Returns:
        A `PersonComparison`, which is true for a match.

    Raises:
        IrisError: A capture cannot be read or encoded, or a pair shows one eye twice.
        EncoderMismatchError: The templates come from different encoders.
        ModelError: The encoder is not calibrated.

    Example:
        >>> a, b = ([iriskit.render_eye(eye, capture).image for eye in (1, 2)] for capture in (0, 1))
        >>> iriskit.compare_both_eyes(a, b).match
        True
    """
    first, second = (
        list(each) if isinstance(each, tuple | list) else list(eyes_to_use(each, segmenter, device=device))  # type: ignore[arg-type]
        for each in (a, b)
    )
    templates = as_templates([*first, *second], encoder, segmenter, device)
    return compare_eye_pairs(templates[: len(first)], templates[len(first) :], fmr)


def fuse(
    captures: Iterable[CaptureLike],
    *,
    encoder: EncoderName | None = None,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    device: str = "cpu",
) -> Template:
    """Make one better template from several captures of an eye.

    A capture of another eye is dropped, with an `IrisWarning`.

    Args:
        captures: Images or templates.
        encoder: Whatever `load_encoder` takes; its calibration then decides. By default the templates' own.
        segmenter: A name, model file or function: whatever `segment` takes.
        device: Where networks run: "cpu" or "cuda".

    Returns:
        A `Template` whose bits are the captures' votes.

    Raises:
        IrisError: A capture cannot be read or encoded, or no majority of them match each other.
        EncoderMismatchError: The templates come from different encoders.
        ModelError: The encoder is not calibrated.

    Example:
        >>> fused = iriskit.fuse([iriskit.render_eye(1).image, iriskit.render_eye(1, capture=1).image])
        >>> iriskit.compare(fused, iriskit.render_eye(1, capture=2).image).match
        True
    """
    if isinstance(captures, str | bytes | os.PathLike | Template):
        raise IrisError("fuse takes a list of captures")
    captures = list(captures)
    fusion = fuse_templates(as_templates(captures, encoder, segmenter, device))
    for position in fusion.dropped:
        name = source_name(captures[position], f"capture {position + 1}")
        warn(f"dropped {name}: it does not match the other captures")
    return fusion.template


def as_templates(
    captures: Sequence[CaptureLike],
    encoder: EncoderName | None = None,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    device: str = "cpu",
) -> list[Template]:
    """Encode the images among `captures` to suit the templates among them.

    A named encoder's calibration applies to all. Otherwise templates keep their own and images get the shipped one,
    so that matching can follow the strictest.
    """
    return [template for template, _ in _with_rolls(captures, encoder, segmenter, device)]


def _with_rolls(
    captures: Sequence[CaptureLike], encoder: EncoderName | None, segmenter: SegmenterName, device: str
) -> list[tuple[Template, Roll]]:
    loaded: list[Any] = [stored_template(capture) or capture for capture in captures]
    templates = [capture for capture in loaded if isinstance(capture, Template)]
    if encoder is None and len(templates) == len(captures):
        return [(template, UPRIGHT) for template in templates]
    if not templates:
        common = load_encoder(DEFAULT_ENCODER if encoder is None else encoder, device)
    elif encoder is None:
        common = encoder_of(templates[0].scheme, device)
    else:
        common = load_encoder_for(encoder, templates[0].scheme, device)
    for template in templates:
        common.scheme.require_same(template.scheme)
    if encoder is not None:
        loaded = [
            replace(capture, scheme=common.scheme) if isinstance(capture, Template) else capture for capture in loaded
        ]
    return [
        (capture, UPRIGHT) if isinstance(capture, Template) else _encoded(capture, common, segmenter, device)
        for capture in loaded
    ]


def as_template(capture: CaptureLike, encoder: Encoder, segmenter: SegmenterName = DEFAULT_SEGMENTER) -> Template:
    """Return an image or template as a template of `encoder`, under its calibration."""
    return as_templates([capture], encoder, segmenter)[0]


def stored_template(capture: CaptureLike) -> Template | None:
    """Return the template that `capture` is or holds, ours or open-iris's, or None for anything else."""
    if isinstance(capture, Template):
        return capture
    with prefix_errors(source_name(capture, "template")):
        if isinstance(capture, Mapping) or open_iris.is_template_object(capture):
            return open_iris.read_template(capture)
        if isinstance(capture, str | os.PathLike) and (
            Path(capture).suffix.lower() in TEMPLATE_SUFFIXES or starts_with(capture, MAGIC)
        ):
            data = read_file(capture, MAX_TEMPLATE_BYTES, TemplateError)
            return (
                open_iris.read_template(data) if Path(capture).suffix.lower() == ".json" else Template.from_bytes(data)
            )
        if isinstance(capture, bytes | bytearray | memoryview) and capture[: len(MAGIC)] == MAGIC:
            return Template.from_bytes(capture)
        if isinstance(capture, bytes) and _JSON.match(capture):
            return open_iris.read_template(capture)
    return None
