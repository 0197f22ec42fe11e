"""The network that tells attacks from live eyes."""

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from iriskit.quality.attacks import CROP_RADIUS, CROP_SIDE, KINDS
from iriskit.support.errors import ModelError
from iriskit.training.layers import Residual, conv

STRIDE = 8
_FEATURES = 48
_STRIP_WEIGHTS = [0.5 if kind == "lens" else 0.0 for kind in KINDS]


class AttackNetwork(nn.Module):
    """Maps N x 1 crops, and N x 1 `Strip.lens_odds`, to the log odds of each of `KINDS`.

    Each small cell gives its own odds, and how much they should count. So the network judges texture, and cannot
    learn the few faces and cameras that it was shown.
    """

    reach: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(conv(2, 16, 4, stride=2), conv(16, 24, stride=2))
        self.coarse = nn.Sequential(
            conv(24, 32, stride=2),
            Residual(conv(32, 32, relu=False)),
            Residual(conv(32, 32, dilation=2, relu=False)),
        )
        self.head = nn.Sequential(conv(32 + 24 + 2, _FEATURES, 1), nn.Conv2d(_FEATURES, 2 * len(KINDS), 1))
        steps = (torch.arange(CROP_SIDE // STRIDE) + 0.5) * STRIDE - CROP_SIDE / 2
        self.register_buffer("reach", (torch.hypot(steps, steps[:, None]) / CROP_RADIUS)[None, None], persistent=False)
        self.margin = nn.Conv2d(len(KINDS), len(KINDS), 1).requires_grad_(False)  # set by calibration
        self.set_margins(torch.zeros(len(KINDS)))

    def forward(self, crops: Tensor, lens_odds: Tensor) -> Tensor:
        odds = self.pooled(self.cells(planes_of(crops), self.reach)) + lens_odds * torch.tensor(_STRIP_WEIGHTS)
        shifted: Tensor = self.margin(odds[..., None, None])
        return shifted.flatten(1)

    def cells(self, planes: Tensor, reach: Tensor) -> Tensor:
        """`reach` is each cell's distance from the iris's centre."""
        fine = self.fine(planes)
        place = torch.cat([3 * reach - 2, 2 - 8 * (reach - 0.8).abs().clamp(max=0.4)], dim=1)
        parts = [self.coarse(fine), functional.avg_pool2d(fine, 2), place.expand(len(planes), -1, -1, -1)]
        cells: Tensor = self.head(torch.cat(parts, dim=1))
        return cells

    @staticmethod
    def pooled(cells: Tensor) -> Tensor:
        odds, attention = cells.float().chunk(2, dim=1)
        weights = attention.sigmoid() + 0.02
        return 2 * (odds * weights).sum((2, 3)) / weights.sum((2, 3))

    @torch.no_grad()
    def set_margins(self, margins: Tensor) -> None:
        self.margin.weight.copy_(torch.eye(len(KINDS))[..., None, None])
        self.get_parameter("margin.bias").copy_(-margins)

    def folded(self) -> "AttackNetwork":
        """Fold each normalisation into its convolution. The exported file then holds every weight by its name."""
        for block in list(self.eval().modules()):
            if isinstance(block, nn.Sequential) and len(block) > 1 and isinstance(block[1], nn.BatchNorm2d):
                block[0], block[1] = fuse_conv_bn_eval(block[0], block[1]), nn.Identity()  # type: ignore[type-var]
        return self

    @classmethod
    def from_exported(cls, model: bytes) -> "AttackNetwork":
        network = cls().folded()
        try:
            stored = {
                each.name: onnx.numpy_helper.to_array(each) for each in onnx.load_from_string(model).graph.initializer
            }
            network.load_state_dict({name: torch.tensor(stored[name]) for name in network.state_dict()})
        except Exception as cause:  # protobuf's errors share no narrower base with torch's
            raise ModelError("not a detector from 'iriskit train attacks', so it cannot be fine-tuned") from cause
        return network


def planes_of(crops: Tensor) -> Tensor:
    """Return the fine detail and the tone, both in the crop's own units, so that its contrast tells nothing."""
    mean = crops.mean((2, 3), keepdim=True)
    spread = (crops - mean).abs().mean((2, 3), keepdim=True) + 2
    smooth = functional.interpolate(functional.avg_pool2d(crops, 6), size=crops.shape[2:], mode="bilinear")
    detail = (crops - smooth) * (8 / spread)
    return torch.cat([detail * (1 + detail.abs()).rsqrt(), (smooth - mean) / (2 * spread)], dim=1)
