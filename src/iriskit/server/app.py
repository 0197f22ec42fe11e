"""The service as an ASGI application."""

from pathlib import Path

from fastapi import Depends, FastAPI
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles

import iriskit
from iriskit.gallery.gallery import Gallery
from iriskit.server import images, limits, people, problems, workbench
from iriskit.server.fields import Service, refuse_stray_fields
from iriskit.server.guard import Guard
from iriskit.server.listener import Listener
from iriskit.support.errors import IrisError

_STATIC = Path(__file__).with_name("static")
_BEARER = HTTPBearer(auto_error=False)  # describes the token; `Guard` checks it
_DESCRIPTION = (
    "Iris recognition over HTTP. Send images as multipart form files, and the token as a bearer token. "
    f"A request may have {limits.MAX_REQUEST_BYTES:,} bytes, and an image {limits.MAX_PIXELS:,} pixels."
)


def create_app(gallery: Gallery, token: str, listener: Listener | None = None) -> FastAPI:
    if not token.strip():
        raise IrisError("the service needs a token")
    # FastAPI's documentation pages would load scripts from the internet.
    app = FastAPI(
        title="iriskit",
        version=iriskit.__version__,
        description=_DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,  # behind a TLS proxy, a redirect would lead to plain HTTP
        dependencies=[Depends(refuse_stray_fields)],
        exception_handlers=problems.HANDLERS,
    )
    app.state.service = Service(gallery, limits.Workers())

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answer at once, without a token and under any load."""
        return {"status": "ok"}

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_STATIC / "index.html")

    for routes in (images, people, workbench):
        app.include_router(routes.router, responses=problems.DOCUMENTED, dependencies=[Depends(_BEARER)])
    app.mount("/static", StaticFiles(directory=_STATIC))
    public = {"/", "/health", "/openapi.json", *(f"/static/{file.name}" for file in _STATIC.iterdir())}
    app.add_middleware(Guard, token=token.strip(), public=public, listener=listener)
    return app
