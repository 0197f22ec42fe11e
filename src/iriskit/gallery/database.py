"""Connections and transactions: all that differs between SQLite and PostgreSQL."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import sqlalchemy
from sqlalchemy import URL, Connection, Engine
from sqlalchemy.exc import ArgumentError, DBAPIError

from iriskit.errors import GalleryError

_WAIT_SECONDS = 120  # for another process's write
_CONNECT_SECONDS = 10
_SQLITE_SETTINGS = """
PRAGMA page_size = 16384;
PRAGMA secure_delete = ON;
PRAGMA synchronous = EXTRA;
PRAGMA temp_store = MEMORY;
"""
# A reader sees one moment of the gallery, and writers take turns.
_BEGIN = {
    "sqlite": ("BEGIN", "BEGIN IMMEDIATE"),
    "postgresql": ("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", "SELECT pg_advisory_xact_lock(1769105779)"),
}


def locate_database(location: str | os.PathLike[str], create: bool) -> URL:
    """Return the URL of a PostgreSQL database, or of a file, which `create` makes for its owner alone."""
    if isinstance(location, str) and "://" in location:
        try:
            url = sqlalchemy.make_url(location)
        except (ArgumentError, ValueError):
            url = None
        if url is None or url.get_backend_name() not in ("postgresql", "postgres"):
            raise GalleryError("a gallery is a file's path, or a URL such as postgresql://user:password@host/database")
        return url.set(drivername="postgresql+psycopg")
    try:
        path = Path(location).resolve()
        if create and not path.exists():
            path.touch(0o600)
        if not path.is_file():
            raise GalleryError(f"{location}: no gallery is there; 'enroll' makes one")
        if create and not path.stat().st_size:
            path.chmod(0o600)
    except (OSError, ValueError) as cause:
        raise GalleryError(f"{location}: cannot be opened: {getattr(cause, 'strerror', cause)}") from cause
    return URL.create("sqlite", database=str(path))


class Database:
    def __init__(self, url: URL, pooled: bool = True) -> None:
        self.url, self._turn = url, threading.Lock()
        self._engine = _engine(url, pooled)
        # A password may also stand among a URL's parameters.
        public = url.set(drivername="postgresql", query={})
        self.name = str(url.database) if url.drivername == "sqlite" else public.render_as_string(hide_password=True)

    def __reduce__(self) -> tuple[type["Database"], tuple[URL, bool]]:
        """A cluster's worker connects for itself, and keeps no connection."""
        return Database, (self.url, False)

    def close(self) -> None:
        self._engine.dispose()

    def damaged(self) -> GalleryError:
        return GalleryError(f"{self.name}: the gallery is damaged; restore it from a backup or an export")

    @contextmanager
    def transaction(self, writes: bool) -> Iterator[Connection]:
        """When the block ends, all of what it wrote is on disk, or none."""
        try:
            # Our own threads queue here, which is quicker than polling SQLite's lock.
            with self._turn if writes else nullcontext(), self._engine.begin() as connection:
                connection.exec_driver_sql(_BEGIN[self._engine.name][writes])
                yield connection
        except DBAPIError as cause:
            match getattr(cause.orig, "sqlite_errorcode", 0) & 0xFF:
                case sqlite3.SQLITE_NOTADB:
                    raise GalleryError(f"{self.name}: the file is not a gallery") from None
                case sqlite3.SQLITE_CORRUPT:
                    raise self.damaged() from None
            raise GalleryError(f"{self.name}: {str(cause.orig).splitlines()[0]}") from None


def _engine(url: URL, pooled: bool) -> Engine:
    # Parameters are names, codes and images, so they stay out of logs and errors.
    options = {"hide_parameters": True, **({"max_overflow": -1} if pooled else {"poolclass": sqlalchemy.NullPool})}
    if url.drivername == "sqlite":
        return sqlalchemy.create_engine(url, creator=lambda: _open_file(Path(str(url.database))), **options)
    try:
        return sqlalchemy.create_engine(
            url.update_query_dict({"connect_timeout": str(_CONNECT_SECONDS), **url.query}),
            isolation_level="READ COMMITTED",
            pool_pre_ping=True,
            **options,
        )
    except ImportError as cause:
        raise GalleryError("PostgreSQL needs psycopg; install iriskit with its [postgres] extra") from cause


def _open_file(path: Path) -> sqlite3.Connection:
    # mode=rw never creates a file. The default rollback journal is deleted at each commit; a write-ahead log
    # would keep a removed person's pages until the next checkpoint.
    connection = sqlite3.connect(
        f"{path.as_uri()}?mode=rw", _WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
    )
    try:
        connection.executescript(_SQLITE_SETTINGS)
    except sqlite3.Error:
        connection.close()
        raise
    return connection
