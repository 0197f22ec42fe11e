"""An iris code from a small convolutional network: sign bits, and a mask of those it trusts."""

import base64

import numpy as np

from iriskit.core.strip import Strip
from iriskit.support.arrays import Array, Mask
from iriskit.support.runtime import Network


class Learned:
    """`network` is ONNX in base64. It maps a strip's (pixels, usable) to (code, trust), both read by sign.

    The rows are `channels` runs over the same rings. `learned-1` does not say so, and keeps the older redundancy.
    """

    def __init__(self, network: str, rows: int, columns: int, channels: int = 0, device: str = "cpu") -> None:
        self.columns, self.row_weights, self.channels = columns, bytes([1]) * rows, channels
        self._network = Network(base64.b64decode(network), device)

    def __call__(self, strip: Strip) -> tuple[Mask, Mask]:
        code, trust = self._network(np.stack([strip.pixels, strip.usable])[None])[0]
        return code > 0, balanced_mask(code > 0, trust)


def balanced_mask(bits: Mask, trust: Array) -> Mask:
    """Trust as many ones as zeros in each row, dropping the least trusted of the surplus.

    Given a featureless input, such as a badly blurred iris, a network falls back on the same answer all
    along a row, and two such codes would agree. Balanced rows cannot.
    """
    by_value = np.stack([np.where(bits, trust, 0), np.where(bits, 0, trust)])
    keep = (by_value > 0).sum(axis=2).min(axis=0)
    first_dropped = np.sort(by_value)[:, np.arange(len(keep)), -1 - keep]
    return np.asarray((by_value > first_dropped.clip(0)[..., None]).any(axis=0))
