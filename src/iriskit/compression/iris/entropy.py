"""Range coding of the quantised coefficients. Only whole numbers choose the probabilities, so any machine decodes."""

import json
import struct
import zlib
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from iriskit.compression.iris import transform
from iriskit.support.arrays import Array
from iriskit.support.errors import CodecError
from iriskit.support.runtime import SHIPPED_MODELS

# Sizes are logarithms, in steps of a quarter of an octave.
PER_OCTAVE = 4
LARGEST = 63  # magnitude of a quantised coefficient
LOWEST_CLASS = -11  # a coefficient whose spread is this far under its step is nearly always zero, and not coded
DEPTH_UNIT = 4
MAX_TILT = 40
SECTOR_GAINS = (-4, -2, 0, 2)

_SIDE = struct.Struct("<3b")
_DEPTH_COUNTS = (5, 2, 2, 2, 3, 3, 4, 5, 38)
_GAIN_COUNTS = (1, 3, 8, 3)


@dataclass(frozen=True, eq=False)
class Model:
    """By radial and angular frequency: the usual `spreads` of coefficients, and their quantisation `steps`.

    `counts` holds the symbols' frequencies for each class, which is spread less step, from `LOWEST_CLASS` up.
    """

    spreads: Array
    steps: Array
    counts: Array

    @property
    def identity(self) -> int:
        return (
            zlib.crc32(b"".join(table.astype("<i4").tobytes() for table in (self.spreads, self.steps, self.counts)))
            & 0xFFFF
        )


@cache
def shipped_model() -> Model:
    tables = json.loads((SHIPPED_MODELS / "iris-codec.json").read_bytes())
    return Model(**{name: np.array(table) for name, table in tables.items()})


@dataclass(frozen=True, eq=False)
class Plan:
    """What the decoder needs before the coefficients: the step size, and how this image departs from the usual."""

    step: int
    gain: int
    tilt: int  # how much faster than usual the spectrum falls, as with defocus
    depths: Array
    sector_gains: Array

    def steps(self, model: Model) -> Array:
        return np.asarray(model.steps[transform.radial_frequencies(self.depths)] + self.step)

    def spreads(self, model: Model) -> Array:
        radial = transform.radial_frequencies(self.depths)
        gains = self.gain + self.sector_gains.repeat(self.depths)[:, None]
        return np.asarray(model.spreads[radial] + gains - self.tilt * fineness(radial) // 32)

    def classes(self, model: Model) -> Array:
        """Return each coefficient's row in `model.counts`, or a negative number if it is not coded."""
        return np.asarray(np.minimum(self.spreads(model) - self.steps(model) - LOWEST_CLASS, len(model.counts) - 1))


def fineness(radial: Array) -> Array:
    return np.asarray(radial[:, None] // 2 + np.arange(transform.FREQUENCIES))


def encode(plan: Plan, values: Array, model: Model) -> bytes:
    import constriction

    coder, classes = constriction.stream.queue.RangeEncoder(), plan.classes(model)
    coder.encode((plan.depths // DEPTH_UNIT).astype(np.int32), _categorical(_DEPTH_COUNTS))
    coder.encode(np.searchsorted(SECTOR_GAINS, plan.sector_gains).astype(np.int32), _categorical(_GAIN_COUNTS))
    for number, distribution in enumerate(_distributions(model)):
        coder.encode((values[classes == number] + LARGEST).astype(np.int32), distribution)
    return _SIDE.pack(plan.step, plan.gain, plan.tilt) + bytes(coder.get_compressed().astype("<u4").tobytes())


def decode(data: bytes, model: Model) -> tuple[Plan, Array]:
    import constriction

    try:
        coder = constriction.stream.queue.RangeDecoder(np.frombuffer(data[_SIDE.size :], "<u4").astype(np.uint32))
        depths = coder.decode(_categorical(_DEPTH_COUNTS), transform.SECTORS) * DEPTH_UNIT
        gains = np.array(SECTOR_GAINS)[coder.decode(_categorical(_GAIN_COUNTS), transform.SECTORS)]
        step, gain, tilt = _SIDE.unpack_from(data)
        plan = Plan(step, gain, tilt, depths, gains)
        classes = plan.classes(model)
        values = np.zeros(classes.shape, np.int32)
        for number, distribution in enumerate(_distributions(model)):
            values[classes == number] = coder.decode(distribution, int((classes == number).sum())) - LARGEST
    except (ValueError, AssertionError, struct.error) as cause:
        raise CodecError("the compressed iris pattern is damaged") from cause
    # A range decoder finds symbols in any bytes at all; only a true stream is what those symbols encode to.
    if encode(plan, values, model) != data:
        raise CodecError("the compressed iris pattern is damaged")
    return plan, values


@cache
def _distributions(model: Model) -> list[Any]:
    return [_categorical((*row[:0:-1], *row)) for row in model.counts.tolist()]


def _categorical(counts: tuple[int, ...]) -> Any:
    import constriction

    return constriction.stream.model.Categorical(np.array(counts, np.float64), perfect=False)
