"""The routes of a supervisor. A name goes in the query or the form, since a path cannot hold every name."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Path, Query, Response

from iriskit.api.images import png_bytes
from iriskit.core.impostors import DEFAULT_FPIR
from iriskit.gallery.results import Capture, Duplicate, Event, Subject
from iriskit.server.fields import PNG, Flag, Name, Serving, json_object

router = APIRouter(tags=["registry"])

CaptureId = Annotated[int, Path(description="A capture's id.")]
Limit = Annotated[int, Query(ge=1, le=10_000)]


@dataclass(frozen=True)
class Listing:
    """`total` is everyone in the gallery, whatever the search."""

    total: int
    subjects: list[Subject]


@dataclass(frozen=True)
class Person:
    subject: Subject
    captures: list[Capture]


@dataclass(frozen=True)
class Removed:
    removed: str


@dataclass(frozen=True)
class Merged:
    """`dropped` are the attributes for which the subject who stays had other values."""

    dropped: dict[str, str]


@dataclass(frozen=True)
class Duplicates:
    duplicates: list[Duplicate]


@dataclass(frozen=True)
class Trail:
    """Latest first. Give the last one's id as `before` for the next page."""

    events: list[Event]


@router.get("/subjects")
async def list_subjects(
    service: Serving,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    limit: Limit = 1000,
    search: Annotated[str | None, Query(description="Whole words in a name or attribute.")] = None,
) -> Listing:
    """List a page of the subjects, or of those who fit a search, in the order of their enrolment."""
    gallery = service.gallery
    return await service.workers.run(lambda: Listing(len(gallery), gallery.subjects(offset, limit, search=search)))


@router.get("/subjects/captures")
async def person(service: Serving, subject: str) -> Person:
    """Give one person's attributes and captures."""
    gallery = service.gallery
    return await service.workers.run(lambda: Person(gallery.subject(subject), gallery.captures(subject)))


@router.post("/subjects/attributes", status_code=204)
async def set_attributes(
    service: Serving,
    subject: Name,
    attributes: Annotated[str, Form(description="A JSON object of text by name; null erases one.")],
) -> None:
    """Change some of a person's attributes."""
    await service.workers.run(service.gallery.set_attributes, subject, json_object(attributes, "attributes"))


@router.post("/subjects/rename", status_code=204)
async def rename(service: Serving, subject: Name, new: Name) -> None:
    """Change a person's name or ID."""
    await service.workers.run(service.gallery.rename, subject, new)


@router.post("/subjects/merge")
async def merge(service: Serving, subject: Name, into: Name, allow_mismatch: Flag = False) -> Merged:
    """Make two subjects one."""
    return Merged(await service.workers.run(service.gallery.merge, subject, into, allow_mismatch=allow_mismatch))


@router.delete("/subjects")
async def remove(service: Serving, subject: str) -> Removed:
    """Erase a subject."""
    await service.workers.run(service.gallery.remove, subject)
    return Removed(subject)


@router.delete("/subjects/eye", status_code=204)
async def remove_eye(service: Serving, subject: str, eye: Literal["left", "right"]) -> None:
    """Erase the captures of one eye. A subject goes with their last."""
    await service.workers.run(service.gallery.remove, subject, eye)


@router.get("/captures/{number}/image", response_class=Response, responses=PNG)
async def image(service: Serving, number: CaptureId) -> Response:
    """Return a capture's kept image."""
    return Response(await service.workers.run(lambda: png_bytes(service.gallery.image(number))), media_type="image/png")


@router.delete("/captures/{number}", status_code=204)
async def remove_capture(service: Serving, number: CaptureId) -> None:
    """Erase one capture. A subject goes with their last."""
    await service.workers.run(service.gallery.remove_capture, number)


@router.get("/duplicates")
async def duplicates(
    service: Serving, fpir: Annotated[float, Query(gt=0, lt=1)] = DEFAULT_FPIR, fast: bool = False, turned: bool = False
) -> Duplicates:
    """Find everyone who is enrolled twice. The time grows with the square of the gallery."""
    return Duplicates(await service.workers.run_long(service.gallery.duplicates, fpir, fast, turned=turned))


@router.post("/distinct", status_code=204)
async def distinct(service: Serving, first: Name, second: Name) -> None:
    """Record that two subjects are not the same person. The second may be a name that enrolment refused."""
    await service.workers.run(service.gallery.mark_distinct, first, second)


@router.get("/audit")
async def audit(
    service: Serving,
    subject: str | None = None,
    actor: str | None = None,
    action: str | None = None,
    outcome: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    before: Annotated[int | None, Query(ge=0, le=2**62)] = None,
    limit: Limit = 100,
) -> Trail:
    """List a page of the audit trail."""
    events = await service.workers.run(
        service.gallery.audit,
        subject,
        actor=actor,
        action=action,
        outcome=outcome,
        since=since,
        until=until,
        before=before,
        limit=limit,
    )
    return Trail(events)
