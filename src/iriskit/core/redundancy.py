"""How many of a code's bits carry as much as one independent bit (docs/matching.md).

Between unrelated codes, the variance of the agreement grows with the product of their autocorrelations, which is at
most the geometric mean of each one's sum of squares. So a blurred or patterned code, whose neighbouring bits agree,
counts for as little as it is worth. Calibrations depend on these rules, so neither may change.
"""

import cv2
import numpy as np

from iriskit.support.arrays import Array

_LAGS = 5  # columns either way; farther lags hold little but sampling noise
# A code that repeats itself nearby also does so farther out than can be measured on one code, and the more so the
# farther round the iris it reaches. These powers were fitted to the impostor distances of validation subjects, in
# sharp, small and blurred pictures. Few of those reached less than half way round, so no less is credited.
_NEARBY_POWER, _COVERAGE_POWER, _LEAST_COVERAGE = 1.65, 1 / 3, 0.5


def redundancy_of_rows(signs: Array, row_weights: bytes) -> float:
    """For codes whose rows have no stated order. `signs` are 1, -1, and 0 where masked."""
    weights, counts = np.frombuffer(row_weights, np.uint8).astype(np.float32), np.count_nonzero(signs, axis=1)
    spectrum = cv2.dft(signs * np.sqrt(weights)[:, None])
    correlation = cv2.idft(cv2.mulSpectrums(spectrum, spectrum, 0, conjB=True), flags=cv2.DFT_REAL_OUTPUT)
    reach = signs.shape[1] // 16
    near = correlation[:, np.arange(-reach, reach + 1)] / correlation[0, 0]
    mean_weight = weights**2 @ counts / (weights @ counts)
    return float(np.square(near).sum() * mean_weight)


def redundancy_of_channels(signs: Array, channels: int) -> float:
    """For codes whose rows are `channels` x rings: correlate every two channels, in one ring and in adjacent ones."""
    columns = signs.shape[1]
    code = signs.reshape(channels, -1, columns).astype(np.float32)
    # With its ends wrapped round and its rings laid end to end, a lag in angle or ring is a plain offset.
    width = columns + 2 * _LAGS
    fixed = np.zeros((channels, code.shape[1], width), np.float32)
    fixed[..., _LAGS:-_LAGS] = code
    moving = np.zeros((channels, code.shape[1] + 2, width), np.float32)
    moving[:, :-2] = np.concatenate([code[..., -_LAGS:], code, code[..., :_LAGS]], axis=2)
    fixed, moving = fixed.reshape(channels, -1)[:, _LAGS:], moving.reshape(channels, -1)
    # The ring before mirrors the ring after, and a negative lag within a ring mirrors the positive one.
    offsets = [*range(_LAGS, 2 * _LAGS + 1), *range(width, width + 2 * _LAGS + 1)]
    # The sums are whole numbers, which float32 adds exactly in any order.
    sums = np.array([fixed @ moving[:, start : start + fixed.shape[1]].T for start in offsets], np.float64)
    squares = 2 * np.square(sums).sum() - np.square(sums[0]).sum()
    by_angle = np.count_nonzero(signs, axis=0).astype(np.float64)
    nearby, coverage = squares * channels / by_angle.sum() ** 2, by_angle.mean() ** 2 / np.square(by_angle).mean()
    return float(nearby**_NEARBY_POWER * max(coverage, _LEAST_COVERAGE) ** _COVERAGE_POWER)
