"""Ellipses and affine windows. x runs right, y down, and angles turn from x towards y (clockwise)."""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from iriskit.support.arrays import Array


@dataclass(frozen=True)
class Ellipse:
    """A boundary in an image, where x runs right and y down.

    Attributes:
        x: The centre's column, in pixels.
        y: The centre's row, in pixels.
        a: The longer semi-axis, in pixels.
        b: The shorter semi-axis, in pixels.
        angle: The direction of `a`, in degrees clockwise from x.

    Example:
        >>> iriskit.Ellipse(x=320, y=240, a=100, b=81).radius
        90.0
    """

    x: float
    y: float
    a: float
    b: float
    angle: float = 0.0

    @classmethod
    def from_spread(cls, centre: Array, spread: Array) -> Self:
        """Build an ellipse from its shape as a matrix.

        Args:
            centre: (x, y), in pixels.
            spread: The symmetric 2x2 matrix that is `stretch` squared, in square pixels.

        Returns:
            The ellipse.

        Example:
            >>> iriskit.Ellipse.from_spread(np.zeros(2), np.diag([9, 4]))
            Ellipse(x=0.0, y=0.0, a=3.0, b=2.0, angle=0.0)
        """
        (xx, xy), (_, yy) = spread.tolist()
        mean, gap = (xx + yy) / 2, math.hypot((xx - yy) / 2, xy)
        a, b = (math.sqrt(max(mean + sign * gap, 1e-6)) for sign in (1, -1))
        return cls(float(centre[0]), float(centre[1]), a, b, math.degrees(math.atan2(2 * xy, xx - yy) / 2))

    @classmethod
    def from_disc(cls, disc: Array) -> Self | None:
        """Fit an ellipse to a filled shape by its moments.

        Args:
            disc: A float map from 0 to 1.

        Returns:
            The ellipse, or None if the map is empty.

        Example:
            >>> ellipse = iriskit.Ellipse(x=50, y=40, a=20, b=20)
            >>> round(iriskit.Ellipse.from_disc(ellipse.disc((80, 100))).radius)
            20
        """
        moments = cv2.moments(disc)
        area = moments["m00"]
        if area < 4:
            return None
        spread = np.array([[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]])
        # A soft edge inflates second moments but keeps the area, so the area sets the size.
        spread *= area / math.pi / math.sqrt(max(np.linalg.det(spread), 1e-6))
        return cls.from_spread(np.array([moments["m10"], moments["m01"]]) / area, spread)

    @property
    def centre(self) -> Array:
        """(x, y), in pixels."""
        return np.array([self.x, self.y])

    @property
    def radius(self) -> float:
        """Radius of the circle of the same area."""
        return math.sqrt(self.a * self.b)

    @property
    def stretch(self) -> Array:
        """The matrix that takes the unit circle to this shape without turning it."""
        xx, xy, yy = _stretch_terms(self.a, self.b, self.angle)
        return np.array([[xx, xy], [xy, yy]])

    def points(self, angles: Array) -> Array:
        """Find points on the boundary.

        Args:
            angles: In radians, clockwise from x.

        Returns:
            An (x, y) row for each angle.

        Example:
            >>> ellipse = iriskit.Ellipse(x=50, y=40, a=20, b=20)
            >>> ellipse.points(np.array([0.0])).tolist()
            [[70.0, 40.0]]
        """
        return np.asarray(self.centre + np.stack([np.cos(angles), np.sin(angles)], axis=-1) @ self.stretch)

    def reach(self, x: Array, y: Array) -> Array:
        """Measure how far out points lie.

        Args:
            x: Their columns, in pixels.
            y: Their rows, in pixels.

        Returns:
            0 at the centre, 1 on the boundary and more outside.

        Example:
            >>> ellipse = iriskit.Ellipse(x=50, y=40, a=20, b=20)
            >>> ellipse.reach(np.array([50, 60]), np.array([40, 40])).tolist()
            [0.0, 0.5]
        """
        xx, xy, yy = _stretch_terms(1 / self.a, 1 / self.b, self.angle)
        x, y = x - self.x, y - self.y
        return np.asarray(np.sqrt((xx * x + xy * y) ** 2 + (xy * x + yy * y) ** 2))

    def disc(self, shape: tuple[int, ...], softness: float = 1.0) -> Array:
        """Draw the filled ellipse.

        Args:
            shape: The image's height and width, in pixels.
            softness: The width of the edge, in pixels.

        Returns:
            A map that is 1 inside and 0 outside.

        Example:
            >>> ellipse = iriskit.Ellipse(x=50, y=40, a=20, b=20)
            >>> float(ellipse.disc((80, 100))[40, 50])
            1.0
        """
        inward = (1 - self.reach(*pixel_grid(shape))) * (self.radius / softness)
        return np.asarray(np.clip(inward + 0.5, 0, 1))

    def transformed(self, affine: Array) -> "Ellipse":
        """Carry the ellipse into other coordinates.

        Args:
            affine: A 2x3 map of (x, y).

        Returns:
            The mapped ellipse.

        Example:
            >>> ellipse = iriskit.Ellipse(x=50, y=40, a=20, b=20)
            >>> ellipse.transformed(np.array([[2, 0, 0], [0, 2, 0]])).radius
            40.0
        """
        axes = affine[:, :2] @ self.stretch
        return Ellipse.from_spread(affine[:, :2] @ self.centre + affine[:, 2], axes @ axes.T)


