"""Whole-file reads and all-or-nothing writes."""

import os
import secrets
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from iriskit.errors import IrisError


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


def starts_with(path: str | os.PathLike[str], prefix: bytes) -> bool:
    """Tell whether `path` is a readable, regular file with that beginning. A pipe is left unread."""
    try:
        if not Path(path).is_file():
            return False
        with Path(path).open("rb") as file:
            return file.read(len(prefix)) == prefix
    except OSError:
        return False


def write_file(path: Path, data: bytes | Iterable[bytes], *, private: bool = False, durable: bool = False) -> None:
    """Replace `path` in one step. A `private` file is readable by its owner alone; a `durable` one is synced first."""
    draft = path.parent / f".{secrets.token_hex(8)}.part"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.touch(0o600 if private else 0o666)
        try:
            with draft.open("wb") as file:
                file.writelines([data] if isinstance(data, bytes) else data)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as cause:
        raise IrisError(f"{path}: cannot be written: {cause.strerror}") from cause
