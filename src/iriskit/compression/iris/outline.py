"""All of the eye but its pattern, in 21 bytes: two ellipses, two lids and a grey level."""

import math
import struct
from dataclasses import astuple, dataclass
from typing import Self

import cv2
import numpy as np

from iriskit.core.geometry import Ellipse, Window, compose, pixel_grid
from iriskit.core.segmentation import Segmentation
from iriskit.support.arrays import Array, Pixels

_FIELDS = struct.Struct("<2h3B6b5b3b")
OUTLINE_BYTES = _FIELDS.size
# Where the lids' heights are given, in iris radii from the centre.
_UPPER_KNOTS, _LOWER_KNOTS = np.linspace(-0.8, 0.8, 5), np.linspace(-0.6, 0.6, 3)
_LID_UNIT = 1 / 100
_CORNER = 2.1  # where the drawn lids meet


@dataclass(frozen=True)
class Outline:
    """Whole numbers, as stored. Rounding costs nothing: the pattern is simply drawn on the rounded geometry."""

    x: int
    y: int
    log_radius: int
    dilation: int
    level: int
    shapes: tuple[int, ...]  # the iris's two elongations, the pupil's, and the pupil's offset
    lids: tuple[int, ...]

    @classmethod
    def of(cls, found: Segmentation, level: float) -> Self:
        pupil, iris = found.pupil_boundary, found.iris_boundary
        shapes = np.array([*_elongation(iris), *_elongation(pupil), *(pupil.centre - iris.centre) / iris.radius])
        sizes = 32 * math.log2(iris.radius / 16), 256 * pupil.radius / iris.radius, level
        log_radius, dilation, grey = _whole(np.array(sizes), 1, 255)
        lids = _whole(_lid_heights(found) / _LID_UNIT, -127, 127)
        return cls(round(iris.x), round(iris.y), log_radius, dilation, grey, _whole(256 * shapes, -127, 127), lids)

    def to_bytes(self) -> bytes:
        return _FIELDS.pack(*astuple(self)[:5], *self.shapes, *self.lids)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        x, y, log_radius, dilation, level, *rest = _FIELDS.unpack_from(data)
        return cls(x, y, log_radius, dilation, level, tuple(rest[:6]), tuple(rest[6:]))

    @property
    def iris(self) -> Ellipse:
        return _ellipse(np.array([self.x, self.y]), 16 * 2 ** (self.log_radius / 32), self.shapes[:2])

    @property
    def pupil(self) -> Ellipse:
        iris = self.iris
        centre = iris.centre + np.array(self.shapes[4:]) * iris.radius / 256
        return _ellipse(centre, iris.radius * max(self.dilation, 1) / 256, self.shapes[2:4])

    def opening(self, x: Array, y: Array) -> Array:
        """Return how far points lie inside the lids, in iris radii; negative under them."""
        radius, heights = self.iris.radius, np.array(self.lids) * _LID_UNIT
        u, v = (x - self.x) / radius, (y - self.y) / radius
        upper, lower = _lid(u, _UPPER_KNOTS, heights[:5]), _lid(u, _LOWER_KNOTS, heights[5:])
        return np.asarray(np.minimum(v - upper, lower - v))

    def draw(self, pattern: Array, shape: tuple[int, int]) -> Pixels:
        """Return an eye image. `pattern` is log contrast on the rubber sheet; everything else is plain."""
        iris, pupil, grey = self.iris, self.pupil, float(self.level)
        sclera = min(1.55 * grey + 5, 255.0)
        skin = min(1.3 * grey + 5, (grey + 2 * sclera) / 3)
        image = np.full(shape, round(skin), np.uint8)
        if (part := _within(shape, iris, (1.4, _CORNER))) is None:
            return image
        x, y = _coordinates(part)
        eye = np.full((y.size, x.size), sclera, np.float32)
        if (
            inner := _within(eye.shape, iris, (1.1 * iris.a / iris.radius,) * 2, (part[0].start, part[1].start))
        ) is not None:
            eye[inner] = _draw_iris(pattern, pupil, iris, x[:, inner[1]], y[inner[0]], grey, sclera)
        # Without a lamp's reflection, a segmenter can take a large, plain drawing for a picture of discs.
        eye += (255 - eye) * np.clip((0.16 * pupil.b - np.hypot(x - pupil.x, y - pupil.y)) / 2 + 0.5, 0, 1)
        opening = self.opening(x, y)
        # A lid is dark along its margin, which is how most segmenters find it.
        lids = skin * (1 - 0.35 * np.clip(1 + opening / 0.07, 0, 1))
        image[part] = np.clip(lids + (eye - lids) * np.clip(opening / 0.03 + 0.5, 0, 1) + 0.5, 0, 255)
        return image


