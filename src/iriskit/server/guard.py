"""What happens to a request before any of its body is read: the token, the size limit, and overload."""

import asyncio
import time
from collections.abc import Collection
from contextlib import nullcontext

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from iriskit.server import limits
from iriskit.server.access import Tokens
from iriskit.server.listener import Listener
from iriskit.server.monitoring import Metrics
from iriskit.server.problems import http_problem
from iriskit.support.errors import GalleryError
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

    def __init__(
        self, app: ASGIApp, tokens: Tokens, metrics: Metrics, public: Collection[str], listener: Listener | None
    ) -> None:
        self._app, self._tokens, self._metrics, self._public, self._listener = app, tokens, metrics, public, listener
        self._room = limits.REQUESTS_A_CORE * core_count()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        status, started = 500, time.perf_counter()

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
                status = message["status"]
            await send(message)

        if scope["type"] == "lifespan" or (scope["path"] in self._public and scope.get("method") in ("GET", "HEAD")):
            await self._app(scope, receive, send_with_headers)
        elif refusal := await self._refusal(scope):
            self._metrics.turned_away(refusal.status_code)
            await http_problem(refusal)(scope, receive, send_with_headers)
        else:
            self._room -= 1
            try:
                with self._listener.keeping(scope["client"]) if self._listener else nullcontext():
                    await self._app(scope, _limited(receive), send_with_headers)
            finally:
                self._room += 1
                # Only what our own routes declare may be a label: a caller's text could be a name, or endless.
                known = scope["method"] in getattr(scope.get("route"), "methods", ())
                method, route = (scope["method"], scope["route"].path) if known else ("other", "other")
                self._metrics.served(method, route, status, time.perf_counter() - started)

    async def _refusal(self, scope: Scope) -> HTTPException | None:
        headers = Headers(scope=scope)
        scheme, _, token = headers.get("authorization", "").partition(" ")
        try:
            scope["caller"] = scheme.lower() == "bearer" and await self._tokens.caller(token.strip())
        except GalleryError:
            return HTTPException(503, "the gallery cannot be read, so no token can be checked")
        if not scope["caller"]:
            message = "send a token of the service as 'Authorization: Bearer TOKEN'"
            return HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
        if int(headers.get("content-length", 0)) > limits.MAX_REQUEST_BYTES:
            return _too_large()
        if self._room <= 0:
            return HTTPException(429, "the service is busy; try again shortly", {"Retry-After": "1"})
        return None


def _limited(receive: Receive) -> Receive:
    """A chunked upload states no length, and a stalled one would keep its place for ever."""
    deadline: float | None = asyncio.get_running_loop().time() + limits.UPLOAD_SECONDS
    received = 0

    async def receive_within_limits() -> Message:
        nonlocal deadline, received
        try:
            async with asyncio.timeout_at(deadline):
                message = await receive()
        except TimeoutError:
            raise HTTPException(408, f"the upload took over {limits.UPLOAD_SECONDS} seconds") from None
        received += len(message.get("body", b""))
        if received > limits.MAX_REQUEST_BYTES:
            raise _too_large()
        if not message.get("more_body"):  # a long download goes on listening, for the client to leave
            deadline = None
        return message

    return receive_within_limits


def _too_large() -> HTTPException:
    return HTTPException(413, f"the request is over the limit of {limits.MAX_REQUEST_BYTES:,} bytes")
