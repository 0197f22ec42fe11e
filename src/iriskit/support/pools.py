"""Where work runs: on this machine's cores, or on a Dask cluster. Both take the same functions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol, TypeVar

from iriskit.support.errors import ClusterError, IrisError
from iriskit.support.parallel import batches, core_count, keeping_errors, map_batch, tracked

Result = TypeVar("Result")
_ITEMS_A_THREAD = 32  # in one round: enough to keep it busy, and few enough to hold in memory


class Pool(Protocol):
    shard_blocks: int  # how much of a gallery one task searches

    @property
    def threads(self) -> int: ...

    def map(self, function: Callable[[Any], Result], inputs: Sequence[Any]) -> list[Result | IrisError]:
        """Apply `function` to images or files, alone or in tuples, lists or by side. A bad one gives its error."""

    def hold(self, name: str, loaders: Mapping[str, Callable[[], object]]) -> list[Any]:
        """Keep just these values in memory, and return their handles. A key that is held is not loaded again."""

    def visit(self, visits: Sequence[tuple[Callable[[Any], Result], Any]]) -> list[Result]:
        """Call each function with the value behind its handle, where that value is."""

    def close(self) -> None: ...


def open_pool(scheduler: str | None = None, workers: int | None = None, cache: bool = True) -> Pool:
    if not scheduler:
        return Cores(workers) if cache else UncachedCores(workers)
    try:
        from iriskit.support.cluster import Cluster
    except ModuleNotFoundError as cause:
        raise ClusterError("a scheduler needs Dask; install iriskit with its [cluster] extra") from cause
    return Cluster(scheduler)


def stream(
    pool: Pool, function: Callable[[Any], Result], inputs: Sequence[Any], title: str
) -> Iterator[Result | IrisError]:
    """Yield the results of `pool.map` a round at a time, with a progress bar."""
    rounds = batches(inputs, _ITEMS_A_THREAD * pool.threads)
    return tracked((result for part in rounds for result in pool.map(function, part)), title, len(inputs))


class Cores:
    shard_blocks = 32

    def __init__(self, workers: int | None = None) -> None:
        self.threads = workers or core_count()
        self._held: dict[str, object] = {}

    def map(self, function: Callable[[Any], Result], inputs: Sequence[Any]) -> list[Result | IrisError]:
        return map_batch(keeping_errors(function), inputs, workers=self.threads)

    def hold(self, name: str, loaders: Mapping[str, Callable[[], object]]) -> list[Any]:
        held = self._held = {key: value for key, value in self._held.items() if key in loaders}
        missing = [key for key in loaders if key not in held]
        held.update(zip(missing, map_batch(lambda key: loaders[key](), missing, workers=self.threads), strict=True))
        return [held[key] for key in loaders]

    def visit(self, visits: Sequence[tuple[Callable[[Any], Result], Any]]) -> list[Result]:
        return map_batch(lambda visit: visit[0](visit[1]), visits, workers=self.threads)

    def close(self) -> None:
        self._held = {}


class UncachedCores(Cores):
    """Holds nothing, and loads a value for each visit. For one visit that is quicker: fresh memory is slow to get."""

    shard_blocks = 16

    def hold(self, name: str, loaders: Mapping[str, Callable[[], object]]) -> list[Any]:
        return list(loaders.values())

    def visit(self, visits: Sequence[tuple[Callable[[Any], Result], Any]]) -> list[Result]:
        return map_batch(lambda visit: visit[0](visit[1]()), visits, workers=self.threads)
