"""The network behind the learned code."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from iriskit.training.layers import Residual, conv, oblong

# The pattern is finer in angle than in radius, so the networks halve a strip's rows, and train on strips so halved.
HALVED_STRIP = (32, 512)
FEATURES = 80
_FINE_FEATURES, _FINE_CHANNELS, _BROAD_CHANNELS = 64, 7, 2
_WRAP = 24  # strip columns copied round each end, about as far as the network sees
_BANDS, _COLUMN_STEP = 8, 4


class CodeNetwork(nn.Module):
    """Maps N x (pixels, usable) x 64 x 512 to N x (code, trust) x `rows` x `columns`.

    The `body` reads fine texture. `broad` reads the coarse shapes that survive in a small or soft picture.
    """

    channels = _FINE_CHANNELS + _BROAD_CHANNELS
    rows, columns = _BANDS * channels, HALVED_STRIP[1] // _COLUMN_STEP

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            oblong(3, 16, (3, 6), (1, 2), (1, 2)),
            conv(16, 32, 4, stride=2),
            Residual(conv(32, 32, relu=False)),
            oblong(32, _FINE_FEATURES, (4, 3), (2, 1), (1, 1)),
            Residual(conv(_FINE_FEATURES, _FINE_FEATURES, relu=False)),
            Residual(conv(_FINE_FEATURES, _FINE_FEATURES, relu=False)),
        )
        self.broad = nn.Sequential(
            oblong(3, 16, (4, 7), (2, 1), (1, 3)),
            nn.Conv2d(16, FEATURES - _FINE_FEATURES, (3, 5), padding=(1, 4), dilation=(1, 2), bias=False),
            nn.BatchNorm2d(FEATURES - _FINE_FEATURES),
            nn.ReLU(),
        )
        # With no learned shift, each bit stays as often 0 as 1.
        self.code_head = nn.Sequential(
            nn.Conv2d(FEATURES, self.channels, 1, bias=False), nn.BatchNorm2d(self.channels, affine=False)
        )
        self.trust_head = nn.Conv2d(FEATURES, self.channels, 1)

    def forward(self, strips: Tensor) -> Tensor:
        return self.code_from(*self.features(strips))

    def features(self, strips: Tensor) -> tuple[Tensor, Tensor]:
        """Return the deep features on the code's grid, and how much of each cell is usable."""
        strips = halved(strips)
        usable = functional.avg_pool2d(strips[:, 1:], (strips.shape[2] // _BANDS, _COLUMN_STEP))
        wrapped, margin = torch.cat([strips[..., -_WRAP:], strips, strips[..., :_WRAP]], dim=-1), _WRAP // _COLUMN_STEP
        fine, broad = _levelled(wrapped)
        return torch.cat([self.body(fine), self.broad(broad)], dim=1)[..., margin:-margin], usable

    def code_from(self, features: Tensor, usable: Tensor) -> Tensor:
        code = self.code_head(features).float()
        # A response near zero flips easily, so its size counts towards the trust in it.
        trust = self.trust_head(features).float() + 2 * code.abs() - 0.5
        return torch.stack([code, torch.where(usable > 0.4, trust, -10.0)], dim=1).flatten(2, 3)

    @torch.no_grad()
    def start_from(self, state: dict[str, Tensor]) -> None:
        """Load weights. Those of `learned-1` have no broad part, so they fill the body and the first channels."""
        if any(name.startswith("broad.") for name in state):
            self.load_state_dict(state)
            return
        self.body.load_state_dict({name[5:]: value for name, value in state.items() if name.startswith("body.")})
        known_code, known_trust, known_bias = (
            state[name] for name in ("code_head.0.weight", "trust_head.weight", "trust_head.bias")
        )
        code, known = self.get_parameter("code_head.0.weight"), len(known_code)
        code.normal_(0, float(known_code.std()))
        code[:known, :_FINE_FEATURES], code[:_FINE_CHANNELS, _FINE_FEATURES:] = known_code, 0
        code[_FINE_CHANNELS:, :_FINE_FEATURES] *= 0.1
        code[_FINE_CHANNELS:, _FINE_FEATURES:] *= 2
        trust, bias = self.trust_head.weight.zero_(), self.get_parameter("trust_head.bias")
        trust[:known, :_FINE_FEATURES], trust[known:, :_FINE_FEATURES] = known_trust, known_trust.mean(0)
        bias[:known], bias[known:] = known_bias, known_bias.mean()


def halved(strips: Tensor) -> Tensor:
    return strips if strips.shape[2] == HALVED_STRIP[0] else functional.avg_pool2d(strips, (2, 1))


def _levelled(strips: Tensor) -> tuple[Tensor, Tensor]:
    """Return a fine and a broad view, each of: the texture at even contrast, the mask, and the contrast's strength."""
    pixels, usable = strips[:, :1], strips[:, 1:]

    def blur(values: Tensor) -> Tensor:
        coarse = functional.avg_pool2d(functional.avg_pool2d(values, (2, 8)), (3, 3), 1, 1)
        return functional.interpolate(coarse, size=values.shape[2:], mode="bilinear")

    def along_ring(values: Tensor) -> Tensor:
        return functional.avg_pool2d(values, (1, 13), 1, (0, 6))

    cover, levels = blur(usable) + 1e-4, (pixels + 4).log() * usable
    contrast = levels - blur(levels) / cover * usable
    strength = blur(contrast.abs()) / cover + 3e-3
    log_strength = (strength.log() + 3.5) * usable / 2
    fine = torch.cat([(contrast / (3 * strength)).tanh() * 3, usable, log_strength], dim=1)

    levels, usable, log_strength = (functional.avg_pool2d(v, (2, 4)) for v in (levels, usable, log_strength))
    contrast = levels - along_ring(levels) / (along_ring(usable) + 1e-4) * usable
    strength = contrast.abs().mean((2, 3), keepdim=True) / (usable.mean((2, 3), keepdim=True) + 1e-4) + 2e-3
    return fine, torch.cat([(contrast / (3 * strength)).tanh() * 3, usable, log_strength], dim=1)
