"""The routes of the gallery."""

import logging
from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import APIRouter, File, Form, Query, UploadFile

from iriskit.core.impostors import DEFAULT_FMR, DEFAULT_FPIR
from iriskit.gallery.enrollment import Enrollment
from iriskit.gallery.identification import Candidate
from iriskit.gallery.store import Subject
from iriskit.matching.scores import Comparison
from iriskit.server.fields import FalseMatchRate, ImageOrTemplate, Serving, contents

router = APIRouter(tags=["gallery"])
# Names are logged with %r, so that one cannot forge a line.
audit = logging.getLogger("iriskit.audit")

Name = Annotated[str, Form(description="The person's name.")]
Side = Annotated[Literal["left", "right"] | None, Form()]
Flag = Annotated[bool, Form()]


@dataclass(frozen=True)
class Identified:
    """Matches only, best first."""

    candidates: list[Candidate]


@dataclass(frozen=True)
class Listing:
    total: int
    subjects: list[Subject]


@dataclass(frozen=True)
class Removed:
    removed: str


@router.post("/enroll")
async def enroll(
    service: Serving,
    subject: Name,
    image: ImageOrTemplate,
    eye: Side = None,
    allow_poor: Flag = False,
    allow_duplicate: Flag = False,
    allow_mismatch: Flag = False,
    allow_attack: Flag = False,
) -> Enrollment:
    """Add a capture. It is on disk when the answer comes, and sending it again adds nothing."""
    allowed = {
        "allow_poor": allow_poor,
        "allow_duplicate": allow_duplicate,
        "allow_mismatch": allow_mismatch,
        "allow_attack": allow_attack,
    }

    def work(data: bytes) -> Enrollment:
        result = service.gallery.enroll(subject, data, eye, **allowed)
        if result.added:
            notes = [f"{result.eye or 'unlabelled'} eye", *(name for name, given in allowed.items() if given)]
            audit.info("enrolled %r (%s)", subject, ", ".join(notes))
        return result

    return await service.workers.run(work, await contents(image))


@router.post("/verify")
async def verify(
    service: Serving,
    subject: Name,
    image: ImageOrTemplate,
    eye: Side = None,
    fmr: FalseMatchRate = DEFAULT_FMR,
    allow_attack: Flag = False,
) -> Comparison:
    """Decide whether an eye is an enrolled subject's."""
    return await service.workers.run(
        service.gallery.verify, subject, await contents(image), eye, fmr, allow_attack=allow_attack
    )


@router.post("/identify")
async def identify(
    service: Serving,
    image: ImageOrTemplate,
    other_eye: Annotated[UploadFile | None, File(description="The same person's other eye.")] = None,
    fpir: Annotated[float, Form(gt=0, lt=1, description="The chance that a stranger matches anyone.")] = DEFAULT_FPIR,
    fast: Flag = False,
    allow_attack: Flag = False,
) -> Identified:
    """Find who an eye belongs to."""
    first = await contents(image)
    probe = (first, await contents(other_eye, "other_eye")) if other_eye else first
    return Identified(await service.workers.run(service.gallery.identify, probe, fpir, fast, allow_attack=allow_attack))


@router.get("/subjects")
async def list_subjects(
    service: Serving,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 1000,
) -> Listing:
    """List a page of the subjects, in the order of their enrolment."""
    gallery = service.gallery
    return await service.workers.run(lambda: Listing(len(gallery), gallery.subjects(offset, limit)))


@router.delete("/subjects")
async def remove(service: Serving, subject: str) -> Removed:
    """Erase a subject. The name goes in the query, since a path cannot hold every name."""

    def work() -> Removed:
        service.gallery.remove(subject)
        audit.info("removed %r", subject)
        return Removed(subject)

    return await service.workers.run(work)
