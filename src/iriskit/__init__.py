"""Iris recognition for near-infrared eye images."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from iriskit.errors import (
    ClusterError,
    CodecError,
    DataSetError,
    DuplicateEyeError,
    EncoderMismatchError,
    EnrollmentError,
    GalleryError,
    ImageError,
    IrisError,
    IrisWarning,
    ModelError,
    MultipleEyesError,
    NoIrisError,
    PoorCaptureError,
    RecordError,
    TemplateError,
    UnknownSubjectError,
    UpgradeError,
    WrongEyeError,
)

if TYPE_CHECKING:
    from iriskit.compression.codecs import compress, decompress
    from iriskit.encoding import Encoder, load_encoder
    from iriskit.gallery.enrollment import Enrollment
    from iriskit.gallery.gallery import Gallery
    from iriskit.gallery.identification import Candidate, Duplicate
    from iriskit.gallery.store import Subject
    from iriskit.geometry import Ellipse
    from iriskit.images import read_image
    from iriskit.matching.fusion import PersonComparison
    from iriskit.matching.scores import Comparison, TemplateIndex, distances
    from iriskit.pipeline import compare, compare_both_eyes, encode, fuse, segment
    from iriskit.quality.assessment import Quality, assess, encode_and_assess
    from iriskit.records.reader import Record, RecordImage, read_record
    from iriskit.records.writer import write_record
    from iriskit.segmentation.boundaries import segmentation_from_mask
    from iriskit.segmentation.result import Segmentation
    from iriskit.synthesis import render_eye
    from iriskit.template import Template

__version__ = "0.1.0"

# Imported on first use, so that `iriskit --help` does not wait for NumPy, OpenCV and ONNX Runtime.
_LAZY = {
    "compression.codecs": ("compress", "decompress"),
    "encoding": ("Encoder", "load_encoder"),
    "gallery.enrollment": ("Enrollment",),
    "gallery.gallery": ("Gallery",),
    "gallery.identification": ("Candidate", "Duplicate"),
    "gallery.store": ("Subject",),
    "geometry": ("Ellipse",),
    "images": ("read_image",),
    "matching.fusion": ("PersonComparison",),
    "matching.scores": ("Comparison", "TemplateIndex", "distances"),
    "pipeline": ("compare", "compare_both_eyes", "encode", "fuse", "segment"),
    "quality.assessment": ("Quality", "assess", "encode_and_assess"),
    "records.reader": ("Record", "RecordImage", "read_record"),
    "records.writer": ("write_record",),
    "segmentation.boundaries": ("segmentation_from_mask",),
    "segmentation.result": ("Segmentation",),
    "synthesis": ("render_eye",),
    "template": ("Template",),
}

__all__ = [
    "Candidate", "ClusterError", "CodecError", "Comparison", "DataSetError", "Duplicate", "DuplicateEyeError",
    "Ellipse", "Encoder", "EncoderMismatchError", "Enrollment", "EnrollmentError", "Gallery", "GalleryError",
    "ImageError", "IrisError", "IrisWarning", "ModelError", "MultipleEyesError", "NoIrisError", "PersonComparison",
    "PoorCaptureError", "Quality", "Record", "RecordError", "RecordImage", "Segmentation", "Subject", "Template",
    "TemplateError", "TemplateIndex", "UnknownSubjectError", "UpgradeError", "WrongEyeError", "assess", "compare",
    "compare_both_eyes", "compress", "decompress", "distances", "encode", "encode_and_assess", "fuse", "load_encoder",
    "read_image", "read_record", "render_eye", "segment", "segmentation_from_mask", "write_record",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    for module, names in _LAZY.items():
        if name in names:
            globals()[name] = getattr(import_module(f"iriskit.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module 'iriskit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
