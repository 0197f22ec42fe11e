"""DSSLIC (Akbari et al., 2019; for irises, Jalilian et al.): a mask, a learned small image, and a residual.

The first two layers are range coded under tables from training, and alone give a preview. A last network restores
what HEVC leaves of the residual.
"""

import struct
from dataclasses import dataclass

import cv2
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
MASK_STRIDE, SMALL_STRIDE = 8, 16
LEVELS = 16  # of the small image
MASK_CONTEXTS = 64
_FRACTIONS = 8  # scaling the residual reaches between HEVC's steps, so that a file fills its budget
# The 32-bit words of the first two layers, the least and most of the residual, and HEVC's step.
_LAYERS = struct.Struct("<HhhB")


@dataclass(frozen=True)
class Preview:
    """The first two layers, and the `estimate` of the image that they give."""

    mask: Array
    small: Array
    estimate: Pixels

    @classmethod
    def of_image(cls, model: Weights, pixels: Pixels, iris: Mask) -> "Preview":
        fine = padded(iris, SMALL_STRIDE)[0, 0]
        mask = cv2.resize(fine, None, fx=1 / MASK_STRIDE, fy=1 / MASK_STRIDE, interpolation=cv2.INTER_AREA) > 0.5
        small = model.network("analysis")(padded(to_unit(pixels), SMALL_STRIDE), mask[None, None])[0, 0]
        return cls.of_layers(model, mask.astype(np.int32), np.rint(small).astype(np.int32), pixels.shape)

    @classmethod
    def of_layers(cls, model: Weights, mask: Array, small: Array, shape: tuple[int, ...]) -> "Preview":
        return cls(mask, small, from_unit(model.network("synthesis")(small[None, None], mask[None, None]), shape))


@dataclass(frozen=True)
class Residual:
    """What the estimate lacks, scaled from `least` to `most`, in HEVC. Past its coarsest step, the stream is empty."""

    least: int
    most: int
    step: int
    stream: bytes

    @classmethod
    def of(cls, pixels: Pixels, estimate: Pixels, setting: int) -> "Residual":
        residual, (step, fraction) = pixels.astype(np.int16) - estimate, divmod(setting, _FRACTIONS)
        # HEVC's quantiser doubles every six steps.
        least, span = int(residual.min()), round(max(int(np.ptp(residual)), 255) * 2 ** (fraction / _FRACTIONS / 6))
        scaled = np.rint((residual - least) * (255 / span)).astype(np.uint8)
        return cls(least, least + span, step, hevc.intra_frame(scaled, step) if step in hevc.STEPS else b"")

    def to_restore(self, estimate: Pixels) -> Array:
        """Return the last network's input: the plain result, the estimate, and the log of the quantiser."""
        scale = max(self.most - self.least, 1) / 255
        plain = estimate + hevc.decode_frame(self.stream, estimate.shape) * np.float32(scale) + self.least
        coarseness = np.full(estimate.shape, (self.step - 32) / 6 + np.log2(scale))
        return np.concatenate([padded(plane, 2) for plane in (to_unit(plain), to_unit(estimate), coarseness)], axis=1)


SETTINGS = range(_FRACTIONS * len(hevc.STEPS) + 1)


def compress(pixels: Pixels, max_bytes: int, iris: Mask, weights: WeightsPath | None = None) -> bytes:
    check_size(pixels.shape)
    model = load_weights(NAME, weights)[0]
    preview = Preview.of_image(model, pixels, iris)
    words = _coded_layers(model, preview.mask, preview.small)

    def file(setting: int) -> bytes:
        residual = Residual.of(pixels, preview.estimate, setting)
        payload = _LAYERS.pack(len(words), residual.least, residual.most, residual.step)
        payload += words.astype("<u4").tobytes() + residual.stream
        return Container(NUMBER, model.identity, pixels.shape, payload).to_bytes()

    return best_that_fits(file, SETTINGS, max_bytes, hevc.STEPS_A_HALVING * _FRACTIONS, near_enough=0.015)


def decompress(container: Container, weights: WeightsPath | None = None, preview: bool = False) -> Pixels:
    model, data, shape = weights_of(NAME, container, weights), container.payload, container.shape
    try:
        length, *scaling = _LAYERS.unpack_from(data)
        words = np.frombuffer(data, "<u4", length, _LAYERS.size).astype(np.uint32)
        mask, small = _decoded_layers(model, words, [-(-side // SMALL_STRIDE) for side in shape])
    except (struct.error, ValueError, AssertionError) as cause:
        raise CodecError("the first two layers are damaged") from cause
    estimate, stream = Preview.of_layers(model, mask, small, shape).estimate, data[_LAYERS.size + words.nbytes :]
    if preview or not stream:
        return estimate
    return from_unit(model.network("restoration")(Residual(*scaling, stream=stream).to_restore(estimate)), shape)  # type: ignore[misc]


def mask_contexts(mask: Array) -> Array:
    """Number the pattern of each cell's neighbours: five in the row above, and one above those."""
    around, (height, width) = np.pad(mask, ((2, 0), (2, 2))), mask.shape
    above = sum(around[1 : height + 1, k : k + width] << k for k in range(5))
    return np.asarray(above | around[:height, 2 : 2 + width] << 5)


def surprises(small: Array) -> Array:
    """Return each level less what its three earlier neighbours suggest, as a symbol."""
    return np.asarray(np.diff(np.diff(small, axis=0, prepend=0), axis=1, prepend=0) % LEVELS, np.int32)


def _coded_layers(model: Weights, mask: Array, small: Array) -> Array:
    import constriction

    coder, by_odds = constriction.stream.queue.RangeEncoder(), constriction.stream.model.Categorical(perfect=False)
    mask_odds, small_odds = (model.tables[name].astype(np.float64) for name in ("mask_odds", "small_odds"))
    coder.encode(mask.ravel(), by_odds, mask_odds[mask_contexts(mask).ravel()])
    coder.encode(surprises(small).ravel(), by_odds, np.tile(small_odds, (small.size, 1)))
    return np.asarray(coder.get_compressed())


def _decoded_layers(model: Weights, words: Array, cells: list[int]) -> tuple[Array, Array]:
    import constriction

    coder, by_odds = constriction.stream.queue.RangeDecoder(words), constriction.stream.model.Categorical(perfect=False)
    mask_odds, small_odds = (model.tables[name].astype(np.float64) for name in ("mask_odds", "small_odds"))
    mask = np.zeros([side * SMALL_STRIDE // MASK_STRIDE for side in cells], np.int32)
    for row in range(len(mask)):
        mask[row] = coder.decode(by_odds, mask_odds[mask_contexts(mask[max(row - 2, 0) : row + 1])[-1]])
    symbols = coder.decode(by_odds, np.tile(small_odds, (cells[0] * cells[1], 1))).reshape(cells)
    small = symbols.cumsum(axis=0).cumsum(axis=1) % LEVELS
    if not np.array_equal(_coded_layers(model, mask, small), words):
        raise ValueError
    return mask, small
