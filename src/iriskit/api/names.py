"""The names of the default and shipped models. The command's help reads them, so nothing heavy is imported here."""

DEFAULT_CODEC = "iris"
DEFAULT_ENCODER = "learned"
DEFAULT_PREDICTOR = "compact"
DEFAULT_RECORD_CODEC = "jpeg2000"
DEFAULT_RECORD_KIND = "cropped"
DEFAULT_SEGMENTER = "compact"

# Name -> file in `models/encoders`. Several may be of one kind: a template finds its own by identity.
SHIPPED_ENCODERS = {
    "learned": "learned.json",
    "gabor": "gabor.json",
    "ordinal": "ordinal.json",
    "learned-1": "learned-1.json",
}
# Name -> the encoders that had it before. Beside a template or gallery of one of those, the name still means that one.
FORMER_ENCODERS = {"learned": ("learned-1",)}
