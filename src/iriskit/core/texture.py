"""Whether a strip shows enough of an iris pattern to use."""

import math

import numpy as np

from iriskit.core.strip import Strip, local_mean
from iriskit.support.errors import NoIrisError, PatternedLensError

_MIN_USABLE = 0.1
# A print's inner edge is uncertain, so what is left inside a wider one cannot be trusted to be the eye's own.
_MOST_UNDER_LENS = 0.4
REMOVE_LENS = "remove the patterned lens"
_MIN_TEXTURE = 0.0025  # relative contrast
_MIN_COHERENCE = 0.045
# In a picture without noise, only blur makes a real pattern this faint, and blur makes it coherent too. JPEG ringing
# on a drawn disc is not. `_QUIET` is the most that such a picture varies in all.
_FAINT, _QUIET, _BLURRED_COHERENCE = 0.008, 0.009, 0.6


def texture(strip: Strip) -> tuple[float, float]:
    """Return the relative contrast of the iris pattern, and its share of all variation along the angle.

    A pattern carries on from one radius to the next. Sensor noise does not, and plain rings do not vary.
    """
    rings = np.s_[8 : 56 : min(max(math.ceil(1.5 * len(strip.pixels) / strip.width), 2), 8)]  # over a pixel apart
    middle = Strip(strip.pixels[rings], strip.usable[rings], strip.width)
    contrast = local_mean(middle.contrast((1, 31)).clip(-0.15, 0.15), (1, 3))
    shared = float(np.vdot(contrast[1:], contrast[:-1]))
    area = float(np.vdot(middle.usable[1:], middle.usable[:-1]))
    return (max(shared, 0) / (area + 1)) ** 0.5, shared / (float(np.vdot(contrast, contrast)) + 1e-9)


def require_texture(strip: Strip) -> None:
    """Refuse a strip with nothing of its own to encode."""
    if strip.sure_of_lens and strip.under_lens > _MOST_UNDER_LENS:
        raise PatternedLensError(f"too little of the eye's own pattern shows: {REMOVE_LENS}")
    if (visible := strip.usable.mean()) < _MIN_USABLE:
        raise NoIrisError(f"too little iris texture: only {visible:.0%} of the iris is visible and not overexposed")
    contrast, coherence = texture(strip)
    faint = contrast < min(_FAINT, _QUIET * math.sqrt(max(coherence, 0)))
    if contrast < _MIN_TEXTURE or coherence < (_BLURRED_COHERENCE if faint else _MIN_COHERENCE):
        raise NoIrisError("too little iris texture: the iris shows no pattern; check focus and exposure")
