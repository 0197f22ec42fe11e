"""Keeping the print of a patterned contact lens out of the code: everyone who wears that lens has it."""

from dataclasses import replace

import numpy as np

from iriskit.core.strip import Strip
from iriskit.support.runtime import Network


def without_lens(strip: Strip, detector: Network) -> Strip:
    """Return the strip with any print masked, and its share noted.

    A print is a ring that reaches the limbus, so everything outward of its innermost sign goes, at every angle.
    Its ragged inner edge is the hardest part to see, so one more ring goes too.
    """
    odds = detector(np.stack([strip.pixels, strip.usable])[None])[0]
    if not (printed := np.flatnonzero(odds > 0)).size:
        return strip
    own_share = max(int(printed[0]) - 1, 0) / len(odds)
    usable = strip.usable.copy()
    usable[round(own_share * len(usable)) :] = 0
    return replace(strip, usable=usable, under_lens=1 - own_share)
