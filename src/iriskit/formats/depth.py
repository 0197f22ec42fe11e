"""Bringing samples of any depth to 8 bits, by the range that the picture uses (docs/images.md)."""

import cv2
import numpy as np

from iriskit.support.arrays import Array, Pixels
from iriskit.support.errors import ImageError

_LEAST_SIDE = 32  # in a smaller picture, a speck cannot be told from the subject
# A patch of stuck pixels is smaller than this, and this many times brighter than all the rest. A highlight is not.
_PATCH_PIXELS, _PATCH_CONTRAST = 256, 16


def to_8_bits(samples: Array, stated_bits: int | None = None) -> Pixels:
    """Scale one channel. `stated_bits` is the depth that a header gives for it."""
    if samples.dtype == np.uint8:
        return np.ascontiguousarray(samples)
    levels = _as_floats(samples)
    low, high = -_brightest(-levels) if levels.min() < 0 else 0, _brightest(levels)
    if low < -0.25 * high and low < high:  # centred on zero, rather than a filter's slight undershoot
        sound = levels[(levels >= 2 * low - high) & (levels <= 2 * high - low)]
        low, high = float(sound.min()), float(sound.max())
        levels = np.rint((levels.clip(low, high) - low) * (255 / (high - low)))
    elif (white := _white(samples, high, stated_bits)) <= 255:
        levels = np.rint(levels.clip(0, white) * (255 / white))
    else:
        levels *= 256 / (white + 1)
    return levels.clip(0, 255, out=levels).astype(np.uint8)


def inverted(samples: Array) -> Array:
    """Swap black and white within the range that the samples use."""
    levels = _as_floats(samples)
    white = _white(samples, _brightest(levels))
    return np.asarray(white - levels.clip(0, white)).astype(samples.dtype)


def _as_floats(samples: Array) -> Array:
    if samples.dtype.kind not in "buif":
        raise ImageError(f"an array of {samples.dtype} holds no grey levels")
    with np.errstate(over="ignore"):
        levels = samples.astype(np.float32, order="C")
    if samples.dtype.kind == "f" and not np.isfinite(levels).all():
        raise ImageError("the image holds NaN or infinite values")
    return levels


def _brightest(levels: Array) -> float:
    """Return the highest level, apart from stuck pixels: lone ones, lines of them, and small patches."""
    if min(levels.shape[:2]) < _LEAST_SIDE:
        return float(levels.max())
    solid = cv2.erode(levels, np.ones((3, 3), np.uint8))
    high = float(solid.max())
    bright = solid > high / _PATCH_CONTRAST
    return float(solid[~bright].max()) if 0 < np.count_nonzero(bright) < _PATCH_PIXELS else high


def _white(samples: Array, high: float, stated_bits: int | None = None) -> int:
    """Return the level of white in a picture whose brightest part is at `high`."""
    if samples.dtype.kind in "bf" and high < 300:
        return 1 if high < 2 else 255
    used = int(high).bit_length()
    bits = max(used + used % 2, 8)
    if stated_bits and 8 < stated_bits < 16:  # 16 names only the size of a sample, which cameras seldom fill
        if used <= stated_bits:
            bits = stated_bits
        elif used > 12:  # stored in the top bits, as PNG and Pillow's JPEG 2000 do
            bits = 16
    return (1 << bits) - 1
