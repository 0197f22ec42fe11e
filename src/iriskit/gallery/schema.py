"""The gallery's tables, version 2.

When SQLite rebalances a table it leaves copies of the moved rows behind, which `secure_delete` never finds.
So a row that holds a name, attribute, code or image is appended, overwritten at the same size or emptied: never grown,
and never deleted alone. For the same reason no index holds a name. Those columns are the ones that a key encrypts.
"""

import numpy as np
from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, String, Table, Text

from iriskit.core.template import Scheme

VERSION = 2

metadata = MetaData()


def _key(name: str, kind: type[Integer] = Integer) -> Column[int]:
    return Column(name, kind, primary_key=True, autoincrement=False)


# One row. A stamp is a random number that is replaced whenever what it stands for changes.
settings = Table(
    "iriskit_settings",
    metadata,
    Column("version", Integer, nullable=False),
    Column("identity", BigInteger, nullable=False),
    Column("keep_images", Boolean, nullable=False),
    Column("stamp", BigInteger, nullable=False),
    Column("encoder_stamp", BigInteger, nullable=False),
    Column("cipher", LargeBinary),
)
encoder = Table("iriskit_encoder", metadata, Column("file", LargeBinary, nullable=False))
# A correction empties a subject's row and appends another. Their id is the number of their first row.
people = Table(
    "iriskit_people",
    metadata,
    _key("row"),
    Column("id", Integer, index=True),
    Column("bucket", Integer, index=True),
    Column("name", LargeBinary),  # UTF-8; PostgreSQL's text cannot hold every character
    Column("attributes", LargeBinary),  # JSON
)
# The buckets of the words in each subject's name and attributes.
words = Table("iriskit_words", metadata, _key("bucket"), _key("subject"), sqlite_with_rowid=False)
captures = Table(
    "iriskit_enrolled",
    metadata,
    _key("id"),
    Column("subject", Integer),
    Column("eye", String(5)),
    Column("slot", Integer, index=True),
    Column("source", BigInteger),  # a hash of what was enrolled, so that it is never enrolled twice
    Column("time", Double),  # seconds since 1970
    Column("quality", Double),
    Column("actor", Text),
    Index("iriskit_enrolled_by_subject", "subject", "eye"),
)
images = Table("iriskit_images", metadata, _key("id"), Column("record", LargeBinary))  # by capture
blocks = Table("iriskit_blocks", metadata, _key("number"), Column("entries", LargeBinary, nullable=False))
block_states = Table(
    "iriskit_block_states",
    metadata,
    _key("number"),
    Column("stamp", BigInteger, nullable=False),
    Column("used", Integer, nullable=False),
    Column("checksum", BigInteger, nullable=False),
)
# Pairs who were found not to be one person. The second is a `name` until they are enrolled.
distinct = Table(
    "iriskit_distinct",
    metadata,
    _key("id"),
    Column("first", Integer, index=True),
    Column("second", Integer, index=True),
    Column("name", LargeBinary),
)
# People appear here by id alone, so erasing them needs no change to the trail.
events = Table(
    "iriskit_events",
    metadata,
    _key("id", BigInteger),
    Column("time", Double, nullable=False),
    Column("actor", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("subject", Integer, index=True),
    Column("other", Integer, index=True),
    Column("capture", Integer),
    Column("detail", Text, nullable=False),
)
tokens = Table(
    "iriskit_tokens",
    metadata,
    Column("name", Text, primary_key=True),
    Column("role", Text, nullable=False),
    Column("digest", LargeBinary, nullable=False, unique=True),
    Column("created", Double, nullable=False),
    Column("revoked", Double),
)

# The columns that a key encrypts.
SEALED = {people: ("name", "attributes"), images: ("record",), blocks: ("entries",), distinct: ("name",)}


def place(table: Table, column: str, number: int) -> str:
    """Name a cell for `Cipher.seal`. `number` is its row's key, or in `people` the subject's id."""
    return f"{table.name}.{column}.{number}"


def entry_type(scheme: Scheme) -> np.dtype[np.void]:
    """One slot of a block. A free slot is all zeros."""
    code_words = scheme.shape[0] * scheme.columns // 32
    return np.dtype([("subject", "<i4"), ("redundancy", "<f4"), ("code", "<u8", code_words)])
