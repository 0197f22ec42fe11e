"""The one way from an image's pixels to its strip."""

from iriskit.api.names import DEFAULT_SEGMENTER, LENS_FILE
from iriskit.api.segmenters import SegmenterName, load_segmenter
from iriskit.api.shipped import beside_segmenter
from iriskit.cleaning.bands import without_bands
from iriskit.cleaning.glints import without_glints
from iriskit.cleaning.lenses import without_lens
from iriskit.core.segmentation import Segmentation
from iriskit.core.strip import Strip, unwrap
from iriskit.support.arrays import Pixels
from iriskit.support.errors import ImageError


def segment_and_unwrap(
    pixels: Pixels,
    segmenter: SegmenterName | Segmentation = DEFAULT_SEGMENTER,
    device: str = "cpu",
    found: Segmentation | None = None,
) -> tuple[Segmentation, Strip]:
    """Whatever encodes, assesses, enrols, evaluates or trains on a strip gets it here, so they cannot disagree.

    What a camera or a contact lens adds is taken out here too, which protects every encoder. `found` is what the
    segmenter gave, if it has run already.
    """
    found = found or segmentation_of(pixels, segmenter, device)
    detector = beside_segmenter(segmenter, LENS_FILE, device)
    strip, radius = unwrap(pixels, found, without_bands), found.iris_boundary.radius
    return found, without_glints(without_lens(strip, radius, detector), radius)


def segmentation_of(
    pixels: Pixels, segmenter: SegmenterName | Segmentation = DEFAULT_SEGMENTER, device: str = "cpu"
) -> Segmentation:
    """Run a segmenter, or return a ready segmentation if it fits the image."""
    if not isinstance(segmenter, Segmentation):
        return load_segmenter(segmenter, device)(pixels)
    if segmenter.shape != pixels.shape:
        raise ImageError("the segmentation is of an image of another size")
    return segmenter
