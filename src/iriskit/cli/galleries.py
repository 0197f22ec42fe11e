"""What the verbs that work on a gallery share: opening it, and its key."""

from pathlib import Path
from typing import Annotated, Any

import typer

import iriskit

GalleryName = Annotated[
    str, typer.Option("--gallery", "-g", envvar="IRISKIT_GALLERY", help="A gallery's file, or a postgresql:// URL.")
]
KeyFile = Annotated[
    Path | None, typer.Option(envvar="IRISKIT_KEY_FILE", help="The key of an encrypted gallery, or for a new one.")
]
SubjectName = Annotated[str, typer.Argument(metavar="SUBJECT", help="A person's name or ID.")]
CaptureId = Annotated[int, typer.Argument(metavar="CAPTURE", help="A capture's id, from 'gallery show'.")]


def open_gallery(name: str, key_file: Path | None, create: bool = False, **options: Any) -> "iriskit.Gallery":
    return iriskit.Gallery(name, create, key=read_key(key_file), **options)


def read_key(file: Path | None) -> bytes | None:
    from iriskit.gallery.cipher import key_in
    from iriskit.support.errors import prefix_errors
    from iriskit.support.files import read_file

    if file is None:
        return None
    with prefix_errors(file):
        return key_in(read_file(file, 1000, iriskit.GalleryError))


def parse_attributes(pairs: list[str] | None) -> dict[str, str]:
    attributes = {}
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        if not equals or name in attributes:
            raise iriskit.IrisError(f"{pair}: give each attribute once, as NAME=VALUE")
        attributes[name] = value
    return attributes
