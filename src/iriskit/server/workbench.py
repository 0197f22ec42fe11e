"""The routes that draw what the workbench shows. They are for that page, and may change with it."""

import base64
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Annotated, Any, NamedTuple

import cv2
import numpy as np
from fastapi import APIRouter, Form, Path, Response

import iriskit
from iriskit.api.bursts import is_burst
from iriskit.api.compression import check_codec_options
from iriskit.api.eyes import eyes_to_use, whole_images
from iriskit.api.image_formats import EyeImage
from iriskit.api.images import png_bytes
from iriskit.api.names import DEFAULT_SEGMENTER
from iriskit.api.quality import assess_strip, with_attack_score
from iriskit.api.unwrapping import segment_and_unwrap
from iriskit.compression.codecs import CODECS
from iriskit.core import pictures
from iriskit.core.impostors import DEFAULT_FMR
from iriskit.core.segmentation import Segmentation
from iriskit.core.strip import Strip
from iriskit.gallery.preparation import LEAST_SCORE, require_enrollable
from iriskit.matching.scores import Comparison
from iriskit.quality.assessment import GOOD_SCORE, Quality, assess_refusal
from iriskit.quality.measures import MEASURES
from iriskit.server import limits
from iriskit.server.fields import PNG, FalseMatchRate, Image, Service, Serving, Side, contents, png_text
from iriskit.server.images import CodecName
from iriskit.support.arrays import Array
from iriskit.support.errors import CodecError, IrisError, MultipleEyesError, NoIrisError
from iriskit.support.files import source_name
from iriskit.support.parallel import keeping_errors

router = APIRouter(prefix="/workbench", tags=["workbench"])
# The identity, capture and blur of each sample: three people twice, a stranger, and a poor capture.
_SAMPLES = ((2, 0, 0), (2, 1, 0), (7, 0, 0), (7, 1, 0), (3, 0, 0), (3, 1, 0), (11, 0, 0), (2, 2, 6))
_SHOWN_WIDTH = 800
_EXPLAINED = ("unit", "meaning", "better", "threshold")


@dataclass(frozen=True)
class About:
    max_request_bytes: int
    least_score: int
    good_score: int
    measures: dict[str, dict[str, Any]]
    codecs: list[str]
    missing_codecs: list[str]


@dataclass(frozen=True)
class Inspected:
    """`refusal` is why it is too poor to enrol. `pictures` are PNG files in base64: as many stages as were reached."""

    quality: Quality
    refusal: str | None
    pictures: dict[str, str]


@dataclass(frozen=True)
class Compared:
    """`impostors` pairs distances with their false match rates."""

    comparison: Comparison
    threshold: float
    impostors: list[tuple[float, float]]
    qualities: list[Quality]
    pictures: dict[str, str]


@dataclass(frozen=True)
class Compressed:
    """With a `refusal`, the codec cannot do it. `comparison` is with the original, and null if no iris survived."""

    refusal: str | None = None
    file: str = ""
    suffix: str = ""
    size: int = 0
    picture: str = ""
    comparison: Comparison | None = None


@dataclass(frozen=True)
class Advised:
    eye: str | None
    score: float
    advice: tuple[str, ...]


@dataclass(frozen=True)
class Frame:
    eyes: list[Advised]


@router.get("/about")
async def about(service: Serving) -> About:
    """Tell the page the service's limits, measures and codecs."""

    def work() -> About:
        refusal = keeping_errors(partial(check_codec_options, max_bytes=None, bpp=None))
        missing = [name for name in CODECS if refusal(name)]
        measures = {name: {key: getattr(each, key) for key in _EXPLAINED} for name, each in MEASURES.items()}
        installed = [name for name in CODECS if name not in missing]
        return About(limits.MAX_REQUEST_BYTES, LEAST_SCORE, GOOD_SCORE, measures, installed, missing)

    return await service.workers.run(work)


@router.get("/samples/{number}", response_class=Response, responses=PNG)
async def sample(service: Serving, number: Annotated[int, Path(ge=0, lt=len(_SAMPLES))]) -> Response:
    """Return a rendered eye."""
    return Response(await service.workers.run(_sample, number), media_type="image/png")


@router.post("/frame")
async def frame(service: Serving, image: Image) -> Frame:
    """Advise on a camera's frame."""

    def work(data: bytes) -> Frame:
        judged = [(eye, eye.quality) for eyes in iriskit.assess_frames([data]) for eye in eyes if eye.quality]
        return Frame([Advised(eye.eye, quality.score, quality.advice) for eye, quality in judged])

    return await service.workers.run(work, await contents(image))


