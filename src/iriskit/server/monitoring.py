"""What a load balancer and Prometheus ask. No answer holds a name."""

import asyncio
from concurrent.futures import Future, ThreadPoolExecutor

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from iriskit.gallery.gallery import Gallery
from iriskit.support.errors import GalleryError

_PATIENCE_SECONDS = 1


class Health:
    """Tries the gallery, once for all who ask at the same time."""

    def __init__(self, gallery: Gallery) -> None:
        self._gallery, self._thread = gallery, ThreadPoolExecutor(1, "iriskit-health")
        self._trial: Future[bool] | None = None
        self._was_well = True

    async def is_well(self) -> bool:
        """A gallery that is slow to answer may only be busy, so it is taken to be as it last was."""
        if self._trial is None or self._trial.done():
            self._trial = self._thread.submit(self._try)
        done, _ = await asyncio.wait([asyncio.wrap_future(self._trial)], timeout=_PATIENCE_SECONDS)
        return done.pop().result() if done else self._was_well

    def _try(self) -> bool:
        try:
            _ = self._gallery.encoder
            self._was_well = True
        except GalleryError:
            self._was_well = False
        return self._was_well


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        labels = ["method", "route"]
        self._requests = Counter("iriskit_requests", "Requests with a token.", [*labels, "status"], registry=registry)
        self._seconds = Histogram("iriskit_request_seconds", "Their time, with the upload.", labels, registry=registry)
        self._turned_away = Counter("iriskit_turned_away", "Requests not read.", ["status"], registry=registry)
        self.decisions = Counter("iriskit_decisions", "By outcome or error.", ["action", "outcome"], registry=registry)
        self._up = Gauge("iriskit_gallery_up", "Whether the gallery can be read.", registry=registry)
        self._subjects = Gauge("iriskit_subjects", "People enrolled.", registry=registry)
        self._templates = Gauge("iriskit_templates", "Captures enrolled.", registry=registry)

    def served(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests.labels(method, route, status).inc()
        self._seconds.labels(method, route).observe(seconds)

    def turned_away(self, status: int) -> None:
        self._turned_away.labels(status).inc()

    def page(self, gallery: Gallery) -> bytes:
        try:
            self._subjects.set(len(gallery))
            self._templates.set(gallery.load())
            self._up.set(1)
        except GalleryError:
            self._up.set(0)
        return generate_latest(self._registry)
