"""How much the service takes on, and the threads that do its work."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from iriskit.formats.frames import burst_limit
from iriskit.formats.raster import pixel_limit
from iriskit.support.parallel import core_count, enter_batch

MAX_REQUEST_BYTES = 16_000_000
MAX_PIXELS = 13_000_000
MAX_BURST_PIXELS = 400_000_000  # about 1,300 frames of 640x480
UPLOAD_SECONDS = 30
REQUESTS_A_CORE = 8  # being uploaded, waiting or running
IDLE_CONNECTIONS = 1000  # with no request under way that has the token

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Workers:
    """Runs library calls off the event loop, one a core. A call that has the machine to itself uses every core."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(core_count(), "iriskit", _limit_pixels)
        self._long = ThreadPoolExecutor(1, "iriskit-long", _limit_pixels)
        self._calls = 0

    async def run(
        self, function: Callable[Arguments, Result], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        def call() -> Result:
            enter_batch(self._calls > 1)
            return function(*args, **kwargs)

        self._calls += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, call)
        finally:
            self._calls -= 1

    async def run_long(
        self, function: Callable[Arguments, Result], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        """Run work on the whole gallery, one at a time and apart, so that stations never queue behind it."""
        return await asyncio.wrap_future(self._long.submit(function, *args, **kwargs))


def _limit_pixels() -> None:
    pixel_limit.set(MAX_PIXELS)
    burst_limit.set(MAX_BURST_PIXELS)
