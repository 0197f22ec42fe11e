"""How close the codes of different eyes come: the model that turns a distance into a false match rate."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from statistics import NormalDist

from iriskit.support.errors import IrisError, ModelError

DEFAULT_FMR = 1e-6
DEFAULT_FPIR = 1e-3  # that a stranger matches anyone in a gallery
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

    @property
    def calibrated(self) -> bool:
        return self.pairs > 0

    def require_calibrated(self) -> None:
        if not self.calibrated:
            raise ModelError(
                "the encoder is not calibrated, so its distances have no false match rate; "
                "run 'iriskit calibrate' and use its file, or take plain distances from iriskit.distances"
            )

    def fmr(self, distance: float) -> float:
        """Return the chance that two different eyes are at least this close."""
        self.require_calibrated()
        one_try = math.erfc((self.centre - distance) / self.spread / math.sqrt(2)) / 2
        return over_tries(one_try, _TRIES)

    def threshold(self, fmr: float) -> float:
        """Return the largest distance that counts as a match at a false match rate."""
        self.require_calibrated()
        return self.centre + self.spread * standard_distance(fmr)


def strictest(models: Collection[ImpostorModel]) -> ImpostorModel:
    """Return a model that is as strict as each of these at every rate: one of them, unless they cross."""
    centre, spread = min(model.centre for model in models), max(model.spread for model in models)
    dominant = [model for model in models if (model.centre, model.spread) == (centre, spread)]
    return ImpostorModel(centre, spread, min(model.pairs for model in dominant or models))


def standard_distance(fmr: float) -> float:
    """Return the threshold for `fmr` under a model with centre 0 and spread 1."""
    check_rate(fmr)
    return NormalDist().inv_cdf(per_try(fmr, _TRIES))


def per_try(chance: float, tries: int) -> float:
    """Return the chance for one try that adds up to `chance` over several."""
    return -math.expm1(math.log1p(-chance) / max(tries, 1))


def over_tries(chance: float, tries: int) -> float:
    """Return the chance that at least one of several independent tries succeeds."""
    return -math.expm1(tries * math.log1p(-chance)) if chance < 1 else 1.0


def check_rate(rate: float, name: str = "fmr") -> None:
    if not 1e-300 <= rate < 1:
        raise IrisError(f"{name} is {rate}; give a probability between 0 and 1, such as 1e-6")
