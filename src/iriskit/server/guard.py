"""What happens to a request before any of its body is read: the token, the size limit, and overload."""

import asyncio
import secrets
from collections.abc import Collection
from contextlib import nullcontext

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from iriskit.server import limits
from iriskit.server.listener import Listener
from iriskit.server.problems import http_problem
from iriskit.support.parallel import core_count

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Every path needs the token unless it is listed as `public`, so a new route is closed by default.

    The token travels in a header and never in a cookie, so a browser cannot send it on another page's behalf.
    """

    def __init__(self, app: ASGIApp, token: str, public: Collection[str], listener: Listener | None) -> None:
        self._app, self._token, self._public, self._listener = app, token.encode(), public, listener
        self._room = limits.REQUESTS_A_CORE * core_count()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] == "lifespan" or (scope["path"] in self._public and scope.get("method") in ("GET", "HEAD")):
            await self._app(scope, receive, send_with_headers)
        elif refusal := self._refusal(Headers(scope=scope)):
            await http_problem(refusal)(scope, receive, send_with_headers)
        else:
            self._room -= 1
            try:
                with self._listener.keeping(scope["client"]) if self._listener else nullcontext():
                    await self._app(scope, _limited(receive), send_with_headers)
            finally:
                self._room += 1

    def _refusal(self, headers: Headers) -> HTTPException | None:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not secrets.compare_digest(token.strip().encode("latin-1"), self._token):
            message = "send the service's token as 'Authorization: Bearer TOKEN'"
            return HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
        if int(headers.get("content-length", 0)) > limits.MAX_REQUEST_BYTES:
            return _too_large()
        if self._room <= 0:
            return HTTPException(429, "the service is busy; try again shortly", {"Retry-After": "1"})
        return None


def _limited(receive: Receive) -> Receive:
    """A chunked upload states no length, and a stalled one would keep its place for ever."""
    deadline, received = asyncio.get_running_loop().time() + limits.UPLOAD_SECONDS, 0

    async def receive_within_limits() -> Message:
        nonlocal received
        try:
            async with asyncio.timeout_at(deadline):
                message = await receive()
        except TimeoutError:
            raise HTTPException(408, f"the upload took over {limits.UPLOAD_SECONDS} seconds") from None
        received += len(message.get("body", b""))
        if received > limits.MAX_REQUEST_BYTES:
            raise _too_large()
        return message

    return receive_within_limits


def _too_large() -> HTTPException:
    return HTTPException(413, f"the request is over the limit of {limits.MAX_REQUEST_BYTES:,} bytes")
