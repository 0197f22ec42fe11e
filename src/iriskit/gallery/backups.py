"""Copying a whole gallery as it stood at one moment. A backup is itself a gallery, in a SQLite file."""

import os
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from iriskit.gallery import schema
from iriskit.gallery.database import Database
from iriskit.gallery.location import Location
from iriskit.gallery.rewriting import rows_at_once, rows_of
from iriskit.gallery.store import Store
from iriskit.gallery.writer import Writer
from iriskit.support.errors import GalleryError
from iriskit.support.files import new_file
from iriskit.support.parallel import tracked


def copy_gallery(source: Database, target: Database, finish: Callable[[Writer], None] | None = None) -> None:
    """Fill an empty database, all or nothing. What is encrypted stays so."""
    with Store.open(source) as store, Writer.open(target) as writer:
        if writer.version() is not None:
            raise GalleryError(f"{target.name}: a gallery is there already, and is never replaced; move it away first")
        _ = store.settings  # the key must be right, or nobody could open the copy
        schema.metadata.create_all(writer.connection)
        for table in schema.metadata.sorted_tables:
            for rows in tracked(rows_of(store, table, rows_at_once(table)), "Copying"):
                writer.insert(table, rows)
        if finish:
            finish(writer)


def copy_to_file(
    source: Database, path: str | os.PathLike[str], finish: Callable[[Writer], None] | None = None
) -> None:
    """The file has its name only when it is whole, and on the disk."""
    with new_file(Path(path)) as draft, closing(Database(Location(str(draft)), source.key)) as target:
        copy_gallery(source, target, finish)
