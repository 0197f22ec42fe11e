"""Connections and transactions: all that differs between SQLite and PostgreSQL."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import sqlalchemy
from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from iriskit.gallery.forks import watch_forks
from iriskit.gallery.location import Location
from iriskit.support.errors import GalleryError, WrongKeyError

WAIT_SECONDS = 120  # for another's write
_CONNECT_SECONDS = 10
_LOCK_NOT_AVAILABLE = "55P03"  # PostgreSQL's SQLSTATE
# On macOS only fullfsync makes the drive empty its cache.
_SQLITE_SETTINGS = """
PRAGMA page_size = 16384;
PRAGMA secure_delete = ON;
PRAGMA synchronous = EXTRA;
PRAGMA fullfsync = ON;
PRAGMA temp_store = MEMORY;
"""
# A reader sees one moment of the gallery. Writers take turns, and wait for the disk whatever the server's default.
_BEGIN = {
    "sqlite": ("BEGIN", "BEGIN IMMEDIATE"),
    "postgresql": (
        "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SET LOCAL lock_timeout = '{wait}s'",
        "SET LOCAL lock_timeout = '{wait}s'; "
        "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'; "
        "SELECT pg_advisory_xact_lock(1769105779)",
    ),
}
# In a forked child: the parent's connections, kept so that nothing closes them, and the files that it was using.
_parent_pools: list[sqlalchemy.Pool] = []
_files_locked_at_fork: set[str] = set()


class Database:
    def __init__(self, location: Location, key: bytes | None = None, pooled: bool = True) -> None:
        self.name, self._location, self.key = location.name, location, key
        self._engine, self._turn = _engine(location, pooled), threading.Lock()
        self._in_use: set[Connection] = set()
        watch_forks(self)

    def __reduce__(self) -> tuple[type["Database"], tuple[Location, bytes | None, bool]]:
        """A cluster's worker connects for itself, and keeps no connection."""
        return Database, (self._location, self.key, False)

    def after_fork(self) -> None:
        # SQLite tracks a file's locks for the whole process, so the child would trust locks that it does not hold.
        if self._in_use and self._engine.name == "sqlite":
            _files_locked_at_fork.add(self.name)
        _parent_pools.append(self._engine.pool)
        self._engine.dispose(close=False)
        self._turn = threading.Lock()

    def close(self) -> None:
        self._engine.dispose()

    def damaged(self) -> GalleryError:
        return GalleryError(f"{self.name}: the gallery is damaged; restore it from a backup or an export")

    def not_encrypted(self) -> WrongKeyError:
        return WrongKeyError(f"{self.name}: the gallery is not encrypted; open it with no key to encrypt it")

    @contextmanager
    def transaction(self, writes: bool) -> Iterator[Connection]:
        """When the block ends, all of what it wrote is on disk, or none."""
        if self.name in _files_locked_at_fork:
            raise GalleryError(f"{self.name}: this process was forked while the gallery was in use; spawn it instead")
        try:
            with self._taking_turn() if writes else nullcontext(), self._connection() as connection, connection.begin():
                connection.exec_driver_sql(_BEGIN[self._engine.name][writes].format(wait=WAIT_SECONDS))
                yield connection
        except DBAPIError as cause:
            raise self._error_for(cause.orig) from None

    @contextmanager
    def _taking_turn(self) -> Iterator[None]:
        """Our own threads queue here, which is quicker than polling SQLite's lock."""
        turn = self._turn
        if not turn.acquire(timeout=WAIT_SECONDS):
            raise self._busy()
        try:
            yield
        finally:
            turn.release()

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        with self._engine.connect() as connection:
            if self._location.settings is None:
                self._follow_file(connection)
            self._in_use.add(connection)
            try:
                yield connection
            finally:
                self._in_use.remove(connection)

    def _follow_file(self, connection: Connection) -> None:
        """An open connection would go on reading a file that was moved away, or pages that it cached from one."""
        try:
            status = Path(self.name).stat()
        except OSError as cause:
            raise GalleryError(f"{self.name}: the gallery's file was moved or removed ({cause.strerror})") from cause
        seen = status.st_dev, status.st_ino, status.st_ctime_ns
        if (known := connection.info.get("file", seen))[:2] != seen[:2]:
            connection.invalidate()  # and so it connects again
        elif known != seen:  # a copy over it may have the change counter that SQLite goes by
            connection.connection.execute("PRAGMA shrink_memory")
        connection.info["file"] = seen

    def _busy(self) -> GalleryError:
        return GalleryError(f"{self.name}: another user kept the gallery locked for {WAIT_SECONDS} seconds; try again")

    def _error_for(self, cause: BaseException | None) -> GalleryError:
        code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_NOTADB:
            return GalleryError(f"{self.name}: the file is not a gallery")
        if code == sqlite3.SQLITE_CORRUPT:
            return self.damaged()
        if code == sqlite3.SQLITE_BUSY or getattr(cause, "sqlstate", None) == _LOCK_NOT_AVAILABLE:
            return self._busy()
        return GalleryError(f"{self.name}: {str(cause).splitlines()[0]}")


def _engine(location: Location, pooled: bool) -> Engine:
    # Parameters are names, codes and images, so they stay out of logs and errors.
    options = {"hide_parameters": True, **({"max_overflow": -1} if pooled else {"poolclass": sqlalchemy.NullPool})}
    if location.settings is None:
        url = sqlalchemy.URL.create("sqlite", database=location.name)
        return sqlalchemy.create_engine(url, creator=lambda: _open_file(Path(location.name)), **options)
    return sqlalchemy.create_engine(
        "postgresql+psycopg://",
        connect_args={"connect_timeout": _CONNECT_SECONDS, **location.settings},
        isolation_level="READ COMMITTED",
        pool_pre_ping=True,
        **options,
    )


def _open_file(path: Path) -> sqlite3.Connection:
    # mode=rw never creates a file. The default rollback journal is deleted at each commit; a write-ahead log
    # would keep a removed person's pages until the next checkpoint.
    connection = sqlite3.connect(
        f"{path.as_uri()}?mode=rw", WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
    )
    try:
        connection.executescript(_SQLITE_SETTINGS)
    except sqlite3.Error:
        connection.close()
        raise
    return connection
