"""Decoding ordinary image files and arrays to 8-bit grey, and writing such files."""

import io
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, TiffImagePlugin, UnidentifiedImageError

from iriskit.formats import codestream, tiff
from iriskit.formats.colour import clearest_channel
from iriskit.formats.depth import inverted, to_8_bits
from iriskit.support.arrays import Array, Pixels
from iriskit.support.errors import ImageError

MAX_PIXELS = 50_000_000
# A caller that takes images from strangers can lower the limit for its own thread.
pixel_limit = ContextVar("pixel_limit", default=MAX_PIXELS)
FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "JPEG2000", "WEBP", "AVIF")
SUFFIXES = (".avif", ".bmp", ".j2k", ".jp2", ".jpeg", ".jpg", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp")
# What the decoders, and our own reading of headers, raise on a damaged file.
_DAMAGE = (
    OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, LookupError, ArithmeticError,
    struct.error, zlib.error, cv2.error,
)  # fmt: skip


def recognises(start: bytes) -> bool:
    # Pillow's own tests of a file's first bytes. One gives a text for a format that it knows but was built without.
    for load_plugins in (Image.preinit, Image.init):  # the common formats' load in a fifth of the time
        load_plugins()
        if any(accepts and accepts(start) for name, (_, accepts) in list(Image.OPEN.items()) if name in FORMATS):
            return True
    return False


def decode(picture: bytes | Image.Image) -> Array:
    """Return the upright samples of an image file or a Pillow image, at full depth. Colour is RGB, channels last."""
    with reading():
        return _pillow_samples(picture) if isinstance(picture, Image.Image) else _decode(picture)


@contextmanager
def reading() -> Iterator[None]:
    """Turn whatever a decoder raises into our own error."""
    try:
        yield
    except UnidentifiedImageError as cause:
        raise ImageError("not a BMP, PNG, JPEG, JPEG 2000, TIFF, PGM, WebP or AVIF image, or truncated") from cause
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as cause:
        raise _too_large() from cause
    except _DAMAGE as cause:
        raise ImageError(f"the image is truncated or damaged ({cause})") from cause


def raster_bytes(pixels: Array, format: str, **options: object) -> bytes:
    """Return an array as an image file, with Pillow's `options` for the format."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, format, **options)
    return buffer.getvalue()


def _too_large() -> ImageError:
    return ImageError(f"the image is over the limit of {pixel_limit.get():,} pixels; crop it to the eye")


def check_size(pixels: int) -> None:
    if pixels > pixel_limit.get():
        raise _too_large()


def _decode(data: bytes) -> Array:
    """Pillow keeps only the top byte of deep colour, which is almost empty for a 10-bit camera. Others read that."""
    if not data:
        raise ImageError("the data is empty")
    if data.startswith(tiff.MAGICS):
        page = tiff.Page.first_of(data)
        check_size(page.pixels)
        page.check_layout()
        if page.beyond_pillow:
            samples = page.read_planes(data) if page.beyond_opencv else _opencv_samples(data)
            samples = _without_alpha(samples)
            return inverted(samples) if page.deep_negative else samples
    elif data.startswith(codestream.MAGICS):
        header = codestream.read_header(data)
        check_size(header.pixels)
        if header.channels > 1 and header.bits > 8:
            return _opencv_samples(data, white=2**header.bits - 1)
    picture = Image.open(io.BytesIO(data), formats=FORMATS)
    check_size(picture.width * picture.height)
    if picture.mode in ("RGB", "RGBA") and picture.format in ("PNG", "PPM"):
        arguments = picture.tile[0].args
        if picture.format == "PNG" and ";16" in str(arguments):
            return _opencv_samples(data)
        if picture.format == "PPM" and isinstance(arguments, tuple) and (white := arguments[1]) > 255:
            return _opencv_samples(data, white)
    return _pillow_samples(picture)


def _opencv_samples(data: bytes, white: int = 0xFFFF) -> Array:
    """Stretch a file's stated `white` to 16 bits, as Pillow does for grey."""
    samples = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)
    if samples is None:
        raise ImageError("the deep image is truncated, damaged or of a rare kind; save it as a grey PNG")
    if white < 0xFFFF:
        samples = (samples.clip(0, white) * np.float32(0xFFFF / white)).astype(np.uint16)
    return samples[..., 2::-1] if samples.ndim == 3 else samples


def _pillow_samples(picture: Image.Image) -> Array:
    check_size(picture.width * picture.height)
    negative = isinstance(picture, TiffImagePlugin.TiffImageFile) and tiff.Page(picture.tag_v2).deep_negative
    picture.load()  # a TIFF sets itself upright now, and a PNG may have its EXIF last
    if picture.getexif().get(ExifTags.Base.Orientation, 1) != 1:  # or it would only be copied
        picture = ImageOps.exif_transpose(picture)
    if picture.mode not in ("L", "I", "F", "RGB") and not picture.mode.startswith("I;16"):
        picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    samples = _without_alpha(np.array(picture))
    return inverted(samples) if negative else samples


def _without_alpha(samples: Array) -> Array:
    if samples.ndim == 2:
        return samples
    return samples[..., :3] if samples.shape[2] >= 3 else samples[..., 0]


def grey(samples: Array, stated_bits: int | None = None) -> Pixels:
    """Return the best channel of any array of samples, as 8 bits. `stated_bits` is the depth that a header gives."""
    return to_8_bits(_best_channel(samples), stated_bits)


def _best_channel(samples: Array) -> Array:
    planes = samples[..., None] if samples.ndim == 2 else samples
    if planes.ndim != 3 or planes.size == 0 or planes.shape[2] > 4:
        raise ImageError(f"an array of shape {samples.shape} is not height x width, with up to 4 channels last")
    check_size(planes.shape[0] * planes.shape[1])
    return planes[..., clearest_channel(planes[..., :3]) if planes.shape[2] >= 3 else 0]
