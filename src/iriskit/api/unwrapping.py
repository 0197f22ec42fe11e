"""The one way from an image's pixels to its strip."""

from iriskit.api.names import DEFAULT_SEGMENTER
from iriskit.api.segmenters import SegmenterName, load_segmenter
from iriskit.core.segmentation import Segmentation
from iriskit.core.strip import Strip, unwrap
from iriskit.support.arrays import Pixels
from iriskit.support.errors import ImageError


def segment_and_unwrap(
    pixels: Pixels, segmenter: SegmenterName | Segmentation = DEFAULT_SEGMENTER, device: str = "cpu"
) -> tuple[Segmentation, Strip]:
    """Whatever encodes, assesses, enrols, evaluates or trains on a strip gets it here, so they cannot disagree."""
    found = segmentation_of(pixels, segmenter, device)
    return found, unwrap(pixels, found)


def segmentation_of(
    pixels: Pixels, segmenter: SegmenterName | Segmentation = DEFAULT_SEGMENTER, device: str = "cpu"
) -> Segmentation:
    """Run a segmenter, or return a ready segmentation if it fits the image."""
    if not isinstance(segmenter, Segmentation):
        return load_segmenter(segmenter, device)(pixels)
    if segmenter.shape != pixels.shape:
        raise ImageError("the segmentation is of an image of another size")
    return segmenter
