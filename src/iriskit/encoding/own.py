"""A user's own encoder: a Python function, or an ONNX network."""

import base64
import hashlib
import math
from collections.abc import Callable
from copy import deepcopy
from typing import Any, NoReturn, TypeAlias

import cv2
import numpy as np

from iriskit.core.strip import STRIP_SHAPE, Strip
from iriskit.core.template import MAX_WEIGHTED_BITS
from iriskit.support.arrays import Array, Mask
from iriskit.support.errors import ModelError, prefix_errors
from iriskit.support.runtime import Network
from iriskit.support.user_code import call, name_of, source_of

EncoderFunction: TypeAlias = Callable[[Strip], tuple[Array, Array]]

_LEAST_COLUMNS = 16  # with fewer, one column is more than the rotation that is searched
_MOST_EXACT_COLUMNS = 1024
# Another machine's rounding may flip this share of a function's bits, and it is still the same function.
_ROUNDING = 0.0005


class _Grid:
    """A code of any width, stretched to the multiple of 64 columns that the kernel needs."""

    def __init__(self, rows: int, columns: int) -> None:
        self._shape = rows, columns
        # Repeating every column equally is exact. Failing that, twice the columns keep the error in angle small.
        exact, least = math.lcm(columns, 64), 64 * math.ceil(columns / 64)
        widths = exact if exact <= max(_MOST_EXACT_COLUMNS, least) else 2 * least, least
        if columns < _LEAST_COLUMNS:
            raise ModelError(f"the code has {columns} columns; its last axis must be the angle, in 16 steps or more")
        if not (fitting := [width for width in widths if 0 < rows * width <= MAX_WEIGHTED_BITS]):
            raise ModelError(f"the code has {rows} rows of {least} columns; keep it within {MAX_WEIGHTED_BITS:,} bits")
        self.columns, self.row_weights = fitting[0], bytes([1]) * rows
        self._taken = (2 * np.arange(self.columns) + 1) * columns // (2 * self.columns)

    def _stretched(self, code: Mask) -> tuple[Mask, Mask]:
        if code.shape[1:] != self._shape:
            raise ModelError(f"the code's shape changed from {self._shape} to {code.shape[1:]}; it must be fixed")
        bits, mask = code.take(self._taken, axis=2)
        return bits, mask


class Function(_Grid):
    """Holds a hash of a function's `source` and a `sample` of its bits, but never says where to find it.

    So a file or gallery cannot cause any code to run: the user has to hand the function over again.
    """

    def __init__(self, source: str, sample: str, rows: int, columns: int) -> None:
        super().__init__(rows, columns)
        self._source, self._sample = source, np.frombuffer(base64.b64decode(sample), np.uint8)

    def __call__(self, strip: Strip) -> NoReturn:
        refuse_without_function()

    @staticmethod
    def parameters_of(function: EncoderFunction) -> dict[str, Any]:
        """The source shows an edit to the function. The sample shows one to what it calls, or to its settings."""
        with prefix_errors("on a test strip"):
            codes = [_checked_code(function, strip) for strip in sample_strips()]
        return {
            "source": hashlib.sha256(source_of(function).encode()).hexdigest(),
            "sample": base64.b64encode(np.packbits(np.concatenate(codes, axis=None)).tobytes()).decode(),
            "rows": codes[0].shape[1],
            "columns": codes[0].shape[2],
        }

    def require_same(self, function: EncoderFunction) -> None:
        given = Function(**self.parameters_of(function))
        if (given._source, given._shape, given._sample.size) != (self._source, self._shape, self._sample.size) or (
            np.unpackbits(given._sample ^ self._sample).mean() > _ROUNDING
        ):
            raise ModelError(
                f"the function {name_of(function)} is not the one that was calibrated: it is another, was edited, "
                "or gives other bits at each call; calibrate it again"
            )

    def run(self, function: EncoderFunction, strip: Strip) -> tuple[Mask, Mask]:
        return self._stretched(_checked_code(function, strip))


def refuse_without_function() -> NoReturn:
    raise ModelError(
        "the encoder is a function, which no file or gallery holds; give it too: --encoder MODULE:FUNCTION@FILE, "
        "load_encoder(FILE, function=...), or for a gallery just the function as its encoder"
    )


