"""What each network is asked to get right. Unknown labels ask nothing."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from iriskit.segmentation.compact import LOCATOR_STRIDE
from iriskit.synthesis.labelled import EYEBALL, EYELASHES, IRIS, REFLECTIONS, UNKNOWN, YES
from iriskit.training.loop import Batch


def locator_loss(output: Tensor, batch: Batch) -> Tensor:
    odds, *geometry = output.float().unbind(1)
    x, y = ((axis + 0.5) * LOCATOR_STRIDE - 0.5 for axis in _grid(odds))
    centre_x, centre_y, radius = batch["circle"][:, :, None, None].unbind(1)
    dx, dy = torch.broadcast_tensors(centre_x - x, centre_y - y)
    distance = torch.hypot(dx, dy)
    near, far = distance < (0.3 * radius).clamp(min=6), distance > (0.7 * radius).clamp(min=12)
    # Every iris counts the same, whatever its size.
    share = near / near.sum((1, 2), keepdim=True).clamp(min=1)
    detection = binary_cross_entropy_with_logits(odds, near.float(), reduction="none") * (share + 0.15 * far)
    targets = dx / radius, dy / radius, (radius / LOCATOR_STRIDE).log().expand_as(dx)
    misfit = smooth_l1_loss(torch.stack(geometry), torch.stack(targets), reduction="none", beta=0.02).sum(0)
    voters = ~far / (~far).sum((1, 2), keepdim=True).clamp(min=1)
    return (detection + 2 * misfit * (share + voters)).sum() / len(odds)


def labeller_loss(output: Tensor, batch: Batch) -> Tensor:
    odds = output.float()
    eyeball, iris_disc, pupil_disc, lashes, reflections = odds.sigmoid().unbind(1)
    iris = eyeball * iris_disc * (1 - pupil_disc)
    discs = _discs(batch)
    whole = binary_cross_entropy_with_logits(odds[:, 1:3], discs, reduction="none").mean((0, 2, 3))
    return (
        _iris_loss(iris, iris * (1 - lashes) * (1 - reflections), batch)
        + whole[0] + 3 * whole[1]
        + 0.3 * _overlap_loss(pupil_disc, discs[:, 1])
        + _plane_loss(odds[:, 0], batch, EYEBALL)
        + _plane_loss(odds[:, 3], batch, EYELASHES)
        + 2 * _plane_loss(odds[:, 4], batch, REFLECTIONS)
    )  # fmt: skip


def published_loss(output: Tensor, batch: Batch) -> Tensor:
    odds = output.float()
    if odds.shape[1] == 1:
        return _iris_loss(odds[:, 0].sigmoid(), odds[:, 0].sigmoid(), batch)
    _, iris, pupil, lashes = odds.sigmoid().unbind(1)
    eyeball, known = _plane(batch, EYEBALL)
    visible_pupil = _discs(batch)[:, 1] * eyeball * known
    return (
        _iris_loss(iris, iris * (1 - lashes), batch)
        + binary_cross_entropy_with_logits(odds[:, 2], visible_pupil)
        + 0.3 * _overlap_loss(pupil, visible_pupil)
        + _plane_loss(odds[:, 0], batch, EYEBALL)
        + _plane_loss(odds[:, 3], batch, EYELASHES)
    )


def _iris_loss(iris: Tensor, usable: Tensor, batch: Batch) -> Tensor:
    """Masks with the lashes cut out supervise the usable iris, so that the two conventions do not fight."""
    target, known = _plane(batch, IRIS)
    predicted = torch.where(batch["lashes_cut_out"][:, None, None], usable, iris)
    entropy = -(target * (predicted + 1e-5).log() + (1 - target) * (1 + 1e-5 - predicted).log())
    return (entropy * known).mean() + _overlap_loss(predicted * known, target * known)


def _overlap_loss(predicted: Tensor, target: Tensor) -> Tensor:
    """One less the soft IoU, over the examples that hold the class."""
    shared, area = (predicted * target).sum((1, 2)), target.sum((1, 2))
    return ((1 - shared / (predicted.sum((1, 2)) + area - shared + 1)) * (area > 0)).mean()


def _plane_loss(odds: Tensor, batch: Batch, plane: int) -> Tensor:
    target, known = _plane(batch, plane)
    return binary_cross_entropy_with_logits(odds, target, weight=known)


def _plane(batch: Batch, plane: int) -> tuple[Tensor, Tensor]:
    labels = batch["labels"][..., plane]
    return labels.clamp(max=YES).float() / YES, ((labels != UNKNOWN) & batch["inside"]).float()


def _discs(batch: Batch) -> Tensor:
    """Draw the iris and pupil discs from their centres, inverse stretches and radii."""
    x, y = _grid(batch["inside"])
    centre_x, centre_y, xx, xy, yx, yy, radius = batch["discs"][..., None, None].unbind(2)
    x, y = x - centre_x, y - centre_y
    return ((1 - torch.hypot(xx * x + xy * y, yx * x + yy * y)) * radius + 0.5).clamp(0, 1)


def _grid(maps: Tensor) -> tuple[Tensor, Tensor]:
    height, width = maps.shape[-2:]
    return torch.arange(width, device=maps.device)[None], torch.arange(height, device=maps.device)[:, None]
