"""CPDIC (Mentzer et al., 2018): an autoencoder whose symbols are range coded under a causal 3-D context model.

The context model runs on whole numbers, so every machine gets the same probabilities. It runs on all the
symbols of a wavefront at once: they do not depend on each other.
"""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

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
CHANNELS, LAYERS = 32, 4
FIXED_POINT = 256  # the value of 1 in the context model's weights and activations
# The neighbours that come earlier by channel, row and column, and last the symbol's own place.
TAPS = list(itertools.product((-1, 0, 1), repeat=3))[:14]
_ODDS_STEP = 8  # in fixed point, between entries of the table of exponentials
# The published codec has no rate control. To keep a ceiling, the importance map is scaled down, by at least this.
_TRIM_MARGIN = 0.03


def compress(pixels: Pixels, max_bytes: int, weights: WeightsPath | None = None) -> bytes:
    check_size(pixels.shape)
    models, rate = load_weights(NAME, weights), 8 * max_bytes / pixels.size
    model = min(models, key=lambda each: abs(float(each.tables["bpp"]) - rate))
    importance, *latents = model.analysis(padded(to_unit(pixels)))[0]

    def file(trim: float) -> bytes:
        import constriction

        kept = np.array(latents) * np.clip(importance * trim - np.arange(CHANNELS)[:, None, None], 0, 1)
        symbols = np.abs(kept[..., None] - model.tables["centres"]).argmin(axis=-1).astype(np.int32)
        coder = constriction.stream.queue.RangeEncoder()

        def write(places: Array, odds: Array) -> Array:
            coder.encode(symbols.flat[places], _family(), odds)
            return np.asarray(symbols.flat[places])

        _walk(model, symbols.shape, write)
        return Container(
            NUMBER, model.identity, pixels.shape, coder.get_compressed().astype("<u4").tobytes()
        ).to_bytes()

    # A try takes long, and size is nearly proportional to the trim, so aim rather than bisect.
    trim = 1.0
    while len(data := file(trim)) > max_bytes and trim:
        trim = max(trim * max_bytes / len(data) - _TRIM_MARGIN, 0)
    return data


def decompress(container: Container, weights: WeightsPath | None = None) -> Pixels:
    model = weights_of(NAME, container, weights)
    return from_unit(model.synthesis(model.tables["centres"][decode_symbols(container, model)][None]), container.shape)


def decode_symbols(container: Container, model: Weights) -> Array:
    import constriction

    check = constriction.stream.queue.RangeEncoder()

    def read(places: Array, odds: Array) -> Array:
        symbols = coder.decode(_family(), odds)
        check.encode(symbols, _family(), odds)
        return np.asarray(symbols)

    try:
        words = np.frombuffer(container.payload, "<u4").astype(np.uint32)
        coder = constriction.stream.queue.RangeDecoder(words)
        symbols = _walk(model, (CHANNELS, *(-(-side // 8) for side in container.shape)), read)
    except (ValueError, AssertionError) as cause:
        raise CodecError("the cpdic stream is damaged") from cause
    if not np.array_equal(check.get_compressed(), words):
        raise CodecError("the cpdic stream is damaged")
    return symbols


def _walk(model: Weights, shape: tuple[int, ...], code: Callable[[Array, Array], Array]) -> Array:
    """Hand each wavefront's flat places and odds to `code`, which returns its symbols. Return all of them."""
    tables, room = model.tables, tuple(side + 2 for side in shape)
    channel, row, column = np.indices(shape).reshape(3, -1)
    fronts, cells = 4 * channel + 2 * row + column, np.ravel_multi_index((channel + 1, row + 1, column + 1), room)
    neighbours = np.array(TAPS) @ (room[1] * room[2], room[2], 1)
    # Whole numbers held as float64 multiply exactly, in any order, and at the speed of BLAS.
    layers = [(tables[f"weight{n}"].astype(np.float64), tables[f"bias{n}"]) for n in range(LAYERS)]
    inputs = [np.zeros((np.prod(room), len(weight) // len(TAPS)), np.int16) for weight, _ in layers]
    symbols = np.empty(shape, np.int32)
    for places in np.split(np.argsort(fronts, kind="stable"), np.bincount(fronts).cumsum()[:-1]):
        own = cells[places]
        for n, (weight, bias) in enumerate(layers):
            gathered = inputs[n].take(own[:, None] + neighbours, axis=0).reshape(len(own), len(weight))
            output = np.floor((gathered.astype(np.float64) @ weight + bias) / FIXED_POINT)
            if n + 1 < LAYERS:
                inputs[n + 1][own] = output.clip(0, 2**15 - 1)
        behind = ((output.max(axis=1, keepdims=True) - output) / _ODDS_STEP).astype(np.intp)
        symbols.flat[places] = coded = code(places, tables["odds"].take(behind, mode="clip").astype(np.float64))
        inputs[0][own, 0] = tables["fixed_centres"][coded]
    return symbols


def odds_table() -> Array:
    """Return the exponentials that training stores with the weights."""
    return np.asarray(np.maximum(np.rint(2**20 * np.exp(-np.arange(400) * _ODDS_STEP / FIXED_POINT)), 1), np.int32)


def _family() -> Any:
    import constriction

    return constriction.stream.model.Categorical(perfect=False)
