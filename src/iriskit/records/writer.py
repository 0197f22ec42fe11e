"""Writing records of the 2011 edition."""

from collections.abc import Mapping
from datetime import datetime

from iriskit.compression.ordinary import jpeg2000
from iriskit.errors import RecordError, naming
from iriskit.images import ImageLike, read_image
from iriskit.pipeline import locate
from iriskit.quality.assessment import assess
from iriskit.raster import MAX_FILE_BYTES, saved, source_name
from iriskit.records import layout
from iriskit.records.kinds import stored_pixels, window_for
from iriskit.segmentation import DEFAULT_SEGMENTER, SegmenterName
from iriskit.segmentation.result import Segmentation

_RECORD_OVERHEAD = layout.PREFIX.size + layout.HEADER_2011.size
_IMAGE_OVERHEAD = layout.CAPTURE_2011.size + layout.QUALITY_2011.size + layout.IMAGE_2011.size
_FORMAT_CODES = {name: code for code, name in layout.FORMATS[2011].items() if name != "raw"}


def write_record(
    image: ImageLike | Mapping[str, ImageLike],
    eye: str | None = None,
    *,
    kind: str = "cropped",
    codec: str = "jpeg2000",
    max_bytes: int | None = None,
    segmenter: SegmenterName | Segmentation = DEFAULT_SEGMENTER,
    captured_at: datetime | None = None,
) -> bytes:
    """Return an ISO/IEC 19794-6:2011 record of one image, or of {"left": image, "right": image}.

    `kind` is uncropped, vga, cropped or masked, and `codec` is png or jpeg2000. The image is lossless unless it
    must shrink to keep the whole record within `max_bytes`.
    """
    images: dict[str | None, ImageLike] = dict(image.items()) if isinstance(image, Mapping) else {eye: image}
    if not images or any(side not in layout.EYES for side in images):
        raise RecordError("each image's eye must be 'left', 'right' or None")
    check_options(kind, codec)
    budget = None if max_bytes is None else (max_bytes - _RECORD_OVERHEAD) // len(images)
    parts = [
        _representation(number, side, picture, kind, codec, budget, segmenter)
        for number, (side, picture) in enumerate(images.items(), 1)
    ]
    if budget is not None and (largest := max(map(len, parts))) > budget:
        raise RecordError(
            f"the record cannot be made smaller than {_RECORD_OVERHEAD + len(parts) * largest:,} bytes "
            f"as {codec}, which is over the {max_bytes:,} allowed"
        )
    body = layout.HEADER_2011.pack(len(parts), 0, 0 if None in images else len(parts)) + b"".join(parts)
    return layout.PREFIX.pack(layout.MAGIC, b"020\0", layout.PREFIX.size + len(body)) + body


def check_options(kind: str, codec: str) -> None:
    if kind not in layout.KINDS:
        raise RecordError(f"unknown kind {kind!r}; choose from {', '.join(layout.KINDS)}")
    if codec not in _FORMAT_CODES:
        raise RecordError(f"a record cannot hold {codec!r}; choose from {', '.join(_FORMAT_CODES)}")


def _representation(
    number: int,
    eye: str | None,
    image: ImageLike,
    kind: str,
    codec: str,
    budget: int | None,
    segmenter: SegmenterName | Segmentation,
) -> bytes:
    source = read_image(image)
    with naming(source_name(image)):
        found = locate(source, segmenter, whole_eye=kind == "masked")
        window = window_for(kind, found)
        if max(window.shape) > 0xFFFF:
            raise RecordError("a record's image cannot be over 65,535 pixels on a side; use the cropped kind")
    pixels = stored_pixels(kind, source, found, window)
    room = MAX_FILE_BYTES if budget is None else budget - _IMAGE_OVERHEAD
    data = saved(pixels, "PNG", optimize=True) if codec == "png" else jpeg2000(pixels, room)
    iris = found.iris_boundary.transformed(window.from_image)
    place = [
        min(max(round(value), 0), 0xFFFF) for value in (iris.x, iris.y, 2 * iris.radius) for _ in ("least", "most")
    ]
    description = (
        number,
        layout.EYES.index(eye),
        layout.KINDS[kind],
        _FORMAT_CODES[codec],
        layout.NORMAL << 2 | layout.NORMAL,
    )
    return b"".join([
        layout.CAPTURE_2011.pack(_IMAGE_OVERHEAD + len(data), b"\xff" * 9, 0, 0, 0, 1),  # time and device unknown
        layout.QUALITY_2011.pack(round(assess(source, segmenter=found).score), 0, 0),
        layout.IMAGE_2011.pack(*description, *pixels.shape[::-1], 8, 0, *[layout.UNKNOWN_ANGLE] * 2, *place, len(data)),
        data,
    ])  # fmt: skip
