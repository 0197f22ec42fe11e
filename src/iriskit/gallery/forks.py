"""A forked child inherits its parent's connections and locks, and must use neither."""

import os
import threading
from contextlib import AbstractContextManager
from typing import Protocol
from weakref import WeakSet


class Inherited(Protocol):
    def after_fork(self) -> None: ...


_watched: WeakSet[Inherited] = WeakSet()
_background, _holding = threading.Lock(), False


def watch_forks(inherited: Inherited) -> None:
    """Have `after_fork` called in each child, for as long as the object lives."""
    _watched.add(inherited)


def no_fork_meanwhile() -> AbstractContextManager[object]:
    """Return a lock for our own background writes. The user cannot know of them, so a fork waits a moment."""
    return _background


def _before() -> None:
    global _holding
    _holding = _background.acquire(timeout=2)


def _in_parent() -> None:
    if _holding:
        _background.release()


def _in_child() -> None:
    global _background
    _background = threading.Lock()
    for inherited in list(_watched):
        inherited.after_fork()


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(before=_before, after_in_parent=_in_parent, after_in_child=_in_child)
