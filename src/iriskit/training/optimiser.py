"""The optimiser: Muon (Jordan et al., 2024) for the inner layers' weights, and AdamW for the rest."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

_WEIGHT_DECAY = 0.02
_QUINTIC = (3.4445, -4.775, 2.0315)  # the published coefficients


def optimisers_for(model: nn.Module) -> list[torch.optim.Optimizer]:
    """Return optimisers that share out the parameters, and that one learning rate suits."""
    inner = [layer.weight for layer in model.modules() if isinstance(layer, nn.Conv2d) and _is_inner(layer.weight)]
    rest = [p for p in model.parameters() if all(p is not other for other in inner)]
    return [torch.optim.AdamW(rest, betas=(0.9, 0.99), weight_decay=_WEIGHT_DECAY), *([Muon(inner)] if inner else [])]


def _is_inner(kernels: Tensor) -> bool:
    """First layers and heads are narrow or pointwise. Under Muon a head's weights grow too slowly."""
    outputs, inputs, _, width = kernels.shape
    return min(outputs, inputs) >= 16 and width > 1


class Muon(torch.optim.Optimizer):
    """Steps equally far in every direction of the momentum. torch's own takes no convolutions, and is slow on a CPU."""

    def __init__(self, weights: Iterable[Tensor]) -> None:
        super().__init__(weights, {"lr": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weight in group["params"]:
            if weight.grad is None:
                continue
            gradient = weight.grad.flatten(1)
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(gradient)).lerp_(gradient, 0.08)
            step = _orthogonal(gradient.lerp(momentum, 0.92)) * 0.2 * max(gradient.shape) ** 0.5  # as long as Adam's
            weight.mul_(1 - group["lr"] * _WEIGHT_DECAY).sub_(step.view(weight.shape), alpha=group["lr"])


def _orthogonal(matrix: Tensor) -> Tensor:
    """Bring the singular values near 1, by Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T.contiguous()
    a, b, c = _QUINTIC
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
