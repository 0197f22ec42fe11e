"""The steps around any encoder's training: setting subjects aside, and calibrating on them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from iriskit.api.segmenters import SegmenterName
from iriskit.core.template import Template
from iriskit.datasets.captures import Capture, hold_out
from iriskit.encoding.encoder import Encoder
from iriskit.evaluation.recognition import calibrate, encode_captures
from iriskit.matching.calibration import MIN_EYES, MIN_IMAGES
from iriskit.support.errors import DataSetError

MIN_TRAINING_EYES = 8


def split_for_calibration(
    data_sets: Sequence[Sequence[Capture]],
) -> tuple[list[Capture], list[list[Capture]]]:
    """Return the captures to train on, and each data set's held-out captures."""
    parts = [hold_out(captures, min_eyes=MIN_EYES, min_images=MIN_IMAGES) for captures in data_sets]
    training = [capture for kept, _ in parts for capture in kept]
    require_training_eyes(training)
    return training, [held for _, held in parts]


def require_training_eyes(captures: Sequence[Capture]) -> None:
    repeated = sum(count > 1 for count in Counter(capture.identity for capture in captures).values())
    if repeated < MIN_TRAINING_EYES:
        raise DataSetError(
            f"training needs {MIN_TRAINING_EYES} eyes with 2 usable captures or more, besides {MIN_IMAGES} captures "
            f"of {MIN_EYES} other eyes that are set aside for calibration; {repeated} are left to train on"
        )


def calibrated_encoder(
    kind: str,
    parameters: Mapping[str, Any],
    held_out: Sequence[Sequence[Capture]],
    segmenter: SegmenterName,
    notes: Mapping[str, Any],
    training_state: str = "",
) -> Encoder:
    """Measure how many independent bits a usual capture holds, then fit the impostor model."""
    sample = [capture for captures in held_out for capture in captures[:: len(captures) // 50 + 1]]
    results = encode_captures(sample, Encoder(kind, parameters, 1), segmenter=segmenter)
    counts = [template.independent_bits for template in results if isinstance(template, Template)]
    encoder = Encoder(kind, parameters, round(np.median(counts or [1])), notes=notes, training_state=training_state)
    return calibrate(held_out, encoder, segmenter=segmenter)