@router.post("/inspect")
async def inspect(service: Serving, image: Image, eye: Side = None) -> Inspected:
    """Show each stage of one eye."""

    def work(data: bytes) -> Inspected:
        try:
            seen = _seen(service, data, eye)
        except NoIrisError as refusal:
            if is_burst(data):
                raise
            pixels = whole_images(data, eye)[0].pixels
            quality = assess_refusal(pixels, refusal)
            return Inspected(quality, quality.advice[0], {"overlay": _shown(pixels)})
        stages = {
            "overlay": pictures.overlay(seen.image.pixels, seen.found),
            "strip": pictures.strip_picture(seen.strip),
        }
        stages |= {"code": pictures.code_picture(service.encoder()(seen.strip))} if seen.quality.score else {}
        poor = keeping_errors(partial(require_enrollable, found=seen.found))(seen.quality)
        return Inspected(seen.quality, str(poor) if poor else None, {name: _shown(p) for name, p in stages.items()})

    return await service.workers.run(work, await contents(image))


@router.post("/compare")
async def compare(
    service: Serving, a: Image, b: Image, a_eye: Side = None, b_eye: Side = None, fmr: FalseMatchRate = DEFAULT_FMR
) -> Compared:
    """Show where two eyes agree, and how they stand against impostors."""

    def work(data_a: bytes, data_b: bytes) -> Compared:
        encoder, first, second = service.encoder(), _seen(service, data_a, a_eye), _seen(service, data_b, b_eye)
        result, model = iriskit.compare(first.image, second.image, fmr, encoder=encoder), encoder.scheme.impostors
        between_strips = result.rotation - second.found.roll.correction + first.found.roll.correction
        votes = pictures.agreement(encoder(first.strip), encoder(second.strip), between_strips)
        drawn = {
            "a": pictures.agreement_overlay(first.image.pixels, first.found, votes),
            "b": pictures.agreement_overlay(second.image.pixels, second.found, votes, between_strips),
            "bits": pictures.agreement_picture(votes),
        }
        curve = [(distance, model.fmr(distance)) for distance in np.linspace(0, 0.6, 301).tolist()]
        shown = {name: _shown(picture) for name, picture in drawn.items()}
        return Compared(result, model.threshold(fmr), curve, [first.quality, second.quality], shown)

    return await service.workers.run(work, await contents(a, "a"), await contents(b, "b"))


@router.post("/compress")
async def compress(
    service: Serving, image: Image, max_bytes: Annotated[int, Form(gt=0, le=10**9)], codec: CodecName, eye: Side = None
) -> Compressed:
    """Show one codec's file at a budget, and whether its image still matches."""

    def work(data: bytes) -> Compressed:
        encoder, chosen = service.encoder(), _one_eye(data, eye)
        original = iriskit.encode(chosen, encoder)
        check_codec_options(codec, max_bytes, None)
        try:
            file = iriskit.compress(chosen, max_bytes, codec)
        except CodecError as refusal:
            return Compressed(str(refusal).removeprefix(f"{chosen.source_name}: "))
        decoded = iriskit.decompress(file)
        try:
            comparison = iriskit.compare(original, decoded, encoder=encoder)
        except IrisError:
            comparison = None
        return Compressed(
            None, base64.b64encode(file).decode(), CODECS[codec].suffix, len(file), _shown(decoded), comparison
        )

    return await service.workers.run(work, await contents(image))


class _Seen(NamedTuple):
    image: EyeImage
    found: Segmentation
    strip: Strip
    quality: Quality


def _one_eye(data: bytes, eye: str | None) -> EyeImage:
    image, *other = eyes_to_use(data, DEFAULT_SEGMENTER, eye)
    if other:
        raise MultipleEyesError(f"{source_name(data)}: it holds two eyes; choose one")
    return image


def _seen(service: Service, data: bytes, eye: str | None) -> _Seen:
    image = _one_eye(data, eye)
    found, strip = segment_and_unwrap(image.pixels, found=image.segmentation)
    quality = assess_strip(image.pixels, found, strip)
    return _Seen(image, found, strip, with_attack_score(quality, image.pixels, found, strip, service.gallery.detector))


def _shown(picture: Array) -> str:
    return png_text(pictures.thumbnail(picture, _SHOWN_WIDTH) if picture.shape[1] > _SHOWN_WIDTH else picture)


@lru_cache(maxsize=len(_SAMPLES))
def _sample(number: int) -> bytes:
    identity, capture, blur = _SAMPLES[number]
    image = iriskit.render_eye(identity, capture).image
    return png_bytes(cv2.GaussianBlur(image, (0, 0), blur) if blur else image)
