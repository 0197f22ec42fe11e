"""How close the codes of different eyes come: the model that turns a distance into a false match rate."""

import math
from dataclasses import dataclass
from statistics import NormalDist

from iriskit.errors import IrisError

DEFAULT_FMR = 1e-6
# The rotation search is about this many independent tries at a match.
_TRIES = 12


@dataclass(frozen=True)
class ImpostorModel:
    """An impostor's distance is the least of several normal draws. `pairs` is how many it was fitted on."""

    centre: float
    spread: float
    pairs: int

    def __post_init__(self) -> None:
        if not (0 < self.centre < 1 and 0 < self.spread < 1):
            raise ValueError("impossible impostor model")

    def fmr(self, distance: float) -> float:
        """Return the chance that two different eyes are at least this close."""
        one_try = math.erfc((self.centre - distance) / self.spread / math.sqrt(2)) / 2
        return -math.expm1(_TRIES * math.log1p(-one_try)) if one_try < 1 else 1.0

    def threshold(self, fmr: float) -> float:
        """Return the largest distance that counts as a match at a false match rate."""
        return self.centre + self.spread * standard_distance(fmr)


def standard_distance(fmr: float) -> float:
    """Return the threshold for `fmr` under a model with centre 0 and spread 1."""
    check_rate(fmr)
    return NormalDist().inv_cdf(-math.expm1(math.log1p(-fmr) / _TRIES))


def check_rate(rate: float, name: str = "fmr") -> None:
    if not 1e-300 <= rate < 1:
        raise IrisError(f"{name} is {rate}; give a probability between 0 and 1, such as 1e-6")
