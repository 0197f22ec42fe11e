"""Daugman's iris code: the phase quadrant of Gabor filters, with fragile bits masked (Hollingsworth et al., 2009)."""

from collections.abc import Sequence

import numpy as np

from iriskit.core.strip import Strip, local_mean
from iriskit.support.arrays import Array, Mask

_STRIP = (32, 512)
_BACKGROUND = (7, 31)


class Gabor:
    """Rows are ordered by wavelength, then real or imaginary part, then radial band.

    `wavelengths` are in degrees. The envelope's deviation is `envelope` wavelengths in angle and `depth` of
    the iris's width in radius. A bit is fragile if its response is under `fragile` times its filter's median.
    """

    def __init__(
        self,
        wavelengths: Sequence[float],
        envelope: float,
        depth: float,
        bands: int,
        columns: int,
        fragile: float,
    ) -> None:
        self.columns, self.row_weights = columns, bytes([1]) * (2 * bands * len(wavelengths))
        self._fragile = fragile
        radii = (np.arange(_STRIP[0]) + 0.5) / _STRIP[0]
        self._radial = _normalised(np.exp(-0.5 * ((radii - np.linspace(0.07, 0.9, bands)[:, None]) / depth) ** 2))
        cycles = 360 * np.fft.fftfreq(_STRIP[1]) / np.array(wavelengths)[:, None]
        window = _normalised(np.exp(-0.5 * (cycles / envelope) ** 2))
        wave = np.exp(2j * np.pi * cycles)
        wave -= (wave * window).sum(axis=-1, keepdims=True)  # no response to plain brightness
        filters = np.stack([window * wave.real, window * wave.imag], axis=1).reshape(-1, _STRIP[1])
        self._filters, self._windows = _spectra(filters), _spectra(window.repeat(2, axis=0))

    def __call__(self, strip: Strip) -> tuple[Mask, Mask]:
        strip = strip.resized(_STRIP)
        contrast = strip.contrast(_BACKGROUND)
        # Level the contrast, so that one lash or glint cannot set the bits around it.
        level = local_mean(np.abs(contrast), _BACKGROUND) / (local_mean(strip.usable, _BACKGROUND) + 1e-4)
        responses = self._filter(np.tanh(contrast / (2 * np.abs(level) + 1e-3)), self._filters)
        covered = self._filter(strip.usable, self._windows) > 0.7
        strength = np.abs(responses)
        floors = [self._fragile * np.median(s[c]) if c.any() else 0 for s, c in zip(strength, covered, strict=True)]
        mask = covered & (strength > np.maximum(floors, 1e-3)[:, None, None])
        return (responses > 0).reshape(-1, self.columns), mask.reshape(-1, self.columns)

    def _filter(self, values: Array, spectra: Array) -> Array:
        return np.fft.irfft(np.fft.rfft(self._radial @ values) * spectra)[..., :: _STRIP[1] // self.columns]


def _normalised(weights: Array) -> Array:
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True), np.float32)


def _spectra(filters: Array) -> Array:
    return np.fft.rfft(filters).astype(np.complex64)[:, None]
