"""Two forms of one idea: deep features, pooled under the iris, regressed to distance in feature space."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from iriskit.quality.degradations import DEGRADATIONS
from iriskit.quality.predictor import CUES
from iriskit.training.encoder.network import CodeNetwork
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

    Gives the distance, then the probability of each cause.
    """

    def __init__(self, backbone: CodeNetwork) -> None:
        super().__init__()
        self.backbone, width = backbone, 64 + backbone.rows + CUES
        self.distance_head = _perceptron(width, 128, 64, 1)
        self.cause_head = _perceptron(width, 128, 64, len(DEGRADATIONS))

    def train(self, mode: bool = True) -> "CompactPredictor":
        super().train(mode)
        # Running statistics would let the held-out degradations reach the score.
        self.backbone.eval()
        return self

    def estimate(self, strip: Tensor, cues: Tensor) -> tuple[Tensor, Tensor]:
        features, usable = self.backbone.features(strip)
        trusted = self.backbone.code_from(features, usable)[:, 1].sigmoid().mean(2)
        summary = torch.cat([pooled(features, usable), 4 * trusted - 2, cues], dim=1)
        with torch.autocast(strip.device.type, enabled=False):
            # Causes learn from every degradation, so they must not shape the features either.
            return CENTRE + UNIT * self.distance_head(summary)[:, 0], self.cause_head(summary.detach())

    def forward(self, strip: Tensor, cues: Tensor) -> Tensor:
        distance, causes = self.estimate(strip, cues)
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
