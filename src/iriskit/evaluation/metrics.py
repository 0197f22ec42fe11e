"""Error rates from distances alone. A pair that could not be compared has an infinite distance."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from iriskit.support.arrays import Array


@dataclass(frozen=True)
class ErrorCurve:
    """Sorted distances, and the share of each kind of pair at or below each of them."""

    genuine: Array
    impostor: Array
    genuine_share: Array
    impostor_share: Array

    @classmethod
    def of(cls, genuine: Array, impostor: Array) -> Self:
        return cls.weighted(np.sort(genuine), np.sort(impostor), np.ones(len(genuine)), np.ones(len(impostor)))

    @classmethod
    def weighted(cls, genuine: Array, impostor: Array, genuine_weights: Array, impostor_weights: Array) -> Self:
        """Take sorted distances, and how many times each pair counts."""
        totals = (np.concatenate([[0], weights.cumsum()]) for weights in (genuine_weights, impostor_weights))
        return cls(genuine, impostor, *(total / total[-1] for total in totals))

    def fmr(self, threshold: Array | float) -> Array:
        """Return the share of impostor pairs at or below a threshold."""
        return np.asarray(self.impostor_share[np.searchsorted(self.impostor, threshold, "right")])

    def fnmr(self, threshold: Array | float) -> Array:
        """Return the share of genuine pairs above a threshold."""
        return np.asarray(1 - self.genuine_share[np.searchsorted(self.genuine, threshold, "right")])

    def threshold(self, fmr: float) -> float:
        """Return the highest threshold that lets through no more than `fmr` of the impostors."""
        allowed = int(np.searchsorted(self.impostor_share, fmr * (1 + 1e-9), "right")) - 1
        return float(np.nextafter(self.impostor[min(allowed, len(self.impostor) - 1)], -np.inf))

    def fnmr_at(self, fmr: float) -> float:
        return float(self.fnmr(self.threshold(fmr)))

    def det_points(self, count: int) -> list[dict[str, float]]:
        """Return up to `count` points of the trade-off, evenly spread over the logarithm of the false match rate."""
        rates = [0, *np.geomspace(self.impostor_share[1], 1, count - 1)]
        return [
            {"threshold": threshold, "fmr": float(self.fmr(threshold)), "fnmr": float(self.fnmr(threshold))}
            for threshold in sorted(set(map(self.threshold, rates)))
        ]

    def eer(self) -> float:
        """Return the least that the larger of the two error rates can be made."""
        thresholds = np.append(self.genuine[np.isfinite(self.genuine)], -np.inf)
        return float(np.maximum(self.fmr(thresholds), self.fnmr(thresholds)).min())

    def decidability(self) -> float:
        """Return d' of the pairs that could be compared."""
        moments = []
        for values, shares in ((self.genuine, self.genuine_share), (self.impostor, self.impostor_share)):
            finite = np.isfinite(values)
            values, weights = values[finite], np.diff(shares)[finite] + 1e-300
            mean = np.average(values, weights=weights)
            moments.append((mean, np.average((values - mean) ** 2, weights=weights)))
        (genuine_mean, genuine_variance), (impostor_mean, impostor_variance) = moments
        return float((impostor_mean - genuine_mean) / np.sqrt((genuine_variance + impostor_variance) / 2 + 1e-12))


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, values: Array) -> Self:
        """Take the figure on the data itself, followed by its bootstrap replicates."""
        low, high = np.percentile(values[1:], (2.5, 97.5))
        return cls(float(values[0]), float(low), float(high))

    def plain(self) -> str:
        return f"{self.value:.2f} ({self.low:.2f} to {self.high:.2f})"

    def percent(self) -> str:
        return f"{100 * self.value:.2f}% ({100 * self.low:.2f} to {100 * self.high:.2f})"


def enrol_first_captures(eyes: Array) -> tuple[Array, Array]:
    """Given each capture's eye as a number from 0, return the probes' positions, and each eye's first capture's."""
    _, enrolled = np.unique(eyes, return_index=True)
    return np.setdiff1d(np.arange(len(eyes)), enrolled), enrolled


def mated_ranks(matrix: Array, own_columns: Array) -> tuple[Array, Array]:
    """Return each row's distance to its own eye, and that eye's rank. A tie ranks last, and a failure infinite."""
    mated = matrix[np.arange(len(matrix)), own_columns]
    return mated, np.where(np.isfinite(mated), (matrix <= mated[:, None]).sum(axis=1), np.inf)
