"""The crawl policy's tables.

A `state` is a record of fixed width (crawler/policy/graph/records.py), so that one step of one
statement reads thousands. `source`, `host` and `key` are hashes, and a source's also holds its
graph.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    Index,
    LargeBinary,
    Table,
    Text,
)

from crawler.store.db.schema import metadata


def _keys(*names: str) -> list[Column[Any]]:
    return [Column(name, BigInteger, primary_key=True, autoincrement=False) for name in names]


def _state() -> Column[Any]:
    return Column("state", LargeBinary, nullable=False)


# A graph is all that was learned from one set of seeds.
graphs = Table(
    "policy_graphs",
    metadata,
    *_keys("id"),
    Column("job", Text, nullable=False),
    Column("used_at", Double, nullable=False),
    Column("progress", Text, nullable=False),
)

sources = Table(
    "policy_sources",
    metadata,
    *_keys("source"),
    _state(),
    Column("name", Text, nullable=False),
    sqlite_with_rowid=False,
)

hosts = Table(
    "policy_hosts",
    metadata,
    *_keys("source", "host"),
    _state(),
    Column("name", Text, nullable=False),
    Column("address", Text),
    sqlite_with_rowid=False,
)

urls = Table(
    "policy_urls",
    metadata,
    *_keys("source", "host", "key"),
    _state(),
    Column("url", Text, nullable=False),
    sqlite_with_rowid=False,
)

# For each fetched page: its term vector, and its links with what each was credited.
pages = Table(
    "policy_pages",
    metadata,
    *_keys("source", "host", "key"),
    _state(),
    Column("links", LargeBinary, nullable=False),
)

seeds = Table(
    "policy_seeds", metadata, *_keys("source", "host", "key"), _state(), sqlite_with_rowid=False
)

# URLs that were handed out and have not come back.
loans = Table(
    "policy_loans", metadata, *_keys("source", "host", "key"), _state(), sqlite_with_rowid=False
)

# That a source links to another.
referrals = Table(
    "policy_referrals",
    metadata,
    *_keys("source", "target"),
    _state(),
    Index("policy_referrals_by_target", "target"),
    sqlite_with_rowid=False,
)
