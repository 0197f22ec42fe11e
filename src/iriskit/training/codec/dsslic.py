"""DSSLIC's networks and losses. The paper's `width` is 64."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchmetrics.functional.image import structural_similarity_index_measure

from iriskit.compression.dsslic import LEVELS
from iriskit.support.arrays import Array
from iriskit.training.codec.blocks import enlarging, residual_block
from iriskit.training.layers import conv, hardened
from iriskit.training.loop import Batch

# Not in the paper, whose small image takes a quarter of the budget: steps between its pixels cost bits.
_SMOOTHNESS = 1.0


def _down(inputs: int, width: int) -> list[nn.Module]:
    return [conv(inputs, width, 7), *(conv(width * 2**n, width * 2 ** (n + 1), stride=2) for n in range(3))]


class CompNet(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(*_down(2, width), nn.Conv2d(8 * width, 1, 7, padding=3))
        nn.init.zeros_(self.layers[-1].weight)  # type: ignore[arg-type]

    def forward(self, image: Tensor, mask: Tensor) -> Tensor:
        # Starting from the plain reduction saves most of a short training.
        return torch.tanh(self.layers(torch.cat([image, mask], dim=1)).float() + functional.avg_pool2d(image, 8))


class FineNet(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        blocks = [residual_block(8 * width) for _ in range(9)]
        up = [enlarging(width * 2 ** (n + 1), width * 2**n) for n in (2, 1, 0)]
        self.layers = nn.Sequential(*_down(2, width), *blocks, *up, nn.Conv2d(width, 1, 7, padding=3))
        nn.init.zeros_(self.layers[-1].weight)  # type: ignore[arg-type]

    def forward(self, small: Tensor, mask: Tensor) -> Tensor:
        enlarged = functional.interpolate(small, scale_factor=8, mode="bilinear")
        return torch.add(enlarged, self.layers(torch.cat([enlarged, mask], dim=1)))


class _Discriminator(nn.Module):
    """Judges patches at two scales. Returns each layer's output, for each scale."""

    def __init__(self, width: int) -> None:
        super().__init__()
        widths = 2, 2 * width, 4 * width, 8 * width

        def layers() -> nn.Sequential:
            hidden = (nn.Sequential(nn.Conv2d(a, b, 4, 2, 1), nn.LeakyReLU(0.2)) for a, b in pairwise(widths))
            return nn.Sequential(*hidden, nn.Conv2d(widths[-1], 1, 3, padding=1))

        self.fine, self.coarse = layers(), layers()

    def forward(self, image: Tensor, mask: Tensor) -> list[list[Tensor]]:
        pair = torch.cat([image, mask], dim=1)
        return [_each_output(self.fine, pair), _each_output(self.coarse, functional.avg_pool2d(pair, 2))]


class Dsslic(nn.Module):
    def __init__(self, width: int, pretrained: bool = True) -> None:
        import timm

        super().__init__()
        self.analysis, self.synthesis, self.judge = CompNet(width), FineNet(width), _Discriminator(width)
        self.perception = timm.create_model("resnet18.a1_in1k", pretrained, features_only=True, out_indices=(0, 1, 2))
        self.perception.requires_grad_(False)
        self.shapes = [(1, 64, 64), (1, 64, 64)], [(1, 8, 8), (1, 64, 64)]

    def forward(self, batch: Batch) -> Tensor:
        image, mask = batch["image"], batch["mask"]
        small, half = self.analysis(image, mask), (LEVELS - 1) / 2
        estimate = self.synthesis(hardened(small, ((small + 1) * half).round() / half - 1), mask)
        # One optimiser serves both sides: the generator's terms do not reach the judge, nor the judge's the generator.
        fake = self.judge.requires_grad_(False)(estimate, mask)
        real, caught = (self.judge.requires_grad_(True)(x, mask) for x in (image, estimate.detach()))
        seen, wanted = (self.perception.eval()(2 * x.expand(-1, 3, -1, -1)) for x in (estimate, image))
        with torch.autocast(image.device.type, enabled=False):
            similarity = structural_similarity_index_measure((estimate + 1) / 2, (image + 1) / 2, data_range=1.0)
        assert isinstance(similarity, Tensor)
        roughness = small.diff(dim=2).abs().mean() + small.diff(dim=3).abs().mean()
        loss: Tensor = (
            20 * functional.l1_loss(estimate, image)
            + 1
            - similarity
            + 10 * _mismatch(seen, wanted)
            + _SMOOTHNESS * roughness
        )
        for own_fake, own_real, own_caught in zip(fake, real, caught, strict=True):
            fooling = (own_fake[-1] - 1).square().mean() + 10 * _mismatch(own_fake[:-1], own_real[:-1])
            loss = loss + (fooling + (own_real[-1] - 1).square().mean() + own_caught[-1].square().mean()) / 2
        return loss

    def tables(self) -> dict[str, Array]:
        return {}


def _each_output(layers: nn.Sequential, x: Tensor) -> list[Tensor]:
    outputs = []
    for layer in layers:
        x = layer(x)
        outputs.append(x.float())
    return outputs


def _mismatch(features: list[Tensor], targets: list[Tensor]) -> Tensor:
    return torch.stack(
        [functional.l1_loss(a.float(), b.detach().float()) for a, b in zip(features, targets, strict=True)]
    ).mean()
