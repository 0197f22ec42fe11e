"""A Dask cluster as a `Pool`. Held values are the results of tasks, so Dask loads them again if a worker is lost."""

import asyncio
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import distributed

from iriskit.support.errors import ClusterError, ImageError, IrisError, prefix_errors
from iriskit.support.files import MAX_FILE_BYTES, NamedBytes, read_file
from iriskit.support.parallel import enter_batch, keeping_errors
from iriskit.support.pools import call_each

Result = TypeVar("Result")
_WAIT_SECONDS = 15  # for the scheduler, and for its first worker


class _Sealed:
    """Keeps an argument out of the log line that Dask writes for a failed task."""

    def __init__(self, value: Any) -> None:
        self.value = value


@dataclass(frozen=True)
class _Handle:
    """Names a held value, and is no future: one would keep it on the workers for as long as this client lives."""

    key: str
    loader: _Sealed


class Cluster:
    shard_blocks, holds = 128, True

    def __init__(self, scheduler: str) -> None:
        self._scheduler, self._process = scheduler, os.getpid()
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
        handles = [_Handle(key, _Sealed(loader)) for key, loader in loaders.items()]
        with self._answering():
            held = list(self._futures(handles).values())
            self._finish(held)
            # The data set alone keeps the values. So they outlive this process, and any client can replace them.
            with suppress(KeyError):
                self._client.unpublish_dataset(name)
            self._client.publish_dataset(held, name=name, override=True)
        return handles

    def visit(self, functions: Sequence[Callable[[Any], Result]], handles: Sequence[Any]) -> list[list[Result]]:
        """A task costs the scheduler a millisecond or two, so each worker gets one message for all that it holds."""
        work, keys = _Sealed(partial(call_each, functions)), _Sealed([handle.key for handle in handles])
        with self._answering():
            answers = self._client.run(_visit_held, work, keys, on_error="ignore").values()
            results = {key: result for answer in answers for key, result in answer.items()}
            # What a lost worker held is loaded again. An error, too, shows here.
            if lost := self._futures([handle for handle in handles if handle.key not in results]):
                tasks = self._client.map(_run, [work] * len(lost), list(lost.values()), pure=False)
                self._finish(tasks)
                results.update(zip(lost, self._client.gather(tasks), strict=True))
        return [[results[handle.key][n] for handle in handles] for n in range(len(functions))]

    def close(self) -> None:
        if os.getpid() == self._process:
            self._client.close()

    def _futures(self, handles: Sequence[_Handle]) -> dict[str, Any]:
        """Dask runs a loader only if no worker has the value of its key."""
        loaders = {handle.key: handle.loader for handle in handles}
        return dict(zip(loaders, self._client.map(_run, list(loaders.values()), key=list(loaders)), strict=True))

    def _finish(self, futures: Sequence[Any]) -> None:
        """Wait, and try failures again: Dask remembers one even when its cause, such as a database down, has passed."""
        with self._client.as_current():
            distributed.wait(futures)
            if failed := [future for future in futures if future.status == "error"]:
                self._client.retry(failed)
                distributed.wait(failed)
                self._client.gather([future for future in failed if future.status == "error"])

    @contextmanager
    def _answering(self) -> Iterator[None]:
        if os.getpid() != self._process:  # the client's thread did not come along, so a call would wait for ever
            raise ClusterError(f"{self._scheduler}: a cluster's client cannot cross a fork; open the gallery again")
        try:
            yield
        except IrisError as error:
            raise type(error)(f"on a worker of {self._scheduler}: {error}") from None
        except Exception as cause:  # whatever a worker or the network raised
            raise ClusterError(f"{self._scheduler}: the cluster failed: {cause!r}") from cause


def _portable(item: object) -> object:
    """Workers need not see our files."""
    if isinstance(item, tuple | list):
        return type(item)(map(_portable, item))
    if isinstance(item, Mapping) and set(item) <= {"left", "right"}:  # any other is a template, whose text is no path
        return {side: _portable(eye) for side, eye in item.items()}
    if not isinstance(item, str | os.PathLike):
        return item
    with prefix_errors(item):
        return NamedBytes.of(read_file(item, MAX_FILE_BYTES, ImageError), os.fspath(item))


def _run(function: _Sealed, *arguments: object) -> object:
    enter_batch()
    return function.value(*arguments)


async def _visit_held(work: _Sealed, keys: _Sealed, dask_worker: Any) -> dict[str, object]:
    """Share out a worker's own values among its threads."""

    def visit(share: list[tuple[str, object]]) -> dict[str, object]:
        return {key: _run(work, value) for key, value in share}

    held = [(key, dask_worker.data[key]) for key in keys.value if key in dask_worker.data]
    threads, loop = dask_worker.state.nthreads, asyncio.get_running_loop()
    parts = (loop.run_in_executor(dask_worker.executor, visit, held[n::threads]) for n in range(threads))
    return {key: result for part in await asyncio.gather(*parts) for key, result in part.items()}


def _attempt(function: _Sealed, item: _Sealed) -> object:
    return (
        item.value if isinstance(item.value, IrisError) else _run(_Sealed(keeping_errors(function.value)), item.value)
    )
