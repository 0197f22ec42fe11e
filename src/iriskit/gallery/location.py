"""Where a gallery is: a file, or a PostgreSQL database given as libpq takes it."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote, urlencode

from sqlalchemy import URL

from iriskit.support.errors import GalleryError

_URL = re.compile(r"\s*postgres(?:ql)?(?:\+\w+)?://(.*)", re.DOTALL)
_URL_LIKE = re.compile(r"://|^\s*postgres(ql)?:/")  # pathlib drops the second slash
_KEYWORDS = re.compile(r"\s*(\w+\s*=.*\s)?(host|hostaddr|port|dbname|user|password|service)\s*=", re.DOTALL)
_CREDENTIALS = re.compile(r"([^:/]*)(?::(.*))?@", re.DOTALL)
# The settings that decide which gallery is reached, and the variables that libpq takes them from by default.
_CHOOSING = {
    "user": "PGUSER",
    "host": "PGHOST",
    "port": "PGPORT",
    "dbname": "PGDATABASE",
    "hostaddr": "PGHOSTADDR",
    "service": "PGSERVICE",
    "options": "PGOPTIONS",
}
# No message quotes what was given: if it cannot be parsed, any part of it may be a password.
_FORMS = (
    "a gallery is a file's path, a URL such as postgresql://user:password@host/database, or libpq's "
    "'host=... dbname=...'; in a URL, give each setting once, and write @ / ? % in a value as %40 %2F %3F %25"
)


@dataclass(frozen=True)
class Location:
    """`name` holds no secret, and differs between galleries. `settings` are libpq's, or None for a file."""

    name: str
    settings: dict[str, str] | None = field(default=None, repr=False)


def names_server(given: str | os.PathLike[str]) -> bool:
    return bool(_URL_LIKE.search(text := os.fspath(given)) or _KEYWORDS.match(text))


def locate_database(given: str | os.PathLike[str], create: bool) -> Location:
    """Return the location of a PostgreSQL database, or of a file, which `create` makes for its owner alone."""
    text = os.fspath(given)
    if url := _URL.match(text):
        return _database(_escaped(url[1]))
    if _KEYWORDS.match(text):
        return _database(text)
    if _URL_LIKE.search(text):
        raise GalleryError(_FORMS)
    try:
        path = Path(text).resolve()
        if create and not path.exists():
            path.touch(0o600)
        if not path.is_file():
            raise GalleryError(f"{text}: no gallery is there; 'enroll' makes one")
        if create and not path.stat().st_size:
            path.chmod(0o600)
    except (OSError, ValueError) as cause:
        raise GalleryError(f"{text}: cannot be opened: {getattr(cause, 'strerror', cause)}") from cause
    return Location(str(path))


def _escaped(after_scheme: str) -> str:
    """Return a URL in which libpq cannot take part of a password for a host or database, and so show it."""
    address, *rest = re.split(r"\?(?=\w+=|$)", after_scheme, maxsplit=1)
    query = parse_qsl("".join(rest), keep_blank_values=True)
    if re.search("@.*/.*@", address) or len(dict(query)) < len(query):
        raise GalleryError(_FORMS)
    if credentials := _CREDENTIALS.match(address):
        escaped = (quote(unquote(part), safe="") for part in credentials.groups() if part is not None)
        address = f"{':'.join(escaped)}@{address[credentials.end() :]}"
    return f"postgresql://{address}?{urlencode(query, quote_via=quote)}"


def _database(connection_string: str) -> Location:
    try:
        from psycopg import ProgrammingError
        from psycopg.conninfo import conninfo_to_dict
    except ImportError as cause:
        raise GalleryError("PostgreSQL needs psycopg; install iriskit with its [postgres] extra") from cause
    try:
        settings = {key: str(value) for key, value in conninfo_to_dict(connection_string).items()}
    except (ProgrammingError, UnicodeError):
        raise GalleryError(_FORMS) from None
    if not re.fullmatch(r"[\d,]*", settings.get("port", "")):  # user:password, with the @host left out
        raise GalleryError(_FORMS)
    return Location(_name(settings), settings)


def _name(settings: dict[str, str]) -> str:
    """The service files its token under this name, so a change to its form changes people's tokens."""
    shown = {key: value for key, variable in _CHOOSING.items() if (value := settings.get(key, os.getenv(variable)))}
    user, database, host, port = shown.pop("user", None), shown.pop("dbname", None), None, None
    if not re.search("[/,]", shown.get("host", "") + shown.get("port", "")):  # sockets and lists go in the query
        host, port = shown.pop("host", None), shown.pop("port", None)
    url = URL.create("postgresql", user, settings.get("password"), host, int(port) if port else None, database, shown)
    return url.render_as_string(hide_password=True)
