"""Reading images of any common format and depth as 8-bit grey."""

import io
import os
from pathlib import Path
from typing import TypeAlias

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from iriskit.arrays import Array, Pixels
from iriskit.errors import ImageError, naming
from iriskit.files import read_file, write_file

ImageLike: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview | Array | Image.Image

MAX_PIXELS = 50_000_000
MAX_FILE_BYTES = 8 * MAX_PIXELS  # four uncompressed 16-bit channels
FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "JPEG2000", "WEBP")
SUFFIXES = frozenset(
    {".bmp", ".j2k", ".jp2", ".jpeg", ".jpg", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"}
)


def read_image(image: ImageLike) -> Pixels:
    """Return a path, file contents, array or Pillow image as a 2-D uint8 array.

    Colour is read through its red channel, the nearest to infrared; colour arrays are taken as RGB(A).
    EXIF rotation is applied. Deeper samples are scaled from the 8, 10, 12, 14 or 16 bits that they use.
    """
    with naming(source_name(image)):
        if isinstance(image, str | os.PathLike):
            image = read_file(image, MAX_FILE_BYTES, ImageError)
        if isinstance(image, np.ndarray):
            return _to_uint8(_red_channel(image))
        if not isinstance(image, bytes | bytearray | memoryview | Image.Image):
            raise ImageError(f"expected a path, bytes, an array or a Pillow image, not {type(image).__name__}")
        try:
            samples = _upright_samples(image) if isinstance(image, Image.Image) else _decode(bytes(image))
        except UnidentifiedImageError as cause:
            raise ImageError("not a BMP, PNG, JPEG, JPEG 2000, TIFF, PGM or WebP image") from cause
        except (Image.DecompressionBombError, Image.DecompressionBombWarning) as cause:
            raise _too_large() from cause
        except (OSError, ValueError, SyntaxError, EOFError, cv2.error) as cause:
            raise ImageError(f"the image is truncated or damaged ({cause})") from cause
        return _to_uint8(_red_channel(samples))


def source_name(image: object) -> str:
    """Return what to call an image in an error message."""
    return os.fspath(image) if isinstance(image, str | os.PathLike) else "image"


def png_bytes(pixels: Array) -> bytes:
    """Return a grey, boolean or RGB array as a PNG file."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG", compress_level=2)
    return buffer.getvalue()


def write_png(path: Path, pixels: Array) -> None:
    write_file(path, png_bytes(pixels))


def find_images(folder: Path) -> list[Path]:
    """Return the images at any depth under a folder, sorted, without hidden files."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not path.is_dir()
    )


def _too_large() -> ImageError:
    return ImageError(f"the image is over the limit of {MAX_PIXELS:,} pixels; crop it to the eye")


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
    if picture.width * picture.height > MAX_PIXELS:
        raise _too_large()
    picture = ImageOps.exif_transpose(picture)
    if picture.mode not in ("L", "I", "F") and not picture.mode.startswith("I;16"):
        picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB").getchannel("R")
    return np.array(picture)


def _red_channel(samples: Array) -> Array:
    if samples.ndim == 3 and 1 <= samples.shape[2] <= 4:
        samples = samples[..., 0]
    if samples.ndim != 2 or samples.size == 0:
        raise ImageError(f"an array of shape {samples.shape} is not height x width, with up to 4 channels last")
    if samples.size > MAX_PIXELS:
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
