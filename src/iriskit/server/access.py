"""Who a request comes from, and what their role allows."""

import asyncio
import secrets
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise

from iriskit.gallery.gallery import Gallery, token_holder
from iriskit.gallery.tokens import ADMINISTRATOR, ROLES, SECRET_LENGTH
from iriskit.support.errors import IrisError

_LEAST_LENGTH, _LEAST_VARIETY = 20, 15


@dataclass(frozen=True)
class Caller:
    name: str
    role: str

    def may_act_as(self, role: str) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)


class Tokens:
    """The service's own token, and the gallery's named ones. Those are looked up each time, so revoking is instant."""

    def __init__(self, gallery: Gallery, own: str) -> None:
        require_unguessable(own := own.strip())
        self._gallery, self._own = gallery, own.encode()
        self._thread = ThreadPoolExecutor(1, "iriskit-tokens")  # strangers' guesses never take a worker

    async def caller(self, token: str) -> Caller | None:
        if secrets.compare_digest(token.encode("latin-1"), self._own):
            return Caller(ADMINISTRATOR, ADMINISTRATOR)
        if len(token) != SECRET_LENGTH:
            return None
        holder = await asyncio.get_running_loop().run_in_executor(self._thread, token_holder, self._gallery, token)
        return Caller(holder.name, holder.role) if holder else None


def require_unguessable(token: str) -> None:
    """Refuse what is short, repeats itself, or mostly counts along the alphabet. Random text does none of that."""
    steps = list(pairwise(token))
    counting = sum(abs(ord(a) - ord(b)) <= 1 for a, b in steps)
    if len(token) < _LEAST_LENGTH or len(set(steps)) < _LEAST_VARIETY or counting > 0.6 * len(steps):
        raise IrisError(
            f"the service's token could be guessed; use {_LEAST_LENGTH} or more random characters, "
            "or set none and let it make one"
        )
    if not token.isascii() or not token.isprintable():
        raise IrisError("the service's token must be printable ASCII, or no browser could send it")
