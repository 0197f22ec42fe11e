"""CPDIC's networks and loss. The autoencoder starts as a block transform, which saves most of a short training."""

import math
from itertools import product

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from iriskit.compression.cpdic import (
    CHANNELS,
    FIXED_POINT,
    LARGEST,
    LEAST_SPREAD,
    MOST_SPREAD,
    STRIDE,
    TAPS,
    odds_table,
)
from iriskit.evaluation.compression import SCALE_WEIGHTS
from iriskit.support.arrays import Array
from iriskit.training.codec.blocks import ResidualBlock, cosine_waves, plain, silent
from iriskit.training.layers import hardened
from iriskit.training.loop import Batch

_HIDDEN = 10  # of the context model, for each channel
_FIRST_STEPS = 16, 10  # to a unit of the mean, and of the other coefficients, as training begins
_MOST_GAIN = 2.4  # either way, in training


def _cosines() -> Tensor:
    """Return the lowest 8x8 cosines but the flat one, in kernels that overlap their neighbours by half."""
    waves = cosine_waves(STRIDE)
    order = sorted(product(range(STRIDE), repeat=2), key=lambda wave: math.hypot(wave[0], 1.3 * wave[1]))[1:CHANNELS]
    return functional.pad(torch.stack([waves[v, :, None] * waves[u] for v, u in order])[:, None], [STRIDE // 2] * 4)


def _smoothly_enlarged(means: Tensor) -> Tensor:
    """Return a smooth picture whose blocks have about these means."""
    blur, sharp = torch.tensor([0.125, 0.75, 0.125], device=means.device), means
    for _ in range(4):
        blurred = functional.conv2d(functional.pad(sharp, [1] * 4, "replicate"), (blur[:, None] * blur)[None, None])
        sharp = sharp + means - blurred
    return functional.interpolate(sharp, scale_factor=STRIDE, mode="bilinear")


class _Refinement(nn.Module):
    """Scales and shifts each coefficient by what surrounds it. It may give `further` maps too."""

    def __init__(self, width: int, further: int = 0) -> None:
        super().__init__()
        blocks = [ResidualBlock(width) for _ in range(max(width // 24, 1))]
        self.layers = nn.Sequential(
            plain(2 * CHANNELS, width), nn.ReLU(), *blocks, silent(nn.Conv2d(width, 2 * CHANNELS + further, 1))
        )

    def forward(self, means: Tensor, details: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        output = self.layers(torch.cat([means, 2 * details, means.abs(), (1 + 8 * details.abs()).log()], dim=1)).float()
        scales, shifts = output[:, 1:CHANNELS].clamp(-3, 3).exp(), output[:, CHANNELS : 2 * CHANNELS] / 8
        return means + shifts[:, :1] / STRIDE, details * scales + shifts[:, 1:], output[:, 2 * CHANNELS :]


class _Analysis(nn.Module):
    """Gives the latents, in steps of the quantiser. An importance map says how many channels each place keeps."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.kernels, self.refine = nn.Parameter(8 * _cosines()), _Refinement(width, further=1)

    def forward(self, image: Tensor) -> Tensor:
        means = functional.avg_pool2d(image, STRIDE)
        details = functional.conv2d(image - _smoothly_enlarged(means), self.kernels / 8, None, STRIDE, STRIDE // 2)
        means, details, importance = self.refine(means, details)
        kept = CHANNELS * (importance + 3).sigmoid() - torch.arange(CHANNELS - 1, device=image.device)[:, None, None]
        return torch.cat([means * (STRIDE * _FIRST_STEPS[0]), details * kept.clamp(0, 1) * _FIRST_STEPS[1]], dim=1)


class _Synthesis(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.kernels, self.refine = nn.Parameter(8 * _cosines()), _Refinement(width)

    def forward(self, latents: Tensor) -> Tensor:
        means, details, _ = self.refine(latents[:, :1] / (STRIDE * _FIRST_STEPS[0]), latents[:, 1:] / _FIRST_STEPS[1])
        return _smoothly_enlarged(means) + functional.conv_transpose2d(
            details, self.kernels / 8, None, STRIDE, STRIDE // 2
        )


class _Context(nn.Module):
    """Gives each symbol's mean and the log of its spread, from `TAPS`. Each channel has its own two layers."""

    places: Tensor
    seen: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Parameter(torch.randn(CHANNELS, len(TAPS), 2, 2 + _HIDDEN) * 0.1)
        self.bias = nn.Parameter(torch.zeros(CHANNELS, 2 + _HIDDEN))
        self.second = nn.Parameter(torch.zeros(CHANNELS, _HIDDEN, 2))
        with torch.no_grad():
            self.first[..., :2], self.first[1:, :, 1, 1], self.bias[1:, 1], self.bias[0, 1] = 0, 0.3, -2.5, 2
            self.first[1:10, :, 1, 1] = torch.tensor([0.7 * (tap[0] == 0) for tap in TAPS])
            for tap, weight in (((0, 0, -1), 0.8), ((0, -1, 0), 0.7), ((0, -1, -1), -0.5)):
                self.first[0, TAPS.index(tap), 0, 0] = weight
        back, row, column = torch.tensor(TAPS).T
        source = torch.arange(CHANNELS)[:, None] + back
        self.register_buffer("seen", source >= 0)
        self.register_buffer("places", (source % CHANNELS * 3 + row + 1) * 3 + column + 1)

    def weights(self) -> Tensor:
        # The first channel's symbols are large, and only the line to their own mean should take them at full size.
        small = torch.where(self.places < 9, 0.02, 1.0)[..., None].repeat(1, 1, 2 + _HIDDEN)
        small[0, :, 0] = 1
        return self.first * torch.stack([small, torch.ones_like(small)], dim=2) * self.seen[..., None, None]

    def forward(self, symbols: Tensor) -> Tensor:
        weights = self.weights().permute(0, 3, 2, 1)
        kernels = weights.new_zeros(*weights.shape[:3], 9 * CHANNELS)
        kernels = kernels.scatter_add(3, self.places[:, None, None].expand_as(weights), weights)
        inputs = _inputs(symbols).movedim(-1, 1).flatten(1, 2)
        hidden = functional.conv2d(inputs, kernels.reshape(-1, 2 * CHANNELS, 3, 3), self.bias.flatten(), padding=1)
        hidden = hidden.unflatten(1, (CHANNELS, -1))
        return hidden[:, :, :2] + torch.einsum("nchyx,cho->ncoyx", hidden[:, :, 2:].relu(), self.second)  # type: ignore[no-any-return]


def _inputs(symbols: Tensor) -> Tensor:
    return torch.stack([symbols, (1 + symbols.abs()).log()], dim=-1)


class Cpdic(nn.Module):
    log_price: Tensor  # of a bit a pixel. It follows the rate, to keep that near `bpp`.

    def __init__(self, width: int, bpp: float) -> None:
        super().__init__()
        self.analysis, self.synthesis, self.context, self.bpp = _Analysis(width), _Synthesis(width), _Context(), bpp
        self.register_buffer("log_price", torch.tensor(math.log(0.007 / bpp**2)))
        self.shapes = {"analysis": [(1, 64, 64)], "synthesis": [(CHANNELS, 8, 8)]}

    def forward(self, batch: Batch) -> Tensor:
        image = batch["image"]
        with torch.autocast(image.device.type, enabled=False):
            gain = _MOST_GAIN ** (2 * torch.rand(len(image), 1, 1, 1, device=image.device) - 1)
            latents = self.analysis(image) * gain
            symbols = hardened(latents, latents.round())
            mean, log_spread = self.context(symbols).unbind(2)
            spread = 2 ** hardened(log_spread, log_spread.clamp(LEAST_SPREAD, MOST_SPREAD))
            # Rounding has no gradient, so noise stands in for it on the way to the encoder.
            rate = _bits(symbols.detach() - mean, spread).sum() / image.numel()
            steering = _bits(latents + torch.rand_like(latents) - 0.5 - mean.detach(), spread.detach().clamp(0.1))
            decoded = self.synthesis(symbols / gain)
            # MS-SSIM hardly sees a shift in brightness.
            distortion = 1 - _ms_ssim(decoded, image) + 2 * (decoded - image).square().mean((1, 2, 3))
        self.log_price += 0.005 * (rate.detach() / self.bpp - 1)
        weighted = (distortion * gain.flatten() ** 2).mean() / self.log_price.exp()
        return weighted + hardened(steering.sum() / image.numel() + rate, rate)  # type: ignore[no-any-return]

    def tables(self) -> dict[str, Array]:
        """Return the context model in whole numbers."""
        context, symbols = self.context, torch.arange(-LARGEST, LARGEST + 1).float()
        parts = {
            "inputs": _inputs(symbols),
            "first": context.weights().flatten(1, 2),
            "bias": context.bias,
            "second": context.second,
        }
        fixed = {name: np.asarray((part.detach().cpu() * FIXED_POINT).round().int()) for name, part in parts.items()}
        return {"bpp": np.array(self.bpp), "odds": odds_table(), **fixed}


def _bits(error: Tensor, spread: Tensor) -> Tensor:
    near, far = ((side - error.abs()) / spread for side in (0.5, -0.5))
    return -(functional.logsigmoid(near) + functional.logsigmoid(-far) + (-(far - near).expm1()).log()) / math.log(2)


def _ms_ssim(a: Tensor, b: Tensor) -> Tensor:
    """Return each pair's similarity. Blurring by two products of matrices is many times quicker than by convolution."""
    terms = []
    for weight in SCALE_WEIGHTS:
        places = torch.arange(a.shape[-1], device=a.device)
        apart = places[5:-5, None] - places
        blur = functional.normalize((-apart.square() / 4.5).exp() * (apart.abs() <= 5), p=1)
        x, y, squares, products = blur @ torch.stack([a, b, a * a + b * b, a * b]) @ blur.T
        similarity = (2 * (products - x * y) + 0.06**2) / (squares - x * x - y * y + 0.06**2)
        terms.append(similarity.mean((1, 2, 3)).clamp(1e-3) ** weight)
        a, b = functional.avg_pool2d(a, 2), functional.avg_pool2d(b, 2)
    return torch.stack(terms).prod(0)
