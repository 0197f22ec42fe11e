"""The network behind the learned code."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from iriskit.training.layers import Residual, conv

_WRAP = 32  # strip columns copied round each end, about as far as the network sees
_BANDS, _BITS, _COLUMN_STEP = 8, 6, 4


class CodeNetwork(nn.Module):
    """Maps N x (pixels, usable) x 64 x 512 to N x (code, trust) x `rows` x `columns`."""

    rows, columns = _BANDS * _BITS, 512 // _COLUMN_STEP

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            _oblong(3, 16, (3, 6), (1, 2), (1, 2)),
            conv(16, 32, 4, stride=2),
            Residual(conv(32, 32, relu=False)),
            _oblong(32, 64, (4, 3), (2, 1), (1, 1)),
            Residual(conv(64, 64, relu=False)),
            Residual(conv(64, 64, relu=False)),
        )
        # With no learned shift, each bit stays as often 0 as 1.
        self.code_head = nn.Sequential(nn.Conv2d(64, _BITS, 1, bias=False), nn.BatchNorm2d(_BITS, affine=False))
        self.trust_head = nn.Conv2d(64, _BITS, 1)

    def forward(self, strips: Tensor) -> Tensor:
        return self.code_from(*self.features(strips))

    def features(self, strips: Tensor) -> tuple[Tensor, Tensor]:
        """Return the deep features on the code's grid, and how much of each cell is usable."""
        strips = functional.avg_pool2d(strips, (2, 1))  # the pattern is finer in angle than in radius
        usable = functional.avg_pool2d(strips[:, 1:], (strips.shape[2] // _BANDS, _COLUMN_STEP))
        wrapped, margin = torch.cat([strips[..., -_WRAP:], strips, strips[..., :_WRAP]], dim=-1), _WRAP // _COLUMN_STEP
        return self.body(_levelled(wrapped))[..., margin:-margin], usable

    def code_from(self, features: Tensor, usable: Tensor) -> Tensor:
        code = self.code_head(features).float()
        # A response near zero flips easily, so its size counts towards the trust in it.
        trust = self.trust_head(features).float() + 2 * code.abs() - 0.5
        return torch.stack([code, torch.where(usable > 0.4, trust, -10.0)], dim=1).flatten(2, 3)


def _oblong(
    inputs: int, outputs: int, size: tuple[int, int], stride: tuple[int, int], padding: tuple[int, int]
) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()
    )


def _levelled(strips: Tensor) -> Tensor:
    """Return the texture at even contrast, the mask, and how strong the contrast was."""
    pixels, usable = strips[:, :1], strips[:, 1:]

    def blur(values: Tensor) -> Tensor:
        coarse = functional.avg_pool2d(functional.avg_pool2d(values, (2, 8)), (3, 3), 1, 1)
        return functional.interpolate(coarse, size=values.shape[2:], mode="bilinear")

    cover, levels = blur(usable) + 1e-4, (pixels + 4).log()
    contrast = (levels - blur(levels * usable) / cover) * usable
    strength = blur(contrast.abs()) / cover + 3e-3
    return torch.cat([(contrast / (3 * strength)).tanh() * 3, usable, (strength.log() + 3.5) * usable / 2], dim=1)
