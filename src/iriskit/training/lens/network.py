"""The network that finds a lens's print on a strip."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from iriskit.training.encoder.network import halved
from iriskit.training.layers import Residual, conv, oblong

CELLS = (8, 32)  # rings, sectors
_CELL = (4, 16)


class LensNetwork(nn.Module):
    """Maps N x (pixels, usable) x 64 x 512 to the log odds that each of 8 rings lies under a print."""

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            oblong(2, 16, (4, 6), (2, 4), (1, 1)),
            conv(16, 24, stride=2),
            Residual(conv(24, 24, relu=False)),
            oblong(24, 32, (3, 3), (1, 2), (1, 1)),
            Residual(conv(32, 32, relu=False)),
        )
        self.head = nn.Sequential(nn.Linear(CELLS[0] * 32, 32), nn.ReLU(), nn.Linear(32, CELLS[0]))
        self.cell = nn.Conv2d(32, 1, 1)  # only for training: each cell must tell a print by itself

    def forward(self, strips: Tensor) -> Tensor:
        return self.rings(*self.features(strips))

    def features(self, strips: Tensor) -> tuple[Tensor, Tensor]:
        """Return the features of each cell, and how much of it is usable."""
        strips = halved(strips)
        usable = strips[:, 1:]
        levels, cover = (strips[:, :1] + 8).log() * usable, functional.avg_pool2d(usable, _CELL)
        background, weight = (
            functional.interpolate(values, size=levels.shape[2:], mode="bilinear")
            for values in (functional.avg_pool2d(levels, _CELL), cover)
        )
        contrast = levels - background / (weight + 1e-4) * usable
        strength = contrast.abs().mean((2, 3), keepdim=True) / (usable.mean((2, 3), keepdim=True) + 1e-4)
        return self.body(torch.cat([(contrast / (4 * strength + 0.02)).tanh() * 4, usable], dim=1)), cover

    def rings(self, features: Tensor, cover: Tensor) -> Tensor:
        odds: Tensor = self.head(((features * cover).sum(3) / (cover.sum(3) + 2)).flatten(1))
        return odds
