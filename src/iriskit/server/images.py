"""The routes that work on eye images alone."""

import base64
from dataclasses import dataclass
from typing import Annotated, TypeVar

from fastapi import APIRouter, Form, Response
from fastapi.responses import JSONResponse

import iriskit
from iriskit.api.bursts import is_burst
from iriskit.api.compression import compress_eyes
from iriskit.api.detectors import DetectorName
from iriskit.api.eyes import assess_eyes, eyes_to_use, for_each_eye, whole_images
from iriskit.api.image_formats import EyeImage
from iriskit.api.images import png_bytes
from iriskit.api.names import DEFAULT_CODEC, DEFAULT_SEGMENTER
from iriskit.api.pipeline import encode_eyes, eyes_to_compare
from iriskit.compression.codecs import CODECS
from iriskit.core.geometry import Ellipse
from iriskit.core.impostors import DEFAULT_FMR
from iriskit.core.segmentation import CLASSES
from iriskit.core.template import Template
from iriskit.matching.fusion import PersonComparison
from iriskit.matching.scores import Comparison
from iriskit.quality.assessment import Quality
from iriskit.server.fields import BYTES, PNG, FalseMatchRate, Image, ImageOrTemplate, Serving, Side, contents, png_text

router = APIRouter(tags=["images"])
CodecName = Annotated[str, Form(json_schema_extra={"enum": list(CODECS)})]
Result = TypeVar("Result")


@dataclass(frozen=True)
class Segmented:
    """`masks` are PNG files in base64, by class."""

    pupil_boundary: Ellipse
    iris_boundary: Ellipse
    confidence: float
    masks: dict[str, str]


@router.post("/segment")
async def segment(service: Serving, image: Image, eye: Side = None) -> Segmented | dict[str, Segmented]:
    """Find the parts of the eye in an image. Two eyes are given by side, each within its own part of the frame."""

    def parts(image: EyeImage) -> Segmented:
        found = iriskit.segment(image)
        masks = {name: png_text(getattr(found, name)) for name in (*CLASSES, "usable")}
        return Segmented(found.pupil_boundary, found.iris_boundary, found.confidence, masks)

    def work(data: bytes) -> Segmented | dict[str, Segmented]:
        return _one_or_both(for_each_eye(parts, eyes_to_use(data, DEFAULT_SEGMENTER, eye)))

    return await service.workers.run(work, await contents(image))


@router.post("/quality")
async def quality(service: Serving, image: Image, eye: Side = None) -> Quality | dict[str, Quality]:
    """Score a capture from 0 to 100, with advice if it is poor. Two eyes are given by side; a burst gives its best."""

    def work(data: bytes) -> Quality | dict[str, Quality]:
        judged = assess_best(data, eye, service.gallery.detector)
        return _one_or_both(for_each_eye(judged.__getitem__, list(judged)))

    return await service.workers.run(work, await contents(image))


@router.post("/encode", response_class=Response, responses=BYTES)
async def encode(service: Serving, image: Image, eye: Side = None) -> Response:
    """Return the template of an image, as an .irt file. For two eyes, JSON gives each side's in base64."""

    def work(data: bytes) -> dict[str, bytes]:
        templates = encode_eyes(data, service.encoder(), DEFAULT_SEGMENTER, "cpu", eye)
        return {side: template.to_bytes() for side, template in templates.items()}

    return _files(await service.workers.run(work, await contents(image)))


@router.post("/compare")
async def compare(
    service: Serving, a: ImageOrTemplate, b: ImageOrTemplate, fmr: FalseMatchRate = DEFAULT_FMR, eye: Side = None
) -> Comparison | PersonComparison:
    """Decide whether two eyes are the same, or two people's eyes."""

    def work(first: bytes, second: bytes) -> Comparison | PersonComparison:
        encoder, (ours, theirs) = service.encoder(), eyes_to_compare(first, second, eye, DEFAULT_SEGMENTER)
        if len(ours) == 2:
            return iriskit.compare_both_eyes(ours, theirs, fmr, encoder=encoder)
        ready = [each for each in (*ours, *theirs) if isinstance(each, Template)]
        if any(template.encoder != encoder.scheme.identity for template in ready):
            return iriskit.compare(ours[0], theirs[0], fmr)
        # The strictest of the templates' calibrations and the gallery's decides.
        calibrations = {encoder.scheme.impostors, *(template.scheme.impostors for template in ready)}
        decisions = (iriskit.compare(ours[0], theirs[0], fmr, encoder=encoder.with_impostors(c)) for c in calibrations)
        return max(decisions, key=lambda decision: decision.fmr)

    return await service.workers.run(work, await contents(a, "a"), await contents(b, "b"))


@router.post("/compress", response_class=Response, responses=BYTES)
async def compress(
    service: Serving,
    image: Image,
    max_bytes: Annotated[int | None, Form(gt=0, le=10**9, description="2,000 if no budget is given.")] = None,
    bpp: Annotated[float | None, Form(gt=0, le=64, description="The budget in bits per pixel instead.")] = None,
    codec: CodecName = DEFAULT_CODEC,
    eye: Side = None,
) -> Response:
    """Return the best file within a budget. For two eyes, JSON gives each side's in base64."""
    return _files(await service.workers.run(compress_eyes, await contents(image), eye, max_bytes, codec, bpp=bpp))


@router.post("/decompress", response_class=Response, responses=PNG)
async def decompress(service: Serving, image: Image, eye: Side = None) -> Response:
    """Return a compressed image, or the image in a record, as PNG. For two, JSON gives each side's in base64."""

    def work(data: bytes) -> dict[str, bytes]:
        return for_each_eye(lambda image: png_bytes(image.pixels), whole_images(data, eye))

    return _files(await service.workers.run(work, await contents(image)), "image/png")


def assess_best(data: bytes, eye: str | None, detector: DetectorName) -> dict[EyeImage, Quality]:
    if is_burst(data):
        return {best: iriskit.assess(best, detector=detector) for best in whole_images(data, eye)}
    return dict(assess_eyes(data, eye, detector=detector))


def _one_or_both(results: dict[str, Result]) -> Result | dict[str, Result]:
    return results if len(results) > 1 else next(iter(results.values()))


def _files(files: dict[str, bytes], media_type: str = "application/octet-stream") -> Response:
    if len(files) > 1:
        return JSONResponse({side: base64.b64encode(data).decode() for side, data in files.items()})
    return Response(next(iter(files.values())), media_type=media_type)
