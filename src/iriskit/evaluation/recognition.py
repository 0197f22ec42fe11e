"""Encoding a labelled data set, and calibrating an encoder on one."""

import os
from collections.abc import Sequence
from typing import Any

from iriskit.api.encoders import EncoderName, load_encoder, load_encoder_for
from iriskit.api.images import read_image
from iriskit.api.names import DEFAULT_ENCODER, DEFAULT_SEGMENTER
from iriskit.api.pipeline import as_template, stored_template
from iriskit.api.segmenters import SegmenterName, load_segmenter
from iriskit.api.unwrapping import segment_and_unwrap
from iriskit.core.segmentation import Segmentation
from iriskit.core.strip import Strip
from iriskit.core.template import Template
from iriskit.datasets.captures import Capture, Source, captures_of
from iriskit.encoding.encoder import Encoder
from iriskit.evaluation.labels import mislabelled
from iriskit.evaluation.pairs import different_eyes, distance_matrix, require_size
from iriskit.matching.calibration import MIN_EYES, MIN_IMAGES, fit_impostor_model
from iriskit.segmentation.boundaries import segmentation_from_mask
from iriskit.support.arrays import Pixels
from iriskit.support.errors import DataSetError, IrisError, prefix_errors
from iriskit.support.parallel import keeping_errors, map_batch

# In place of a segmenter's name: use each capture's own mask.
MANIFEST_MASKS = "masks"


def encode_captures(captures: Sequence[Capture], encoder: EncoderName, **options: Any) -> list[Template | IrisError]:
    """`options` are those of `encode_with_each`."""
    return encode_with_each(captures, [encoder], **options)[0]


def encode_with_each(
    captures: Sequence[Capture],
    encoders: Sequence[EncoderName],
    *,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    device: str = "cpu",
    workers: int | None = None,
) -> list[list[Template | IrisError]]:
    """Segment once for all the encoders. `segmenter` may be `MANIFEST_MASKS`, and a capture a ready template."""
    loaded = [encoder_for(captures, encoder, device) for encoder in encoders]
    if segmenter != MANIFEST_MASKS:
        load_segmenter(segmenter, device)  # fail now, not once for every image
    elif bare := [capture.path for capture in captures if capture.iris_column is None]:
        raise DataSetError(f"{bare[0]} has no mask, so the manifest's masks cannot replace the segmenter")

    @keeping_errors
    def prepare(capture: Capture) -> Template | Strip:
        if template := stored_template(capture.path):
            return template
        image = read_image(capture.path)
        with prefix_errors(capture.path):
            return segment_and_unwrap(image, own_mask_or(segmenter, capture, image), device)[1]

    def encode(capture: Capture) -> list[Template | IrisError]:
        if isinstance(source := prepare(capture), IrisError):
            return [source] * len(loaded)

        @keeping_errors
        def template_of(encoder: Encoder) -> Template:
            with prefix_errors(capture.path):
                return as_template(source, encoder) if isinstance(source, Template) else encoder(source)

        return [template_of(encoder) for encoder in loaded]

    rows = map_batch(encode, captures, workers=workers, progress="Encoding")
    return [[row[number] for row in rows] for number in range(len(loaded))]


def encoder_for(captures: Sequence[Capture], name: EncoderName, device: str = "cpu") -> Encoder:
    """Load an encoder for a data set, which may be one of templates that an earlier holder of its name made."""
    first = keeping_errors(stored_template)(captures[0].path) if captures else None
    return load_encoder_for(name, first.scheme, device) if isinstance(first, Template) else load_encoder(name, device)


def own_mask_or(segmenter: SegmenterName, capture: Capture, image: Pixels) -> SegmenterName | Segmentation:
    """Put the capture's own mask in the place of `MANIFEST_MASKS`."""
    if segmenter == MANIFEST_MASKS and capture.iris_column:
        return segmentation_from_mask(capture.read_label(capture.iris_column, image.shape))
    return segmenter


def calibrate(
    data: Source | Sequence[Source | Sequence[Capture]], encoder: EncoderName = DEFAULT_ENCODER, **options: Any
) -> Encoder:
    """Fit an encoder's false match rates, on subjects that it was not trained on.

    Args:
        data: A manifest or folder, or a list with one for each camera. Each needs 50 captures of 10 eyes.
        encoder: A name, a file, an `Encoder` or a function.
        **options: `segmenter`, `device` and `workers`, as for `evaluate`.

    Returns:
        The same encoder under the new calibration. `to_bytes()` gives its file.

    Raises:
        DataSetError: There is too little usable data, or one eye stands under two names.

    Example:
        >>> scheme, rng = iriskit.load_encoder().scheme, np.random.default_rng(0)
        >>> for n in range(50):  # random codes stand in for 50 people's images
        ...     code = iriskit.Template.from_bits(scheme, *rng.random((2, *scheme.shape)) < 0.5)
        ...     _ = Path(f"{n}.irt").write_bytes(code.to_bytes())
        >>> _ = Path("eyes.csv").write_text("path,subject,eye\\n" + "".join(f"{n}.irt,{n},L\\n" for n in range(50)))
        >>> iriskit.calibrate("eyes.csv").scheme.impostors.pairs
        1225
    """
    sources = [data] if isinstance(data, str | os.PathLike) else data
    if not (data_sets := [captures_of(source) for source in sources]):
        raise DataSetError("calibration needs a manifest or a folder")
    encoder, samples = encoder_for(data_sets[0], encoder, options.get("device", "cpu")), []
    for captures in data_sets:
        require_eyes(captures)
    for captures in data_sets:
        templates = encode_captures(captures, encoder, **options)
        require_eyes([c for c, template in zip(captures, templates, strict=True) if isinstance(template, Template)])
        matrix = distance_matrix(templates, templates)
        samples.append(matrix[different_eyes(captures, captures, matrix)])
        count, example = mislabelled(captures, captures, matrix, encoder.scheme.impostors)
        # A few mislabelled pairs do not reach the quantiles that are fitted; more would wreck the fit.
        if count >= 10:
            raise DataSetError(f"{example}; fix the labels")
    return encoder.with_impostors(fit_impostor_model(samples, encoder.scheme))


def require_eyes(captures: Sequence[Capture]) -> None:
    eyes = len({capture.identity for capture in captures})
    if eyes < MIN_EYES or len(captures) < MIN_IMAGES:
        raise DataSetError(
            f"calibration needs {MIN_IMAGES} usable captures of {MIN_EYES} eyes; found {len(captures)} of {eyes}"
        )
    require_size(captures)
