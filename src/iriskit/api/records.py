"""Making an ISO record of an image."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from iriskit.api.image_formats import EyeImage
from iriskit.api.images import ImageLike, read_eye_image
from iriskit.api.names import DEFAULT_RECORD_CODEC, DEFAULT_RECORD_KIND, DEFAULT_SEGMENTER
from iriskit.api.quality import assess_strip
from iriskit.api.segmenters import SegmenterName
from iriskit.api.unwrapping import segment_and_unwrap
from iriskit.compression.ordinary import jpeg2000
from iriskit.core.segmentation import Segmentation
from iriskit.formats.raster import raster_bytes
from iriskit.formats.records import layout
from iriskit.formats.records.kinds import stored_pixels, window_for
from iriskit.formats.records.reader import parse_record
from iriskit.formats.records.writer import IMAGE_OVERHEAD, RECORD_OVERHEAD, Representation, pack_record
from iriskit.formats.wrappers import cbeff
from iriskit.quality.assessment import Quality
from iriskit.support.arrays import Pixels
from iriskit.support.errors import RecordError, prefix_errors
from iriskit.support.files import MAX_FILE_BYTES, source_name

# Each takes an image and the bytes that there is room for.
_IMAGE_WRITERS: dict[str, Callable[[Pixels, int], bytes]] = {
    "jpeg2000": jpeg2000,
    "png": lambda pixels, _: raster_bytes(pixels, "PNG", optimize=True),
}


def write_record(
    image: ImageLike | Mapping[str, ImageLike],
    eye: str | None = None,
    *,
    kind: str = DEFAULT_RECORD_KIND,
    codec: str = DEFAULT_RECORD_CODEC,
    max_bytes: int | None = None,
    segmenter: SegmenterName | Segmentation = DEFAULT_SEGMENTER,
    captured_at: datetime | None = None,
) -> bytes:
    """Write an ISO/IEC 19794-6:2011 record.

    An image that is itself a record keeps its eye, and its time unless another is given.

    Args:
        image: One image, or a mapping from "left" and "right" to images.
        eye: "left", "right" or None, for one image.
        kind: "uncropped", "vga", "cropped" or "masked".
        codec: "jpeg2000" or "png".
        max_bytes: The most for the whole record. The image is lossless unless it must shrink to fit.
        segmenter: Whatever `segment` takes, or the image's ready `Segmentation`.
        captured_at: When the image was taken. A time without a zone is local.

    Returns:
        The record's bytes.

    Raises:
        RecordError: The options are wrong, or the budget cannot be met.
        ImageError: The image cannot be read.
        NoIrisError: It shows no usable iris.

    Example:
        >>> len(iriskit.write_record(iriskit.render_eye(1).image, "left", max_bytes=4000)) <= 4000
        True
    """
    images: dict[str | None, ImageLike] = dict(image.items()) if isinstance(image, Mapping) else {eye: image}
    if not images or any(side not in layout.EYES for side in images):
        raise RecordError("each image's eye must be 'left', 'right' or None")
    check_record_options(kind, codec)
    time = None if captured_at is None else _in_utc(captured_at)
    captures = [(source_name(source), _read_labelled(source, side, time)) for side, source in images.items()]
    assessed = []
    for name, capture in captures:
        with prefix_errors(name):
            found, strip = segment_and_unwrap(capture.pixels, segmenter, found=capture.segmentation)
            if max(window_for(kind, found).shape) > 0xFFFF:
                raise RecordError("a record's image cannot be over 65,535 pixels on a side; use the cropped kind")
        assessed.append((capture, found, assess_strip(capture.pixels, found, strip)))
    return record_of_assessed(assessed, max_bytes, kind, codec)


def write_cbeff(records: Iterable[bytes]) -> bytes:
    """Wrap ISO records in CBEFF XML, as MOSIP takes it.

    Args:
        records: What `write_record` gave for each eye by itself.

    Returns:
        The XML file's bytes.

    Raises:
        RecordError: There is no record, or one is damaged or holds two images.

    Example:
        >>> record = iriskit.write_record(iriskit.render_eye(1).image, "left")
        >>> iriskit.read_record(iriskit.write_cbeff([record])).images[0].eye
        'left'
    """
    listed = [records] if isinstance(records, bytes) else list(records)
    if not listed or any(not isinstance(data, bytes) or len(parse_record(data).images) != 1 for data in listed):
        raise RecordError("CBEFF takes the bytes of one record for each eye; write each eye's by itself")
    return cbeff.write(listed)


def record_of_assessed(
    assessed: Sequence[tuple[EyeImage, Segmentation, Quality]],
    max_bytes: int | None,
    kind: str = DEFAULT_RECORD_KIND,
    codec: str = DEFAULT_RECORD_CODEC,
) -> bytes:
    """Make a record of images that have been segmented and assessed already."""
    room = MAX_FILE_BYTES if max_bytes is None else (max_bytes - RECORD_OVERHEAD) // len(assessed) - IMAGE_OVERHEAD
    parts = []
    for image, found, quality in assessed:
        window = window_for(kind, found)
        data = _IMAGE_WRITERS[codec](stored_pixels(kind, image.pixels, found, window), room)
        iris = found.iris_boundary.transformed(window.from_image)
        parts.append(Representation(image.eye, image.captured_at, kind, codec, window.shape, iris, quality.score, data))
    if max_bytes is not None and (largest := max(len(part.data) for part in parts)) > room:
        raise RecordError(
            f"the record cannot be made smaller than {RECORD_OVERHEAD + len(parts) * (IMAGE_OVERHEAD + largest):,} "
            f"bytes as {codec}, which is over the {max_bytes:,} allowed"
        )
    return pack_record(parts)


def check_record_options(kind: str, codec: str) -> None:
    if kind not in layout.KINDS:
        raise RecordError(f"unknown kind {kind!r}; choose from {', '.join(layout.KINDS)}")
    if codec not in _IMAGE_WRITERS:
        raise RecordError(f"a record cannot hold {codec!r}; choose from {', '.join(_IMAGE_WRITERS)}")


def _in_utc(time: datetime) -> datetime:
    try:
        return time.astimezone(UTC)
    except (AttributeError, ValueError, OverflowError, OSError) as cause:
        raise RecordError("the capture time must be a datetime within the years 1 to 9999 in UTC") from cause


def _read_labelled(source: ImageLike, eye: str | None, time: datetime | None) -> EyeImage:
    stored = read_eye_image(source)
    if eye and stored.eye and eye != stored.eye:
        raise RecordError(
            f"{source_name(source)}: the record says that this is the {stored.eye} eye, not the {eye}; give no eye"
        )
    return replace(stored, eye=eye or stored.eye, captured_at=time or stored.captured_at)
