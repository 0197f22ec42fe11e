"""The gallery's tables, version 1.

When SQLite rebalances a table it leaves copies of the moved rows behind, which `secure_delete` never finds.
So a row that holds a name, code or image is appended, overwritten at the same size or emptied: never grown, and
never deleted alone. For the same reason no index holds a name.
"""

import unicodedata
import zlib

import numpy as np
from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, LargeBinary, MetaData, String, Table

from iriskit.core.template import Scheme
from iriskit.support.errors import IrisError

VERSION = 1
EYES = ("left", "right", None)
MAX_NAME = 1000  # characters

metadata = MetaData()


def _key(name: str) -> Column[int]:
    return Column(name, Integer, primary_key=True, autoincrement=False)


# One row. A stamp is a random number that is replaced whenever what it stands for changes.
settings = Table(
    "iriskit_settings",
    metadata,
    Column("version", Integer, nullable=False),
    Column("identity", BigInteger, nullable=False),
    Column("keep_images", Boolean, nullable=False),
    Column("stamp", BigInteger, nullable=False),
    Column("encoder_stamp", BigInteger, nullable=False),
)
encoder = Table("iriskit_encoder", metadata, Column("file", LargeBinary, nullable=False))
subjects = Table(
    "iriskit_subjects",
    metadata,
    _key("id"),
    Column("bucket", Integer, index=True),
    Column("name", LargeBinary),  # UTF-8; PostgreSQL's text cannot hold every character
)
captures = Table(
    "iriskit_captures",
    metadata,
    _key("id"),
    Column("subject", Integer),
    Column("eye", String(5)),
    Column("slot", Integer),
    Column("source", BigInteger),  # a hash of what was enrolled, so that it is never enrolled twice
    Column("record", LargeBinary),
    Index("iriskit_captures_by_subject", "subject", "eye"),
)
blocks = Table("iriskit_blocks", metadata, _key("number"), Column("entries", LargeBinary, nullable=False))
block_states = Table(
    "iriskit_block_states",
    metadata,
    _key("number"),
    Column("stamp", BigInteger, nullable=False),
    Column("used", Integer, nullable=False),
    Column("checksum", BigInteger, nullable=False),
)


def entry_type(scheme: Scheme) -> np.dtype[np.void]:
    """One slot of a block. A free slot is all zeros."""
    words = scheme.shape[0] * scheme.columns // 32
    return np.dtype([("subject", "<i4"), ("redundancy", "<f4"), ("code", "<u8", words)])


def name_key(name: str) -> str:
    """Return the form in which names are compared: an accent counts the same however it was typed."""
    return unicodedata.normalize("NFC", name)


def bucket_of(name: str) -> int:
    """Return a hash that is enough to find a name by and to notice damage, and too short to give it away."""
    return zlib.crc32(name_key(name).encode(errors="replace")) & 0xFFFF


def check_name(name: object) -> None:
    if not isinstance(name, str) or not name.strip() or len(name) > MAX_NAME:
        raise IrisError(f"a subject's name must be text of 1 to {MAX_NAME:,} characters, not all blank")
    if name.encode(errors="replace").decode() != name:
        raise IrisError(f"the name {name!r} is not valid Unicode")


def check_eye(eye: object) -> None:
    if eye not in EYES:
        raise IrisError(f"eye is {eye!r}; give 'left', 'right' or none")
