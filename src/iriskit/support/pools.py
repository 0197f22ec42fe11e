"""Where work runs: on this machine's cores, or on a Dask cluster. Both take the same functions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, product
from typing import Any, Protocol, TypeVar

from iriskit.support.errors import ClusterError, IrisError
from iriskit.support.parallel import batches, core_count, keeping_errors, map_batch, tracked

Result = TypeVar("Result")
_ITEMS_A_THREAD = 32  # in one round: enough to keep it busy, and few enough to hold in memory
_RUNS_A_THREAD = 8


class Pool(Protocol):
    shard_blocks: int  # how much of a gallery is loaded, and searched, at a time
    holds: bool  # whether `hold` keeps anything

    @property
    def threads(self) -> int: ...

    def map(self, function: Callable[[Any], Result], inputs: Sequence[Any]) -> list[Result | IrisError]:
        """Apply `function` to images or files, alone or in tuples, lists or by side. A bad one gives its error."""

    def hold(self, name: str, loaders: Mapping[str, Callable[[], object]]) -> list[Any]:
        """Keep just these values in memory, and return their handles. A key that is held is not loaded again."""

    def visit(self, functions: Sequence[Callable[[Any], Result]], handles: Sequence[Any]) -> list[list[Result]]:
        """Call each function with the value behind each handle, where that value is. Give a list for each function."""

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
    shard_blocks, holds = 32, True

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

    def visit(self, functions: Sequence[Callable[[Any], Result]], handles: Sequence[Any]) -> list[list[Result]]:
        calls = list(product(functions, handles))
        # In runs, since handing a thread one call takes as long as the coarse pass of a shard does.
        runs = list(batches(calls, -(-len(calls) // (_RUNS_A_THREAD * self.threads)) or 1))
        done = map_batch(lambda run: [function(value) for function, value in run], runs, workers=self.threads)
        results = list(chain(*done))
        return [results[n * len(handles) : (n + 1) * len(handles)] for n in range(len(functions))]

    def close(self) -> None:
        self._held = {}


class UncachedCores(Cores):
    """Holds nothing, and loads a value for each visit. For one visit that is quicker: fresh memory is slow to get."""

    shard_blocks, holds = 16, False

    def hold(self, name: str, loaders: Mapping[str, Callable[[], object]]) -> list[Any]:
        return list(loaders.values())

    def visit(self, functions: Sequence[Callable[[Any], Result]], handles: Sequence[Any]) -> list[list[Result]]:
        by_value = map_batch(lambda load: call_each(functions, load()), handles, workers=self.threads)
        return [[results[n] for results in by_value] for n in range(len(functions))]


def call_each(functions: Sequence[Callable[[Any], Result]], value: object) -> list[Result]:
    return [function(value) for function in functions]
