"""Batches of augmented strips, made on the training device."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from iriskit.support.arrays import Pixels
from iriskit.training.loop import Batch

CAPTURES_PER_EYE = 4


def batches(
    strips: Pixels, eyes: Sequence[int], cameras: Sequence[int], eye_count: int, device: torch.device
) -> Iterator[Batch]:
    """Yield `strips` of `eye_count` eyes at a time, with the `eye` and `capture` that each came from."""
    rng, bank = np.random.default_rng(0), torch.from_numpy(strips).to(device)
    members = [np.flatnonzero(np.asarray(eyes) == eye) for eye in np.unique(eyes)]
    members = [captures for captures in members if len(captures) > 1]
    sizes = np.array([len(captures) for captures in members])
    sources = np.array([cameras[captures[0]] for captures in members])
    while True:
        # Impostors from one camera are the hard ones, so half of the batches favour one.
        odds = sizes * np.where(sources == rng.choice(np.unique(sources)), rng.choice([1, 100]), 1)
        chosen = rng.choice(len(members), min(eye_count, len(members)), replace=False, p=odds / odds.sum())
        captures = np.concatenate([np.resize(rng.permutation(members[eye]), CAPTURES_PER_EYE) for eye in chosen])
        versions = rng.integers(1, strips.shape[1], len(captures)) * (rng.random(len(captures)) < 0.35)
        eye, capture, version = torch.from_numpy(np.stack([chosen.repeat(CAPTURES_PER_EYE), captures, versions])).to(
            device
        )
        yield {"strips": _degraded(_warped(bank[capture, version].float())), "eye": eye, "capture": capture}


def _warped(strips: Tensor) -> Tensor:
    """Mirror whole eyes into new identities, then misplace each capture's boundaries a little."""
    count, _, rows, columns = strips.shape
    angle = (torch.arange(columns, device=strips.device) + 0.5) * (2 * math.pi / columns)
    depth = (torch.arange(rows, device=strips.device)[:, None] + 0.5) / rows

    mirrored = torch.rand(count // CAPTURES_PER_EYE, 1, 1, device=strips.device) < 0.5

    def normal(deviation: float) -> Tensor:
        return torch.randn(count, 1, 1, device=strips.device) * deviation

    def wobble(deviation: float) -> Tensor:
        return (
            normal(deviation)
            + normal(deviation) * (angle + normal(9)).cos()
            + normal(deviation / 2) * (2 * angle + normal(9)).cos()
        )

    y = depth + wobble(0.01) * (1 - depth) + wobble(0.019) * depth + normal(0.1) * depth * (1 - depth)
    x = angle + normal(0.03) + wobble(0.0075) * (1 - depth) + wobble(0.0075) * depth
    x = torch.where(mirrored.repeat_interleave(CAPTURES_PER_EYE, 0), math.pi - x, x)
    grid = torch.stack([x / math.pi % 2 - 1, 2 * y - 1], dim=-1)
    return functional.grid_sample(strips, grid, padding_mode="border", align_corners=False)


def _degraded(strips: Tensor) -> Tensor:
    pixels, usable = strips[:, :1], strips[:, 1:]
    count, _, rows, columns = pixels.shape

    def sometimes(rate: float, most: float) -> Tensor:
        chance, amount = torch.rand(2, count, 1, 1, 1, device=strips.device)
        return torch.where(chance < rate, amount * most, 0)

    def clouds(number: int, height: int, width: int) -> Tensor:
        coarse = torch.randn(number, 1, height, width, device=strips.device)
        return functional.interpolate(coarse, (rows, columns), mode="bilinear")

    # The same unmasked streaks and spots on different eyes must not make them alike.
    streaks, spots = (clouds(1, 3, 170) - 1).relu() * clouds(1, 2, 8).relu(), (clouds(1, 10, 64) - 1.9).relu()
    pixels = pixels * (1 - sometimes(0.15, 1.2) * streaks).clamp(min=0.2) + sometimes(0.1, 200) * spots

    blur = sometimes(0.3, 3.75) ** 2
    frequency = (
        torch.fft.fftfreq(2 * rows, device=strips.device)[:, None] ** 2
        + torch.fft.rfftfreq(columns, device=strips.device) ** 2
    )
    spectrum = torch.fft.rfft2(torch.cat([pixels, pixels.flip(2)], dim=2))
    pixels = torch.fft.irfft2(spectrum * (-2 * math.pi**2 * blur * frequency).exp())[:, :, :rows]

    pixels = 255 * (pixels.clamp(1, 255) / 255) ** (sometimes(1, 0.8) - 0.4).exp()
    noise = sometimes(0.3, 0.04) * torch.randn_like(pixels) + sometimes(0.3, 0.04) * clouds(count, 40, 320)
    pixels = pixels * (1 + noise + sometimes(0.3, 0.15) * clouds(count, 3, 12))
    hidden = clouds(count, 2, 6) > 2.5 - sometimes(0.4, 2.9)
    # Nor must the same outline of what is hidden.
    hidden |= ((clouds(1, 3, 12) + 0.4 * clouds(1, 6, 100) > 0.6) | (usable[:1] < 0.5)) & (sometimes(0.3, 1) > 0)
    return torch.cat([pixels.clamp(0, 255), usable * ~hidden], dim=1)
