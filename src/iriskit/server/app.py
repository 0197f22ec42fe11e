"""The service as an ASGI application."""

from pathlib import Path

from fastapi import APIRouter, Depends, FastAPI, Response
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST

import iriskit
from iriskit.gallery.gallery import Gallery
from iriskit.gallery.tokens import ADMINISTRATOR, MONITOR, STATION, SUPERVISOR
from iriskit.server import administration, images, limits, people, problems, registry, workbench
from iriskit.server.access import Caller, Tokens
from iriskit.server.fields import Service, Serving, needs, refuse_stray_fields
from iriskit.server.guard import Guard
from iriskit.server.listener import Listener
from iriskit.server.monitoring import Health, Metrics

_STATIC = Path(__file__).with_name("static")
_BEARER = HTTPBearer(auto_error=False)  # describes the token; `Guard` checks it
_DESCRIPTION = (
    "Iris recognition over HTTP. Send images as multipart form files, and the token as a bearer token. "
    f"A request may have {limits.MAX_REQUEST_BYTES:,} bytes, and an image {limits.MAX_PIXELS:,} pixels."
)

monitor = APIRouter(tags=["monitoring"])
# Each group of routes, and the least role that may use it.
ROUTES = (
    (monitor, MONITOR),
    (images.router, STATION),
    (people.router, STATION),
    (workbench.router, STATION),
    (registry.router, SUPERVISOR),
    (administration.router, ADMINISTRATOR),
)


@monitor.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(service: Serving) -> Response:
    """Give counts and times, for Prometheus."""
    return Response(await service.workers.run(service.metrics.page, service.gallery), media_type=CONTENT_TYPE_LATEST)


def create_app(gallery: Gallery, token: str, listener: Listener | None = None) -> FastAPI:
    tokens, health, counts = Tokens(gallery, token), Health(gallery), Metrics()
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
    app.state.service = Service(gallery, limits.Workers(), counts, Caller("nobody", MONITOR))

    @app.get("/health", responses={503: {"description": "The gallery cannot be read."}})
    async def is_well(response: Response) -> dict[str, str]:
        """Say whether the gallery can be read: within a second, without a token and under any load."""
        if await health.is_well():
            return {"status": "ok"}
        response.status_code = 503
        return {"status": "the gallery cannot be read"}

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_STATIC / "index.html")

    for router, role in ROUTES:
        app.include_router(router, responses=problems.DOCUMENTED, dependencies=[Depends(_BEARER), Depends(needs(role))])
    app.mount("/static", StaticFiles(directory=_STATIC))
    public = {"/", "/health", "/openapi.json", *(f"/static/{file.name}" for file in _STATIC.iterdir())}
    app.add_middleware(Guard, tokens=tokens, metrics=counts, public=public, listener=listener)
    return app
