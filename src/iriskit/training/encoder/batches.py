"""Drawing batches of eyes, with their captures in the versions and pairs that the code finds hardest."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from iriskit.support.arrays import Array
from iriskit.training.encoder import augmentation
from iriskit.training.encoder.augmentation import CAPTURES_PER_EYE
from iriskit.training.encoder.strips import INTACT, POOR_CAMERAS, UNDER_CONDITION, Versions
from iriskit.training.loop import Batch

_MOST_WEIGHT = 20  # captures; an eye that has more is drawn no more often
_LENS_RATE, _BANDS_RATE = 0.1, 0.1  # of the batches


def batches(
    eyes: Sequence[Sequence[Versions]], cameras: Sequence[int], eye_count: int, device: torch.device
) -> Iterator[Batch]:
    """Yield `strips` of `eye_count` eyes at a time, with the `eye` and `capture` that each came from."""
    rng, sources = np.random.default_rng(0), np.array(cameras)
    sizes, prints = np.array([min(len(own), _MOST_WEIGHT) for own in eyes]), augmentation.lens_prints(rng).to(device)
    while True:
        # Impostors from one camera are the hard ones, so half of the batches favour one.
        odds = sizes * np.where(sources == rng.choice(sources, p=sizes / sizes.sum()), rng.choice([1, 100]), 1)
        chosen = rng.choice(len(eyes), min(eye_count, len(eyes)), replace=False, p=odds / odds.sum())
        poor_share = rng.choice([0.05, 0.25, 0.75])
        picks = [(e, c, _version(poor_share, rng)) for e in chosen for c in _captures(eyes[e], rng)]
        strips = torch.from_numpy(np.stack([eyes[e][c].strips[v] for e, c, v in picks])).to(device).float()
        dilations = torch.tensor([float(eyes[e][c].dilations[v]) for e, c, v in picks], device=device)
        strips, shared = augmentation.warped(strips), rng.random()
        if shared < _LENS_RATE:
            strips = augmentation.behind_one_lens(strips, dilations, prints[rng.integers(len(prints))])
        elif shared < _LENS_RATE + _BANDS_RATE:
            strips = augmentation.under_the_same_bands(strips, dilations, rng)
        eye, capture, _ = torch.tensor(picks, device=device).T
        yield {"strips": augmentation.degraded(strips, rng), "eye": eye, "capture": capture}


def _captures(own: Sequence[Versions], rng: np.random.Generator) -> Array:
    """Mostly begin with an eye's narrowest and widest pupil, since simulated dilation is no guide to the real one."""
    order = rng.permutation(len(own)).tolist()
    if len(own) > CAPTURES_PER_EYE and rng.random() < 0.75:
        dilations = np.array([capture.dilations[INTACT] for capture in own]) + rng.normal(0, 0.02, len(own))
        order = list(dict.fromkeys([int(dilations.argmin()), int(dilations.argmax()), *order]))
    return np.resize(order, CAPTURES_PER_EYE)


def _version(poor_share: float, rng: np.random.Generator) -> int:
    if rng.random() < poor_share:
        return int(rng.choice(POOR_CAMERAS))
    return UNDER_CONDITION if rng.random() < 0.25 else INTACT
