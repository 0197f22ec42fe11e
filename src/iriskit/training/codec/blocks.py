"""Layers that both codecs use. None has batch statistics: the batches are tiny, and the exact levels matter."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional


def cosine_waves(length: int) -> Tensor:
    """Return the orthonormal DCT's basis, a wave to a row."""
    steps = torch.arange(length)
    return functional.normalize(torch.cos(math.pi * steps[:, None] * (steps + 0.5) / length))


def plain(inputs: int, outputs: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, stride, 1)


def silent(layer: nn.Conv2d) -> nn.Conv2d:
    """Make a layer start by giving zeros. A network that adds it to a plain method starts as good as that."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class ResidualBlock(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(plain(channels, channels), nn.ReLU(), plain(channels, channels))

    def forward(self, x: Tensor) -> Tensor:
        return x.add(self.branch(x))
