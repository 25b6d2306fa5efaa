"""Format 1: the tables as release 0.1.0 made them. This file never changes.

It shares nothing with the live schema, which says what the columns mean. Later steps use these
tables to read and rewrite what format 1 stored.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    text,
    types,
)

metadata = MetaData()

_Id = BigInteger().with_variant(Integer, "sqlite")
Text = types.Text().with_variant(types.Text(collation="C"), "postgresql")


def _id() -> Column[int]:
    return Column("id", _Id, primary_key=True)


def _key(name: str, kind: Any = Text) -> Column[Any]:
    return Column(name, kind, primary_key=True)


def _keys(*names: str) -> list[Column[Any]]:
    return [Column(name, BigInteger, primary_key=True, autoincrement=False) for name in names]


def _required(name: str, kind: Any = Text, default: str | None = None) -> Column[Any]:
    return Column(name, kind, nullable=False, server_default=text(default) if default else None)


def _flag(name: str) -> Column[Any]:
    return _required(name, Boolean, "false")


def _count(name: str) -> Column[Any]:
    return _required(name, BigInteger, "0")


def _place() -> list[Column[Any]]:
    return [_required(name, BigInteger) for name in ("file", "position", "length")]


def _partial(name: str, where: str, *columns: Any) -> Index:
    return Index(name, *columns, sqlite_where=text(where), postgresql_where=text(where))


migrations = Table("migrations", metadata, _key("number", Integer))

runs = Table(
    "runs",
    metadata,
    _id(),
    Column("name", Text, nullable=False, unique=True),
    _required("job"),
    _required("spider"),
    _required("arguments"),
    _required("mode"),
    _required("started_at", Double),
    _required("active_at", Double),
    _required("elapsed", Double, "0"),
    _count("queued"),
    _count("publications"),
    _required("counters", Text, "'{}'"),
    _required("swept", Text, "'{}'"),
    Column("session", Text),
    Column("ending", Text),
    Column("status", Text),
    Column("crew", Text),
    _required("workers", Integer, "1"),
    Index("runs_by_job", "job"),
    sqlite_autoincrement=True,
)

workers = Table(
    "workers",
    metadata,
    _key("name"),
    _required("run", BigInteger),
    _required("heartbeat", Double),
    _required("pulse", Double, "0"),
    _required("lease", Double, "60"),
    _required("stage", Text, "'crawling'"),
    _count("load"),
)

pairing = Table("pairing", metadata, _key("mark"))

commits = Table(
    "commits", metadata, _key("writer"), _required("number", BigInteger), _required("at", Double)
)

leases = Table(
    "leases",
    metadata,
    _key("source"),
    _required("worker"),
    Column("wanted_by", Text),
    Index("leases_by_worker", "worker"),
)

hosts = Table("hosts", metadata, _key("source"), _key("host"), _required("record"))

robots = Table(
    "robots",
    metadata,
    _key("source"),
    _key("host"),
    _key("origin"),
    _required("fetched_at", Double),
    _required("record"),
    Column("body", LargeBinary),
    Index("robots_by_record", "record"),
)

complaints = Table(
    "complaints",
    metadata,
    _key("address"),
    _key("host"),
    _required("at", Double),
    _required("wait", Double),
    _required("expires_at", Double),
)

urls = Table(
    "urls",
    metadata,
    _key("source"),
    _key("url_key", LargeBinary),
    Column("variant", LargeBinary),
    Column("record", Text),
    Column("etag", LargeBinary),
    Column("last_modified", LargeBinary),
    Column("checked_at", Double),
    Column("content_hash", Text),
    Column("items_hash", LargeBinary),
    Column("lastmod", Text),
    Column("listed_lastmod", Text),
    Column("listed_run", BigInteger),
    sqlite_with_rowid=False,
)

run_sources = Table(
    "run_sources",
    metadata,
    _key("run", BigInteger),
    _key("source"),
    Column("worker", Text),
    _flag("seeded"),
    _flag("entangled"),
    _flag("ripe"),
    _count("fetched"),
    Column("ledger", Text),
    Column("passed", Boolean),
    Column("gates", Text),
    Column("profile", Text),
    _flag("whole"),
    _flag("complete"),
    _flag("historic"),
    _flag("accepted"),
    _flag("baseline"),
    Column("unfiled", BigInteger),
    _partial("ripe_sources", "ripe", "run"),
    _partial("unfiled_sources", "unfiled IS NOT NULL", "run"),
)

run_hosts = Table(
    "run_hosts",
    metadata,
    _key("run", BigInteger),
    _key("source"),
    _key("host"),
    _flag("listed"),
    _flag("waiting"),
    _flag("stirred"),
    _required("wake_at", Double, "0"),
    Column("worker", Text),
    _partial("unclaimed_hosts", "waiting AND worker IS NULL", "run", "wake_at"),
    _partial("claimed_hosts", "worker IS NOT NULL", "worker"),
)

pages = Table(
    "pages",
    metadata,
    _id(),
    _required("run", BigInteger),
    _required("source"),
    _required("host"),
    _required("key", LargeBinary),
    _required("url_key", LargeBinary),
    _required("url"),
    Column("request", Text),
    _required("handler"),
    _count("priority"),
    _count("depth"),
    _flag("counted"),
    _flag("start"),
    _flag("forced"),
    _flag("volatile"),
    Column("parent", BigInteger),
    Column("lineage", Text),
    _required("outcome"),
    Column("reason", Text),
    _count("attempts"),
    _required("not_before", Double, "0"),
    _count("strikes"),
    _count("redone"),
    Column("status", Integer),
    Column("size", BigInteger),
    _flag("bounces"),
    Column("objection", Text),
    Column("doubt", Text),
    Index("pages_by_key", "run", "source", "key", unique=True),
    _partial("queue", "outcome = 'pending'", "run", "source", "host", text("priority DESC"), "id"),
    _partial("objections", "objection IS NOT NULL", "run", "source"),
    _partial("volatile_pages", "volatile", "run"),
    _partial("doubted_pages", "doubt IS NOT NULL", "run", "host", "doubt"),
    sqlite_autoincrement=True,
)

files = Table(
    "files",
    metadata,
    _id(),
    _required("path"),
    _count("length"),
    Column("worker", Text),
    _flag("obsolete"),
    Index("files_by_path", "path"),
    _partial("spools", "worker IS NOT NULL", "worker"),
    _partial("obsolete_files", "obsolete", "id"),
    sqlite_autoincrement=True,
)

exchanges = Table(
    "exchanges",
    metadata,
    _id(),
    _required("record"),
    _required("source"),
    _required("key", LargeBinary),
    _required("variant", LargeBinary),
    _required("url"),
    Column("page", BigInteger),
    _required("at", Double),
    _required("checked_at", Double),
    _required("status", Integer),
    _flag("final"),
    _required("run", BigInteger),
    _required("host"),
    _flag("challenged"),
    Column("latency", Double),
    _required("gap", Double),
    Column("asked", Double),
    Column("refers_to", Text),
    Column("ended", Text),
    _required("permission"),
    _required("user_agent"),
    *_place(),
    Index("exchanges_by_record", "record", unique=True),
    Index("exchanges_by_key", "source", "key"),
    Index("exchanges_by_run", "run", "source"),
    Index("exchanges_by_file", "file"),
    Index("exchanges_by_age", "checked_at"),
)

items = Table(
    "items",
    metadata,
    _id(),
    _required("run", BigInteger),
    _required("spider"),
    _required("source"),
    Column("page", BigInteger),
    _required("url_key", LargeBinary),
    _required("identity", LargeBinary),
    _required("group_key", LargeBinary),
    Column("text_hash", LargeBinary),
    _count("rank"),
    _required("state"),
    Column("publication", BigInteger),
    _flag("in_dataset"),
    _required("at", Double),
    _required("checked_at", Double),
    _required("fields_hash", LargeBinary),
    _required("digest", LargeBinary),
    *_place(),
    Index("items_by_source", "run", "source", "state"),
    Index("items_by_group", "run", "group_key"),
    Index("items_by_file", "file"),
    Index("items_by_age", "checked_at"),
    _partial("dataset", "in_dataset", "spider", "source", "url_key"),
    sqlite_autoincrement=True,
)

texts = Table(
    "texts",
    metadata,
    _id(),
    _required("source"),
    _required("identity", LargeBinary),
    _required("corpus"),
    _required("url_key", LargeBinary),
    _required("digest", LargeBinary),
    _required("claim", LargeBinary),
    _required("signature", LargeBinary),
    _required("group_key", LargeBinary),
    Index("texts_by_name", "source", "identity", "corpus", unique=True),
    Index("texts_by_group", "group_key", "id"),
)

text_keys = Table(
    "text_keys",
    metadata,
    _key("key", BigInteger),
    _key("text", BigInteger),
    sqlite_with_rowid=False,
)

notes = Table(
    "notes",
    metadata,
    _id(),
    _required("at", Double),
    Column("source", Text),
    Column("url_key", LargeBinary),
    Column("before", Double),
    Column("lifted_at", Double),
)

chores = Table(
    "chores", metadata, _key("source"), _key("run", BigInteger), _required("last_file", BigInteger)
)

erased_rules = Table("erased_rules", metadata, _key("record"))

extractors = Table(
    "extractors",
    metadata,
    _id(),
    _required("spider"),
    _required("model"),
    _required("version"),
    _required("fingerprint"),
    _required("parts"),
    _required("changes"),
    _required("run"),
    _required("at", Double),
    Index("extractors_by_spider", "spider", "model"),
)

feeds = Table(
    "feeds",
    metadata,
    _key("run", BigInteger),
    _key("path"),
    _count("publication"),
    _count("staged_publication"),
    Column("staged_path", Text),
)

policy_graphs = Table(
    "policy_graphs",
    metadata,
    *_keys("id"),
    Column("job", types.Text, nullable=False),
    Column("used_at", Double, nullable=False),
    Column("progress", types.Text, nullable=False),
)

policy_sources = Table(
    "policy_sources",
    metadata,
    *_keys("source"),
    _required("state", LargeBinary),
    Column("name", types.Text, nullable=False),
    sqlite_with_rowid=False,
)

policy_hosts = Table(
    "policy_hosts",
    metadata,
    *_keys("source", "host"),
    _required("state", LargeBinary),
    Column("name", types.Text, nullable=False),
    Column("address", types.Text),
    sqlite_with_rowid=False,
)

policy_urls = Table(
    "policy_urls",
    metadata,
    *_keys("source", "host", "key"),
    _required("state", LargeBinary),
    Column("url", types.Text, nullable=False),
    sqlite_with_rowid=False,
)

policy_pages = Table(
    "policy_pages",
    metadata,
    *_keys("source", "host", "key"),
    _required("state", LargeBinary),
    Column("links", LargeBinary, nullable=False),
)

policy_seeds = Table(
    "policy_seeds",
    metadata,
    *_keys("source", "host", "key"),
    _required("state", LargeBinary),
    sqlite_with_rowid=False,
)

policy_loans = Table(
    "policy_loans",
    metadata,
    *_keys("source", "host", "key"),
    _required("state", LargeBinary),
    sqlite_with_rowid=False,
)

policy_referrals = Table(
    "policy_referrals",
    metadata,
    *_keys("source", "target"),
    _required("state", LargeBinary),
    Index("policy_referrals_by_target", "target"),
    sqlite_with_rowid=False,
)


def create(db: Connection) -> None:
    metadata.create_all(db)