def _draw_iris(pattern: Array, pupil: Ellipse, iris: Ellipse, x: Array, y: Array, grey: float, sclera: float) -> Array:
    """Invert the rubber sheet: each point lies on one of the ellipses that blend the pupil into the limbus."""
    past_pupil, to_limbus = (pupil.reach(x, y) - 1) * pupil.radius, (1 - iris.reach(x, y)) * iris.radius
    depth = np.clip(past_pupil / np.maximum(past_pupil + to_limbus, 1e-3), 0, 1)

    def blend(inner: float, outer: float) -> Array:
        return np.asarray(inner + (outer - inner) * depth)

    (pxx, pxy, _, pyy), (ixx, ixy, _, iyy) = pupil.stretch.ravel().tolist(), iris.stretch.ravel().tolist()
    dx, dy, skew = x - blend(pupil.x, iris.x), y - blend(pupil.y, iris.y), blend(pxy, ixy)
    turns = np.arctan2(blend(pxx, ixx) * dy - skew * dx, blend(pyy, iyy) * dx - skew * dy) / (2 * math.pi)
    rows, columns = pattern.shape
    at = turns % 1 * columns - 0.5, depth * rows + 1.5
    padded = np.pad(pattern, ((2, 2), (0, 0)), mode="edge").astype(np.float32)
    levels = grey * np.exp(cv2.remap(padded, *at, cv2.INTER_CUBIC, None, cv2.BORDER_WRAP).clip(-1, 1))
    # A real limbus fades outward, so segmenters expect the edge's middle a little beyond the boundary.
    levels += (sclera - levels) * np.clip(0.27 - to_limbus / (0.05 * iris.radius), 0, 1)
    return np.asarray(levels + (0.15 * grey - levels) * np.clip(0.3 - past_pupil / (0.015 * iris.radius), 0, 1))


def _lid_heights(found: Segmentation) -> Array:
    """Return the top and bottom of the visible iris at the knots."""
    iris, maps, steps = found.iris_boundary, found.maps, np.linspace(-1.2, 1.2, 97)
    window = Window.around(iris.centre, iris.radius * (steps[1] - steps[0]), (len(steps),) * 2)
    from_maps = Window(window.shape, compose(found.window.from_image, window.to_image))
    ring = iris.transformed(window.from_image).disc(window.shape)
    pupil = found.pupil_boundary.transformed(window.from_image).disc(window.shape)
    visible = from_maps.sample(maps["iris"], fill=0)
    # Each pixel of the ring votes for being in or out; the lid goes where most are pleased.
    votes = cv2.blur(((visible - 0.5) * ring * (1 - pupil)).astype(np.float32), (9, 1)) + 0.01
    upper, lower = (votes[:, np.searchsorted(steps, knots)] for knots in (_UPPER_KNOTS, _LOWER_KNOTS))
    top = steps[upper[steps < 0.5].cumsum(axis=0).argmin(axis=0)]
    bottom = steps[steps > 0][lower[steps > 0].cumsum(axis=0).argmax(axis=0)]
    # Where a lid misses the iris, keep it close, as a real one would be.
    return np.concatenate(
        [np.maximum(top, 0.5 * _UPPER_KNOTS**2 - 1.08), np.minimum(bottom, 1.08 - 0.4 * _LOWER_KNOTS**2)]
    )


def _lid(u: Array, knots: Array, heights: Array) -> Array:
    """Join the heights, and carry the line on to the corners of the eye."""
    fine = np.linspace(-_CORNER, _CORNER, 85)
    beyond = np.clip((fine**2 - knots[-1] ** 2) / (_CORNER**2 - knots[-1] ** 2), 0, 1)
    line = np.interp(fine, knots, heights)
    line = np.convolve(np.pad(line + (0.4 - line) * beyond, 2, mode="edge"), np.ones(5) / 5, "valid")
    return np.asarray(np.interp(u, fine, line), np.float32)


def _elongation(ellipse: Ellipse) -> tuple[float, float]:
    (xx, xy), (_, yy) = (ellipse.stretch / ellipse.radius).tolist()
    return (xx - yy) / 2, xy


def _ellipse(centre: Array, radius: float, elongation: tuple[int, ...]) -> Ellipse:
    wide, skew = (value / 256 for value in elongation)
    stretch = radius * (math.hypot(1, wide, skew) * np.eye(2) + np.array([[wide, skew], [skew, -wide]]))
    return Ellipse.from_spread(centre, stretch @ stretch)


def _whole(values: Array, least: int, most: int) -> tuple[int, ...]:
    return tuple(np.clip(np.rint(values), least, most).astype(int).tolist())


def _within(
    shape: tuple[int, ...], iris: Ellipse, reach: tuple[float, ...], origin: tuple[int, int] = (0, 0)
) -> tuple[slice, slice] | None:
    """Return the rows and columns within `reach` iris radii of the centre, or None if there are none."""
    rows, columns = (
        slice(max(int(centre - start - far * iris.radius), 0), min(int(centre - start + far * iris.radius) + 2, side))
        for centre, start, far, side in zip((iris.y, iris.x), origin, reach, shape, strict=True)
    )
    return (rows, columns) if rows.start < rows.stop and columns.start < columns.stop else None


def _coordinates(part: tuple[slice, slice]) -> tuple[Array, Array]:
    x, y = pixel_grid(tuple(span.stop - span.start for span in part))
    return x + part[1].start, y + part[0].start
