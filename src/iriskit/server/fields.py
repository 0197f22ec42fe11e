"""What the routes share: the service behind a request, uploads, and pictures in JSON."""

import base64
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, File, Form, Request, UploadFile

from iriskit.arrays import Array
from iriskit.encoding import Encoder, load_encoder
from iriskit.files import NamedBytes
from iriskit.gallery.gallery import Gallery
from iriskit.images import png_bytes
from iriskit.server.limits import Workers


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


async def contents(upload: UploadFile, field: str = "image") -> bytes:
    """Return an upload as bytes, never as a path: what a client names is not opened."""
    return NamedBytes.of(await upload.read(), upload.filename or field)


def png_text(pixels: Array) -> str:
    return base64.b64encode(png_bytes(pixels)).decode()
