"""What every codec does with a byte budget."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache


def best_that_fits(make: Callable[[int], bytes], settings: Sequence[int], max_bytes: int) -> bytes:
    """Search `settings`, which run from the largest file to the smallest."""
    made = cache(make)
    return made(settings[bisect_left(settings, True, hi=len(settings) - 1, key=lambda s: len(made(s)) <= max_bytes)])
