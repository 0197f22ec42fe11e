"""Any ONNX network with the input and output of Worldcoin's iris segmentation model card."""

from pathlib import Path

import numpy as np

from iriskit.core.geometry import Window
from iriskit.core.segmentation import CLASSES, Segmentation
from iriskit.segmentation.boundaries import segmentation_from_maps
from iriskit.support.arrays import Array, Pixels
from iriskit.support.errors import ModelError, NoIrisError, prefix_errors
from iriskit.support.files import read_file
from iriskit.support.runtime import MAX_MODEL_BYTES, Network

CARD_SHAPE = (480, 640)
CARD_CLASSES = CLASSES[:4]
_MEAN = np.array([0.485, 0.456, 0.406], np.float32)[:, None, None]
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)[:, None, None]
_MIN_CONFIDENCE = 0.85


class ExternalSegmenter:
    """Takes N x 3 x H x W and gives probabilities: of the card's four classes, or of the iris alone."""

    def __init__(self, path: Path, device: str = "cpu") -> None:
        self._path = path
        with prefix_errors(path):
            self._network = Network(read_file(path, MAX_MODEL_BYTES, ModelError), device)
            shape = [size for sizes in self._network.input_shapes.values() for size in sizes]
            if len(shape) != 4 or (isinstance(shape[1], int) and shape[1] != 3):
                raise ModelError(f"the network takes {shape}, not N x 3 x height x width")
        height, width = (n if isinstance(n, int) else card for n, card in zip(shape[2:], CARD_SHAPE, strict=True))
        self._shape = (height, width)

    def __call__(self, image: Pixels) -> Segmentation:
        with prefix_errors(self._path):
            maps = self._network(card_input(Window.whole(image.shape, self._shape).view(image))[None])[0]
            if maps.ndim != 3 or len(maps) not in (1, 4):
                raise ModelError(f"the network gives {maps.shape}, not 4 x height x width or 1 x height x width")
            if not -0.001 <= maps.min() <= maps.max() <= 1.001:
                raise ModelError("the network's output is not probabilities; end it with a sigmoid")
        named = dict(zip(CARD_CLASSES if len(maps) == 4 else ["iris"], maps.astype(np.float32), strict=True))
        if "pupil" in named:  # the classes are independent, and some networks count the pupil as iris too
            named["iris"] = np.minimum(named["iris"], 1 - named["pupil"])
        found = segmentation_from_maps(image.shape, Window.whole(image.shape, maps.shape[1:]), named)
        if found.confidence < _MIN_CONFIDENCE:
            raise NoIrisError("no iris found: what the network marked as iris is not a ring")
        return found


def card_input(view: Array) -> Array:
    """Return a grey image as three channels under ImageNet's normalisation."""
    return np.asarray((view / np.float32(255) - _MEAN) / _DEVIATION)
