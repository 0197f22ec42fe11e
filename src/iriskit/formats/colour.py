"""Choosing the channel of a colour picture that shows the iris best."""

import numpy as np

from iriskit.support.arrays import Array

_SAMPLES_A_SIDE = 64
# Red is nearest to infrared, and sees through pigment best. Another must show twice as many levels to replace it.
_RED_LEAD = 1.0  # bits


def clearest_channel(rgb: Array) -> int:
    """Judge by the grey levels that each shows in the picture's darkest quarter, where the iris is.

    A channel that is empty, or burnt out there, shows few.
    """
    step = max(min(rgb.shape[:2]) // _SAMPLES_A_SIDE, 1), max(rgb.shape[1] // (2 * _SAMPLES_A_SIDE), 1)
    if rgb.dtype.kind not in "buif" or min(rgb.shape[:2]) < _SAMPLES_A_SIDE:
        return 0
    samples = np.nan_to_num(rgb[:: step[0], :: step[1]].reshape(-1, 3).astype(np.float64), posinf=0, neginf=0)
    totals = samples.sum(axis=1)
    dark = samples[totals <= np.percentile(totals, 25)]
    least, most = np.percentile(samples, (0.5, 99.5))  # of all channels together, so that a dim one stays dim
    levels = np.rint(255 * np.clip((dark - least) / (most - least or 1), 0, 1)).astype(np.intp)
    bits = np.array([_entropy(channel) for channel in levels.T])
    return int(np.argmax(np.add(bits, (_RED_LEAD, 0, 0))))


def _entropy(levels: Array) -> float:
    shares = np.unique_counts(levels).counts / len(levels)
    return float(-shares @ np.log2(shares))
