"""The service's named tokens. They are long and random, so a plain hash keeps them safe."""

import hashlib
import secrets
import time

from sqlalchemy import select, update

from iriskit.gallery.names import check_actor, quoted
from iriskit.gallery.results import Token, utc
from iriskit.gallery.schema import tokens
from iriskit.gallery.store import Store
from iriskit.gallery.writer import Writer
from iriskit.support.errors import IrisError

# Each may do all that those before it may.
MONITOR, STATION, SUPERVISOR, ADMINISTRATOR = ROLES = "monitor", "station", "supervisor", "administrator"
SECRET_LENGTH = 43  # characters, for 32 bytes


def add_token(writer: Writer, name: str, role: str) -> str:
    check_actor(name, "a token's name")
    if role not in ROLES:
        raise IrisError(f"unknown role {role!r}; choose from {', '.join(ROLES)}")
    # The audit trail must mean one holder by one name, and the service's own token goes by its role's.
    if name == ADMINISTRATOR or name in (token.name for token in list_tokens(writer)):
        raise IrisError(f"the name {quoted(name)} is taken, even if its token was revoked; choose another")
    secret = secrets.token_urlsafe(32)
    writer.insert(tokens, [{"name": name, "role": role, "digest": _digest(secret), "created": time.time()}])
    return secret


def revoke_token(writer: Writer, name: str) -> None:
    check_actor(name, "a token's name")
    live = update(tokens).where(tokens.c.name == name, tokens.c.revoked.is_(None))
    if not writer.connection.execute(live.values(revoked=time.time())).rowcount:
        raise IrisError(f"no token named {quoted(name)} is in use")


def list_tokens(store: Store) -> list[Token]:
    rows = store.connection.execute(select(tokens).order_by(tokens.c.created))
    return [Token(row.name, row.role, utc(row.created), row.revoked and utc(row.revoked)) for row in rows]


def holder_of(store: Store, secret: str) -> Token | None:
    live = select(tokens).where(tokens.c.digest == _digest(secret), tokens.c.revoked.is_(None))
    row = store.connection.execute(live).first()
    return Token(row.name, row.role, utc(row.created), None) if row else None


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()
