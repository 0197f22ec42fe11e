"""CPDIC (Mentzer et al., 2018): an autoencoder whose symbols are range coded under a causal 3-D context model.

The context model runs on whole numbers, so every machine gets the same probabilities. Decoding runs it on all the
symbols of a wavefront at once: they do not depend on each other.
"""

from functools import cache
from itertools import product
from typing import Any

import numpy as np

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
from iriskit.support.arrays import Array, Pixels
from iriskit.support.errors import CodecError

NAME = "cpdic"
NUMBER = 3  # in the container
CHANNELS, STRIDE = 32, 8
LARGEST = 511  # of a symbol, either way
FIXED_POINT = 1024  # the value of 1 in the context model's weights and activations
# A symbol's context, by channel, row and column: the neighbours that come earlier, and its place in further channels.
TAPS = [*list(product((-1, 0, 1), repeat=3))[:13], *((-back, 0, 0) for back in range(2, 10))]
# A symbol is logistic about a predicted mean. The tables have these spreads, as powers of two, and fractions of a mean.
LEAST_SPREAD, MOST_SPREAD, _SPREADS_AN_OCTAVE, _FRACTIONS = -4.5, 5.5, 8, 8
_REACH = 31  # from the mean. A symbol beyond it is an escape, and is then written out.
_ESCAPE = 2 * _REACH + 1
# The published codec has no rate control. Here the latents are scaled before rounding, by a gain in the first byte.
_GAINS = 2 ** np.linspace(2, -2.5, 256).astype(np.float32)


def compress(pixels: Pixels, max_bytes: int, weights: WeightsPath | None = None) -> bytes:
    import constriction

    check_size(pixels.shape)
    models, rate = load_weights(NAME, weights), 8 * max_bytes / pixels.size
    model = min(models, key=lambda each: abs(float(each.tables["bpp"]) - rate))
    latents = model.network("analysis")(padded(to_unit(pixels), STRIDE))[0]

    def file(setting: int) -> bytes:
        symbols = np.rint(latents * _GAINS[setting]).clip(-LARGEST, LARGEST).astype(np.int32)
        context, coder = _Context(model, symbols.shape), constriction.stream.queue.RangeEncoder()
        context.note(np.arange(symbols.size), symbols.ravel())
        means, rows = context.predict_all()
        for places in context.wavefronts():
            _write(coder, symbols.flat[places], means[places], context.odds[rows[places]])
        payload = bytes([setting]) + coder.get_compressed().astype("<u4").tobytes()
        return Container(NUMBER, model.identity, pixels.shape, payload).to_bytes()

    return best_that_fits(file, range(len(_GAINS)), max_bytes, settings_a_halving=75, near_enough=0.01)


def decompress(container: Container, weights: WeightsPath | None = None) -> Pixels:
    model = weights_of(NAME, container, weights)
    latents = decode_symbols(container, model) / _GAINS[container.payload[0]]
    return from_unit(model.network("synthesis")(latents[None]), container.shape)


