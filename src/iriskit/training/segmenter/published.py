"""Published segmentation networks, as baselines. Each maps N x 3 x H x W to log odds."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from iriskit.training.layers import Residual, conv


def unet_plus_plus() -> nn.Module:
    """Worldcoin's model card: UNet++, a MobileNetV2 encoder from ImageNet, scSE blocks, four classes."""
    import segmentation_models_pytorch as smp

    model: nn.Module = smp.UnetPlusPlus(
        "tu-mobilenetv2_100.ra_in1k", encoder_weights=True, decoder_attention_type="scse", classes=4
    )
    return model


def _shortcut(inputs: int, outputs: int, stride: int = 1) -> nn.Module | None:
    return conv(inputs, outputs, 1, stride, relu=False) if inputs != outputs or stride > 1 else None


def _simple(inputs: int, outputs: int) -> Residual:
    return Residual(conv(inputs, outputs), conv(outputs, outputs, relu=False), shortcut=_shortcut(inputs, outputs))


def _bottleneck(inputs: int, outputs: int, stride: int = 1) -> Residual:
    narrow = outputs // 4
    branch = conv(inputs, narrow, 1), conv(narrow, narrow, 3, stride), conv(narrow, outputs, 1, relu=False)
    return Residual(*branch, shortcut=_shortcut(inputs, outputs, stride))


class BottleneckFCN(nn.Module):
    """Odinokikh et al., 2018: a ResNet-26 encoder, and an FCN decoder of bottleneck blocks."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(conv(3, 64, 7, stride=2), nn.MaxPool2d(3, 2, 1))
        shapes = ((64, 256, 1), (256, 512, 2), (512, 1024, 2), (1024, 2048, 2))
        self.stages = nn.ModuleList(nn.Sequential(_bottleneck(a, b, s), _bottleneck(b, b)) for a, b, s in shapes)
        self.scores = nn.ModuleList(_bottleneck(width, 64) for _, width, _ in shapes)
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(64, 64, 4, 2, 1) for _ in shapes[1:])
        self.head = nn.Sequential(_bottleneck(64, 64), nn.ConvTranspose2d(64, 1, 8, 4, 2))

    def forward(self, x: Tensor) -> Tensor:
        x, scores = self.stem(x), []
        for stage, score in zip(self.stages, self.scores, strict=True):
            x = stage(x)
            scores.append(score(x))
        x = scores.pop()
        for enlarge in self.enlarge:
            x = enlarge(x) + scores.pop()
        return self.head(x)  # type: ignore[no-any-return]


class ResidualSegNet(nn.Module):
    """Odinokikh et al., 2018: a ResNet-18 encoder and its mirror image, joined by pooling indices alone."""

    def __init__(self) -> None:
        super().__init__()
        shapes = ((64, 64), (64, 128), (128, 256), (256, 512))
        self.stem, self.head = conv(3, 64, 7, stride=2), nn.ConvTranspose2d(64, 1, 8, 2, 3)
        self.down = nn.ModuleList(nn.Sequential(_simple(a, b), _simple(b, b)) for a, b in shapes)
        self.up = nn.ModuleList(nn.Sequential(_simple(b, b), _simple(b, a)) for a, b in shapes[::-1])

    def forward(self, x: Tensor) -> Tensor:
        x, indices = self.stem(x), []
        for stage in self.down:
            # 2x2 max pooling, spelled out because MaxUnpool does not export to ONNX.
            x, index = functional.pixel_unshuffle(x, 2).unflatten(1, (-1, 4)).max(dim=2)
            indices.append(index)
            x = stage(x)
        for stage in self.up:
            chosen = indices.pop()[:, :, None] == torch.arange(4, device=x.device)[:, None, None]
            x = functional.pixel_shuffle((stage(x)[:, :, None] * chosen).flatten(1, 2), 2)
        return self.head(x)  # type: ignore[no-any-return]


PUBLISHED: dict[str, Callable[[], nn.Module]] = {
    "unet++": unet_plus_plus,
    "fcn": BottleneckFCN,
    "segnet": ResidualSegNet,
}
