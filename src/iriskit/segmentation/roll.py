"""Which way up an eye is, judged from its lids and lashes."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from iriskit.core.geometry import Ellipse, Window, compose, pixel_grid, rotation
from iriskit.core.roll import BINS, Roll
from iriskit.core.segmentation import Segmentation, Surroundings, WindowMaps
from iriskit.segmentation.compact import labeller_input
from iriskit.support.arrays import Array, Pixels
from iriskit.support.errors import MultipleEyesError, NoIrisError
from iriskit.support.runtime import Network

SIDE = 64
LEAST_REACH, MOST_REACH = 1.2, 2.0  # iris radii that the network sees
_FROM_MIDDLE = np.hypot(*(axis - (SIDE - 1) / 2 for axis in pixel_grid((SIDE, SIDE))))
DISC = _FROM_MIDDLE <= SIDE / 2
_TURNED_FRAME = 3.2  # iris radii from the centre to the edge of a frame that is set upright


def reach_in(shape: tuple[int, ...], iris: Ellipse) -> float:
    """Return the radius of the disc to look at, in iris radii. A disc, so that the frame's shape tells nothing."""
    to_edge = min(iris.x, iris.y, shape[1] - iris.x, shape[0] - iris.y)
    return float(np.clip(1.1 * to_edge / iris.radius, LEAST_REACH, MOST_REACH))


def roll_input(image: Pixels, centre: Array, reach: float) -> Array:
    """Return the disc of `reach` pixels around a point."""
    return labeller_input(Window.around(centre, 2 * reach / SIDE, (SIDE, SIDE)).view(image), DISC)


def with_roll(
    image: Pixels, found: Segmentation, network: Network, segment: Callable[[Pixels], Segmentation] | None
) -> Segmentation:
    """Note an eye's roll. Segmenters look for lids above and below, so `segment` labels a turned eye again."""
    iris = found.iris_boundary
    view = roll_input(image, iris.centre, reach_in(image.shape, iris) * iris.radius)
    roll = Roll.from_log_odds(network(view[None, None])[0])
    if not roll.plainly_upright:
        roll = Roll.from_log_odds(_from_all_sides(view, network))
    if segment and abs(roll.correction) > 30:
        found = _labelled_upright(image, found, roll.correction, segment)
    return replace(found, roll=roll)


def _from_all_sides(view: Array, network: Network) -> Array:
    """Average the log odds over the view's quarter turns and their mirror images, whose errors differ."""
    turned = np.stack([np.rot90(view, quarters) for quarters in range(4)])  # anticlockwise
    plain, mirrored = np.split(network(np.concatenate([turned, turned[..., ::-1]])[:, None]), 2)
    both = (plain + np.roll(mirrored[:, ::-1], 1, axis=1)) / 2
    return np.asarray(np.mean([np.roll(odds, quarters * BINS // 4) for quarters, odds in enumerate(both)], axis=0))


def upright_window(found: Segmentation, degrees: float) -> Window:
    """Return a frame around the iris, at the image's scale, that takes out a clockwise roll."""
    side = 2 * round(_TURNED_FRAME * found.iris_boundary.radius)
    return Window.around(found.iris_boundary.centre, rotation(degrees), (side * 3 // 4, side))


def seen_through(window: Window, found: Segmentation) -> Segmentation:
    """Return a segmentation as it lies in the pixels of a window on its image."""
    return _moved(found, window.from_image, window.shape)


def _labelled_upright(
    image: Pixels, found: Segmentation, degrees: float, segment: Callable[[Pixels], Segmentation]
) -> Segmentation:
    window = upright_window(found, degrees)
    try:
        return _moved(segment(window.sample(image)), window.to_image, found.shape)
    except (NoIrisError, MultipleEyesError):
        return found


def _moved(found: Segmentation, affine: Array, shape: tuple[int, int]) -> Segmentation:
    def moved(window: Window) -> Window:
        return Window(window.shape, compose(affine, window.to_image))

    def label() -> WindowMaps:
        assert found.surroundings
        window, maps = found.surroundings.labelled()
        return moved(window), maps

    boundaries = (found.pupil_boundary.transformed(affine), found.iris_boundary.transformed(affine))
    surroundings = Surroundings(label) if found.surroundings else None
    return Segmentation(shape, *boundaries, found.confidence, moved(found.window), found.maps, surroundings)
