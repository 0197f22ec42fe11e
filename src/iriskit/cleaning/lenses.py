"""Keeping the print of a patterned contact lens out of the code: everyone who wears that lens has it."""

from dataclasses import replace

import numpy as np

from iriskit.core.strip import Strip
from iriskit.support.runtime import Network

# Log odds. Glints and lashes can look a little like a print, so a faint sign is masked but is no ground for refusal.
_SURE = 1.5
# In a small iris, sensor noise is as coarse as a print's dots, so more is asked of a sign: by radius in pixels.
_RADII, _FAINT = (55, 80), (1, -1.5)
_KEPT_IN_DOUBT = 0.25  # of the rows, next to the pupil


def faint_sign(iris_radius: float) -> float:
    """Return the log odds above which a print is masked."""
    return float(np.interp(iris_radius, _RADII, _FAINT))


def without_lens(strip: Strip, iris_radius: float, detector: Network) -> Strip:
    """Return the strip with any print masked, and its share noted.

    A print is a ring that reaches the limbus, so everything outward of its innermost sign goes, at every angle.
    Its ragged inner edge is the hardest part to see, so one more ring goes too.
    """
    odds = detector(np.stack([strip.pixels, strip.usable])[None])[0]
    strip = replace(strip, lens_odds=float(odds.max()))
    if odds.max() <= faint_sign(iris_radius):
        return strip
    printed = np.flatnonzero(odds > min(_FAINT))
    sure = bool(odds.max() >= _SURE)
    own_share = max((int(printed[0]) - 1) / len(odds), 0 if sure else _KEPT_IN_DOUBT)
    usable = strip.usable.copy()
    usable[round(own_share * len(usable)) :] = 0
    return replace(strip, usable=usable, under_lens=1 - own_share, sure_of_lens=sure)
