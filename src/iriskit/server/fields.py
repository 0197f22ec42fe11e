"""What the routes share: the service behind a request, its fields, uploads, and pictures in JSON."""

import base64
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, File, Form, HTTPException, Request, UploadFile

from iriskit.api.encoders import load_encoder
from iriskit.api.images import png_bytes
from iriskit.encoding.encoder import Encoder
from iriskit.gallery.gallery import Gallery
from iriskit.server.limits import Workers
from iriskit.support.arrays import Array
from iriskit.support.files import NamedBytes


@dataclass(frozen=True)
class Service:
    gallery: Gallery
    workers: Workers

    def encoder(self) -> Encoder:
        """Return the gallery's encoder, so that every route decides alike, if it can encode an image."""
        own = self.gallery.encoder
        return own if own.takes_images else load_encoder()


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Serving = Annotated[Service, Depends(_service)]
Image = Annotated[UploadFile, File(description="An eye image, in any format that the library reads.")]
ImageOrTemplate = Annotated[UploadFile, File(description="An eye image, or a template.")]
FalseMatchRate = Annotated[float, Form(gt=0, lt=1, description="The chance of a false match to accept.")]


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
