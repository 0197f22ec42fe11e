"""What the routes share: the service behind a request, its fields, uploads, and pictures in JSON."""

import base64
import json
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from fastapi import Depends, File, Form, HTTPException, Request, UploadFile

from iriskit.api.encoders import load_encoder
from iriskit.api.images import png_bytes
from iriskit.encoding.encoder import Encoder
from iriskit.gallery.gallery import Gallery, note_forbidden
from iriskit.server.access import Caller
from iriskit.server.limits import Workers
from iriskit.server.monitoring import Metrics
from iriskit.support.arrays import Array
from iriskit.support.files import NamedBytes


@dataclass(frozen=True)
class Service:
    """In a route, `gallery` acts as the `caller`."""

    gallery: Gallery
    workers: Workers
    metrics: Metrics
    caller: Caller

    def require(self, role: str, what: str) -> None:
        """`what` goes into the audit trail, so it holds nothing that the caller sent."""
        if not self.caller.may_act_as(role):
            note_forbidden(self.gallery, what)
            raise HTTPException(403, f"a {self.caller.role}'s token may not {what}; that needs the role of {role}")

    def encoder(self) -> Encoder:
        """Return the gallery's encoder, so that every route decides alike, if it can encode an image."""
        own = self.gallery.encoder
        return own if own.takes_images else load_encoder()


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    caller: Caller = request.scope["caller"]
    return replace(service, gallery=service.gallery.acting_as(caller.name), caller=caller)


Serving = Annotated[Service, Depends(_service)]
Image = Annotated[UploadFile, File(description="An image, record or burst, in any format that the library reads.")]
ImageOrTemplate = Annotated[UploadFile, File(description="An image, record or burst, or a template.")]
FalseMatchRate = Annotated[float, Form(gt=0, lt=1, description="The chance of a false match to accept.")]
Name = Annotated[str, Form(description="A person's name or ID.")]
Side = Annotated[Literal["left", "right"] | None, Form(description="Of two eyes in one file, it chooses.")]
Flag = Annotated[bool, Form()]

BYTES: dict[int | str, dict[str, Any]] = {200: {"content": {"application/octet-stream": {}}}}
PNG: dict[int | str, dict[str, Any]] = {200: {"content": {"image/png": {}}}}


def needs(role: str) -> Callable[[Request, Service], Awaitable[None]]:
    async def check(request: Request, service: Serving) -> None:
        service.require(role, f"use {request.method} {request.scope['route'].path}")

    return check


def json_object(text: str, field: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text), dict):
            return value
    raise HTTPException(422, f"{field}: give a JSON object")


async def refuse_stray_fields(request: Request) -> None:
    """FastAPI would ignore a field that the route does not declare, and all but the last of a repeated one."""
    declared = request.scope["route"].dependant
    _require_known("query", request.query_params.multi_items(), [field.alias for field in declared.query_params])
    if declared.body_params:
        _require_known("form", (await request.form()).multi_items(), [field.alias for field in declared.body_params])
    elif int(request.headers.get("content-length", 0)) or "transfer-encoding" in request.headers:
        raise HTTPException(422, "this route takes no body; any fields go in the query")


def _require_known(place: str, given: Sequence[tuple[str, object]], known: Sequence[str]) -> None:
    for name, count in Counter(name for name, _ in given).items():
        if name not in known:
            takes = ", ".join(known) or "none"
            raise HTTPException(422, f"{name[:40]!r} is not a field of this route's {place}, which takes {takes}")
        if count > 1:
            raise HTTPException(422, f"{name!r} is given {count} times; send it once")


async def contents(upload: UploadFile, field: str = "image") -> bytes:
    """Return an upload as bytes, never as a path: what a client names is not opened."""
    return NamedBytes.of(await upload.read(), upload.filename or field)


def png_text(pixels: Array) -> str:
    return base64.b64encode(png_bytes(pixels)).decode()