def _stretch_terms(along: float, across: float, degrees: float) -> tuple[float, float, float]:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    along, across = float(along), float(across)  # NumPy's own float64 would widen the float32 maps that they multiply
    return along * cos**2 + across * sin**2, (along - across) * cos * sin, along * sin**2 + across * cos**2


def pixel_grid(shape: tuple[int, ...]) -> tuple[Array, Array]:
    """Return x and y coordinates that broadcast to `shape`."""
    return np.arange(shape[1], dtype=np.float32)[None], np.arange(shape[0], dtype=np.float32)[:, None]


def rotation(degrees: float) -> Array:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return np.array([[cos, -sin], [sin, cos]])


@dataclass(frozen=True)
class Window:
    """A grid of `shape` laid on an image: the 2x3 affine `to_image` takes its (x, y) to the image's."""

    shape: tuple[int, int]
    to_image: Array

    @classmethod
    def around(cls, centre: Array, step: float | Array, shape: tuple[int, int]) -> Self:
        """Centre a window on a point. `step`, a number or 2x2 matrix, is one of its pixels in the image."""
        linear = np.eye(2) * step if np.ndim(step) == 0 else np.asarray(step)
        middle = (np.array(shape[::-1]) - 1) / 2
        return cls(shape, np.column_stack([linear, centre - linear @ middle]))

    @classmethod
    def whole(cls, image_shape: tuple[int, ...], shape: tuple[int, int]) -> Self:
        """Stretch a window over a whole image."""
        size = np.array([image_shape[1], image_shape[0]])
        return cls.around((size - 1) / 2, np.diag(size / shape[::-1]), shape)

    @property
    def from_image(self) -> Array:
        return cv2.invertAffineTransform(self.to_image)

    def sample(self, image: Array, *, fill: float | None = None, nearest: bool = False) -> Array:
        """Read the window out of an image. Beyond the frame lies `fill`, or else the nearest pixel."""
        flags = (cv2.INTER_NEAREST if nearest else cv2.INTER_LINEAR) | cv2.WARP_INVERSE_MAP
        border = cv2.BORDER_REPLICATE if fill is None else cv2.BORDER_CONSTANT
        return cv2.warpAffine(image, self.to_image, self.shape[::-1], None, flags, border, (fill or 0,) * 4)

    def view(self, image: Array) -> Array:
        """Like `sample`, but average away the detail that is too fine for the window."""
        reduced, from_image = reduce(image, np.linalg.norm(self.to_image[:, :2], axis=0).min())
        return Window(self.shape, compose(from_image, self.to_image)).sample(reduced)

    def inside(self, image_shape: tuple[int, ...]) -> Array:
        """Return which of the window's pixels lie on the image."""
        x, y = pixel_grid(self.shape)
        (xx, xy, x0), (yx, yy, y0) = self.to_image.tolist()
        half_width, half_height = image_shape[1] / 2, image_shape[0] / 2
        across = np.abs(xx * x + (xy * y + x0 + 0.5 - half_width)) <= half_width
        return np.asarray(across & (np.abs(yx * x + (yy * y + y0 + 0.5 - half_height)) <= half_height))


def compose(outer: Array, inner: Array) -> Array:
    """Return the affine map that applies `inner` and then `outer`."""
    return np.asarray(outer @ np.vstack([inner, (0, 0, 1)]))


def reduce(image: Array, step: float) -> tuple[Array, Array]:
    """Halve an image until samples `step` pixels apart no longer skip any. Also return the map into it."""
    scale = 1.0
    while step * scale >= 1.9 and min(image.shape[:2]) >= 4:
        height, width = image.shape[0] // 2, image.shape[1] // 2
        image = cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
        scale /= 2
    return image, np.array([[scale, 0, (scale - 1) / 2], [0, scale, (scale - 1) / 2]])
