"""Layers that both codecs use."""

from torch import Tensor, nn

from iriskit.training.layers import conv


def enlarging(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.ConvTranspose2d(inputs, outputs, 4, 2, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU())


class _Added(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x.add(super().forward(x))  # type: ignore[no-untyped-call]


def residual_block(channels: int) -> nn.Module:
    """Two convolutions beside a plain skip. It starts as the identity, so that deep stacks train quickly."""
    block = _Added(conv(channels, channels), last := conv(channels, channels, relu=False))
    nn.init.zeros_(last[1].weight)  # type: ignore[arg-type]
    return block
