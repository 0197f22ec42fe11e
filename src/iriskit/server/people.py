"""The routes of a station: enrolling, verifying and identifying."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, File, Form, HTTPException, UploadFile

from iriskit.api.pipeline import stored_template
from iriskit.core.impostors import DEFAULT_FMR, DEFAULT_FPIR
from iriskit.gallery.gallery import describe
from iriskit.gallery.results import Candidate, Enrollment
from iriskit.gallery.tokens import SUPERVISOR
from iriskit.matching.fusion import PersonComparison
from iriskit.matching.scores import Comparison
from iriskit.server.fields import FalseMatchRate, Flag, Name, Service, Serving, Side, contents, json_object
from iriskit.support.errors import IrisError

router = APIRouter(tags=["stations"])
Result = TypeVar("Result")

Capture = Annotated[UploadFile | None, File(description="One eye or both: an image, record, burst or template.")]
OneSide = Annotated[UploadFile | None, File(description="That eye, in place of `image`.")]


@dataclass(frozen=True)
class Identified:
    """Matches only, best first."""

    candidates: list[Candidate]


@router.get("/about")
async def about(service: Serving) -> dict[str, Any]:
    """Tell the token's name and role, and the gallery's encoder with the terms that it carries."""
    return {**vars(service.caller), **await service.workers.run(describe, service.gallery)}


@router.post("/enroll")
async def enroll(
    service: Serving,
    subject: Name,
    image: Capture = None,
    left: OneSide = None,
    right: OneSide = None,
    eye: Side = None,
    attributes: Annotated[str, Form(description="A JSON object of text by name.")] = "{}",
    allow_poor: Flag = False,
    allow_duplicate: Flag = False,
    allow_mismatch: Flag = False,
    allow_attack: Flag = False,
) -> Enrollment:
    """Add one eye or both, all or nothing. It is on disk when the answer comes, and sending it again adds nothing."""
    allowed = {
        "allow_poor": allow_poor,
        "allow_duplicate": allow_duplicate,
        "allow_mismatch": allow_mismatch,
        "allow_attack": allow_attack,
    }
    _require_leave(service, overrides=any(allowed.values()))
    known = json_object(attributes, "attributes")
    return await _decide(
        service,
        "enroll",
        lambda eyes: service.gallery.enroll(subject, eyes, eye, attributes=known, **allowed),
        lambda result: "added" if result.added else "held",
        {"image": image, "left": left, "right": right},
    )


@router.post("/verify")
async def verify(
    service: Serving,
    subject: Name,
    image: Capture = None,
    left: OneSide = None,
    right: OneSide = None,
    eye: Side = None,
    fmr: FalseMatchRate = DEFAULT_FMR,
    allow_attack: Flag = False,
) -> Comparison | PersonComparison:
    """Decide whether one eye, or two, are an enrolled subject's."""
    _require_leave(service, overrides=allow_attack, loosens=fmr > DEFAULT_FMR)
    return await _decide(
        service,
        "verify",
        lambda eyes: service.gallery.verify(subject, eyes, eye, fmr, allow_attack=allow_attack),
        _matched,
        {"image": image, "left": left, "right": right},
    )


@router.post("/identify")
async def identify(
    service: Serving,
    image: Capture = None,
    other_eye: Annotated[UploadFile | None, File(description="The same person's other eye, beside `image`.")] = None,
    left: OneSide = None,
    right: OneSide = None,
    fpir: Annotated[float, Form(gt=0, lt=1, description="The chance that a stranger matches anyone.")] = DEFAULT_FPIR,
    fast: Flag = False,
    allow_attack: Flag = False,
) -> Identified:
    """Find whose eye, or eyes, these are."""
    _require_leave(service, overrides=allow_attack, loosens=fpir > DEFAULT_FPIR)
    found = await _decide(
        service,
        "identify",
        lambda eyes: service.gallery.identify(eyes, fpir, fast, allow_attack=allow_attack),
        _matched,
        {"image": image, "other_eye": other_eye, "left": left, "right": right},
    )
    return Identified(found)


def _matched(result: object) -> str:
    return "match" if result else "no match"


def _require_leave(service: Service, overrides: bool, loosens: bool = False) -> None:
    if overrides:
        service.require(SUPERVISOR, "override a check")
    if loosens:
        service.require(SUPERVISOR, "loosen a rate")


async def _decide(
    service: Service,
    action: str,
    decide: Callable[[Any], Result],
    outcome: Callable[[Result], str],
    uploads: dict[str, UploadFile | None],
) -> Result:
    given = {field: await contents(upload, field) for field, upload in uploads.items() if upload}
    if list(given) not in (["image"], ["image", "other_eye"], ["left"], ["right"], ["left", "right"]):
        raise HTTPException(422, "image: send an image, or else left and right")

    def work() -> Result:
        # Anyone can make up a template, and no attack detector can look at one.
        if not service.caller.may_act_as(SUPERVISOR) and any(map(stored_template, given.values())):
            service.require(SUPERVISOR, "send a template in place of an image")
        try:
            result = decide(
                given if "image" not in given else tuple(given.values()) if len(given) > 1 else given["image"]
            )
        except IrisError as error:
            service.metrics.decisions.labels(action, type(error).__name__).inc()
            raise
        service.metrics.decisions.labels(action, outcome(result)).inc()
        return result

    return await service.workers.run(work)
