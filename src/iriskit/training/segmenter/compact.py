"""The default segmenter's two networks."""

from torch import Tensor, nn
from torch.nn import functional

from iriskit.segmentation.compact import LABELLER_OUTPUTS
from iriskit.training.layers import Residual, conv


def _context(channels: int, *dilations: int) -> list[nn.Module]:
    return [Residual(conv(channels, channels, dilation=dilation, relu=False)) for dilation in dilations]


class UNet(nn.Module):
    """Goes down through `stages`, then back up through the last `len(merges)` of them, adding skips."""

    def __init__(self, stages: list[nn.Module], widths: list[int], merges: int, head: nn.Module) -> None:
        super().__init__()
        self.stages, self.head = nn.ModuleList(stages), head
        pairs = list(zip(widths[::-1], widths[-2::-1], strict=False))[:merges]
        self.narrow = nn.ModuleList(conv(deep, shallow, 1, relu=False) for deep, shallow in pairs)
        self.merge = nn.ModuleList(conv(shallow, shallow) for _, shallow in pairs)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for stage in self.stages:
            x = stage(x)
            skips.append(x)
        for narrow, merge, skip in zip(self.narrow, self.merge, skips[-2::-1], strict=False):
            x = merge(skip + functional.interpolate(narrow(x), scale_factor=2))
        return self.head(x)  # type: ignore[no-any-return]


def locator() -> UNet:
    """Gives, for each 8x8 cell: log odds of an iris centre nearby, the offset to it in radii, its log radius."""
    stages: list[nn.Module] = [
        conv(1, 16, 4, stride=2),
        conv(16, 16, stride=2),
        nn.Sequential(conv(16, 32, stride=2), *_context(32, 1)),
        nn.Sequential(conv(32, 64, stride=2), *_context(64, 1, 2, 3, 1)),
    ]
    return UNet(stages, [16, 16, 32, 64], 1, nn.Conv2d(32, 4, 1))


def labeller(width: int = 1) -> UNet:
    """Gives the log odds of `LABELLER_OUTPUTS` at every pixel."""
    a, b, c, d = widths = [channels * width for channels in (16, 32, 48, 80)]
    stages: list[nn.Module] = [
        nn.Sequential(conv(1, a, 4, stride=2), conv(a, a)),
        nn.Sequential(conv(a, b, stride=2), *_context(b, 1)),
        nn.Sequential(conv(b, c, stride=2), *_context(c, 1, 2)),
        nn.Sequential(conv(c, d, stride=2), *_context(d, 1, 2, 3, 1)),
    ]
    return UNet(stages, widths, 3, nn.Sequential(nn.Conv2d(a, 4 * len(LABELLER_OUTPUTS), 1), nn.PixelShuffle(2)))
