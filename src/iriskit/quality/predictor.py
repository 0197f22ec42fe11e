"""Predicting distance in feature space, and its cause, from one image."""

import math

import cv2
import numpy as np

from iriskit.core.geometry import Ellipse, Window
from iriskit.core.segmentation import Segmentation
from iriskit.core.strip import Strip
from iriskit.support.arrays import Array, Pixels
from iriskit.support.errors import ModelError
from iriskit.support.runtime import Network

FRAME = (480, 640)
CUES = 18


class Predictor:
    """Runs either form that `iriskit train quality` writes."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self.names_causes = len(network.input_shapes) == 2

    def __call__(self, image: Pixels, found: Segmentation, strip: Strip) -> tuple[float, Array]:
        """Return the distance, and the probability of each of `DEGRADATIONS` if this form gives them."""
        if self.names_causes:
            # A predictor that was trained before the last cues were added takes fewer.
            _, (_, taken) = self._network.input_shapes.values()
            known = cues(image, found, strip)[None, : taken if isinstance(taken, int) else None]
            output = self._network(np.stack([strip.pixels, strip.usable])[None], known)
        else:
            output = self._network(frame_window(image.shape).sample(image, fill=0)[None, None])
        if output.ndim != 2:
            raise ModelError("the network is not a quality predictor")
        return float(output[0, 0]), output[0, 1:]


def frame_window(shape: tuple[int, ...]) -> Window:
    """Fit a frame into `FRAME` without enlarging it, so that a small iris still looks small."""
    step = max(1.0, shape[0] / FRAME[0], shape[1] / FRAME[1])
    return Window.around(np.array([shape[1] // 2, shape[0] // 2]) - 0.5, step, FRAME)


def cues(image: Pixels, found: Segmentation, strip: Strip) -> Array:
    """Return `CUES` numbers, each of about unit size, for what unwrapping hides: geometry, lighting, pixel grain."""
    pupil, iris, maps = found.pupil_boundary, found.iris_boundary, found.maps
    seen = strip.pixels[::4, ::4][strip.usable[::4, ::4] > 0.5]
    ring = iris.transformed(found.window.from_image)
    area = math.pi * ring.radius**2
    over_iris = [
        float(np.vdot(maps[name], maps["iris"])) / area if name in maps else 0 for name in ("eyelashes", "reflections")
    ]
    geometry = [
        math.log(iris.radius / 80) * 3,
        (pupil.radius / iris.radius - 0.4) * 8,
        *((1 - min(e.a, e.b) / max(e.a, e.b)) * 10 for e in (pupil, iris)),
        (1 - found.confidence) * 20,
    ]
    cover = [
        float(strip.usable.mean()) * 4 - 3,
        float(maps["iris"].sum()) / area * 4 - 2.5,
        *(8 * share for share in over_iris),
    ]
    level = float(seen.mean()) if seen.size else 255
    lighting = [math.log(level / 100 + 0.01), 4 * float((strip.pixels > 250).mean())]
    # In visible light a brown iris is hardly brighter than its pupil, and far darker than what is beside it.
    shades = [math.log((_grey_along(image, e, reach) + 5) / (level + 5)) for e, reach in ((pupil, 0.7), (iris, 1.25))]
    return np.array([*geometry, *cover, *lighting, *_grain(image, found), *shades], np.float32)


def _grey_along(image: Pixels, ellipse: Ellipse, reach: float) -> float:
    points = ellipse.centre + reach * (ellipse.points(np.linspace(0, 2 * np.pi, 48, endpoint=False)) - ellipse.centre)
    x, y = points.clip(0, np.array(image.shape[::-1]) - 1).astype(int).T
    return float(np.median(image[y, x]))


def _grain(image: Pixels, found: Segmentation) -> list[float]:
    """Return noise, 8x8 blocking, flatness, and how much fine and coarse edges share one direction."""
    iris = found.iris_boundary
    half = min(iris.radius, 96)
    left, top = (
        int(max(min(centre - half, side - 24), 0)) // 8 * 8
        for centre, side in zip(iris.centre, image.shape[::-1], strict=True)
    )
    patch = image[top : top + max(int(2 * half), 24), left : left + max(int(2 * half), 24)].astype(np.float32)
    steps = np.minimum(np.abs(np.diff(patch, axis=1)), 12).mean(axis=0) + 0.01
    noise = float(np.median(np.abs(cv2.Laplacian(patch, cv2.CV_32F)[::3, ::3]))) + 0.3
    smears = []
    for sigma in (0.7, 2):
        smooth = cv2.GaussianBlur(patch, (0, 0), sigma)
        dx, dy = (cv2.Sobel(smooth, cv2.CV_32F, *order)[::2, ::2] for order in ((1, 0), (0, 1)))
        energy = dx * dx + dy * dy + 4
        smears.append(5 * math.hypot(((dx * dx - dy * dy) / energy).mean(), (2 * dx * dy / energy).mean()))
    blocking = float(steps[7::8].mean() / steps.mean())
    return [math.log(noise), math.log(blocking) * 2, 3 * float((patch[:, 1:] == patch[:, :-1]).mean()), *smears]
