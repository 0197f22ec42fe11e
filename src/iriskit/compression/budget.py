"""What every codec does with a byte budget."""

import math
from collections.abc import Callable, Sequence


def best_that_fits(
    make: Callable[[int], bytes],
    settings: Sequence[int],
    max_bytes: int,
    settings_a_halving: float | None = None,
    near_enough: float = 0,
) -> bytes:
    """Search `settings`, which run from the largest file to the smallest.

    Told about how many settings halve a file, it aims, which takes fewer tries than bisecting. It stops at a file that
    leaves only the share `near_enough` of the budget.
    """
    too_large, fits, best = -1, len(settings) - 1, None
    place = fits // 2
    while fits - too_large > 1:
        if len(data := make(settings[place])) > max_bytes:
            too_large = place
        elif len(data) >= (1 - near_enough) * max_bytes and near_enough:
            return data
        else:
            fits, best = place, data
        if settings_a_halving:
            aim = place + round(settings_a_halving * math.log2(len(data) / max(max_bytes * (1 - near_enough / 2), 1)))
            place = aim if too_large < aim < fits else _nearest_open(aim, too_large, fits, place)
        else:
            place = (too_large + 1 + fits) // 2
    return best or make(settings[fits])


def _nearest_open(aim: int, too_large: int, fits: int, tried: int) -> int:
    """An aim that lands on a try is nearly right. One that overshoots another shows that aiming is failing."""
    return min(max(aim, too_large + 1), fits - 1) if aim == tried else (too_large + 1 + fits) // 2