class Onnx(_Grid):
    """`network` is ONNX in base64, with the input and outputs that docs/encoders.md describes."""

    def __init__(self, network: str, rows: int, columns: int, device: str = "cpu") -> None:
        super().__init__(rows, columns)
        self._network = Network(base64.b64decode(network), device)

    def __call__(self, strip: Strip) -> tuple[Mask, Mask]:
        return self._stretched(_network_code(self._network, strip))

    @staticmethod
    def parameters_of(model: bytes, device: str) -> dict[str, Any]:
        _, rows, columns = _network_code(Network(model, device), sample_strips()[0]).shape
        return {"network": base64.b64encode(model).decode(), "rows": rows, "columns": columns}


def sample_strips() -> list[Strip]:
    """Return a clear strip and a darker one under a lid. Identities rest on them, so they must never change."""
    strips = []
    for number, (darkest, contrast) in enumerate([(40, 0.17), (10, 0.08)]):
        noise = np.frombuffer(hashlib.shake_256(bytes([number])).digest(math.prod(STRIP_SHAPE)), np.uint8)
        levels = np.zeros(STRIP_SHAPE, np.int64)
        for scale in (2, 4, 8, 16):  # whole numbers, which no library version rounds differently
            layer = noise.reshape(STRIP_SHAPE)[scale // 2 :: scale, ::scale].astype(np.int64)
            layer = layer.repeat(scale, axis=0).repeat(scale, axis=1)
            levels += sum(np.roll(layer, (step, step), (0, 1)) for step in range(scale)) // scale
        usable = np.ones(STRIP_SHAPE, np.float32)
        usable[24:, 330:440] = not number
        strips.append(Strip((darkest + contrast * levels).astype(np.float32), usable, 64.0))
    return strips


def _checked_code(function: EncoderFunction, strip: Strip) -> Mask:
    """Return a function's bits and mask, stacked. Any axes before the last count as rows."""
    result = call(function, deepcopy(strip))  # it may write to them
    gave = f"the function {name_of(function)} gave"
    if not (isinstance(result, tuple | list) and len(result) == 2 and all(hasattr(a, "shape") for a in result)):
        raise ModelError(f"{gave} a {type(result).__name__} that is not two arrays; return (bits, mask)")
    bits, mask = map(np.asarray, result)
    if bits.shape != mask.shape or not bits.ndim or not bits.size:
        raise ModelError(f"{gave} bits of shape {bits.shape} and a mask of {mask.shape}; make both rows x angles")
    for name, values in (("bits", bits), ("a mask", mask)):
        if values.dtype != np.bool_ and not np.isin(values, (0, 1)).all():
            raise ModelError(f"{gave} {name} with values other than 0 and 1; apply a threshold, such as values > 0")
    return np.stack([bits, mask]).astype(np.bool_).reshape(2, -1, bits.shape[-1])


def _network_code(network: Network, strip: Strip) -> Mask:
    shape = [size for sizes in network.input_shapes.values() for size in sizes]
    if len(shape) != 4 or shape[1] not in (1, 2):
        raise ModelError(f"the network takes {shape}, not N x 1 or N x 2 (pixels, usable) x radii x angles")
    height, width = (n if isinstance(n, int) else usual for n, usual in zip(shape[2:], STRIP_SHAPE, strict=True))
    view = strip.resized((height, width))
    outputs = network.outputs(np.stack([view.pixels, view.usable])[None, : shape[1]])
    planes = [plane for output in outputs for plane in (output[0] if output.ndim == 4 else output)]
    if len(planes) not in (1, 2) or any(plane.ndim != 2 or plane.shape != planes[0].shape for plane in planes):
        raise ModelError(
            f"the network gives {[output.shape for output in outputs]}, not a code of N x rows x angles, "
            "with or without a mask of the same shape"
        )
    if len(planes) == 1:  # what the rows mean is unknown, so only whole angles can be masked
        clear = cv2.resize(strip.usable, (planes[0].shape[1], 1), interpolation=cv2.INTER_AREA) > 0.5
        planes.append(np.broadcast_to(clear, planes[0].shape))
    return np.stack([plane > 0 for plane in planes])
