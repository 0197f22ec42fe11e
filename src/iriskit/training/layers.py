"""Building blocks that the networks share. Plain 3x3 convolutions run fastest on a CPU."""

from torch import Tensor, nn


def conv(
    inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1, relu: bool = True
) -> nn.Sequential:
    padding = dilation * (size - 1) // 2
    layers = [
        nn.Conv2d(inputs, outputs, size, stride, padding, dilation, bias=False),
        nn.BatchNorm2d(outputs),
    ]
    return nn.Sequential(*layers, *([nn.ReLU(inplace=True)] if relu else []))


def oblong(
    inputs: int, outputs: int, size: tuple[int, int], stride: tuple[int, int], padding: tuple[int, int]
) -> nn.Module:
    """Like `conv`, with other sizes down and across."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()
    )


class Residual(nn.Module):
    """relu(branch(x) + shortcut(x))."""

    def __init__(self, *branch: nn.Module, shortcut: nn.Module | None = None) -> None:
        super().__init__()
        self.branch, self.shortcut = nn.Sequential(*branch), shortcut or nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        total: Tensor = self.branch(x) + self.shortcut(x)
        return total.relu()


def hardened(soft: Tensor, hard: Tensor) -> Tensor:
    """Take the value of `hard` and the gradient of `soft`."""
    return soft + (hard - soft).detach()
