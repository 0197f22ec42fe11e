"""Procedural near-infrared eyes with identities and exact labels."""

import math
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from iriskit.core.geometry import Ellipse, pixel_grid, rotation
from iriskit.support.arrays import Array
from iriskit.synthesis.labelled import LabelledEye, as_labels, as_pixels
from iriskit.synthesis.paint import blur, clouds, grain, hairs, mix, ramp
from iriskit.synthesis.texture import iris_texture

# Rendered training eyes start here, far from the small identities that demos and tests use.
FIRST_TRAINING_IDENTITY = 1_000_000


@dataclass(frozen=True)
class Pose:
    """What changes between captures of one eye. Lengths are in pixels and angles in degrees."""

    x: float
    y: float
    radius: float
    dilation: float  # pupil radius over iris radius
    rotation: float  # clockwise
    gaze: float  # sideways turn, which narrows the iris
    openness: float  # 0 is shut, 1 is wide open
    lashes: int
    reflections: int
    defocus: float  # deviation of a Gaussian blur
    noise: float  # deviation in grey levels


def render_eye(identity: int, capture: int = 0, size: tuple[int, int] = (640, 480), **pose: Any) -> LabelledEye:
    """Render one capture of a made-up eye. The same arguments give the same image.

    Args:
        identity: A number from 0 up, which fixes the iris pattern and the face.
        capture: A number from 0 up, which seeds the pose.
        size: The image's width and height, in pixels.
        pose: Parts of the pose to fix: `x`, `y`, `radius` and `defocus` in pixels; `rotation` and `gaze` in degrees;
            `dilation` and `openness` from 0 to 1; `noise` in grey levels; the number of `lashes` and of `reflections`.

    Returns:
        An eye with its uint8 `image`, its true `pupil` and `iris` ellipses, and `segmentation()`.

    Example:
        >>> iriskit.render_eye(identity=5, dilation=0.6, rotation=10).image.shape
        (480, 640)
    """
    rng = np.random.default_rng([identity, 2, capture])
    scene = Scene(identity, replace(_random_pose(rng, size), **pose), size[::-1], rng)
    image = mix(scene.skin(), scene.eyeball(), scene.opening)
    lashes, reflections = scene.lashes(), scene.reflections()
    image = mix(image, 300, reflections) * (1 - rng.uniform(0.55, 0.9) * lashes) * scene.lighting()
    image = blur(image, scene.pose.defocus) + scene.pose.noise * grain(rng, image.shape)
    ring = scene.iris.disc(image.shape) * (1 - scene.pupil.disc(image.shape))
    labels = np.dstack([scene.opening, scene.opening * ring, ramp(lashes - 0.35, 0.3), ramp(reflections - 0.3, 0.3)])
    return LabelledEye(as_pixels(image), as_labels(labels), scene.pupil, scene.iris)


def _random_pose(rng: np.random.Generator, size: tuple[int, int]) -> Pose:
    radius = min(size) * rng.uniform(0.19, 0.24)
    return Pose(
        x=size[0] * rng.uniform(0.44, 0.56),
        y=size[1] * rng.uniform(0.45, 0.58),
        radius=radius,
        dilation=rng.uniform(0.28, 0.55),
        rotation=rng.uniform(-6, 6),
        gaze=rng.uniform(-8, 8),
        openness=rng.uniform(0.7, 1),
        lashes=int(rng.integers(40, 110)),
        reflections=int(rng.integers(1, 4)),
        defocus=radius * rng.uniform(0.005, 0.009),
        noise=rng.uniform(1, 2.5),
    )


