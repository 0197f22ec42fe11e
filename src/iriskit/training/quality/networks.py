"""Two forms of one idea: deep features, pooled under the iris, regressed to distance in feature space."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from iriskit.quality.degradations import DEGRADATIONS
from iriskit.quality.predictor import CUES
from iriskit.training.encoder.network import FEATURES, CodeNetwork
from iriskit.training.layers import conv

# The networks work in units of about one deviation of the label.
CENTRE, UNIT = 0.25, 0.1


def pooled(features: Tensor, heat: Tensor) -> Tensor:
    return (features.float() * heat).sum((2, 3)) / (heat.sum((2, 3)) + 1e-3)


def _perceptron(*widths: int) -> nn.Sequential:
    layers = [part for pair in pairwise(widths) for part in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


class CompactPredictor(nn.Module):
    """Reads the unwrapped iris through the learned code's network, so the segmenter supplies the heat map.

    Gives the distance, then the probability of each cause. Only the heads learn, so each example goes through the
    network once, and the held-out degradations cannot reach the score.
    """

    def __init__(self, backbone: CodeNetwork) -> None:
        super().__init__()
        self.backbone, width = backbone.requires_grad_(False), 2 * FEATURES + 2 * backbone.rows + CUES
        self.standardise = nn.BatchNorm1d(width, affine=False)
        self.distance_head = nn.Sequential(nn.Dropout(0.1), _perceptron(width, 128, 64, 1))
        self.cause_head = nn.Sequential(nn.Dropout(0.1), _perceptron(width, 128, 64, len(DEGRADATIONS)))

    def summary(self, strip: Tensor, cues: Tensor) -> Tensor:
        features, usable = self.backbone.eval().features(strip)
        code, trust = self.backbone.code_from(features, usable).unbind(1)
        by_row = trust.sigmoid().mean(2), (code.abs() * trust.sigmoid()).mean(2)
        return torch.cat([pooled(features, usable), pooled(features.square(), usable).sqrt(), *by_row, cues], dim=1)

    def estimate(self, summary: Tensor) -> tuple[Tensor, Tensor]:
        with torch.autocast(summary.device.type, enabled=False):
            summary = self.standardise(summary)
            return CENTRE + UNIT * self.distance_head(summary)[:, 0], self.cause_head(summary)

    def forward(self, strip: Tensor, cues: Tensor) -> Tensor:
        distance, causes = self.estimate(self.summary(strip, cues))
        return torch.cat([distance[:, None], causes.softmax(1)], dim=1)


class PaperPredictor(nn.Module):
    """Wang et al., 2020: MobileNetV2 on the whole frame, with its own coarse iris heat map."""

    def __init__(self, pretrained: bool = True) -> None:
        import timm

        super().__init__()
        self.backbone = timm.create_model("mobilenetv2_100.ra_in1k", pretrained, features_only=True, out_indices=(2, 4))
        self.widen, self.context = conv(320, 1280, 1), conv(320, 32, 1)
        self.heat_head = nn.Sequential(conv(32, 32), nn.Conv2d(32, 1, 1))
        self.distance_head = _perceptron(1280, 512, 64, 1)

    def estimate(self, frame: Tensor) -> tuple[Tensor, Tensor]:
        shallow, deep = self.backbone(((frame - 114) / 58).expand(-1, 3, -1, -1))
        heat = self.heat_head(
            shallow + functional.interpolate(self.context(deep), scale_factor=4, mode="bilinear")
        ).float()
        summary = pooled(self.widen(deep), functional.avg_pool2d(heat.sigmoid(), 4))
        return CENTRE + UNIT * self.distance_head(summary)[:, 0].float(), heat

    def forward(self, frame: Tensor) -> Tensor:
        return self.estimate(frame)[0][:, None]
