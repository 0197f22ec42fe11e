"""The names of the default and shipped models. The command's help reads them, so nothing heavy is imported here."""

import os

OPEN = "open"  # the name of each model that was trained on no real eye
MODELS_VARIABLE = "IRISKIT_MODELS"
# The files of a set of models.
SEGMENTER_FOLDER, ENCODER_FILE, PREDICTOR_FILE, DETECTOR_FILE = (
    "segmenter",
    "encoder.json",
    "quality.onnx",
    "attacks.onnx",
)
LENS_FILE, ROLL_FILE = "lens.onnx", "roll.onnx"  # in the segmenter's folder


def _default(research: str, file: str) -> str:
    """Any other value is a folder from 'train open', so a misspelt one never falls back on research weights."""
    chosen = os.environ.get(MODELS_VARIABLE, "").strip()
    return {"": research, "research": research, OPEN: OPEN}.get(chosen.lower(), f"{chosen}/{file}")


DEFAULT_CODEC = "iris"
DEFAULT_DETECTOR = _default("compact", DETECTOR_FILE)
DEFAULT_ENCODER = _default("learned", ENCODER_FILE)
DEFAULT_PREDICTOR = _default("compact", PREDICTOR_FILE)
DEFAULT_RECORD_CODEC = "jpeg2000"
DEFAULT_RECORD_KIND = "cropped"
DEFAULT_SEGMENTER = _default("compact", SEGMENTER_FOLDER)

# Name -> file in `models`. Several may be of one kind: a template finds its own by identity.
SHIPPED_ENCODERS = {
    "learned": "encoders/learned.json",
    OPEN: f"{OPEN}/{ENCODER_FILE}",
    "gabor": "encoders/gabor.json",
    "ordinal": "encoders/ordinal.json",
    "learned-1": "encoders/learned-1.json",
}
# Name -> the encoders that had it before. Beside a template or gallery of one of those, the name still means that one.
FORMER_ENCODERS = {"learned": ("learned-1",)}
