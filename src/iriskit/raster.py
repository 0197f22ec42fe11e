"""Decoding ordinary image files and arrays to 8-bit grey, and writing such files."""

import io
import os
from contextvars import ContextVar

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from iriskit.arrays import Array, Pixels
from iriskit.errors import ImageError
from iriskit.files import NamedBytes

MAX_PIXELS = 50_000_000
MAX_FILE_BYTES = 8 * MAX_PIXELS  # four uncompressed 16-bit channels
# A caller that takes images from strangers can lower the limit for its own thread.
pixel_limit = ContextVar("pixel_limit", default=MAX_PIXELS)
FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "JPEG2000", "WEBP", "AVIF")


def decode(picture: bytes | Image.Image) -> Array:
    """Return the upright samples of an image file or a Pillow image."""
    try:
        return _upright_samples(picture) if isinstance(picture, Image.Image) else _decode(picture)
    except UnidentifiedImageError as cause:
        raise ImageError("not a BMP, PNG, JPEG, JPEG 2000, TIFF, PGM, WebP or AVIF image, or truncated") from cause
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as cause:
        raise _too_large() from cause
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, cv2.error) as cause:
        raise ImageError(f"the image is truncated or damaged ({cause})") from cause


def saved(pixels: Array, format: str, **options: object) -> bytes:
    """Return an array as an image file, with Pillow's `options` for the format."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, format, **options)
    return buffer.getvalue()


def source_name(source: object, otherwise: str = "image") -> str:
    """Return what to call an input in an error message."""
    if isinstance(source, NamedBytes):
        return source.name
    return os.fspath(source) if isinstance(source, str | os.PathLike) else otherwise


def _too_large() -> ImageError:
    return ImageError(f"the image is over the limit of {pixel_limit.get():,} pixels; crop it to the eye")


def _decode(data: bytes) -> Array:
    if not data:
        raise ImageError("the data is empty")
    picture = Image.open(io.BytesIO(data), formats=FORMATS)
    deep_colour = picture.mode in ("RGB", "RGBA") and any(";16" in str(tile.args) for tile in picture.tile)
    samples = _upright_samples(picture)
    if deep_colour:
        # Pillow keeps only the top byte of 16-bit colour, which is almost empty for a 10-bit camera.
        deep = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
        if deep is None:
            raise ImageError("the 16-bit colour image is damaged")
        return deep[..., 2]
    return samples


def _upright_samples(picture: Image.Image) -> Array:
    if picture.width * picture.height > pixel_limit.get():
        raise _too_large()
    picture = ImageOps.exif_transpose(picture)
    if picture.mode not in ("L", "I", "F") and not picture.mode.startswith("I;16"):
        picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB").getchannel("R")
    return np.array(picture)


def grey(samples: Array) -> Pixels:
    """Return the red channel of any array of samples, as 8 bits."""
    return _to_uint8(_red_channel(samples))


def _red_channel(samples: Array) -> Array:
    if samples.ndim == 3 and 1 <= samples.shape[2] <= 4:
        samples = samples[..., 0]
    if samples.ndim != 2 or samples.size == 0:
        raise ImageError(f"an array of shape {samples.shape} is not height x width, with up to 4 channels last")
    if samples.size > pixel_limit.get():
        raise _too_large()
    return samples


def _to_uint8(samples: Array) -> Pixels:
    if samples.dtype == np.uint8:
        return np.ascontiguousarray(samples)
    if samples.dtype.kind not in "buif":
        raise ImageError(f"an array of {samples.dtype} holds no grey levels")
    low, high = float(samples.min()), float(samples.max())
    if not np.isfinite(low + high):
        raise ImageError("the image holds NaN or infinite values")
    if low < -0.25 * high and low < high:  # centred on zero, rather than a filter's slight undershoot
        samples = np.rint((samples.astype(np.float32) - low) * (255 / (high - low)))
    elif samples.dtype.kind in "bf" and high < 2:
        samples = np.rint(samples.astype(np.float32) * 255)
    elif samples.dtype.kind == "f" and high < 300:
        samples = np.rint(samples)
    elif high > 255:
        bits = int(high).bit_length()
        samples = samples // 2 ** (bits + bits % 2 - 8)
    return np.clip(samples, 0, 255).astype(np.uint8)
