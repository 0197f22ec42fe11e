"""Changes to whole tables: the migration from version 1, and a new key. Each is one transaction."""

from collections.abc import Callable, Iterator
from typing import Any

from sqlalchemy import MetaData, Table, delete, insert, select, update

from iriskit.gallery import schema
from iriskit.gallery.cipher import new_cipher
from iriskit.gallery.names import name_key
from iriskit.gallery.schema import block_states, blocks, captures, images, people, words
from iriskit.gallery.store import Store
from iriskit.gallery.writer import Writer
from iriskit.support.parallel import batches, tracked

Row = dict[str, Any]
_ROWS_AT_ONCE = {blocks.name: 8, images.name: 500}


def migrate(writer: Writer) -> None:
    """Version 1 kept images in the captures' rows and had no attributes. Its codes stay as they are."""
    connection, old = writer.connection, MetaData()
    if writer.database.key is not None:
        raise writer.database.not_encrypted()
    old.reflect(connection, only=lambda name, _: name in ("iriskit_subjects", "iriskit_captures"))
    if len(old.tables) < 2:
        raise writer.database.damaged()
    subjects, enrolled = old.tables["iriskit_subjects"], old.tables["iriskit_captures"]
    binary = schema.settings.c.cipher.type.compile(connection.dialect)
    connection.exec_driver_sql(f"ALTER TABLE {schema.settings.name} ADD COLUMN cipher {binary}")
    schema.metadata.create_all(connection)
    is_there = subjects.c.name.is_not(None)
    id_if_there = select(subjects.c.id).where(is_there).correlate(subjects).scalar_subquery()
    same = ["id", "subject", "eye", "slot", "source"]
    for table, columns, query in (
        (
            people,
            ["row", "id", "bucket", "name"],
            select(subjects.c.id, id_if_there, subjects.c.bucket, subjects.c.name),
        ),
        (captures, same, select(*(enrolled.c[name] for name in same))),
        (images, ["id", "record"], select(enrolled.c.id, enrolled.c.record).where(enrolled.c.record.is_not(None))),
    ):
        connection.execute(insert(table).from_select(columns, query.order_by(query.selected_columns[0])))
    old.drop_all(connection)
    _index_words(writer)
    connection.execute(update(schema.settings).values(version=schema.VERSION))


def change_key(writer: Writer, key: bytes | None) -> None:
    """Seal everything again. Rows may grow, so each table is written afresh and the old one dropped whole."""
    old = Store(writer.database, writer.connection)
    old.cipher, writer.cipher = writer.cipher, new_cipher(key)

    def resealed(table: Table, row: Row) -> Row:
        number = row["number"] if table is blocks else row["id"]
        clear = {c: old.opened(table, c, number, row[c]) for c in schema.SEALED[table] if row[c] is not None}
        if table is people and clear:
            row["bucket"] = writer.cipher.bucket(name_key(clear["name"].decode()))
        if table is blocks:
            state = block_states.c.number == number
            if old.checksum(clear["entries"]) != writer.connection.scalar(select(block_states.c.checksum).where(state)):
                raise writer.database.damaged()
            writer.connection.execute(
                update(block_states).where(state).values(checksum=writer.checksum(clear["entries"]))
            )
        return row | {column: writer.sealed(table, column, number, data) for column, data in clear.items()}

    old.names()  # damage must not be sealed in
    for table in schema.SEALED:
        _rewrite(writer, table, resealed)
    writer.connection.execute(delete(words))
    _index_words(writer)
    writer.connection.execute(update(schema.settings).values(cipher=writer.cipher.header))


def rows_of(store: Store, table: Table, size: int) -> Iterator[list[Row]]:
    """Yield all of a table, a few rows at a time."""
    query = select(table).order_by(*table.primary_key).execution_options(yield_per=size)
    with store.connection.execute(query) as result:
        names = list(result.keys())
        yield from ([dict(zip(names, row, strict=True)) for row in rows] for rows in result.partitions())


def rows_at_once(table: Table) -> int:
    return _ROWS_AT_ONCE.get(table.name, 5000)


def _rewrite(writer: Writer, table: Table, change: Callable[[Table, Row], Row]) -> None:
    connection, former = writer.connection, table.to_metadata(MetaData(), name=f"{table.name}_former")
    for index in table.indexes:
        index.drop(connection)
    connection.exec_driver_sql(f"ALTER TABLE {table.name} RENAME TO {former.name}")
    table.create(connection)
    for rows in tracked(rows_of(writer, former, rows_at_once(table)), "Encrypting"):
        writer.insert(table, [change(table, row) for row in rows])
    former.drop(connection)


def _index_words(writer: Writer) -> None:
    everyone = writer.connection.scalars(select(people.c.id).where(people.c.id.is_not(None))).all()
    for ids in batches(everyone, 5000):
        writer.insert(words, writer.word_rows(writer.details(ids)))
