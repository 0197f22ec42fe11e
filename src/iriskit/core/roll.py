"""What is known of an eye's roll, and what to do about it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from iriskit.support.arrays import Array

BINS = 36
DEGREES = (np.arange(BINS) * (360 / BINS) + 180) % 360 - 180  # each bin's clockwise roll
# Matching searches small rolls, so those are left. The correction sets in gradually, with the roll and with its
# certainty: at a step, two like captures could fall on either side.
_LEFT_ALONE, _FULLY_CORRECTED = 15, 27
_NEAR, _WORTH_A_SEARCH = 25, 12  # degrees
_SURE, _LIKELY, _UNLIKELY, _NEGLIGIBLE = 0.97, 0.8, 0.15, 0.003
_SEARCHED = 21  # degrees either way that one search covers, with a bin's rounding


@dataclass(frozen=True, eq=False)
class Roll:
    """`chances` holds the probability of each of `DEGREES`. By default the eye is taken to be upright."""

    chances: Array = field(default_factory=lambda: np.eye(BINS)[0], repr=False)

    @classmethod
    def from_log_odds(cls, odds: Array) -> Self:
        weights = np.exp(odds.astype(np.float64) - odds.max())
        return cls(weights / weights.sum())

    @cached_property
    def likeliest(self) -> float:
        """The clockwise roll, in degrees from -180 to 180."""
        peak = DEGREES[(_NEIGHBOURS @ self.chances).argmax()]
        return float(_wrapped(peak + np.average(_wrapped(DEGREES - peak), weights=self.chances * _near(peak))))

    @cached_property
    def correction(self) -> float:
        """The roll that unwrapping takes out: none, unless the eye is plainly tilted."""
        roll, chance = self.likeliest, self._chance_near(self.likeliest)
        if abs(roll) > 2 * _NEAR:  # too far for a part of it to be of any use
            return roll if chance >= _SURE and self._chance_near(0) <= _NEGLIGIBLE else 0.0
        by_size = np.interp(abs(roll), (_LEFT_ALONE, _FULLY_CORRECTED, 180), (0, _FULLY_CORRECTED, 180))
        return float(np.sign(roll) * by_size * np.interp(chance, (_LIKELY, _SURE), (0, 1)))

    @property
    def doubtful(self) -> bool:
        """Whether the strip is probably not upright. Without lids to judge by, all rolls are alike, and it is not."""
        return self._chance_near(self.likeliest) > 0.5 and self._chance_near(self.correction) < _UNLIKELY

    @property
    def plainly_upright(self) -> bool:
        return self._chance_near(0) > 1 - _NEGLIGIBLE

    def to_try(self, reference: "Roll | None" = None) -> tuple[float, ...]:
        """Return the turns to try this eye's strip at, against another's: usually just none.

        One is what may be left of the roll. The other is as the camera saw it: stored templates may be so, or the
        estimate may be wrong.
        """
        reference = reference or UPRIGHT
        turns = (_wrapped(self._left() - reference._left()), _wrapped(reference.correction - self.correction))
        return (0.0, *(float(turn) for turn in turns if abs(turn) > _WORTH_A_SEARCH))

    def to_search(self) -> list[float]:
        """Return how far the strip may still be turned: the middles of the searches that miss almost no chance."""
        middles, left = [self.likeliest], self.chances * ~_near(self.likeliest, 1.5 * _SEARCHED)
        while left.sum() > _NEGLIGIBLE:
            middles.append(float(DEGREES[(_NEIGHBOURS @ left).argmax()]))
            left = left * ~_near(middles[-1], _SEARCHED)
        as_seen = [0.0] if abs(self.correction) > _SEARCHED else []
        return [float(_wrapped(middle - self.correction)) for middle in (*middles, *as_seen)]

    def _left(self) -> float:
        return self.likeliest - self.correction if self._chance_near(self.likeliest) > 0.5 else 0.0

    def _chance_near(self, degrees: float) -> float:
        return float(self.chances @ _near(degrees))


def _wrapped(degrees: Array | float) -> Array:
    return np.asarray((degrees + 180) % 360 - 180)


def _near(degrees: float, within: float = _NEAR) -> Array:
    return np.asarray(np.abs(_wrapped(DEGREES - degrees)) <= within)


_NEIGHBOURS = np.array([_near(degrees, 15) for degrees in DEGREES], np.float64)
UPRIGHT = Roll()
