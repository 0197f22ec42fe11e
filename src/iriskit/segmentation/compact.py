"""The default segmenter: one small network finds the iris, another labels a crop of fixed iris size."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from iriskit.core.geometry import Ellipse, Window, compose
from iriskit.core.segmentation import Segmentation, Surroundings, WindowMaps
from iriskit.support.arrays import Array, Pixels
from iriskit.support.errors import MultipleEyesError, NoIrisError, TooFarError
from iriskit.support.runtime import load_network

LOCATOR_FILE, LABELLER_FILE = "locator.onnx", "labeller.onnx"

LOCATOR_AREA = 160 * 120  # pixels of the first, coarsest look
LOCATOR_STRIDE = 8
LOCATOR_MIN_RADIUS = 7
MIN_IRIS_RADIUS = 30

# The labeller's outputs. The discs are whole, hidden parts too, so that their moments give the boundaries.
LABELLER_OUTPUTS = ("eyeball", "iris_disc", "pupil_disc", "eyelashes", "reflections")
CROP_RADIUS = 64
IRIS_CROP = (176, 176)
EYE_CROP = (176, 368)

MIN_CONFIDENCE = 0.75
_BLACK = 11  # grey levels
_MAX_CANDIDATES = 4
_MAX_CROPS = 6  # for one candidate
_SETTLED = 0.15  # iris radii between a crop and the iris that it shows
_SURE = 0.95  # a confidence that a crop of the wrong size does not reach
_LEAST_NOTICED, _SMALL_CONFIDENCE = 9, 0.85  # an iris that is too small to use is looked for only to say so
_LAST_LOOK_AREA = 1_500_000  # pixels
_EYES_APART = 7  # iris radii, at the least
_CLOSEST_SCALE = LOCATOR_MIN_RADIUS / MIN_IRIS_RADIUS
NO_IRIS = (
    "no iris found; use a near-infrared image of an open eye, and move closer if the iris is under 80 pixels across"
)


class CompactSegmenter:
    """Runs the two networks that `iriskit train segmenter` writes into a folder."""

    def __init__(self, folder: Path, device: str = "cpu") -> None:
        self._locator = load_network(folder / LOCATOR_FILE, device)
        self._labeller = load_network(folder / LABELLER_FILE, device)

    def __call__(self, image: Pixels) -> Segmentation:
        """Segment the one eye in an image. A square around the iris decides everything but the masks beyond it."""
        if len(eyes := self.every_eye(image)) == 1:
            return eyes[0]
        centres = sorted((round(eye.iris_boundary.x), round(eye.iris_boundary.y)) for eye in eyes)
        places, count = " and ".join(map(str, centres)), "two" if len(eyes) == 2 else len(eyes)
        raise MultipleEyesError(f"{count} eyes are in the frame, at {places}; crop to one, or use iriskit.read_eyes")

    def every_eye(self, image: Pixels) -> list[Segmentation]:
        """Look ever closer, until nothing could have been missed. If any eye is too small to use, none is given."""
        image = _without_black_surround(image)
        eyes: list[Segmentation] = []
        for scale, finds_usable in _locator_scales(image.shape):
            eyes += self._further_eyes(image, scale, eyes, math.inf if finds_usable or eyes else MIN_IRIS_RADIUS)
            eyes = [eye for eye in eyes if not _needs_closer_look(eye, scale)]
            if len(eyes) > 1 or (eyes and not _may_miss_other_eye(eyes[0].iris_boundary, image.shape, scale)):
                break
        largest = max((eye.iris_boundary.radius for eye in eyes), default=0)
        # A speck far smaller than an eye that can be used is no second eye.
        eyes = [eye for eye in eyes if eye.iris_boundary.radius >= min(MIN_IRIS_RADIUS, 0.7 * largest)]
        if not eyes:
            raise NoIrisError(NO_IRIS)
        if (least := min(eye.iris_boundary.radius for eye in eyes)) < MIN_IRIS_RADIUS:
            raise TooFarError(
                f"no iris found that is large enough: move closer; it is {2 * least:.0f} pixels across, and needs 80"
            )
        return [self._with_surroundings(image, eye) for eye in eyes]

    def followed(self, image: Pixels, known: Segmentation) -> Segmentation | None:
        """Find an eye again where it was a moment ago, without searching the frame."""
        image = _without_black_surround(image)
        found = self._label_eye(image, known.iris_boundary)
        return (
            self._with_surroundings(image, found) if found and found.iris_boundary.radius >= MIN_IRIS_RADIUS else None
        )

    def _further_eyes(
        self, image: Pixels, scale: float, known: list[Segmentation], largest: float
    ) -> list[Segmentation]:
        """Return the eyes that one look finds beside those that are known, up to an iris radius."""
        eyes = list(known)

        def is_new(iris: Ellipse) -> bool:
            return iris.radius < largest and not any(_overlap(iris, eye.iris_boundary) for eye in eyes)

        for guess in self._locate(image, scale):
            if is_new(guess) and (found := self._label_eye(image, guess)) and is_new(found.iris_boundary):
                eyes.append(found)
        return eyes[len(known) :]

    def _locate(self, image: Pixels, scale: float) -> Iterator[Ellipse]:
        """Yield the likely irises as circles, most likely first."""
        height, width = (16 * math.ceil(side * scale / 16) for side in image.shape)
        window = Window.around((np.array(image.shape[::-1]) - 1) / 2, 1 / scale, (height, width))
        network_input = locator_input(window.view(image), window.inside(image.shape))
        odds, dx, dy, log_radius = self._locator(network_input[None, None])[0]
        rows, columns = np.nonzero(odds > -1.5)
        odds, radii = odds[rows, columns], LOCATOR_STRIDE * np.exp(log_radius[rows, columns])
        x = cell_centres(columns) + dx[rows, columns] * radii
        y = cell_centres(rows) + dy[rows, columns] * radii
        votes = np.stack([x, y, radii, radii], axis=1)
        for _ in range(_MAX_CANDIDATES):
            if not len(votes):
                return
            best = votes[odds.argmax()]
            apart = np.hypot(*(votes[:, :2] - best[:2]).T) / best[2]
            weights = np.exp((odds - odds.max()) / 2) * (apart < 0.3)
            yield Ellipse(*np.average(votes, axis=0, weights=weights).tolist()).transformed(window.to_image)
            votes, odds = votes[apart > 1.5], odds[apart > 1.5]

    def _label_eye(self, image: Pixels, guess: Ellipse) -> Segmentation | None:
        """Label the crop around a guess, and move the crop until it has settled on the iris that it shows.

        The labeller expects an iris of `CROP_RADIUS`, so its answer leans towards the size of a wrong crop.
        """
        for _ in range(_MAX_CROPS):
            window = Window.around(guess.centre, guess.radius / CROP_RADIUS, IRIS_CROP)
            outputs = self._label(image, window)
            iris, iris_fit = _boundary(outputs["iris_disc"], window)
            pupil, pupil_fit = _boundary(outputs["pupil_disc"], window)
            if iris is None or pupil is None or iris.radius < _LEAST_NOTICED:
                return None
            if math.dist(iris.centre, guess.centre) + abs(iris.radius - guess.radius) < _SETTLED * iris.radius:
                break
            guess = iris
        else:
            return None
        if (confidence := min(iris_fit, pupil_fit)) < (
            MIN_CONFIDENCE if iris.radius >= MIN_IRIS_RADIUS else _SMALL_CONFIDENCE
        ):
            return None
        try:
            return Segmentation(image.shape, pupil, iris, confidence, window, _class_maps(outputs))
        except NoIrisError:
            return None

    def _with_surroundings(self, image: Pixels, found: Segmentation) -> Segmentation:
        """Add the wide crop, to be labelled when it is needed. The square's maps stay, as its middle."""
        margin = (EYE_CROP[1] - IRIS_CROP[1]) // 2
        wide = Window(EYE_CROP, compose(found.window.to_image, np.array([[1, 0, -margin], [0, 1, 0]])))
        # The caller may reuse its array before then, so the part under the crop is copied.
        ends = wide.to_image @ np.array([[-2, EYE_CROP[1] + 1], [-2, EYE_CROP[0] + 1], [1, 1]])
        (left, right), (top, bottom) = ends.clip(0).astype(int).tolist()
        near = image[top : bottom + 2, left : right + 2].copy()

        def label() -> WindowMaps:
            maps = _class_maps(self._label(near, Window(EYE_CROP, wide.to_image - [[0, 0, left], [0, 0, top]])))
            for name, values in maps.items():
                values[:, margin:-margin] = found.maps[name]
            return wide, maps

        return replace(found, surroundings=Surroundings(label))

    def _label(self, image: Pixels, window: Window) -> dict[str, Array]:
        inside = window.inside(image.shape)
        maps = self._labeller(labeller_input(window.view(image), inside)[None, None])[0]
        outputs = dict(zip(LABELLER_OUTPUTS, maps, strict=True))
        outputs["eyeball"] *= inside
        return outputs


