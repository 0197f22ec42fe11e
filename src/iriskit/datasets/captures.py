"""Labelled captures, and splitting them by subject."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from iriskit.api.images import read_image
from iriskit.api.listing import ListedFile, list_files
from iriskit.support.arrays import Mask
from iriskit.support.errors import DataSetError

Source: TypeAlias = str | os.PathLike[str]  # a manifest or a folder
HELD_OUT_SHARE = 0.22


@dataclass(frozen=True)
class Capture(ListedFile):
    """One image of one eye, with the paths of its label masks by column name."""

    @property
    def identity(self) -> tuple[str, str]:
        """A person's two irises are unrelated, so each is an identity of its own."""
        return self.subject, self.eye

    @property
    def iris_column(self) -> str | None:
        """Which of the labels outlines the iris, if any."""
        return next((column for column in ("iris", "mask", "usable") if column in self.labels), None)

    def read_label(self, column: str, shape: tuple[int, ...]) -> Mask:
        """Return a label mask. Masks saved as 0 and 1 read the same as those saved as 0 and 255."""
        levels = read_image(self.labels[column])
        if levels.shape != shape:
            raise DataSetError(
                f"{self.labels[column]}: the mask is {levels.shape[1]}x{levels.shape[0]} "
                f"but its image is {shape[1]}x{shape[0]}"
            )
        return levels > int(levels.max()) // 2


def load_captures(*sources: str | os.PathLike[str], **options: Any) -> list[Capture]:
    """Read manifests or folders. `options` are those of `list_files`."""
    return [Capture(**vars(file)) for file in list_files(*sources, **options)]


def captures_of(data: Source | Sequence[Source | Capture]) -> list[Capture]:
    """Read one source or several. Captures that are read already pass through."""
    parts = [data] if isinstance(data, str | os.PathLike) else list(data)
    ready = [part for part in parts if isinstance(part, Capture)]
    return ready + load_captures(*(part for part in parts if not isinstance(part, Capture)))


def hold_out(
    captures: Sequence[Capture], share: float = HELD_OUT_SHARE, min_eyes: int = 0, min_images: int = 0
) -> tuple[list[Capture], list[Capture]]:
    """Split by subject into (kept, held out), by a hash of the name. More are held out to reach the minimums."""
    place = {c.subject: int.from_bytes(hashlib.sha256(c.subject.encode()).digest()[:4]) / 2**32 for c in captures}
    for limit in (share, *sorted(value + 1e-12 for value in place.values() if value >= share)):
        held = [c for c in captures if place[c.subject] < limit]
        if len(held) >= min_images and len({c.identity for c in held}) >= min_eyes:
            break
    return [c for c in captures if place[c.subject] >= limit], held


def numbered(names: Iterable[object]) -> list[int]:
    """Replace each name by a number, the same for equal names."""
    numbers: dict[object, int] = {}
    return [numbers.setdefault(name, len(numbers)) for name in names]
