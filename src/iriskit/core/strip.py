"""Daugman's rubber sheet: the ring between two ellipses, unwrapped to a rectangle."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from iriskit.core.geometry import Window, compose, reduce
from iriskit.core.segmentation import Segmentation
from iriskit.support.arrays import Array, Pixels

STRIP_SHAPE = (64, 512)
# Part of every encoder's identity. Whatever changes a strip must show here, so that old templates are refused.
NORMALIZATION = {"method": "linear rubber sheet", "shape": STRIP_SHAPE, "saturated": 254}
_REACH = 1.4  # iris radii around its centre that a clean-up gets to see


@dataclass(frozen=True, eq=False)
class Strip:
    """An unwrapped iris, from `unwrap`.

    Rows run from the pupil to the limbus, and columns clockwise from the image's x axis, or from the eye's own if it
    is tilted (see `Segmentation.roll`).

    Attributes:
        pixels: Float32 grey levels, from 0 to 255.
        usable: The share of each pixel that shows clear iris: 0 or 1, until the strip is resized.
        width: The distance from pupil to limbus, in the image's pixels.
        under_lens: The share of the rows, from the limbus inward, that are masked for a patterned contact lens.
        sure_of_lens: Whether the print is certain. A faint sign of one is masked too.
        lens_odds: The log odds of a print, in the ring that looks most like one.

    Example:
        >>> strip = iriskit.unwrap(iriskit.render_eye(1).image)
        >>> float(strip.usable.mean()) > 0.5
        True
    """

    pixels: Array
    usable: Array
    width: float
    under_lens: float = 0.0
    sure_of_lens: bool = False
    lens_odds: float = -5.0

    def _repr_png_(self) -> bytes:
        from iriskit.core import notebook

        return notebook.strip_png(self)

    def resized(self, shape: tuple[int, int]) -> "Strip":
        """Resample the strip by averaging.

        Args:
            shape: The new number of radii and of angles.

        Returns:
            A strip of that shape.

        Example:
            >>> strip = iriskit.unwrap(iriskit.render_eye(1).image)
            >>> strip.resized((8, 256)).pixels.shape
            (8, 256)
        """
        if shape == self.pixels.shape:
            return self
        pixels, usable = (cv2.resize(a, shape[::-1], interpolation=cv2.INTER_AREA) for a in (self.pixels, self.usable))
        return replace(self, pixels=pixels, usable=usable)

    def mirrored(self) -> "Strip":
        """Swap left and right.

        Returns:
            The strip of the eye's mirror image.

        Example:
            >>> strip = iriskit.unwrap(iriskit.render_eye(1).image)
            >>> np.array_equal(strip.mirrored().mirrored().pixels, strip.pixels)
            True
        """
        pixels, usable = (np.roll(a[:, ::-1], a.shape[1] // 2, axis=1) for a in (self.pixels, self.usable))
        return replace(self, pixels=pixels, usable=usable)

    def contrast(self, span: tuple[int, int]) -> Array:
        """Take the lighting out of the strip.

        Args:
            span: The odd number of rows and of columns that the local mean covers.

        Returns:
            Log brightness less its local mean, and 0 where the strip is unusable.

        Example:
            >>> strip = iriskit.unwrap(iriskit.render_eye(1).image)
            >>> abs(float(strip.contrast((7, 31)).mean())) < 0.01
            True
        """
        levels = cv2.log(self.pixels + 4)
        background = local_mean(levels * self.usable, span) / (local_mean(self.usable, span) + 1e-4)
        return np.asarray((levels - background) * self.usable)


def unwrap(image: Pixels, found: Segmentation, clean_up: Callable[[Array, Array], Array] | None = None) -> Strip:
    """Sample the iris at `STRIP_SHAPE`. `clean_up` first gets the picture around it, and where that is clear iris."""
    pupil, iris = found.pupil_boundary, found.iris_boundary
    rows, columns = STRIP_SHAPE
    angles = (np.arange(columns) + 0.5) * (2 * np.pi / columns) + np.radians(found.roll.correction)
    depth = (np.arange(rows, dtype=np.float32)[:, None] + 0.5) / rows
    inner, outer = pupil.points(angles), iris.points(angles)

    def sample(source: Array, affine: Array, border: int) -> Array:
        start, end = ((affine[:, :2] @ ring.T + affine[:, 2:]).astype(np.float32) for ring in (inner, outer))
        x, y = start[:, None] + (end - start)[:, None] * depth
        return cv2.remap(source, x, y, cv2.INTER_LINEAR, None, border)

    # Only the iris's surroundings are read, so the size of the frame costs nothing.
    reach = _REACH * max(iris.a, iris.b) + 8
    corner = np.clip(iris.centre - reach, 0, np.array(image.shape[::-1]) - 1).astype(int)
    right, bottom = np.maximum(iris.centre + reach, corner + 1).astype(int)
    near, into_near = reduce(image[corner[1] : bottom, corner[0] : right], iris.radius / 100)
    into_near[:, 2] -= into_near[:, :2] @ corner
    near, usable_map = near.astype(np.float32), found.usable_in_window()
    if clean_up:
        into_map = compose(found.window.from_image, cv2.invertAffineTransform(into_near))
        unsaturated = near < NORMALIZATION["saturated"]
        clear = (Window(near.shape, into_map).sample(usable_map, fill=0) > 0.5) & unsaturated
        if (cleaned := clean_up(near, clear.astype(np.float32))) is not near:
            near = np.where(unsaturated, cleaned.clip(0, 253), near)
    pixels = sample(near, into_near, cv2.BORDER_REPLICATE)
    usable = sample(usable_map, found.window.from_image, cv2.BORDER_CONSTANT) > 0.5
    usable &= pixels < NORMALIZATION["saturated"]
    return Strip(pixels, usable.astype(np.float32), iris.radius - pupil.radius)


def local_mean(values: Array, span: tuple[int, int]) -> Array:
    """Average over a box of odd `span` (rows, columns) that wraps around in angle."""
    margin = span[1] // 2
    wrapped = cv2.copyMakeBorder(values, 0, 0, margin, margin, cv2.BORDER_WRAP)
    return cv2.blur(wrapped, span[::-1])[:, margin : margin + values.shape[1]]
