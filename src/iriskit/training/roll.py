"""Training the network that tells which way up an eye is. It needs no labels but that cameras are held upright."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from iriskit.core import roll
from iriskit.core.geometry import Window, pixel_grid, rotation
from iriskit.datasets.captures import Capture
from iriskit.segmentation.roll import DISC, LEAST_REACH, SIDE, reach_in
from iriskit.support.arrays import Array
from iriskit.support.errors import IrisError
from iriskit.support.files import write_file
from iriskit.synthesis import cameras, conditions
from iriskit.synthesis.labelled import LabelledEye
from iriskit.synthesis.paint import mix, ramp
from iriskit.training.layers import Residual, conv
from iriskit.training.loop import Batch, Run, check_outputs, checkpoint_folder, export, fit, training_device
from iriskit.training.sources import as_decoded, drawn_paths, labelled_eye
from iriskit.training.workers import process_pool

_KEPT_SIDE, _BATCH = 80, 96
_CONDITIONS = (conditions.glare, conditions.lashes, conditions.masked, conditions.underexposure, conditions.defocus)
_LABEL_SPREAD = 5  # degrees
# Some real upper lids look like rendered lower ones. With this chance of the opposite roll, few eyes are turned over.
_DOUBT_WITHOUT_REAL_EYES = 0.02


def train_roll(
    data_sets: Sequence[Sequence[Capture]], out: Path, *, eyes: int = 4000, minutes: float = 4, device: str = "cpu"
) -> dict[str, Any]:
    """Write the network to `out`, from `eyes` draws of an image, and return a record."""
    check_outputs(out, [out], overwrite=False)
    target = training_device(device)
    with process_pool() as pool:
        made = pool.map(_views, drawn_paths(data_sets, eyes, 0.25), range(eyes), chunksize=8)
        views = torch.from_numpy(np.stack([view for own in made for view in own]))
    torch.manual_seed(0)
    network = _network()
    with checkpoint_folder(out) as checkpoints:
        loss = partial(_loss, network, 0 if data_sets else _DOUBT_WITHOUT_REAL_EYES)
        budget = fit(network, _batches(views), loss, Run(minutes, target, checkpoints / "roll.pt"))
        write_file(out, export(network, (1, SIDE, SIDE), any_count=True), durable=True)
    return {"views": len(views), **budget}


def _network() -> nn.Module:
    return nn.Sequential(
        conv(1, 16, 4, stride=2),
        conv(16, 24, stride=2),
        conv(24, 40, stride=2),
        Residual(conv(40, 40, relu=False)),
        conv(40, 48, stride=2),
        nn.Flatten(),
        nn.Linear(48 * (SIDE // 16) ** 2, 96),
        nn.ReLU(),
        nn.Linear(96, roll.BINS),
    )


def _views(path: Path | None, seed: int) -> list[Array]:
    """Return an eye as it is, and closer and worse."""
    rng = np.random.default_rng(seed)
    try:
        eye = labelled_eye(path, seed, 44, (5, 4.6))
    except IrisError:
        return []
    views, reach = [], reach_in(eye.image.shape, eye.iris)
    if (choice := rng.random()) < 0.06:
        eye = _without_lids(eye, rng)
    elif choice < 0.13:
        with suppress(IrisError):
            eye = as_decoded(eye, rng)
    for worse in (False, True):
        reach = max(rng.uniform(0.8 * LEAST_REACH, reach), LEAST_REACH) if worse else reach
        seen = eye.through(Window.around(eye.iris.centre, reach * eye.iris.radius / _KEPT_SIDE, (2 * _KEPT_SIDE,) * 2))
        if worse and rng.random() < 0.4:
            seen = _CONDITIONS[rng.integers(len(_CONDITIONS))](seen, rng.random(), rng)
        image = cameras.any_camera(seen, rng).image if worse else seen.image
        views.append(Window.whole(image.shape, (_KEPT_SIDE, _KEPT_SIDE)).view(image))
    return views


def _without_lids(eye: LabelledEye, rng: np.random.Generator) -> LabelledEye:
    """Return an iris as an ophthalmic camera shows it, at a roll that cannot be known: the network must say so."""
    x, y = pixel_grid(eye.image.shape)
    lower_half = cv2.flip(eye.image, 0)[np.clip(np.arange(len(y)) + round(len(y) - 2 * eye.iris.y), 0, len(y) - 1)]
    image, reach = np.where(y < eye.iris.y, lower_half, eye.image), eye.iris.reach(x, y)
    image = mix(image, rng.uniform(120, 255), ramp(reach - 1, 0.1))
    field = np.hypot(
        *(axis - c for axis, c in zip((x, y), eye.iris.centre + rng.normal(0, 0.1 * eye.iris.radius, 2), strict=True))
    )
    image *= field < eye.iris.radius * rng.uniform(1.1, 2)
    return eye.showing(image).through(Window.around(eye.iris.centre, rotation(rng.uniform(0, 360)), eye.image.shape))


def _batches(views: Tensor) -> Iterator[Batch]:
    disc = torch.from_numpy(DISC)
    while True:
        angle, mirror = 2 * math.pi * torch.rand(_BATCH), torch.randint(2, (_BATCH,)) * 2 - 1
        scale, shift = 1.02 - 0.12 * torch.rand(_BATCH), 0.025 * torch.randn(2, _BATCH)
        cos, sin = scale * angle.cos(), scale * angle.sin()
        affine = torch.stack([mirror * cos, mirror * sin, shift[0], -sin, cos, shift[1]], dim=1).view(-1, 2, 3)
        grid = _cut_by_frame() @ affine[:, None, :, :2].mT + affine[:, None, None, :, 2]
        chosen = views[torch.randint(len(views), (_BATCH,))][:, None].float()
        images = functional.grid_sample(chosen, grid, padding_mode="border", align_corners=False)
        images = 255 * (images / 255) ** (0.3 * torch.randn(_BATCH, 1, 1, 1)).exp() * _sideways_light()
        images = _partly_hidden(images)
        inside = images[..., disc]
        images = (images - inside.mean(2)[..., None, None]) / (inside.std(2)[..., None, None] + 1) * disc
        yield {"images": images, "degrees": angle.rad2deg()}


def _cut_by_frame() -> Tensor:
    """Return each pixel's x and y. Where a frame ends inside the disc, its last row or column is repeated."""
    steps = (torch.arange(SIDE) + 0.5) * (2 / SIDE) - 1
    places = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), dim=-1)
    low, high = 0.65 + 2 * torch.rand(2, _BATCH, 1, 1, 2)
    return places.clamp(-low, high)


