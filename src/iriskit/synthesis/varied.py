"""The renderer's eyes over the range of real people, lamps and optics. Training draws on these."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from iriskit.core.geometry import Ellipse, pixel_grid
from iriskit.support.arrays import Array
from iriskit.synthesis.labelled import LabelledEye, as_labels, as_pixels
from iriskit.synthesis.paint import blur, clouds, grain, hairs, mix, ramp
from iriskit.synthesis.renderer import Pose, Scene
from iriskit.synthesis.varied_texture import varied_texture


def varied_eye(identity: int, capture: int, size: tuple[int, int], radius: float) -> LabelledEye:
    """Render one capture through good optics; `cameras` makes it worse. `size` is width and height."""
    rng, person = np.random.default_rng([identity, 7, capture]), np.random.default_rng([identity, 8])
    spread = 0.1 if identity % 5 < 2 else 0.035  # of the pupil's size: most people are seen in the same light each time
    pose = Pose(
        x=size[0] * rng.uniform(0.46, 0.54),
        y=size[1] * rng.uniform(0.47, 0.54),
        radius=radius,
        dilation=float(np.clip(person.uniform(0.28, 0.52) + rng.normal(0, spread), 0.17, 0.72)),
        rotation=rng.normal(0, 3),
        gaze=float(np.clip(rng.normal(0, 7 if rng.random() < 0.8 else 18), -36, 36)),
        openness=float(np.clip(person.uniform(0.6, 1.12) + rng.normal(0, 0.07), 0.45, 1.25)),
        lashes=int(person.uniform(40, 330)),
        reflections=int(rng.integers(0, 5)),
        defocus=radius * 10 ** rng.uniform(-2.5, -2),
        noise=rng.uniform(0.3, 2),
    )
    scene = _VariedScene(identity, pose, size[::-1], rng)
    image = mix(scene.skin(), scene.eyeball(), scene.opening)
    (lashes, shadow), reflections = scene.lashes_and_shadow(), scene.reflections()
    image *= (1 - shadow) * scene.lighting() * rng.uniform(0.55, 1.6)
    image += rng.uniform(300, 700) * (reflections + rng.uniform(0, 0.3) * blur(reflections, 0.05 * radius))
    darkness = min(scene.face.uniform(0.4, 0.8 if scene.washed_out else 1.2), 0.98) * (0.4 + 0.6 * scene.lid_darkness)
    image = blur(image * (1 - lashes * darkness), pose.defocus)
    image += pose.noise * grain(rng, image.shape)
    # People draw the lower lid a little inside the wet line where it meets the eye, and the upper one at its lashes.
    opening = ramp(np.minimum(scene.below_upper + 0.2 * scene.margin, scene.above_lower - 0.03), scene.pixel)
    ring = scene.iris.disc(image.shape) * (1 - scene.pupil.disc(image.shape))
    labels = np.dstack([opening, opening * ring, ramp(lashes - 0.2, 0.25), ramp(reflections - 0.15, 0.2)])
    return LabelledEye(as_pixels(image), as_labels(labels), scene.pupil, scene.iris)


class _VariedScene(Scene):
    def __init__(self, identity: int, pose: Pose, shape: tuple[int, int], rng: Generator) -> None:
        super().__init__(identity, pose, shape, rng)
        face, pupil = self.face, self.pupil
        self.iris = Ellipse(pose.x, pose.y, self.iris.a * face.uniform(0.96, 1.0), self.iris.b, self.iris.angle)
        # The pupil is not quite round, and moves as it widens. Off axis, the cornea shifts its image too.
        shift = (face.normal(0, 0.06, 2) * (pose.dilation - 0.4) + (pose.gaze / 500, 0)) * pose.radius
        x, y = (pupil.centre + shift).tolist()
        self.pupil = Ellipse(x, y, pupil.a * face.uniform(0.97, 1.04), pupil.b, pupil.angle + face.normal(0, 10))
        # Under long wavelengths from close by, the skin is paler than the sclera, and the sclera as grey as the iris.
        self.washed_out = face.random() < 0.35
        self.margin = face.uniform(0, 0.16) * face.choice([0, 1])  # the upper lid's bare edge, below its lashes
        # Fine lashes hardly darken a lid under such light, and the lower lid may be the darker and rounder one.
        self.lid_darkness = face.uniform(0, 0.3) if face.random() < 0.45 else 1
        self.corner_drop -= face.uniform(0, 0.45) * face.choice([0, 1])
        if face.random() < 0.12:  # staring, or held open
            self.upper_lid, self.lower_lid = -face.uniform(0.85, 1.2), face.uniform(0.85, 1.2)
        self.place_lids()

    def skin(self) -> Array:
        face, rng, radius = self.face, self.rng, self.pose.radius
        within, outside = ramp(1.05 - self.along, 0.3), ramp(self.along - 1.05, 0.2)
        plain = np.maximum(0.85 * outside, (1 - self.lid_darkness) * ramp(self.below_upper + 0.2, 0.2))
        image = mix(super().skin(), self.skin_level * (1 + 0.04 * clouds(rng, self.shape, radius)), plain)
        # The socket's own shading: the lid's bulge, the side of the nose, and wrinkles along the lids.
        image *= 1 + face.uniform(-0.1, 0.25) * np.exp(-(((self.below_upper + 0.7) / 0.5) ** 2).clip(max=30)) * within
        image *= 1 - face.uniform(0, 0.35) * ramp(self.u * self.nose_side - 2.4, 1.5)
        wrinkles = cv2.resize(grain(rng, (self.shape[0] // 4, 9)), self.shape[::-1], interpolation=cv2.INTER_CUBIC)
        bent = (np.minimum(self.below_upper, self.above_lower) * radius % self.shape[0]).astype(np.float32)
        across = np.broadcast_to(pixel_grid(self.shape)[0], self.shape).copy()
        image *= 1 + face.uniform(0, 0.03) * cv2.remap(wrinkles, across, bent, cv2.INTER_LINEAR)
        # The lower lid's wet shelf, often as pale as the sclera, and the dark roots of the upper lashes.
        shelf = ramp(self.above_lower + face.uniform(0.08, 0.22), 0.05) * ramp(0.1 - self.above_lower, 0.1) * within
        image *= 1 + face.uniform(-0.2, 0.15) * shelf
        image *= 1 + face.uniform(-0.05, 0.3) * ramp(-self.above_lower - 0.2, 0.3) * within  # the cheek faces the lamp
        above = -self.below_upper - self.margin
        roots = ramp(face.uniform(0.03, 0.25) - above, 0.12) * ramp(above + 0.06, 0.1) * within * self.lid_darkness
        image *= 1 - face.uniform(0, 0.85) ** 2 * roots * (1 + 0.2 * clouds(rng, self.shape, 0.05 * radius))
        image *= 1 - face.uniform(0, 0.3) * ramp(0.05 - above, 0.15) * ramp(0.1 - self.below_upper, 0.1) * within
        sheen = (clouds(rng, self.shape, 2) - 1.6).clip(0) * (clouds(rng, self.shape, 0.7 * radius) - 0.3).clip(0)
        return np.asarray(image + face.choice([0, 20, 120]) * sheen)

    def eyeball(self) -> Array:
        face, rng, radius = self.face, self.rng, self.pose.radius
        x, y = pixel_grid(self.shape)
        white = self.skin_level * (face.uniform(0.6, 1) if self.washed_out else face.uniform(0.75, 1.3))
        veins = ramp(0.06 - np.abs(clouds(rng, self.shape, 0.25 * radius)), 0.1) * self.along
        sclera = 1 - face.uniform(0.05, 0.5) * self.along ** face.uniform(1.3, 3) - face.choice([0, 0.04, 0.2]) * veins
        sclera *= 1 + face.uniform(0, 0.04) * clouds(rng, self.shape, 0.5 * radius)
        sclera *= 1 + rng.normal(0, 0.04) * self.u.clip(-2, 2)
        corner = ramp((self.u - self.middle) * self.nose_side / self.half_width - face.uniform(0.65, 0.85), 0.1)
        sclera *= 1 + corner * (face.uniform(-0.25, 0.15) + 0.08 * clouds(rng, self.shape, radius / 8))

        wobble = face.uniform(0, 0.09) ** 2 * radius * clouds(rng, self.shape, 0.2 * radius)
        past_pupil = (self.pupil.reach(x, y) - 1) * self.pupil.radius + wobble
        to_limbus = (1 - self.iris.reach(x, y)) * self.iris.radius
        texture = varied_texture(self.identity, self.pose.dilation, rng)
        depth = np.clip(past_pupil / np.maximum(past_pupil + to_limbus, 1e-3), 0, 1)
        # The tissue moves with the pupil, so each ring has its own centre.
        u, v = (self.turn.T @ (self.pupil.centre - self.iris.centre) / radius).tolist()
        angles = np.arctan2((self.v - v * (1 - depth)) * (self.iris.b / self.iris.a), self.u - u * (1 - depth))
        at = angles / (2 * math.pi) % 1 * texture.shape[1], depth * (len(texture) - 1)
        pattern = cv2.remap(texture, *at, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP)
        shade = face.uniform(0.75, 1.02) if self.washed_out else face.uniform(0.25, 0.9)
        side = rng.normal(0, (0.1, 0.07)).tolist()  # the cornea gathers the light on the side away from the lamp
        iris = shade * pattern * (1 + side[0] * self.u.clip(-1, 1) + side[1] * self.v.clip(-1, 1))
        limbus = radius * face.uniform(0.05, 0.28)
        # However pale the iris, a faint dark ring is left where the sclera thins out over it.
        ring = np.exp(-((to_limbus / radius - 0.07) ** 2 / face.uniform(0.06, 0.16) ** 2).clip(max=30))
        darkness = face.uniform(0.04, 0.2) * (1 + rng.uniform(-0.8, 0.8) * self.u.clip(-1, 1))
        iris = np.minimum(iris, mix(iris, sclera * (1 - darkness), ring))
        image = mix(sclera, iris, ramp(to_limbus + 0.16 * limbus, limbus))
        in_pupil = ramp(-past_pupil - 0.01 * radius, radius * face.uniform(0.01, 0.04))
        image = mix(image, shade * face.uniform(0.02, 0.55) ** 1.5, in_pupil)
        lid_shadow = face.uniform(0, 0.35 if self.washed_out else 0.65) * self.lid_darkness**0.5
        image *= 1 - lid_shadow * np.exp(-np.abs(self.below_upper) / face.uniform(0.05, 0.35))
        return np.asarray(white * image * (1 - face.uniform(0, 0.45) * np.exp(-np.abs(self.above_lower) / 0.04)))

    def lashes_and_shadow(self) -> tuple[Array, Array]:
        """Lashes grow in tufts, in front of the focus. A person's lashes are the same in every capture."""
        face, rng, radius, count = self.face, self.rng, self.pose.radius, self.pose.lashes
        tufts = face.uniform(-0.9, 0.9, face.choice([30, 60, 300]))
        t = face.choice(tufts, count) + face.normal(0, 0.012, count) - 0.1 * self.nose_side
        u = self.middle + t * self.half_width
        upper, lower = self.lids(u)
        fan, sweep = face.uniform(0.4, 1.3) * t, face.uniform(-0.1, 0.8) * self.nose_side
        length, width = radius * face.uniform(0.25, 0.85), radius * 10 ** face.uniform(-2.2, -1.55)
        roots = self.to_image(u, upper - self.margin - face.uniform(0, face.uniform(0.06, 0.22), count))
        drooping = face.random(count) < face.choice([0.03, 0.3, 0.9, 1, 1]) * self.lid_darkness**0.5
        heading = np.where(drooping, math.pi / 2 - fan + sweep, 1.5 * fan - sweep - math.pi / 2)
        cover = hairs(face, self.shape, roots, heading + rng.normal(0, 0.08), length, width)
        cover = blur(cover, radius * rng.uniform(0, 0.018))
        shadow = np.roll(blur(cover, 0.03 * radius), (rng.normal((0.08, 0), 0.06) * radius).astype(int), (0, 1))
        few = np.s_[: int(face.uniform(15, 80))]
        roots = self.to_image(u, lower + face.uniform(0.06, 0.2) + face.uniform(0, 0.14, count))[few]
        heading = math.pi / 2 + face.uniform(-0.5, 1.2) * sweep * 2 - 1.5 * fan + face.normal(0, 0.3, count)
        below = hairs(face, self.shape, roots, heading[few], face.uniform(0.5, 0.9) * length, 0.7 * width)
        below *= face.uniform(0.25, 1)
        return np.maximum(cover, below), rng.uniform(0, 0.4) * self.lid_darkness * shadow

    def reflections(self) -> Array:
        """Single lamps, a ring of them or a window, and their echoes in the tears along the lids."""
        rng, radius, cover = self.rng, self.pose.radius, np.zeros(self.shape, np.float32)
        middle, layout = self.pupil.centre + rng.normal(0, 0.13 * radius, 2), rng.random()
        size = radius * rng.uniform(0.012, 0.05)
        if layout < 0.3:
            angles = np.linspace(0, 2 * math.pi, rng.choice([4, 6, 8, 12, 30]), endpoint=False) + rng.uniform(0, 7)
            places = middle + radius * rng.uniform(0.08, 0.25) * np.column_stack([np.cos(angles), np.sin(angles)])
            size = min(size, 0.035 * radius)
            # The surfaces behind the cornea mirror the ring again, faintly.
            for x, y in ((places - middle) * rng.uniform(0.5, 1.4) + middle + rng.normal(0, 0.15 * radius, 2)).tolist():
                cv2.ellipse(cover, ((x, y), (size, size), 0), (rng.uniform(0, 0.12),), -1)
        else:
            places = middle + rng.normal(0, radius * rng.choice([0.08, 0.15, 0.35]), (self.pose.reflections, 2))
        for x, y in places.tolist():
            cv2.ellipse(cover, ((x, y), (2 * size, 2 * size * rng.uniform(0.7, 1.3)), 0), (1,), -1)
        if layout > 0.9:
            corner = middle + rng.normal(0, 0.3 * radius, 2)
            ends = (corner.astype(int).tolist(), (corner + radius * rng.uniform(0.05, 0.35, 2)).astype(int).tolist())
            cv2.rectangle(cover, *ends, (rng.uniform(0.05, 0.5),), -1)
        u = rng.normal(0, 0.5, rng.integers(0, 7))
        upper, lower = self.lids(u)
        on_upper = rng.random(len(u)) < rng.choice([0, 0.5, 0.9], p=(0.5, 0.3, 0.2))
        for x, y in self.to_image(u, np.where(on_upper, upper + 0.04, lower - 0.03)).tolist():
            axes = (radius * rng.uniform(0.02, 0.12), radius * 0.025)
            cv2.ellipse(cover, ((x, y), axes, 0), (rng.uniform(0.1, 0.6),), -1)
        return np.asarray(blur(cover, radius / 120) * self.opening)
