"""A Dask cluster as a `Pool`. Held values are the results of tasks, so Dask loads them again if a worker is lost."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

import distributed

from iriskit.errors import ClusterError, ImageError, IrisError, naming
from iriskit.files import NamedBytes, read_file
from iriskit.parallel import enter_batch, keeping_errors
from iriskit.raster import MAX_FILE_BYTES

Result = TypeVar("Result")
_WAIT_SECONDS = 15  # for the scheduler, and for its first worker


class _Sealed:
    """Keeps an argument out of the log line that Dask writes for a failed task."""

    def __init__(self, value: Any) -> None:
        self.value = value


class Cluster:
    shard_blocks = 128  # a task costs the scheduler a millisecond or two

    def __init__(self, scheduler: str) -> None:
        self._scheduler = scheduler
        with self._answering():
            self._client: Any = distributed.Client(scheduler, timeout=_WAIT_SECONDS, set_as_default=False)
        try:
            self._client.wait_for_workers(1, timeout=_WAIT_SECONDS)
        except TimeoutError as cause:
            self.close()
            raise ClusterError(f"{scheduler}: the scheduler has no workers") from cause

    @property
    def threads(self) -> int:
        with self._answering():
            return max(int(sum(self._client.nthreads().values())), 1)

    def map(self, function: Callable[[Any], Result], inputs: Sequence[Any]) -> list[Result | IrisError]:
        items = [_Sealed(keeping_errors(_portable)(item)) for item in inputs]
        with self._answering():
            # The function carries an encoder, so it goes to each worker once, and not with every task.
            shared = self._client.submit(_run, _Sealed(partial(_Sealed, function)), pure=False)
            return list(self._client.gather(self._client.map(_attempt, [shared] * len(items), items, pure=False)))

    def hold(self, name: str, loaders: Mapping[str, Callable[[], object]]) -> list[Any]:
        with self._answering():
            held = [self._client.submit(_run, _Sealed(loader), key=key) for key, loader in loaders.items()]
            with self._client.as_current():
                distributed.wait(held)
                self._retry(held)
                distributed.wait(held)
            self._client.gather([future for future in held if future.status == "error"])
            # Published, the values outlive this process, and the next command finds them loaded.
            with suppress(KeyError):
                self._client.unpublish_dataset(name)
            self._client.publish_dataset(held, name=name, override=True)
        return held

    def visit(self, visits: Sequence[tuple[Callable[[Any], Result], Any]]) -> list[Result]:
        functions, handles = [_Sealed(function) for function, _ in visits], [handle for _, handle in visits]
        with self._answering():
            self._retry(handles)
            return list(self._client.gather(self._client.map(_run, functions, handles, pure=False)))

    def close(self) -> None:
        self._client.close()

    def _retry(self, handles: Sequence[Any]) -> None:
        """Dask remembers a failure, even when its cause, such as a database that was down, has passed."""
        if failed := [handle for handle in handles if handle.status == "error"]:
            self._client.retry(failed)

    @contextmanager
    def _answering(self) -> Iterator[None]:
        try:
            yield
        except IrisError as error:
            raise type(error)(f"on a worker of {self._scheduler}: {error}") from None
        except Exception as cause:  # whatever a worker or the network raised
            raise ClusterError(f"{self._scheduler}: the cluster failed: {cause!r}") from cause


def _portable(item: object) -> object:
    """Workers need not see our files."""
    if isinstance(item, tuple):
        return _portable(item[0]), *item[1:]
    if not isinstance(item, str | os.PathLike):
        return item
    with naming(item):
        return NamedBytes.of(read_file(item, MAX_FILE_BYTES, ImageError), os.fspath(item))


def _run(function: _Sealed, *arguments: object) -> object:
    enter_batch()
    return function.value(*arguments)


def _attempt(function: _Sealed, item: _Sealed) -> object:
    return (
        item.value if isinstance(item.value, IrisError) else _run(_Sealed(keeping_errors(function.value)), item.value)
    )