def _across(direction: Tensor) -> Tensor:
    """Return each pixel's distance from the middle, in a direction, with the disc's edge at 1."""
    steps = torch.linspace(-1, 1, SIDE)
    return direction.cos() * steps + direction.sin() * steps[:, None]


def _sideways_light() -> Tensor:
    return (0.2 * torch.randn(_BATCH, 1, 1, 1) * _across(7 * torch.rand(_BATCH, 1, 1, 1))).exp()


def _partly_hidden(images: Tensor) -> Tensor:
    """Paint over one side of some, as the fill does in a picture that was turned."""
    direction, distance, level, chance = torch.rand(4, _BATCH, 1, 1, 1)
    beyond = (_across(7 * direction) > 0.6 + 0.4 * distance) & (chance < 0.25)
    images = torch.where(beyond, (400 * level - 145).clamp(min=0), images)
    # Hiding patches keeps the network from leaning on one lid alone.
    hidden = (
        functional.interpolate(torch.randn(_BATCH, 1, 4, 4), (SIDE, SIDE), mode="bilinear").sub(0.7).mul(4).clamp(0, 1)
    )
    return images.lerp(images.mean((2, 3), keepdim=True), hidden * (torch.rand(_BATCH, 1, 1, 1) < 0.5))


def _loss(network: nn.Module, doubt: float, batch: Batch) -> Tensor:
    bins = torch.from_numpy(roll.DEGREES).float().to(batch["degrees"].device)
    off = (bins - batch["degrees"][:, None] + 180) % 360 - 180
    chances = (-((off / _LABEL_SPREAD) ** 2) / 2).softmax(1)
    return functional.cross_entropy(network(batch["images"]), chances.lerp(chances.roll(roll.BINS // 2, 1), doubt))