def decode_symbols(container: Container, model: Weights) -> Array:
    import constriction

    symbols = np.empty((CHANNELS, *(-(-side // STRIDE) for side in container.shape)), np.int32)
    context, check = _Context(model, symbols.shape), constriction.stream.queue.RangeEncoder()
    try:
        words = np.frombuffer(container.payload, "<u4", offset=1).astype(np.uint32)
        coder = constriction.stream.queue.RangeDecoder(words)
        for places in context.wavefronts():
            means, rows = context.predict(places)
            symbols.flat[places] = read = _read(coder, means, odds := context.odds[rows])
            context.note(places, read)
            _write(check, read, means, odds)
    except (ValueError, AssertionError) as cause:
        raise CodecError("the cpdic stream is damaged") from cause
    if not np.array_equal(check.get_compressed(), words):
        raise CodecError("the cpdic stream is damaged")
    return symbols


class _Context:
    """Predicts symbols, by their flat places, from those that have been noted.

    Whole numbers held as float64 multiply exactly, in any order, and at the speed of BLAS.
    """

    def __init__(self, model: Weights, shape: tuple[int, ...]) -> None:
        self._tables, self.odds = model.tables, model.tables["odds"].astype(np.float32)
        self._shape, margin = shape, -min(tap[0] for tap in TAPS)
        room = shape[0] + margin, shape[1] + 2, shape[2] + 2
        self._channel, row, column = np.indices(shape).reshape(3, -1)
        self._fronts = 4 * self._channel + 2 * row + column
        self._cells = np.ravel_multi_index((self._channel + margin, row + 1, column + 1), room)
        self._neighbours = np.array(TAPS) @ (room[1] * room[2], room[2], 1)
        self._inputs = np.zeros((np.prod(room), 2))

    def wavefronts(self) -> list[Array]:
        fronts = np.split(np.argsort(self._fronts, kind="stable"), np.bincount(self._fronts).cumsum()[:-1])
        return [places for places in fronts if len(places)]

    def note(self, places: Array, symbols: Array) -> None:
        self._inputs[self._cells[places]] = self._tables["inputs"][symbols + LARGEST]

    def predict(self, places: Array) -> tuple[Array, Array]:
        """Return each symbol's whole mean, and its row of `odds`."""
        return self._predict(places[:, None], self._channel[places])

    def predict_all(self) -> tuple[Array, Array]:
        by_channel = np.arange(len(self._cells)).reshape(self._shape)  # a row at a time, or BLAS would start threads
        means, rows = np.hstack([self._predict(places, np.array([c])) for c, places in enumerate(by_channel)])
        return means, rows

    def _predict(self, places: Array, channels: Array) -> tuple[Array, Array]:
        """Each row of `places` is of one channel, and each channel has its own weights."""
        first, bias, second = (self._tables[name][channels].astype(np.float64) for name in ("first", "bias", "second"))
        seen = self._inputs.take(self._cells[places][..., None] + self._neighbours, axis=0).reshape(*places.shape, -1)
        hidden = np.floor(seen @ first / FIXED_POINT) + bias[:, None]
        output = hidden[..., :2] + np.floor(hidden[..., 2:].clip(0) @ second / FIXED_POINT)
        mean, spread = output.reshape(-1, 2).T / FIXED_POINT
        whole, fraction = np.divmod(np.rint(mean.clip(-LARGEST, LARGEST) * _FRACTIONS) + _FRACTIONS // 2, _FRACTIONS)
        level = np.rint((spread.clip(LEAST_SPREAD, MOST_SPREAD) - LEAST_SPREAD) * _SPREADS_AN_OCTAVE)
        return whole.astype(np.int32), (level * _FRACTIONS + fraction).astype(np.intp)


def _write(coder: Any, symbols: Array, means: Array, odds: Array) -> None:
    by_odds, plainly = _models()
    far = np.abs(symbols - means) > _REACH
    coder.encode(np.where(far, _ESCAPE, symbols - means + _REACH).astype(np.int32), by_odds, odds)
    coder.encode(symbols[far] + LARGEST, plainly)


def _read(coder: Any, means: Array, odds: Array) -> Array:
    by_odds, plainly = _models()
    coded = coder.decode(by_odds, odds)
    symbols, far = coded - _REACH + means, coded == _ESCAPE
    symbols[far] = coder.decode(plainly, int(far.sum())) - LARGEST
    return np.asarray(symbols.clip(-LARGEST, LARGEST))


@cache
def _models() -> tuple[Any, Any]:
    import constriction

    return constriction.stream.model.Categorical(perfect=False), constriction.stream.model.Uniform(2 * LARGEST + 1)


def odds_table() -> Array:
    """Return the odds of each step from the mean, and of an escape. Training stores them with the weights."""
    spreads = 2 ** np.arange(LEAST_SPREAD, MOST_SPREAD + 1e-3, 1 / _SPREADS_AN_OCTAVE)[:, None, None]
    edges = np.arange(-_REACH - 0.5, _REACH + 1) - (np.arange(_FRACTIONS)[:, None] / _FRACTIONS - 0.5)
    steps = np.diff(np.tanh(edges / spreads / 2) / 2).reshape(-1, _ESCAPE)
    return np.asarray(np.rint(2**22 * np.column_stack([steps, 1 - steps.sum(axis=1)])) + 1, np.int32)
