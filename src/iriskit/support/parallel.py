"""Running work on all cores. The heavy steps release the GIL, so threads suffice."""

import math
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from functools import cache
from itertools import islice
from operator import length_hint
from pathlib import Path
from typing import TypeVar

from iriskit.support.errors import IrisError

Item = TypeVar("Item")
Result = TypeVar("Result")

_thread = threading.local()


def core_count() -> int:
    """Return the number of cores that this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _quota_cores() or cores)


@cache
def _quota_cores(root: Path = Path("/")) -> int | None:
    """Return the least CPU quota, rounded up, of this process's cgroup and those above it. Linux has two versions."""
    quotas = []
    for line in _words(root / "proc/self/cgroup", "\n"):
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        # A container may see its own group at the top of the mount, whatever the path says.
        for level in (own := Path(group.lstrip("/")), *own.parents):
            words = [word for file in files for word in _words(root / "sys/fs/cgroup" / controllers / level / file)]
            if len(words) == 2 and words[0].isdigit():  # no limit is "max" or -1
                quotas.append(math.ceil(int(words[0]) / int(words[1])))
    return min(quotas, default=None)


def _words(file: Path, separator: str | None = None) -> list[str]:
    try:
        return [word for word in os.fsdecode(file.read_bytes()).split(separator) if word]
    except OSError:
        return []


def in_batch() -> bool:
    """Tell whether this thread is a batch worker, which should keep to one core."""
    return getattr(_thread, "in_batch", False)


def enter_batch(entering: bool = True) -> None:
    """Mark this thread as a batch worker, or as no longer one."""
    _thread.in_batch = entering


def map_batch(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    workers: int | None = None,
    progress: str | None = None,
) -> list[Result]:
    """Apply `function` to every item, in order. `progress` titles a bar on a terminal's stderr."""
    if len(items) < 2 or in_batch():
        return [function(item) for item in items]
    pool = ThreadPoolExecutor(workers or core_count(), initializer=enter_batch)
    try:
        results = pool.map(function, items)
        return list(tracked(results, progress, len(items)) if progress else results)
    finally:
        pool.shutdown(cancel_futures=True)


def tracked(items: Iterable[Item], title: str, total: int | None = None) -> Iterator[Item]:
    """Yield the items, with a progress bar if stderr is a terminal."""
    return _with_bar(((item, 1) for item in items), title, total or length_hint(items) or None)


def tracked_work(items: Sequence[tuple[Item, int]], title: str) -> Iterator[Item]:
    """Like `tracked`, for items that each come with their amount of work."""
    return _with_bar(items, title, sum(work for _, work in items))


def _with_bar(items: Iterable[tuple[Item, int]], title: str, total: int | None) -> Iterator[Item]:
    if not (sys.stderr and sys.stderr.isatty()):
        yield from (item for item, _ in items)
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as progress:
        bar = progress.add_task(title, total=total)
        for item, work in items:
            yield item
            progress.advance(bar, work)


def batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def keeping_errors(function: Callable[[Item], Result]) -> Callable[[Item], Result | IrisError]:
    """Make `function` return its error, so that a batch goes on past a bad file."""

    def attempt(item: Item) -> Result | IrisError:
        try:
            return function(item)
        except IrisError as error:
            return copy(error)  # which holds no traceback, and so none of the image's arrays

    return attempt


def split_off_failures(check: Callable[[Item], object], items: Sequence[Item]) -> tuple[list[Item], list[IrisError]]:
    """Return the items that `check` accepts, and the errors that it raises for the others."""

    def verdict(item: Item) -> None:
        check(item)  # its result is dropped, so that a whole data set is never in memory

    errors = map_batch(keeping_errors(verdict), items)
    return [item for item, error in zip(items, errors, strict=True) if not error], [error for error in errors if error]