def cell_centres(index: Array) -> Array:
    """Return where the locator's output cells lie in its input."""
    return np.asarray((index + 0.5) * LOCATOR_STRIDE - 0.5)


def locator_input(view: Array, inside: Array) -> Array:
    """Normalise contrast locally, so that a small eye in a large plain frame looks like any other."""
    weight, box = inside.astype(np.float32), (49, 49)
    cover = cv2.blur(weight, box) + 1e-4
    centred = (view - cv2.blur(view * weight, box) / cover) * weight
    return np.asarray(centred / np.sqrt(np.abs(cv2.blur(centred * centred, box) / cover) + 9))


def labeller_input(view: Array, inside: Array) -> Array:
    """Remove brightness and contrast; what lies beyond the frame becomes zero."""
    mean, deviation = (value.item() for value in cv2.meanStdDev(view, mask=inside.view(np.uint8)))
    return np.asarray((view.astype(np.float32) - mean) / (deviation + 1) * inside)


def _without_black_surround(image: Pixels) -> Pixels:
    """Paint a round field's black mask as bright as sclera, or the networks take its edge for the limbus."""
    corners = [(y, x) for y in (0, len(image) - 1) for x in (0, image.shape[1] - 1)]
    if max(image[corner] for corner in corners) > _BLACK:
        return image
    if (bright := np.percentile(image[::4, ::4], 85)) < 10 * _BLACK:  # only dark all over
        return image
    # Eroding first keeps the surround from leaking along a dark lash into the pupil.
    black = cv2.erode((image <= _BLACK).view(np.uint8), brush := np.ones((len(image) // 80 | 1,) * 2, np.uint8))
    for y, x in corners:
        if black[y, x] == 1:
            cv2.floodFill(black, None, (x, y), (2,))
    return np.where(cv2.dilate((black == 2).view(np.uint8), brush, iterations=3), np.uint8(bright), image)


def _locator_scales(shape: tuple[int, ...]) -> Iterator[tuple[float, bool]]:
    """Yield ever closer looks at the frame, down to where the smallest usable iris shows; then one for less."""
    if min(shape) < MIN_IRIS_RADIUS:
        return
    scale = math.sqrt(LOCATOR_AREA / (shape[0] * shape[1]))
    yield scale, True
    while scale < _CLOSEST_SCALE:
        scale = min(2.5 * scale, _CLOSEST_SCALE)
        yield scale, True
    if (last := min(0.6, math.sqrt(_LAST_LOOK_AREA / (shape[0] * shape[1])))) > 1.4 * scale:
        yield last, False


def _may_miss_other_eye(iris: Ellipse, shape: tuple[int, ...], scale: float) -> bool:
    """A look can find one eye of a face that is nearly too small for it, and miss the other."""
    room = max(iris.x, shape[1] - iris.x, iris.y, shape[0] - iris.y) > _EYES_APART * iris.radius
    return room and iris.radius * scale < 1.8 * LOCATOR_MIN_RADIUS


def _needs_closer_look(found: Segmentation, scale: float) -> bool:
    """An iris too small for a look is guessed at the least size that the look knows, and its crop can stay so."""
    at_the_limit = found.iris_boundary.radius * scale < 1.5 * LOCATOR_MIN_RADIUS
    return scale < _CLOSEST_SCALE and at_the_limit and found.confidence < _SURE


def _boundary(disc: Array, window: Window) -> tuple[Ellipse | None, float]:
    """Return a disc's ellipse in the image, and the soft IoU of the two, which is low for a doubtful disc."""
    # Faint responses far from the disc would dominate the moments.
    ellipse = Ellipse.from_disc(np.clip(1.25 * disc - 0.125, 0, 1))
    if ellipse is None:
        return None, 0.0
    ideal = ellipse.disc(disc.shape)
    return ellipse.transformed(window.to_image), float(np.minimum(disc, ideal).sum() / np.maximum(disc, ideal).sum())


def _class_maps(outputs: dict[str, Array]) -> dict[str, Array]:
    eyeball = outputs["eyeball"]
    return {
        "eyeball": eyeball,
        "iris": eyeball * outputs["iris_disc"] * (1 - outputs["pupil_disc"]),
        "pupil": eyeball * outputs["pupil_disc"],
        "eyelashes": outputs["eyelashes"],
        "reflections": outputs["reflections"],
    }


def _overlap(first: Ellipse, second: Ellipse) -> bool:
    return math.dist(first.centre, second.centre) < first.radius + second.radius