class Scene:
    """One capture's layers. `u` and `v` are the face's own axes, in iris radii from the iris centre."""

    def __init__(self, identity: int, pose: Pose, shape: tuple[int, int], rng: np.random.Generator) -> None:
        self.identity, self.pose, self.shape, self.rng = identity, pose, shape, rng
        self.face = face = np.random.default_rng([identity, 3])
        self.pixel = 1 / pose.radius
        self.turn = rotation(pose.rotation)
        x, y = pixel_grid(shape)
        (cos, _), (sin, _) = (self.turn * self.pixel).tolist()
        self.u, self.v = cos * (x - pose.x) + sin * (y - pose.y), cos * (y - pose.y) - sin * (x - pose.x)

        width = pose.radius * math.cos(math.radians(pose.gaze))
        self.iris = Ellipse(pose.x, pose.y, pose.radius, width, pose.rotation + 90)
        offset = self.turn @ face.uniform(-0.04, 0.04, 2) * pose.radius
        a, b = self.iris.a * pose.dilation, self.iris.b * pose.dilation
        self.pupil = Ellipse(pose.x + float(offset[0]), pose.y + float(offset[1]), a, b, self.iris.angle)

        self.nose_side = float(face.choice([-1, 1]))
        self.half_width = face.uniform(1.9, 2.6)
        self.middle = self.nose_side * face.uniform(0, 0.3) - pose.gaze / 35 + rng.uniform(-0.2, 0.2)
        self.corner_drop, self.slant = face.uniform(0.15, 0.55), face.uniform(-0.03, 0.14) * self.nose_side
        self.lower_lid = face.uniform(0.8, 1.12) - 0.25 * (1 - pose.openness)
        self.upper_lid = self.lower_lid - pose.openness * face.uniform(1.85, 2.2)
        self.skew = face.uniform(-0.25, 0.25, 2).tolist()
        self.skin_level = face.uniform(135, 205)
        self.place_lids()

    def place_lids(self) -> None:
        upper, lower = self.lids(self.u)
        self.below_upper, self.above_lower = self.v - upper, lower - self.v
        self.along = np.abs(self.u - self.middle) / self.half_width
        self.opening = ramp(np.minimum(self.below_upper, self.above_lower) - self.pixel, self.pixel)

    def lids(self, u: Array) -> tuple[Array, Array]:
        """Return v of the upper and lower lid margins. They cross at the corners."""
        t = np.clip((u - self.middle) / self.half_width, -1.6, 1.6)
        base = self.corner_drop + self.slant * self.half_width * t
        upper = base + (self.upper_lid - self.corner_drop) * (1 - t * t) * (1 + self.skew[0] * t)
        lower = base + (self.lower_lid - self.corner_drop) * (1 - t * t) * (1 + self.skew[1] * t)
        return upper, lower

    def skin(self) -> Array:
        face, rng, radius = self.face, self.rng, self.pose.radius
        within = ramp(1.05 - self.along, 0.35)

        def line(distance: Array, width: float) -> Array:
            return np.asarray(np.exp(-np.minimum((distance / width) ** 2, 30)))

        crease = self.below_upper + face.uniform(0.15, 0.6) * (1.2 - 0.6 * self.along**2)
        shade = 1 - face.uniform(0, 0.3) * line(crease, face.uniform(0.03, 0.1)) * ramp(1.2 - self.along, 0.6)
        shade *= 1 - face.uniform(0.15, 0.7) * line(self.below_upper + 0.03, face.uniform(0.04, 0.14)) * within
        shade *= 1 + face.uniform(-0.05, 0.14) * line(self.above_lower + 0.08, 0.07) * within
        shade *= 1 - face.uniform(0, 0.15) * line(self.above_lower + face.uniform(0.5, 0.9), 0.15)
        pores = clouds(rng, self.shape, max(radius / 40, 1.2))
        shade *= 1 + 0.05 * clouds(rng, self.shape, radius) + face.uniform(0.005, 0.035) * pores
        u = rng.uniform(-3, 3, 160)
        brow = self.to_image(u, -face.uniform(2.1, 3) + 0.07 * u**2 + rng.normal(0, 0.2, len(u)))
        heading = np.full(len(u), -math.pi / 2 - 1.3 * self.nose_side)
        shade *= 1 - face.uniform(0.2, 0.7) * hairs(rng, self.shape, brow, heading, 0.8 * radius, radius / 70)
        return np.asarray(self.skin_level * shade)

    def eyeball(self) -> Array:
        face, radius = self.face, self.pose.radius
        white = self.skin_level * face.uniform(0.85, 1.2)
        sclera = white * (
            1 - face.uniform(0.05, 0.4) * self.along**2 + 0.025 * clouds(self.rng, self.shape, radius / 4)
        )
        inner_corner = ramp((self.u - self.middle) * self.nose_side / self.half_width - face.uniform(0.7, 0.85), 0.08)
        sclera *= 1 + inner_corner * (face.uniform(-0.2, 0.1) + 0.06 * clouds(self.rng, self.shape, radius / 8))

        x, y = pixel_grid(self.shape)
        past_pupil = (self.pupil.reach(x, y) - 1) * self.pupil.radius
        to_limbus = (1 - self.iris.reach(x, y)) * self.iris.radius
        texture = iris_texture(self.identity)
        depth = np.clip(past_pupil / np.maximum(past_pupil + to_limbus, 1e-3), 0, 1) * (len(texture) - 1)
        turns = np.arctan2(self.v * (self.iris.b / self.iris.a), self.u) / (2 * math.pi) % 1
        pattern = cv2.remap(texture, turns * texture.shape[1], depth, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP)
        image = mix(
            sclera,
            white * face.uniform(0.42, 0.75) * pattern,
            ramp(to_limbus, radius * face.uniform(0.04, 0.14)),
        )
        image = mix(image, face.uniform(8, 35), ramp(-past_pupil, 1.5))
        image *= 1 - face.uniform(0.1, 0.5) * np.exp(-np.abs(self.below_upper) / face.uniform(0.06, 0.25))
        return np.asarray(image * (1 - face.uniform(0.05, 0.35) * np.exp(-np.abs(self.above_lower) / 0.035)))

    def lashes(self) -> Array:
        rng, radius, count = self.rng, self.pose.radius, self.pose.lashes
        t = rng.uniform(-0.85, 0.85, count) - 0.1 * self.nose_side
        u = self.middle + t * self.half_width
        upper, lower = self.lids(u)
        drooping = self.face.random() < 0.6 or self.pose.openness < 0.3
        heading = math.pi / 2 - 1.1 * t if drooping else 1.2 * t - math.pi / 2
        length, width = radius * self.face.uniform(0.3, 0.65), radius * self.face.uniform(0.012, 0.022)
        roots = self.to_image(u, upper - rng.uniform(0, 0.12, count))
        cover = hairs(rng, self.shape, roots, heading, length, width)
        roots = self.to_image(u, lower + rng.uniform(0.12, 0.24, count))[::3]
        return np.asarray(
            np.maximum(cover, hairs(rng, self.shape, roots, math.pi / 2 - t[::3], 0.4 * radius, 0.7 * width))
        )

    def reflections(self) -> Array:
        rng, cover = self.rng, np.zeros(self.shape, np.uint8)
        for _ in range(self.pose.reflections):
            x, y = self.pupil.centre + rng.normal(0, 0.4 * self.pupil.radius, 2)
            cv2.circle(cover, (int(x), int(y)), round(self.pose.radius * rng.uniform(0.025, 0.06)), (255,), -1)
        return np.asarray(blur(cover / np.float32(255), self.pose.radius / 100) * self.opening)

    def lighting(self) -> Array:
        vignette = self.rng.uniform(0, 0.05) * (self.u**2 + self.v**2)
        return np.asarray(np.exp(self.rng.uniform(-0.07, 0.07) * self.u - np.minimum(vignette, 1.5)))

    def to_image(self, u: Array, v: Array) -> Array:
        return np.asarray(self.iris.centre + np.column_stack([u, v]) @ self.turn.T * self.pose.radius)
