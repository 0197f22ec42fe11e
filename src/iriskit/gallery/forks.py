"""A forked child inherits its parent's connections and locks, and must use neither."""

import os
from typing import Protocol
from weakref import WeakSet


class Inherited(Protocol):
    def after_fork(self) -> None: ...


_watched: WeakSet[Inherited] = WeakSet()


def watch_forks(inherited: Inherited) -> None:
    """Have `after_fork` called in each child, for as long as the object lives."""
    _watched.add(inherited)


def _in_child() -> None:
    for inherited in list(_watched):
        inherited.after_fork()


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(after_in_child=_in_child)
