"""DSSLIC's networks and losses: the first two layers together, and then the restoration of real HEVC output."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from iriskit.compression.dsslic import (
    LEVELS,
    MASK_CONTEXTS,
    MASK_STRIDE,
    SMALL_STRIDE,
    Preview,
    mask_contexts,
    surprises,
)
from iriskit.support.arrays import Array
from iriskit.training.codec.blocks import ResidualBlock, cosine_waves, plain, silent
from iriskit.training.layers import hardened
from iriskit.training.loop import Batch

_HALF = (LEVELS - 1) / 2
_BLOCK, _STEP = 16, 0.12  # HEVC's usual transform, and about its quantiser at 0.30 bits a pixel
# Bits a pixel that are paid for a unit of the preview's squared error. With none, the small image goes blank.
_PREVIEW_PRICE = 1.0


class CompNet(nn.Module):
    """Gives the small image, in levels."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            plain(5, width), nn.ReLU(), plain(width, width, 2), ResidualBlock(width), silent(plain(width, 1))
        )

    def forward(self, image: Tensor, mask: Tensor) -> Tensor:
        reduced = functional.pixel_unshuffle(functional.avg_pool2d(image, MASK_STRIDE // 2), 2)
        small = functional.avg_pool2d(image, SMALL_STRIDE) + self.layers(torch.cat([reduced, mask], dim=1)).float()
        return (small.clamp(-1, 1) + 1) * _HALF  # type: ignore[no-any-return]


class FineNet(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        blocks = [ResidualBlock(width) for _ in range(3)]
        self.layers = nn.Sequential(plain(2, width), nn.ReLU(), *blocks, silent(plain(width, 4)), nn.PixelShuffle(2))

    def forward(self, small: Tensor, mask: Tensor) -> Tensor:
        def enlarged(values: Tensor, factor: int) -> Tensor:
            return functional.interpolate(values, scale_factor=factor, mode="bilinear")

        coarse = enlarged(small / _HALF - 1, SMALL_STRIDE // MASK_STRIDE)
        finer = enlarged(coarse, 2) + self.layers(torch.cat([coarse, mask], dim=1)).float()
        return enlarged(enlarged(finer, 2), MASK_STRIDE // 4)  # in two steps, which leaves no creases to code


class Restoration(nn.Module):
    """Takes `Residual.to_restore`."""

    def __init__(self, width: int) -> None:
        super().__init__()
        blocks = [ResidualBlock(width) for _ in range(3)]
        self.layers = nn.Sequential(plain(10, width), nn.ReLU(), *blocks, silent(plain(width, 4)), nn.PixelShuffle(2))

    def forward(self, inputs: Tensor) -> Tensor:
        picture, estimate, coarseness = inputs[:, :1], inputs[:, 1:2], inputs[:, 2:]
        level, unit = functional.avg_pool2d(functional.pad(picture, [2] * 4, "replicate"), 5, 1), 2**coarseness / 24
        # In units of the quantiser, artefacts look alike at every rate.
        fine = functional.pixel_unshuffle(torch.cat([picture - level, (picture - estimate) / 4], dim=1) / unit, 2)
        broad = functional.avg_pool2d(torch.cat([picture, coarseness], dim=1), 2)
        return picture + self.layers(torch.cat([fine, broad], dim=1)).float() * unit / 2  # type: ignore[no-any-return]


class Dsslic(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.analysis, self.synthesis, self.restoration = CompNet(width), FineNet(width), Restoration(width)
        self.shapes = {
            "analysis": [(1, 64, 64), (1, 8, 8)],
            "synthesis": [(1, 4, 4), (1, 8, 8)],
            "restoration": [(3, 64, 64)],
        }
        self._counts = {"mask_odds": np.ones((MASK_CONTEXTS, 2), np.int64), "small_odds": np.ones(LEVELS, np.int64)}

    def forward(self, batch: Batch) -> Tensor:
        """Return the bits a pixel of the small image and of the residual, and the price of the preview's error."""
        image, mask = batch["image"], (functional.avg_pool2d(batch["beside"], MASK_STRIDE) > 0.5).float()
        small = self.analysis(image, mask)
        small = hardened(small, small.round())
        residual = image - self.synthesis(small, mask)
        small_bits = (1 + 3 * small.diff(dim=2).diff(dim=3).abs()).log2().sum()
        waves = cosine_waves(_BLOCK).to(image.device)
        blocks = residual.unfold(2, _BLOCK, _BLOCK).unfold(3, _BLOCK, _BLOCK)
        residual_bits = (1 + (2 * (waves @ blocks @ waves.T).float() / _STEP).square()).log2().sum() / 2
        return 10 * ((small_bits + residual_bits) / image.numel() + _PREVIEW_PRICE * residual.square().mean())  # type: ignore[no-any-return]

    def restoration_loss(self, batch: Batch) -> Tensor:
        """Return the squared error that is left, as a share of what each crop had. PSNR is a mean of logarithms."""
        image, inputs = batch["image"], batch["beside"]
        before, after = ((each - image).square().mean((1, 2, 3)) for each in (inputs[:, :1], self.restoration(inputs)))
        usual = (2 ** inputs[:, 2, 0, 0] / 30) ** 2
        return (after / usual).sum() / (before / usual).sum()

    def count_symbols(self, previews: Sequence[Preview]) -> None:
        for preview in previews:
            np.add.at(self._counts["mask_odds"], (mask_contexts(preview.mask), preview.mask), 1)
            np.add.at(self._counts["small_odds"], surprises(preview.small), 1)

    def tables(self) -> dict[str, Array]:
        return dict(self._counts)
