"""Filling galleries, from `train` subjects only: with real codes, or with made-up ones that do not match each other.

In a made-up code each harmonic around the angle is taken, for all rows at once, from another real code, and turned at
random. That keeps the spectrum and the correlation between rows. The strongest values are trusted, as densely as a
further real code has them.
"""

import cv2
import numpy as np
from common import captures

import iriskit
from iriskit.support.parallel import keeping_errors, map_batch

_AT_ONCE = 500
# Real strangers have heavier tails than such a mixture. So rows are made to go together more, by this power of their
# covariance, until distractors pass each other more often than real strangers do.
_EMPHASIS = 2.5


def real_codes(listed):
    encoded = map_batch(keeping_errors(iriskit.encode), [capture.path for capture in listed])
    return [template for template in encoded if isinstance(template, iriskit.Template)]


def strangers(codes, first, count):
    """Yield real codes over and over, under new names. To another person's probe they are as real as can be."""
    for number, pick in enumerate(np.random.default_rng(first).integers(len(codes), size=count).tolist(), first):
        yield f"stranger {number}", codes[pick]


class Distractors:
    def __init__(self, donors=None):
        donors = donors or real_codes(captures("lamp", "fit")[::2])
        self.scheme, self._redundancy = donors[0].scheme, [donor.redundancy for donor in donors]
        signs = np.array([2.0 * donor.bits - donor.mask for donor in donors], np.float32)
        strengths, patterns = np.linalg.eigh((signs @ signs.transpose(0, 2, 1)).sum(axis=0))
        self._spectra = np.fft.rfft(patterns * strengths**_EMPHASIS @ patterns.T @ signs).transpose(2, 0, 1).copy()
        self._spectra /= np.sqrt(np.square(np.abs(self._spectra)).sum(axis=0).mean(axis=0) * 2) / signs.shape[2]
        # A normal value passes this limit about as often as the donor trusts a bit there.
        trusted = np.array([cv2.blur(np.abs(own), (9, 1)) for own in signs]).clip(1e-6, 1 - 1e-6)
        self._limits = np.log(2 / trusted - 1) / 1.7

    def __call__(self, first, count):
        """Yield (name, template) pairs."""
        harmonics, donors = self._spectra.shape[:2]
        for start in range(first, first + count, _AT_ONCE):
            rng, size = np.random.default_rng(start), min(first + count - start, _AT_ONCE)
            turns = np.exp(2j * np.pi * rng.random((size, harmonics, 1))).astype(np.complex64)
            mixed = self._spectra[np.arange(harmonics), rng.integers(donors, size=(size, harmonics))] * turns
            values, lids = np.fft.irfft(mixed.transpose(0, 2, 1)), rng.integers(donors, size=size)
            mask = np.abs(values) > self._limits[lids]
            codes = np.packbits(np.stack([mask & (values > 0), mask], axis=1).reshape(size, -1), 1, "little")
            for n, donor in enumerate(lids.tolist()):
                template = iriskit.Template(self.scheme, codes[n].tobytes(), self._redundancy[donor])
                yield f"distractor {start + n}", template
