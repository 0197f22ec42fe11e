"""The routes of an administrator."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Annotated, TypeVar

from fastapi import APIRouter, File, Form, UploadFile
from fastapi.responses import StreamingResponse

from iriskit.gallery.cipher import key_in
from iriskit.gallery.results import ImportReport, Integrity, Token
from iriskit.gallery.tokens import ROLES
from iriskit.server.fields import BYTES, Flag, Service, Serving
from iriskit.support.errors import GalleryError, IrisError

router = APIRouter(tags=["administration"])

Result = TypeVar("Result")
Export = Annotated[UploadFile, File(description="An export.")]
ExportKey = Annotated[UploadFile | None, File(description="Its key file, if not this gallery's.")]


@dataclass(frozen=True)
class Tokens:
    tokens: list[Token]


@dataclass(frozen=True)
class NewToken:
    """It cannot be shown again."""

    token: str


@dataclass(frozen=True)
class Imported:
    added: int


@router.get("/tokens")
async def list_tokens(service: Serving) -> Tokens:
    """List the named tokens, revoked ones too."""
    return Tokens(await service.workers.run(service.gallery.tokens))


@router.post("/tokens")
async def add_token(
    service: Serving,
    name: Annotated[str, Form(description="Its holder, as the audit trail will show them.")],
    role: Annotated[str, Form(json_schema_extra={"enum": list(ROLES)})],
) -> NewToken:
    """Make a token."""
    return NewToken(await service.workers.run(service.gallery.add_token, name, role))


@router.delete("/tokens", status_code=204)
async def revoke_token(service: Serving, name: str) -> None:
    """End a token."""
    await service.workers.run(service.gallery.revoke_token, name)


@router.get("/export", response_class=StreamingResponse, responses=BYTES)
async def export(service: Serving) -> StreamingResponse:
    """Return an export, encrypted if the gallery is."""
    return await _download(service, service.gallery.export, "gallery.jsonl")


@router.get("/backup", response_class=StreamingResponse, responses=BYTES)
async def backup(service: Serving) -> StreamingResponse:
    """Return a backup: a SQLite gallery under the same key."""
    return await _download(service, service.gallery.backup, "gallery.db")


@router.post("/import")
async def import_templates(
    service: Serving, file: Export, key: ExportKey = None, check: Flag = False, allow_mismatch: Flag = False
) -> Imported:
    """Add an export's people, all or none."""
    data, secret = await file.read(), await _key(key)

    def add(path: Path) -> Imported:
        return Imported(service.gallery.import_templates(path, key=secret, check=check, allow_mismatch=allow_mismatch))

    return await service.workers.run_long(_from_file, data, add)


@router.post("/import/check")
async def check_import(service: Serving, file: Export, key: ExportKey = None) -> ImportReport:
    """Try an import with every check, and change nothing."""
    data, secret = await file.read(), await _key(key)
    return await service.workers.run_long(_from_file, data, lambda path: service.gallery.check_import(path, key=secret))


@router.get("/check")
async def check(service: Serving) -> Integrity:
    """Read every name, template and image."""
    return await service.workers.run_long(service.gallery.check)


@router.post("/key", status_code=204)
async def change_key(service: Serving, key: Annotated[UploadFile, File(description="The new key file.")]) -> None:
    """Encrypt the gallery, or change its key. The service needs the new key file at its next start."""
    await service.workers.run_long(service.gallery.change_key, await _key(key))


async def _key(upload: UploadFile | None) -> bytes | None:
    return key_in(await upload.read()) if upload else None


def _from_file(data: bytes, use: Callable[[Path], Result]) -> Result:
    with TemporaryDirectory() as folder:
        (path := Path(folder, "upload.jsonl")).write_bytes(data)
        try:
            return use(path)
        except GalleryError as error:
            if not str(error).startswith(str(path)):
                raise
            # The upload is at fault, and not the gallery.
            raise IrisError(str(error).replace(str(path), "file", 1)) from None


async def _download(service: Service, write: Callable[[Path], None], name: str) -> StreamingResponse:
    def written() -> IO[bytes]:
        """The file loses its name at once, so a broken download leaves nothing behind."""
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            write(path := Path(folder, name))
            return path.open("rb")

    def chunks(file: IO[bytes]) -> Iterator[bytes]:
        with file:
            yield from iter(lambda: file.read(2**20), b"")

    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(chunks(await service.workers.run_long(written)), 200, headers, "application/octet-stream")
