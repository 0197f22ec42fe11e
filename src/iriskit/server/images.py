"""The routes that work on eye images alone."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Form, Response

import iriskit
from iriskit.api.images import png_bytes
from iriskit.api.names import DEFAULT_CODEC
from iriskit.api.pipeline import stored_template
from iriskit.compression.codecs import CODECS
from iriskit.core.geometry import Ellipse
from iriskit.core.impostors import DEFAULT_FMR
from iriskit.core.segmentation import CLASSES
from iriskit.matching.scores import Comparison
from iriskit.quality.assessment import Quality
from iriskit.server.fields import FalseMatchRate, Image, ImageOrTemplate, Serving, contents, png_text

router = APIRouter(tags=["images"])
CodecName = Annotated[str, Form(json_schema_extra={"enum": list(CODECS)})]
_BYTES: dict[int | str, dict[str, Any]] = {200: {"content": {"application/octet-stream": {}}}}


@dataclass(frozen=True)
class Segmented:
    """`masks` are PNG files in base64, by class."""

    pupil_boundary: Ellipse
    iris_boundary: Ellipse
    confidence: float
    masks: dict[str, str]


@router.post("/segment")
async def segment(service: Serving, image: Image) -> Segmented:
    """Find the parts of the one eye in an image."""

    def work(data: bytes) -> Segmented:
        found = iriskit.segment(data)
        masks = {name: png_text(getattr(found, name)) for name in (*CLASSES, "usable")}
        return Segmented(found.pupil_boundary, found.iris_boundary, found.confidence, masks)

    return await service.workers.run(work, await contents(image))


@router.post("/quality")
async def quality(service: Serving, image: Image) -> Quality:
    """Score a capture from 0 to 100, with advice if it is poor."""
    return await service.workers.run(iriskit.assess, await contents(image), detector=service.gallery.detector)


@router.post("/encode", response_class=Response, responses=_BYTES)
async def encode(service: Serving, image: Image) -> Response:
    """Return the template of an image, as an .irt file."""
    template = await service.workers.run(lambda data: iriskit.encode(data, service.encoder()), await contents(image))
    return Response(template.to_bytes(), media_type="application/octet-stream")


@router.post("/compare")
async def compare(
    service: Serving, a: ImageOrTemplate, b: ImageOrTemplate, fmr: FalseMatchRate = DEFAULT_FMR
) -> Comparison:
    """Decide whether two eyes are the same."""

    def work(*eyes: bytes) -> Comparison:
        encoder, ready = service.encoder(), [stored_template(eye) for eye in eyes]
        if any(template and template.encoder != encoder.scheme.identity for template in ready):
            return iriskit.compare(eyes[0], eyes[1], fmr)
        first, second = (template or iriskit.encode(eye, encoder) for template, eye in zip(ready, eyes, strict=True))
        # The strictest of the templates' calibrations and the gallery's decides.
        decisions = (iriskit.compare(first, second, fmr, encoder=named) for named in (None, encoder))
        return max(decisions, key=lambda decision: decision.fmr)

    return await service.workers.run(work, await contents(a, "a"), await contents(b, "b"))


@router.post("/compress", response_class=Response, responses=_BYTES)
async def compress(
    service: Serving,
    image: Image,
    max_bytes: Annotated[int | None, Form(gt=0, le=10**9, description="2,000 if no budget is given.")] = None,
    bpp: Annotated[float | None, Form(gt=0, le=64, description="The budget in bits per pixel instead.")] = None,
    codec: CodecName = DEFAULT_CODEC,
) -> Response:
    """Return the best file within a budget."""
    data = await service.workers.run(iriskit.compress, await contents(image), max_bytes, codec, bpp=bpp)
    return Response(data, media_type="application/octet-stream")


@router.post("/decompress", response_class=Response, responses={200: {"content": {"image/png": {}}}})
async def decompress(service: Serving, image: Image) -> Response:
    """Return a compressed image, or the image in an ISO record, as PNG."""
    png = await service.workers.run(lambda data: png_bytes(iriskit.decompress(data)), await contents(image))
    return Response(png, media_type="image/png")
