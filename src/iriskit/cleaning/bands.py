"""Removing what a camera lays over every eye alike: bands from flicker, and rows, columns or grids of fixed noise.

Each is a sum of patterns that are constant along one direction. In the spectrum such a pattern is a peak, or a thin
line through the origin, and an iris has neither. A picture that shows neither is left exactly as it is.
"""

import math
from functools import cache

import cv2
import numpy as np

from iriskit.core.geometry import pixel_grid
from iriskit.support.arrays import Array

# The sides that a picture is resized to. A glance shows any bands, but fine ones alias to a wrong direction in it.
_GLANCE, _LOOK = 128, 256
# How far the log of the power must stand above its surroundings: at a peak, and on average along a line.
_PEAK, _LINE = 3.6, 1.1
_MOST_DIRECTIONS = 5
_ANGLE_STEPS = (0.04, 0.012, 0.003, 0.001)  # radians
_STEPS_A_LINE = 32
_CLEAR_EXCESS = 3  # times the power that the iris has in other directions; what is weaker stays


class _Spectra:
    """Tables for searching the spectra of squares of one size."""

    def __init__(self, side: int) -> None:
        self._side, middle = side, side // 2
        window = np.sqrt(np.outer(np.hanning(side), np.hanning(side)))
        # Alternating signs move the spectrum's origin to its middle.
        self._taper = (window * (-1.0) ** np.indices((side, side)).sum(axis=0)).astype(np.float32)
        self._rings = np.rint(np.hypot(*(np.indices((side, side)) - middle))).astype(np.intp)
        self._ring_sizes = np.bincount(self._rings.ravel())
        # The lowest frequencies are shading. Among the next ones the iris itself is strong, so bands stand out less.
        self._emphasis = np.select([self._rings < 3, self._rings < 12], [0, 1.12], 1).astype(np.float32)
        self._angles = np.linspace(0, math.pi, 2 * side, endpoint=False)
        # A straight eyelid draws a line too, but only through the low frequencies.
        rays = np.stack([np.cos(self._angles), np.sin(self._angles)])[..., None] * np.arange(side // 6, middle - 2)
        self._rays = (rays + middle).astype(np.float32)

    def band_direction(self, picture: Array, clear: Array) -> float | None:
        """Return the angle across the clearest bands, or None if there are none."""
        excess = self._excess_power(*(cv2.resize(plane, (self._side, self._side)) for plane in (picture, clear)))
        lines = cv2.remap(excess, self._rays[0], self._rays[1], cv2.INTER_LINEAR).mean(axis=1)
        _, peak, _, (x, y) = cv2.minMaxLoc(excess)
        if lines.max() >= _LINE:
            angle = self._angles[lines.argmax()]
        elif peak >= _PEAK:
            angle = math.atan2(y - self._side // 2, x - self._side // 2)
        else:
            return None
        return math.atan2(math.sin(angle) / len(picture), math.cos(angle) / picture.shape[1])

    def _excess_power(self, picture: Array, clear: Array) -> Array:
        texture, step = _texture(picture, clear), self._side // _GLANCE
        # The skin and sclera show the bands too, once their edges are cut down to the size of the iris's pattern.
        limit = float(texture.max()) / 2
        around = (picture - cv2.blur(picture, (11 * step,) * 2)).clip(-limit, limit)
        detail = around + (texture - around) * cv2.blur(clear, (9 * step,) * 2)
        spectrum = cv2.dft(detail * self._taper, flags=cv2.DFT_COMPLEX_OUTPUT)
        power = cv2.log(cv2.transform(spectrum * spectrum, np.ones((1, 2))) + 1)
        by_ring = np.bincount(self._rings.ravel(), power.ravel()) / self._ring_sizes
        power -= by_ring.astype(np.float32).take(self._rings)
        return np.asarray((power - cv2.blur(power, (21, 21))) * self._emphasis)


_spectra = cache(_Spectra)


def without_bands(picture: Array, clear: Array) -> Array:
    """Return a float32 picture of an iris and its surroundings, less any bands.

    `clear` is float32, and 1 on the usable iris. Bands are measured there, so it makes no difference whether they
    were added to the picture or multiplied into it.
    """
    done: list[float] = []
    while len(done) < _MOST_DIRECTIONS and (glimpsed := _spectra(_GLANCE).band_direction(picture, clear)) is not None:
        if any(abs(math.sin(glimpsed - angle)) < 0.05 for angle in done):  # what is left of it lies beside the iris
            break
        done.append(glimpsed)
        seen = _spectra(_LOOK).band_direction(picture, clear)
        picture = _less_profile(picture, clear, [glimpsed] if seen is None else [glimpsed, seen])
    return picture


def _texture(picture: Array, clear: Array) -> Array:
    """Return the clear iris less its shading, with lashes and glints that the mask missed cut short."""
    box = picture.shape[1] // 7 | 1, len(picture) // 7 | 1
    texture = (picture - cv2.blur(picture * clear, box) / (cv2.blur(clear, box) + 1e-4)) * clear
    limit = 3 * cv2.norm(texture, cv2.NORM_L1) / (cv2.norm(clear, cv2.NORM_L1) + 1)
    return np.asarray(texture.clip(-limit, limit))


def _less_profile(picture: Array, clear: Array, guesses: list[float]) -> Array:
    """Find the exact angle near one of the guesses, and subtract what the iris's lines at that angle have in common."""
    on_iris, span = clear > 0.5, sum(picture.shape) // 2 + 2
    length = cv2.getOptimalDFTSize(2 * span)
    x, y = (axis - axis.max() // 2 for axis in pixel_grid(picture.shape))
    iris_x, iris_y = (np.broadcast_to(axis, picture.shape)[on_iris] for axis in (x, y))

    def lines(x: Array, y: Array, angle: float) -> Array:
        """Number the lines one to a row or column. Closer ones would each hold only a patch of the picture."""
        cos, sin = math.cos(angle), math.sin(angle)
        return np.asarray((cos * x + sin * y) / max(abs(cos), abs(sin)) + span)

    def profile(angle: float) -> tuple[Array, Array]:
        """Return each line's mean times a weight that makes its noise even, and that weight."""
        own = (lines(iris_x, iris_y, angle) + 0.5).astype(np.intp)
        weights = np.sqrt(np.bincount(own, minlength=length) + 20)  # a line that only grazes the iris says little
        return np.bincount(own, texture, length) / weights, weights

    def power(values: Array, bins: int) -> Array:
        return np.convolve(np.abs(np.fft.rfft(values, length)) ** 2, np.ones(bins) / bins, "same") + 1e-9

    texture = _texture(picture, clear)[on_iris]
    for step in _ANGLE_STEPS:
        tried = (guess + step * n for guess in guesses for n in range(-2, 3))
        guesses = [max(tried, key=lambda angle: float(np.square(profile(angle)[0]).sum()))]
    (angle,) = guesses
    usual = np.sort([power(profile(angle + turn)[0], 9) for turn in (0.5, 1.1, 2, 2.6)], axis=0)[1:3].mean(axis=0)
    gains = np.clip(1 - _CLEAR_EXCESS * usual / power(profile(angle)[0], 3), 0, 1)
    # A profile is interpolated once, at fine steps, and each pixel looks up its nearest.
    places = np.rint(lines(x, y, angle) * _STEPS_A_LINE).astype(np.intp)
    steps = np.arange(length * _STEPS_A_LINE, dtype=np.float32).reshape(length, -1) / _STEPS_A_LINE
    for _ in range(3):  # a pass leaves what was clipped, or taken for shading
        values, weights = profile(angle)
        bands = (np.fft.irfft(np.fft.rfft(values) * gains, length) / weights).astype(np.float32)
        at_steps = cv2.remap(bands[None], steps, np.zeros_like(steps), cv2.INTER_CUBIC)
        picture = picture - at_steps.take(places, mode="clip")
        texture = _texture(picture, clear)[on_iris]
    return picture
