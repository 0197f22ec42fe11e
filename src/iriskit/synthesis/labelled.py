"""An eye image with labels: what the renderer makes, the hard conditions change and training reads."""

from dataclasses import dataclass, replace

import numpy as np

from iriskit.core.geometry import Ellipse, Window
from iriskit.core.segmentation import Segmentation
from iriskit.support.arrays import Array, Pixels

PLANES = ("eyeball", "iris", "eyelashes", "reflections")
EYEBALL, IRIS, EYELASHES, REFLECTIONS = range(4)
# A label is a probability from 0 to YES, or UNKNOWN where nobody has labelled that class.
YES, UNKNOWN = 254, 255


@dataclass(frozen=True, eq=False)
class LabelledEye:
    """`labels` is height x width x `PLANES`. With `lashes_cut_out`, the iris plane is the usable iris."""

    image: Pixels
    labels: Pixels
    pupil: Ellipse
    iris: Ellipse
    lashes_cut_out: bool = False

    @classmethod
    def from_segmentation(cls, image: Pixels, found: Segmentation) -> "LabelledEye":
        labels = as_labels(np.dstack([found.probability(name) for name in PLANES]))
        return cls(image, labels, found.pupil_boundary, found.iris_boundary)

    def probability(self, plane: int) -> Array:
        """Return a plane as 0..1, with 0 where it is unknown."""
        labels = self.labels[..., plane]
        return np.asarray(labels * (labels != UNKNOWN) / np.float32(YES))

    def segmentation(self) -> Segmentation:
        """Return the labels in the form that a segmenter gives."""
        shape = (self.image.shape[0], self.image.shape[1])
        maps = {name: self.probability(plane) for plane, name in enumerate(PLANES)}
        maps["pupil"] = maps["eyeball"] * self.pupil.disc(shape)
        return Segmentation(shape, self.pupil, self.iris, 1.0, Window.whole(shape, shape), maps)

    def through(self, window: Window) -> "LabelledEye":
        """Return the eye as a window sees it."""
        return replace(
            self,
            image=window.view(self.image),
            labels=window.sample(self.labels, fill=0, nearest=True),
            pupil=self.pupil.transformed(window.from_image),
            iris=self.iris.transformed(window.from_image),
        )

    def scaled_to(self, radius: float) -> "LabelledEye":
        """Return the whole frame, resized until the iris has that radius in pixels."""
        height, width = (round(side * radius / self.iris.radius) for side in self.image.shape)
        return self.through(Window.whole(self.image.shape, (height, width)))

    def close_up(self) -> "LabelledEye":
        """Return the part of the frame around the iris, at a radius of at most 100 pixels: quicker to work on."""
        step = max(self.iris.radius / 100, 1)
        frame = np.array(self.image.shape[::-1])
        size = (np.minimum(self.iris.radius * np.array([3.6, 2.8]), frame) / step).astype(int)
        corner = np.floor(np.clip(self.iris.centre - size * step / 2, 0, frame - size * step))
        return self.through(Window.around(corner + size * step / 2 - 0.5, step, (int(size[1]), int(size[0]))))

    def showing(self, image: Array) -> "LabelledEye":
        """Return the same labels under another picture."""
        return replace(self, image=as_pixels(image))

    def covered(self, plane: int, cover: Array) -> "LabelledEye":
        """Label the pixels of the mask `cover` as lashes or reflections."""
        labels = self.labels.copy()
        labels[cover, plane] = YES
        if self.lashes_cut_out:
            labels[cover, IRIS] = 0
        return replace(self, labels=labels)


def as_labels(probabilities: Array) -> Pixels:
    return (probabilities * np.float32(YES) + 0.5).astype(np.uint8)


def as_pixels(levels: Array) -> Pixels:
    return np.clip(levels + np.float32(0.5), 0, 255).astype(np.uint8)
