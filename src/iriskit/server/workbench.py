"""The routes that draw what the workbench shows. They are for that page, and may change with it."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated

import cv2
import numpy as np
from fastapi import APIRouter, Form, Path, Response

import iriskit
from iriskit.api.images import png_bytes
from iriskit.api.quality import assess_strip, with_attack_score
from iriskit.api.unwrapping import segment_and_unwrap
from iriskit.core import pictures
from iriskit.core.impostors import DEFAULT_FMR
from iriskit.core.segmentation import Segmentation
from iriskit.core.template import Template
from iriskit.encoding.encoder import Encoder
from iriskit.matching.scores import Comparison
from iriskit.quality.assessment import Quality, assess_refusal
from iriskit.server.fields import FalseMatchRate, Image, Serving, contents, png_text
from iriskit.server.images import CodecName
from iriskit.support.arrays import Array, Pixels
from iriskit.support.errors import IrisError, MultipleEyesError, NoIrisError, prefix_errors
from iriskit.support.files import source_name

router = APIRouter(prefix="/workbench", tags=["workbench"])
# The identity, capture and blur of each sample: three people twice, a stranger, and a poor capture.
_SAMPLES = ((2, 0, 0), (2, 1, 0), (7, 0, 0), (7, 1, 0), (3, 0, 0), (3, 1, 0), (11, 0, 0), (2, 2, 6))
_SHOWN_WIDTH = 800


@dataclass(frozen=True)
class Inspected:
    """`pictures` are PNG files in base64: as many of the stages as were reached."""

    quality: Quality
    pictures: dict[str, str]


@dataclass(frozen=True)
class Compared:
    """`impostors` pairs distances with their false match rates."""

    comparison: Comparison
    threshold: float
    impostors: list[tuple[float, float]]
    pictures: dict[str, str]


@dataclass(frozen=True)
class Compressed:
    """`comparison` is with the original, and null if no iris survived."""

    size: int
    picture: str
    comparison: Comparison | None


@router.get("/samples/{number}", response_class=Response, responses={200: {"content": {"image/png": {}}}})
async def sample(service: Serving, number: Annotated[int, Path(ge=0, lt=len(_SAMPLES))]) -> Response:
    """Return a rendered eye."""
    return Response(await service.workers.run(_sample, number), media_type="image/png")


@router.post("/inspect")
async def inspect(service: Serving, image: Image) -> Inspected:
    """Show each stage of one eye."""

    def work(data: bytes) -> Inspected:
        pixels = iriskit.read_image(data)
        try:
            found, strip = segment_and_unwrap(pixels)
        except (NoIrisError, MultipleEyesError) as refusal:
            return Inspected(assess_refusal(pixels, refusal), {"overlay": _shown(pixels)})
        quality = with_attack_score(assess_strip(pixels, found, strip), pixels, found, strip, service.gallery.detector)
        stages = {"overlay": pictures.overlay(pixels, found), "strip": pictures.strip_picture(strip)}
        stages |= {"code": pictures.code_picture(service.encoder()(strip))} if quality.score else {}
        return Inspected(quality, {name: _shown(picture) for name, picture in stages.items()})

    return await service.workers.run(work, await contents(image))


@router.post("/compare")
async def compare(service: Serving, a: Image, b: Image, fmr: FalseMatchRate = DEFAULT_FMR) -> Compared:
    """Show where two eyes agree, and how they stand against impostors."""

    def work(*uploads: bytes) -> Compared:
        encoder = service.encoder()
        (image_a, found_a, template_a), (image_b, found_b, template_b) = (_encoded(data, encoder) for data in uploads)
        result, model = iriskit.compare(template_a, template_b, fmr), encoder.scheme.impostors
        votes = pictures.agreement(template_a, template_b, result.rotation)
        drawn = {
            "a": pictures.agreement_overlay(image_a, found_a, votes),
            "b": pictures.agreement_overlay(image_b, found_b, votes, result.rotation),
            "bits": pictures.agreement_picture(votes),
        }
        curve = [(distance, model.fmr(distance)) for distance in np.linspace(0, 0.6, 301).tolist()]
        return Compared(result, model.threshold(fmr), curve, {name: _shown(p) for name, p in drawn.items()})

    return await service.workers.run(work, await contents(a, "a"), await contents(b, "b"))


@router.post("/compress")
async def compress(
    service: Serving, image: Image, max_bytes: Annotated[int, Form(gt=0, le=10**9)], codec: CodecName
) -> Compressed:
    """Show one codec's image at a budget, and whether it still matches."""

    def work(data: bytes) -> Compressed:
        encoder = service.encoder()
        original, file = iriskit.encode(data, encoder), iriskit.compress(iriskit.read_image(data), max_bytes, codec)
        decoded = iriskit.decompress(file)
        try:
            comparison = iriskit.compare(original, decoded, encoder=encoder)
        except IrisError:
            comparison = None
        return Compressed(len(file), _shown(decoded), comparison)

    return await service.workers.run(work, await contents(image))


def _encoded(data: bytes, encoder: Encoder) -> tuple[Pixels, Segmentation, Template]:
    pixels = iriskit.read_image(data)
    with prefix_errors(source_name(data)):
        found, strip = segment_and_unwrap(pixels)
        return pixels, found, encoder(strip)


def _shown(picture: Array) -> str:
    return png_text(pictures.thumbnail(picture, _SHOWN_WIDTH) if picture.shape[1] > _SHOWN_WIDTH else picture)


@lru_cache(maxsize=len(_SAMPLES))
def _sample(number: int) -> bytes:
    identity, capture, blur = _SAMPLES[number]
    image = iriskit.render_eye(identity, capture).image
    return png_bytes(cv2.GaussianBlur(image, (0, 0), blur) if blur else image)
