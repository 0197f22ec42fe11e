"""Changing batches of halved strips on the training device. What different eyes share must not make them alike."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from iriskit.synthesis import lenses
from iriskit.synthesis.paint import blur

CAPTURES_PER_EYE = 4


def warped(strips: Tensor) -> Tensor:
    """Mirror whole eyes into new identities, then misplace each capture's boundaries a little."""
    count, (angle, depth) = len(strips), _grid(strips)
    mirrored = torch.rand(count // CAPTURES_PER_EYE, 1, 1, device=strips.device) < 0.5

    def normal(deviation: float) -> Tensor:
        return torch.randn(count, 1, 1, device=strips.device) * deviation

    def wobble(deviation: float) -> Tensor:
        return (
            normal(deviation)
            + normal(deviation) * (angle + normal(9)).cos()
            + normal(deviation / 2) * (2 * angle + normal(9)).cos()
        )

    y = depth + wobble(0.008) * (1 - depth) + wobble(0.015) * depth + normal(0.1) * depth * (1 - depth)
    x = angle + normal(0.03) + wobble(0.006) * (1 - depth) + wobble(0.006) * depth
    x = torch.where(mirrored.repeat_interleave(CAPTURES_PER_EYE, 0), math.pi - x, x)
    grid = torch.stack([x / math.pi % 2 - 1, 2 * y - 1], dim=-1)
    return functional.grid_sample(strips, grid, padding_mode="border", align_corners=False)


def lens_prints(rng: np.random.Generator, count: int = 60) -> Tensor:
    """Return prints x (light stopped, light returned) x height x width."""
    planes = [blur(lenses.Lens.random(rng).planes, rng.uniform(0.7, 2))[..., :2] for _ in range(count)]
    return torch.from_numpy(np.stack(planes)).permute(0, 3, 1, 2)


def behind_one_lens(strips: Tensor, dilations: Tensor, lens: Tensor) -> Tensor:
    """Lay one print, at nearly one turn, over some of the strips."""
    count, (angle, radius) = len(strips), _polar(strips, dilations)
    angle = angle + 0.1 * torch.randn(count, 1, 1, device=strips.device)
    grid = torch.stack([radius * angle.cos(), radius * angle.sin()], dim=-1) / lenses.REACH
    ink = functional.grid_sample(lens.expand(count, -1, -1, -1), grid, align_corners=False)
    ink *= torch.rand(count, 1, 1, 1, device=strips.device) < 0.4
    pixels, usable = strips[:, :1], strips[:, 1:]
    grey = (pixels * usable).sum((2, 3), keepdim=True) / (usable.sum((2, 3), keepdim=True) + 1)
    return torch.cat([pixels * (1 - ink[:, :1]) + grey * ink[:, 1:], usable], dim=1)


def under_the_same_bands(strips: Tensor, dilations: Tensor, rng: np.random.Generator) -> Tensor:
    """Add bands too broad for the clean-up to tell from shading."""
    (angle, radius), period = _polar(strips, dilations), rng.uniform(0.2, 1.2)
    turn, phase = rng.uniform(0, 2 * math.pi, 2).tolist()
    wave = (2 * math.pi / period * radius * (angle + turn).cos() + phase).sin()
    wave *= period * rng.uniform(5, 20) * (torch.rand(len(strips), 1, 1, device=strips.device) < 0.6)
    return torch.cat([strips[:, :1] + wave[:, None], strips[:, 1:]], dim=1)


def degraded(strips: Tensor, rng: np.random.Generator) -> Tensor:
    pixels, usable = strips[:, :1], strips[:, 1:]
    count, _, rows, columns = pixels.shape

    def sometimes(rate: float, most: float) -> Tensor:
        chance, amount = torch.rand(2, count, 1, 1, 1, device=strips.device)
        return torch.where(chance < rate, amount * most, 0)

    def clouds(number: int, height: int, width: int) -> Tensor:
        coarse = torch.randn(number, 1, height, width, device=strips.device)
        return functional.interpolate(coarse, (rows, columns), mode="bilinear")

    # Clouds that are drawn once are shared by the batch: unmasked streaks and spots, fixed noise, an outline.
    streaks, spots = (clouds(1, 3, 170) - 1).relu() * clouds(1, 2, 8).relu(), (clouds(1, 10, 64) - 1.9).relu()
    pixels = pixels * (1 - sometimes(0.15, 1.2) * streaks).clamp(min=0.2) + sometimes(0.1, 200) * spots
    if rng.random() < 0.35:
        pixels = _blurred(pixels, sometimes(0.5, 5))
    pixels = 255 * (pixels.clamp(1, 255) / 255) ** (sometimes(1, 0.8) - 0.4).exp()
    noise = sometimes(0.2, 0.04) * clouds(count, rows, 320) + sometimes(0.3, 0.15) * clouds(count, 3, 12)
    if rng.random() < 0.15:
        noise += sometimes(0.7, 0.05) * clouds(1, rows, int(rng.integers(160, columns)))
    hidden = clouds(count, 2, 6) > 2.5 - sometimes(0.35, 2.9)
    hidden |= ((clouds(1, 3, 12) + 0.4 * clouds(1, 6, 100) > 0.6) | (usable[:1] < 0.5)) & (sometimes(0.2, 1) > 0)
    return torch.cat([(pixels * (1 + noise)).clamp(0, 255), usable * ~hidden], dim=1)


def _blurred(pixels: Tensor, deviation: Tensor) -> Tensor:
    """`deviation` is in columns, which are half as wide as rows are deep."""
    rows, columns = pixels.shape[2:]
    down, along = torch.fft.fftfreq(2 * rows, device=pixels.device), torch.fft.rfftfreq(columns, device=pixels.device)
    spectrum = torch.fft.rfft2(torch.cat([pixels, pixels.flip(2)], dim=2))
    response = (-2 * (math.pi * deviation) ** 2 * ((down[:, None] / 2) ** 2 + along**2)).exp()
    blurred: Tensor = torch.fft.irfft2(spectrum * response)
    return blurred[:, :, :rows]


def _grid(strips: Tensor) -> tuple[Tensor, Tensor]:
    """Return each column's angle and each row's depth, from 0 at the pupil to 1."""
    rows, columns = strips.shape[2:]
    angle = (torch.arange(columns, device=strips.device) + 0.5) * (2 * math.pi / columns)
    return angle, (torch.arange(rows, device=strips.device)[:, None] + 0.5) / rows


def _polar(strips: Tensor, dilations: Tensor) -> tuple[Tensor, Tensor]:
    """Return the angle, and the distance from the centre in iris radii."""
    angle, depth = _grid(strips)
    return angle, dilations[:, None, None] * (1 - depth) + depth
