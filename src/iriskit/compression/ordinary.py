"""Codecs that write their ordinary files, through Pillow."""

from iriskit.compression.budget import best_that_fits
from iriskit.formats.raster import raster_bytes
from iriskit.support.arrays import Pixels


def jpeg(pixels: Pixels, max_bytes: int) -> bytes:
    return best_that_fits(
        lambda quality: raster_bytes(pixels, "JPEG", quality=quality, optimize=True), range(100, 0, -1), max_bytes
    )


def webp(pixels: Pixels, max_bytes: int) -> bytes:
    return best_that_fits(lambda quality: raster_bytes(pixels, "WEBP", quality=quality), range(100, -1, -1), max_bytes)


def avif(pixels: Pixels, max_bytes: int) -> bytes:
    return best_that_fits(
        lambda quality: raster_bytes(pixels, "AVIF", quality=quality, subsampling="4:0:0"),
        range(100, -1, -1),
        max_bytes,
        settings_a_halving=20,
    )


def jpeg2000(pixels: Pixels, max_bytes: int) -> bytes:
    """Lossless if that fits."""
    if max_bytes > pixels.size // 8 and len(lossless := raster_bytes(pixels, "JPEG2000")) <= max_bytes:
        return lossless
    target = max_bytes
    while True:
        data = raster_bytes(pixels, "JPEG2000", irreversible=True, quality_layers=[pixels.size / max(target, 1)])
        if len(data) <= max_bytes or target <= 1:
            return data
        target = min(target, len(data)) - max(len(data) - max_bytes, 4)  # the rate control overshoots a little
