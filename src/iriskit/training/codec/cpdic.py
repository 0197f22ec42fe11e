"""CPDIC's networks and loss. The paper's `width` is 128, with 15 residual blocks a side."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torchmetrics.functional.image import multiscale_structural_similarity_index_measure

from iriskit.compression.cpdic import CHANNELS, FIXED_POINT, LAYERS, TAPS, odds_table
from iriskit.support.arrays import Array
from iriskit.training.codec.blocks import enlarging, residual_block
from iriskit.training.layers import conv, hardened
from iriskit.training.loop import Batch

_CENTRES, _CONTEXT_WIDTH = 6, 16
_RATE_WEIGHT = 0.5
_WARM_UP = 300  # steps before the rate counts fully, or the latents fall silent before they say anything


class _Analysis(nn.Module):
    """Gives the importance map, in channels to keep, and then the latents."""

    def __init__(self, width: int) -> None:
        super().__init__()
        blocks = [residual_block(width) for _ in range(width // 8 - 1)]
        self.layers = nn.Sequential(
            conv(1, width // 2, 5, 2), conv(width // 2, width, 5, 2), *blocks, nn.Conv2d(width, CHANNELS + 1, 5, 2, 2)
        )

    def forward(self, image: Tensor) -> Tensor:
        output = self.layers(image).float()
        return torch.cat([CHANNELS * (output[:, :1] / 4).sigmoid(), output[:, 1:]], dim=1)


class _Causal(nn.Conv3d):
    """Sees the first `taps` of `TAPS`."""

    mask: Tensor

    def __init__(self, inputs: int, outputs: int, taps: int) -> None:
        super().__init__(inputs, outputs, (2, 3, 3))
        self.register_buffer("mask", (torch.arange(18) < taps).reshape(2, 3, 3))

    def forward(self, x: Tensor) -> Tensor:
        return functional.conv3d(functional.pad(x, (1, 1, 1, 1, 1, 0)), self.weight * self.mask, self.bias)


class Cpdic(nn.Module):
    def __init__(self, width: int, bpp: float) -> None:
        super().__init__()
        blocks = [residual_block(width) for _ in range(width // 8 - 1)]
        self.analysis, self.bpp, self.steps = _Analysis(width), bpp, 0
        self.synthesis = nn.Sequential(
            enlarging(CHANNELS, width),
            *blocks,
            enlarging(width, width // 2),
            nn.ConvTranspose2d(width // 2, 1, 4, 2, 1),
        )
        self.centres = nn.Parameter(torch.linspace(-1.6, 2.4, _CENTRES))
        widths = 1, *[_CONTEXT_WIDTH] * (LAYERS - 1), _CENTRES
        # The first layer must not see the symbol that it is to predict.
        self.context = nn.Sequential(*(_Causal(widths[n], widths[n + 1], len(TAPS) - (n == 0)) for n in range(LAYERS)))
        self.shapes = [(1, 64, 64)], [(CHANNELS, 8, 8)]

    def forward(self, batch: Batch) -> Tensor:
        self.steps += 1
        image, output = batch["image"], self.analysis(batch["image"])
        kept = (output[:, :1] - torch.arange(CHANNELS, device=image.device)[:, None, None]).clamp(0, 1)
        gaps = ((output[:, 1:] * kept)[..., None] - self.centres).square()
        symbols = gaps.argmin(dim=-1)
        hard = functional.one_hot(symbols, _CENTRES).float().mul(self.centres).sum(-1)
        latents = hardened(((-2 * gaps).softmax(dim=-1) * self.centres).sum(-1), hard)
        bits = functional.cross_entropy(self.log_odds(hard.detach()).float(), symbols, reduction="none") / math.log(2)
        # The context model learns from every symbol; the rate steers the encoder through the importance map.
        rate, steering = bits.sum() / image.numel(), (bits.detach() * kept).sum() / image.numel()
        hinge = (hardened(steering, rate.detach()) - self.bpp).relu() * min(self.steps / _WARM_UP, 1)
        decoded = self.synthesis(latents).float()
        with torch.autocast(image.device.type, enabled=False):
            similarity = multiscale_structural_similarity_index_measure(
                (decoded + 1) / 2, (image + 1) / 2, data_range=1.0, normalize="simple"
            )
        # MS-SSIM hardly sees a shift in brightness.
        return torch.mean(1 - similarity + 0.3 * functional.l1_loss(decoded, image) + _RATE_WEIGHT * hinge + 0.1 * rate)

    def log_odds(self, latents: Tensor) -> Tensor:
        x = latents[:, None]
        for number, layer in enumerate(self.context):
            x = layer(x.relu() if number else x)
        return x

    def tables(self) -> dict[str, Array]:
        """Return the centres, and the context model in whole numbers."""

        def fixed(values: Tensor, scale: int = FIXED_POINT) -> Array:
            return np.asarray((values.detach().cpu() * scale).round().int())

        tables = {"bpp": np.array(self.bpp), "centres": self.centres.detach().cpu().numpy(), "odds": odds_table()}
        for number, layer in enumerate(self.context):
            assert isinstance(layer, _Causal) and layer.bias is not None
            by_tap = (layer.weight * layer.mask).flatten(2)[..., : len(TAPS)].permute(2, 1, 0)
            tables |= {
                f"weight{number}": fixed(by_tap.flatten(0, 1)),
                f"bias{number}": fixed(layer.bias, FIXED_POINT**2),
            }
        return tables | {"fixed_centres": fixed(self.centres)}
