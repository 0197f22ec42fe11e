"""Whole-file reads, and all-or-nothing writes that destroy nothing unasked."""

import errno
import io
import os
import secrets
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import BinaryIO, Self

from iriskit.support.errors import IrisError, safe_name

MAX_FILE_BYTES = 400_000_000  # the largest image, in four uncompressed 16-bit channels
_SQLITE_MAGIC = b"SQLite format 3\0"
_OPEN_FILES = Path("/proc/self/fd")
_CHUNK_BYTES = 2**20


class NamedBytes(bytes):
    """A file's contents away from its disk, in an upload or on a worker, with the name for error messages."""

    name: str

    @classmethod
    def of(cls, data: bytes, name: str) -> Self:
        named = cls(data)
        named.name = name
        return named


def read_file(path: str | os.PathLike[str], limit: int, error: type[IrisError]) -> bytes:
    """Return the bytes of a file of at most `limit` bytes, or raise `error`."""
    try:
        if Path(path).stat().st_size > limit:
            raise error(f"the file is over the limit of {limit:,} bytes")
        data = Path(path).read_bytes()
    except OSError as cause:
        raise error(f"cannot be read: {cause.strerror}") from cause
    except ValueError as cause:
        raise error("not a possible file name") from cause
    if not data:
        raise error("the file is empty")
    return data


def contents_of(source: str | os.PathLike[str] | bytes | bytearray | memoryview, error: type[IrisError]) -> bytes:
    """Return bytes as they are, or read the file at a path."""
    return read_file(source, MAX_FILE_BYTES, error) if isinstance(source, str | os.PathLike) else bytes(source)


def first_bytes(path: str | os.PathLike[str], count: int) -> bytes:
    """Return the start of a readable, regular file, and nothing for any other path. A pipe is left unread."""
    try:
        if not Path(path).is_file():
            return b""
        with Path(path).open("rb") as file:
            return file.read(count)
    except OSError:
        return b""


def starts_with(path: str | os.PathLike[str], prefix: bytes) -> bool:
    return first_bytes(path, len(prefix)) == prefix


def write_file(
    path: Path, data: bytes | Iterable[bytes], *, private: bool = False, durable: bool = False, overwrite: bool = False
) -> None:
    """Write `path` in one step, or not at all. Other content there needs `overwrite`; a gallery is never replaced.

    A `private` file is readable by its owner alone. A `durable` one, and its name, are on the disk on return.
    """
    require_replaceable(path)
    target = Path(os.path.realpath(path))  # a link stays a link
    part = target.parent / f".{secrets.token_hex(8)}.part"
    with _writing(path):
        new_folders = list(takewhile(lambda folder: not folder.exists(), target.parents))
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with _open_draft(part, 0o600 if private else 0o666) as draft:
                draft.writelines([data] if isinstance(data, bytes) else data)
                draft.flush()
                if durable or target.exists():  # or a power cut could take both the old content and the new
                    _sync(draft.fileno())
                _publish(draft, part, target, path, overwrite)
        finally:
            part.unlink(missing_ok=True)
        if durable:
            for entry in (target, *new_folders):
                _sync_folder(entry.parent)


def write_files(
    files: Mapping[Path, bytes], *, private: bool = False, durable: bool = False, overwrite: bool = False
) -> None:
    """Write files that belong together: if one may not be written, none is."""
    for path, data in files.items():
        require_room(path, data, overwrite)
    for path, data in files.items():
        write_file(path, data, private=private, durable=durable, overwrite=overwrite)


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Give a private draft, for a library that writes only to a name. It becomes `path`, on the disk, on success.

    Nothing is ever replaced. A killed process leaves the draft, as NAME.part.
    """
    draft = path.absolute().with_name(f"{path.name}.part")
    with _writing(path):
        if os.path.lexists(path):
            raise IrisError(f"{path}: a file is there already, and is never replaced; give another name")
        if os.path.lexists(draft):
            raise IrisError(f"{draft}: another run is writing this, or was killed; wait for it, or delete the file")
        draft.parent.mkdir(parents=True, exist_ok=True)
        draft.touch(0o600, exist_ok=False)
        try:
            yield draft
            with draft.open("r+b") as file:
                _sync(file.fileno())
            if os.path.lexists(path):
                raise occupied(path)
            draft.rename(path)
            _sync_folder(draft.parent)
        finally:
            draft.unlink(missing_ok=True)


def require_room(path: Path, data: bytes | BinaryIO, overwrite: bool) -> None:
    """Refuse now what `write_file` would refuse."""
    require_replaceable(path)
    if not overwrite and holds_content(path) and not _same_content(data, path):
        raise occupied(path)


def require_replaceable(path: Path) -> None:
    """Refuse a place that no output may take, even with `overwrite`."""
    with _writing(path):
        if path.exists() and not path.is_file():
            raise IrisError(f"{path}: cannot be written: it is a folder or a device; name a file")
    if starts_with(path, _SQLITE_MAGIC):
        raise IrisError(f"{path}: this is a gallery or another database, which is never replaced; give another name")


def holds_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def occupied(path: Path) -> IrisError:
    return IrisError(f"{path}: a file with other content is there; give another name, or --overwrite to replace it")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as cause:
        raise IrisError(f"{path}: cannot be written: {cause.strerror}") from cause


def _open_draft(part: Path, mode: int) -> BinaryIO:
    """Open a file with no name where the system has them, so that even a killed process leaves nothing behind."""
    if sys.platform == "linux" and _OPEN_FILES.is_dir():
        with suppress(OSError):  # not every file system has them
            return os.fdopen(os.open(part.parent, os.O_TMPFILE | os.O_RDWR, mode), "w+b")
    return open(part, "x+b", opener=lambda name, flags: os.open(name, flags, mode))


def _publish(draft: BinaryIO, part: Path, target: Path, shown: Path, overwrite: bool) -> None:
    """Give a finished draft its name."""
    try:
        _link(draft, part, target)  # unlike a rename, this fails if another writer was there first
    except OSError:  # the name is taken, or the file system has no links
        require_room(shown, draft, overwrite)
        if not part.exists():
            _link(draft, part, part)
        draft.close()  # Windows renames no open file
        part.replace(target)


def _link(draft: BinaryIO, part: Path, name: Path) -> None:
    if part.exists():
        os.link(part, name)
    else:
        # The descriptor goes unused beside an absolute path, but makes Python call linkat, which follows the link.
        os.link(_OPEN_FILES / str(draft.fileno()), name, src_dir_fd=draft.fileno())


def _same_content(data: bytes | BinaryIO, path: Path) -> bool:
    new = io.BytesIO(data) if isinstance(data, bytes) else data
    new.seek(0)
    try:
        with path.open("rb") as old:
            while chunk := new.read(_CHUNK_BYTES):
                if chunk != old.read(len(chunk)):
                    return False
            return not old.read(1)
    except PermissionError:
        return False


def _sync(descriptor: int) -> None:
    if sys.platform == "darwin":
        import fcntl

        # There, fsync stops at the drive's cache. Network shares lack the full kind.
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def _sync_folder(folder: Path) -> None:
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as cause:
        # Windows opens no folder, nor does anyone a write-only one; some file systems cannot sync them.
        if cause.errno not in (errno.EACCES, errno.EINVAL):
            raise


def source_name(source: object, otherwise: str = "image") -> str:
    """Return what to call an input in an error message."""
    if isinstance(source, NamedBytes):
        return safe_name(source.name)
    if isinstance(name := getattr(source, "source_name", None), str):
        return name
    return safe_name(os.fsdecode(source)) if isinstance(source, str | os.PathLike) else otherwise
