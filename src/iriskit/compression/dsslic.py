"""DSSLIC (Akbari et al., 2019; for irises, Jalilian et al.): a mask, a learned small image, and a residual.

The first two layers are lossless JPEG XL, in place of the paper's FLIF, and alone give a preview.
"""

import struct
from typing import Any

import numpy as np

from iriskit.compression import hevc
from iriskit.compression.budget import best_that_fits
from iriskit.compression.weights import (
    Weights,
    WeightsPath,
    check_size,
    from_unit,
    load_weights,
    padded,
    to_unit,
    weights_of,
)
from iriskit.formats.container import Container
from iriskit.support.arrays import Array, Mask, Pixels
from iriskit.support.errors import CodecError

NAME = "dsslic"
NUMBER = 2  # in the container
LEVELS = 16  # of the small image
_FRACTIONS = 4  # scaling the residual reaches between HEVC's steps, so that a file fills its budget
# The lengths of the two lossless layers, and the least and most of the residual.
_LAYERS = struct.Struct("<IIhh")


def compress(pixels: Pixels, max_bytes: int, iris: Mask, weights: WeightsPath | None = None) -> bytes:
    check_size(pixels.shape)
    model = load_weights(NAME, weights)[0]
    small = np.rint((model.analysis(padded(to_unit(pixels)), padded(iris))[0, 0] + 1) * (LEVELS - 1) / 2).astype(
        np.uint8
    )
    layers = [
        bytes(jpeg_xl().jpegxl_encode(layer, lossless=True, effort=9)) for layer in (iris.astype(np.uint8), small)
    ]
    residual = pixels.astype(np.int16) - _estimate(model, small, iris)
    least, span = int(residual.min()), max(int(np.ptp(residual)), 1)

    def file(setting: int) -> bytes:
        step, fraction = divmod(setting, _FRACTIONS)
        widened = round(span * 2 ** (fraction / _FRACTIONS / 6))  # HEVC's quantiser doubles every six steps
        scaled = np.rint((residual - least) * (255 / widened)).astype(np.uint8)
        # Past HEVC's coarsest step, the residual is left out.
        last_layer = hevc.intra_frame(scaled, step) if step in hevc.STEPS else b""
        payload = _LAYERS.pack(*map(len, layers), least, least + widened) + b"".join([*layers, last_layer])
        return Container(NUMBER, model.identity, pixels.shape, payload).to_bytes()

    return best_that_fits(file, range(_FRACTIONS * len(hevc.STEPS) + 1), max_bytes)


def decompress(container: Container, weights: WeightsPath | None = None, preview: bool = False) -> Pixels:
    model, data, shape = weights_of(NAME, container, weights), container.payload, container.shape
    try:
        mask_length, small_length, least, most = _LAYERS.unpack_from(data)
        mask_end = _LAYERS.size + mask_length
        # Decoding into arrays of the expected size keeps a lying layer from allocating its own.
        iris, small = np.zeros(shape, np.uint8), np.zeros([-(-side // 8) for side in shape], np.uint8)
        jpeg_xl().jpegxl_decode(data[_LAYERS.size : mask_end], out=iris)
        jpeg_xl().jpegxl_decode(data[mask_end : mask_end + small_length], out=small)
    except (struct.error, ValueError, RuntimeError) as cause:
        raise CodecError("the lossless layers are damaged") from cause
    estimate, stream = _estimate(model, small, iris), data[mask_end + small_length :]
    if preview or not stream:
        return estimate
    residual = hevc.decode_frame(stream, shape) * ((most - least) / 255) + least
    return np.asarray(np.clip(np.rint(estimate + residual), 0, 255), np.uint8)


def _estimate(model: Weights, small: Pixels, iris: Array) -> Pixels:
    return from_unit(model.synthesis(small[None, None] * (2 / (LEVELS - 1)) - 1, padded(iris)), iris.shape)


def jpeg_xl() -> Any:
    try:
        import imagecodecs
    except ModuleNotFoundError as cause:
        raise CodecError("dsslic needs imagecodecs; install iriskit with its [codecs] extra") from cause
    return imagecodecs
