"""The tables of the state database."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Double,
    FromClause,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    func,
    select,
    text,
    types,
)

from crawler.base.outcomes import Cause, Skip

metadata = MetaData()

# SQLite numbers rows by itself only for a column of exactly this type.
_Id = BigInteger().with_variant(Integer, "sqlite")
# Ordered by code point on any server, as in SQLite and in Python.
Text = types.Text().with_variant(types.Text(collation="C"), "postgresql")


def _id() -> Column[int]:
    return Column("id", _Id, primary_key=True)


def _key(name: str, kind: Any = Text) -> Column[Any]:
    return Column(name, kind, primary_key=True)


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


# A query uses a partial index only if it repeats the condition as a literal.
IS_PENDING = "outcome = 'pending'"
IS_UNCLAIMED = "waiting AND worker IS NULL"
IS_CURRENT = "in_dataset"
HAS_DIGEST = "payload_digest IS NOT NULL"
IS_EXPORTED = "upsert IS NOT NULL"
IS_CURRENT_TEXT = "in_dataset AND text_hash IS NOT NULL"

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
    _required("swept", Text, "'{}'"),  # by outcome, the pages whose rows have been dropped
    Column("session", Text),  # cookies and spider.state, until the run ends
    Column("ending", Text),  # why the crawl stopped, once only publishing is left
    Column("status", Text),  # null while it can be resumed
    Column("crew", Text),  # the workers that last ran it
    _required("workers", Integer, "1"),  # how many of those have come
    Column("code", Text),  # a digest of the user's code that last ran it
    Index("runs_by_job", "job"),
    sqlite_autoincrement=True,
)

workers = Table(
    "workers",
    metadata,
    _key("name"),
    _required("run", BigInteger),
    _required("heartbeat", Double),  # its last commit, which renews its leases
    _required("pulse", Double, "0"),  # its last sign of life amid other work
    _required("lease", Double, "60"),  # how long it may be silent
    _required("stage", Text, "'crawling'"),
    _count("load"),  # the sources that it has in hand
)

# The mark that this state's files bear, if the two are kept apart.
pairing = Table("pairing", metadata, _key("mark"))

# Each writer's last transaction on a server, by which it can tell whether that was committed.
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
    Column("body", LargeBinary),  # null where the site has no rules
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

# What is known of a URL from run to run.
urls = Table(
    "urls",
    metadata,
    _key("source"),
    _key("url_key", LargeBinary),
    Column("variant", LargeBinary),
    Column("record", Text),  # the last good response
    Column("etag", LargeBinary),
    Column("last_modified", LargeBinary),
    Column("checked_at", Double),
    Column("content_hash", Text),
    Column("items_hash", LargeBinary),
    Column("lastmod", Text),  # what the sitemap said when it was checked
    Column("listed_lastmod", Text),
    Column("listed_run", BigInteger),
    # The job whose private response this is. The row with no owner serves every job.
    Column("owner", Text, primary_key=True, server_default=""),
    Column("readings", Text),  # the exchange with which what was read from the body is archived
    sqlite_with_rowid=False,
)

run_sources = Table(
    "run_sources",
    metadata,
    _key("run", BigInteger),
    _key("source"),
    Column("worker", Text),  # only this one fetches, gates and files it
    _flag("seeded"),  # a start URL leads here
    _flag("entangled"),  # it shares links with another source, so may get more work later
    _flag("ripe"),  # nothing is left to fetch, and it is not yet gated
    _count("fetched"),
    Column("ledger", Text),  # the budgets of its URL patterns
    Column("passed", Boolean),
    Column("gates", Text),
    Column("profile", Text),
    _flag("whole"),  # its crawl ran to the end, with no limit cutting it short
    _flag("complete"),  # and saw all that there is, so what it did not see is gone
    _flag("historic"),  # it was read from an old part of the archive
    _flag("accepted"),  # it failed its gates, and the user published it all the same
    _flag("baseline"),  # later runs of the job are compared with it
    Column("unfiled", BigInteger),  # a publication whose files are still to be written
    _flag("incremental"),  # the user's components passed over what it had given before
    _partial("ripe_sources", "ripe", "run"),
    _partial("unfiled_sources", "unfiled IS NOT NULL", "run"),
)

run_hosts = Table(
    "run_hosts",
    metadata,
    _key("run", BigInteger),
    _key("source"),
    _key("host"),
    _flag("listed"),  # the user gave it as a start URL
    _flag("waiting"),  # it may have pending pages
    _flag("stirred"),  # another worker has queued pages since its own last looked
    _required("wake_at", Double, "0"),
    Column("worker", Text),
    _partial("unclaimed_hosts", IS_UNCLAIMED, "run", "wake_at"),
    _partial("claimed_hosts", "worker IS NOT NULL", "worker"),
)

# Every URL of a run: its queue, its set of seen requests, and its outcomes.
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
    Column("request", Text),  # erased when the run ends
    _required("handler"),
    _count("priority"),
    _count("depth"),
    _flag("counted"),
    _flag("start"),
    _flag("forced"),
    _flag("volatile"),  # the request could not be stored, and lives in memory
    Column("parent", BigInteger),
    Column("lineage", Text),  # set where the pages that led here brought no new text
    _required("outcome"),
    Column("reason", Text),
    _count("attempts"),
    _required("not_before", Double, "0"),
    _count("strikes"),  # processes that died while reading it, of whatever cause
    _count("crashes"),  # those of them that it was seen to end
    Column("crash_cause", Text),  # how it ended the last
    _count("redone"),
    Column("status", Integer),
    Column("size", BigInteger),  # of its body, after undoing Content-Encoding
    _flag("bounces"),  # it has redirected a visitor back to a URL that led here
    Column("objection", Text),  # why the spider fails the whole source
    Column("doubt", Text),  # the page is redone if this is confirmed later in the run
    Column("scope", Text),  # for a listed URL, the folder that the walk took it to mean
    Column("replay", Text),  # its answers from before the run began again
    _count("passed_over"),  # its sound items and its requests that the user's components dropped
    Index("pages_by_key", "run", "source", "key", unique=True),
    _partial("queue", IS_PENDING, "run", "source", "host", text("priority DESC"), "id"),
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
    _count("length"),  # of a spool, the committed part; of any other, the rows that it was given
    Column("worker", Text),  # set for a spool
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
    _required("checked_at", Double),  # when a 304 last confirmed it, or a request went by its rules
    _required("status", Integer),
    _flag("final"),  # a whole answer that was neither a challenge nor worth a retry
    _required("run", BigInteger),
    _required("host"),
    _flag("challenged"),
    Column("latency", Double),
    _required("gap", Double),  # the host's gap between requests, after this one
    Column("asked", Double),  # the wait that its Retry-After asked for
    Column("refers_to", Text),
    Column("ended", Text),  # the page's outcome and reason, where its body is not whole
    _required("permission"),
    _required("user_agent"),
    *_place(),
    Column("requester", Text),  # null in what format 1 stored
    # Set if `import` added it, with no run: the job that it is to serve as its own, or else "".
    Column("imported_for", Text),
    Column("payload_digest", LargeBinary),  # by which an imported revisit may name it
    Index("exchanges_by_record", "record", unique=True),
    Index("exchanges_by_key", "source", "key"),
    Index("exchanges_by_run", "run", "source"),
    Index("exchanges_by_file", "file"),
    Index("exchanges_by_age", "checked_at"),
    _partial("exchanges_by_digest", HAS_DIGEST, "payload_digest"),
)

# Imported revisits whose original is not in the archive, until an import brings it.
waiting_revisits = Table(
    "waiting_revisits",
    metadata,
    _key("record"),
    _required("source"),
    _required("ban_key", LargeBinary),
    _required("at", Double),
    _required("importer"),  # the worker that last met it
    _required("revisit"),
)

# Each version of a record, as it was last seen; and the items that are not published.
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
    # A document's groups by DEDUPE=copies and by DEDUPE=near, where they differ from `group_key`.
    Column("copy_group", LargeBinary),
    Column("near_group", LargeBinary),
    # A product's SKU or URL, which others may share; and its page with what marks it there.
    Column("family", LargeBinary),
    Column("address", LargeBinary),
    Column("text_hash", LargeBinary),  # of a document that has text
    _count("rank"),  # the lowest of a group is the one exported
    _required("state"),
    Column("publication", BigInteger),
    _flag("in_dataset"),
    _required("at", Double),
    _required("checked_at", Double),
    _required("fields_hash", LargeBinary),
    _required("digest", LargeBinary),  # of its line of JSON
    *_place(),
    Column("version", BigInteger),  # the id of the item that it confirms, in the first place
    # These four are set once it has taken over that item's line.
    Column("receipt", Text),  # where its provenance differs from the line's
    Column("first_run", BigInteger),
    Column("first_seen", Double),
    Column("first_url_key", LargeBinary),  # if the line is from another page
    Column("citation", LargeBinary),  # a digest of its URL and its terms of use
    Column("upsert", BigInteger),  # while it is exported, the change that told of it
    Column("retired_by", BigInteger),  # the run that took it out of the dataset
    Column("held_for", Text),  # why it waits for `accept`, whatever its source's verdict
    _count("refusals"),  # the crawls that its page has been closed to since
    _flag("bodiless"),  # retention has dropped what its receipt names
    Index("items_by_identity", "identity"),
    Index("items_by_url", "url_key"),
    _partial("items_by_version", "version IS NOT NULL", "version"),
    _partial("items_by_family", "family IS NOT NULL", "family"),
    _partial("retired_items", "retired_by IS NOT NULL", "retired_by"),
    _partial("exported_items", IS_EXPORTED, "spider", "source"),
    _partial("current_texts", IS_CURRENT_TEXT, "group_key"),
    Index("items_by_source", "run", "source", "state"),
    Index("items_by_group", "run", "group_key"),
    Index("items_by_file", "file"),
    Index("items_by_age", "checked_at"),
    _partial("dataset", IS_CURRENT, "spider", "source", "url_key"),
    sqlite_autoincrement=True,
)

# What is left of a run's item once a later run has confirmed its version.
confirmations = Table(
    "confirmations",
    metadata,
    _key("run", BigInteger),
    _key("source"),
    _key("version", BigInteger),
    _required("item", BigInteger),  # the id that it had, which keeps the run's order
    Column("page", BigInteger),
    _flag("copy"),
    _required("checked_at", Double),
    sqlite_with_rowid=False,
)

# Each time that a record came into a spider's export, changed there, or left it.
changes = Table(
    "changes",
    metadata,
    _id(),
    _required("spider"),
    _required("record", LargeBinary),
    Column("run", BigInteger),  # null for an erasure, and for what format 1 had
    _flag("deleted"),
    _required("version", BigInteger),  # for a deletion, the last one
    Column("old_version", BigInteger),
    Index("changes_by_spider", "spider", "id"),
    Index("changes_by_run", "run"),
    Index("changes_by_version", "version"),
    sqlite_autoincrement=True,
)

# The fields that a spider has given as decimals, dates or times, which JSON holds as text.
field_types = Table("field_types", metadata, _key("spider"), _key("name"), _required("kind"))

# How far each of a job's alert channels has been told of the changes, and by which rules.
watches = Table(
    "watches", metadata, _key("job"), _key("channel"), _count("change"), _required("rules")
)

# The latest version of each document, by which later ones find their group.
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
    _required("group_key", LargeBinary),  # of its near copies
    Column("copy_key", LargeBinary),  # of those among them that it is a copy of
    Index("texts_by_copy", "copy_key", "source", "id"),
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

# What `forget` was asked. A note with a source and no `lifted_at` is a ban.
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

# Where rows have been erased, and the files and reports have yet to follow.
pending_rewrites = Table(
    "chores",
    metadata,
    _key("source"),
    _key("run", BigInteger),
    _required("last_file", BigInteger),  # later ones may be a running job's
)

# The robots.txt of a forgotten source, to which another source's may have redirected.
erased_rules = Table("erased_rules", metadata, _key("record"))

# A row for each time that a spider's schema or extractor was seen to have changed.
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

# How far each file given to -o has been appended to.
feeds = Table(
    "feeds",
    metadata,
    _key("run", BigInteger),
    _key("path"),
    _count("publication"),
    _count("staged_publication"),
    Column("staged_path", Text),
)


def version_of(table: FromClause = items) -> ColumnElement[int]:
    """An item's version: the id of the first item that had it, so the lower is the older."""
    return func.coalesce(table.c.version, table.c.id)


def item_of(version: Any) -> ColumnElement[int]:
    """The id of the newest item that has this version."""
    later = items.alias()
    newest = select(func.max(later.c.id)).where(later.c.version == version)
    return func.coalesce(newest.correlate_except(later).scalar_subquery(), version)


def source_and_url(table: FromClause) -> ColumnElement[str]:
    """Both as one value. With a pair of columns, SQLite's NOT IN would take quadratic time."""
    return table.c.source.concat(table.c.url_key)


def has_reason(kind: Skip | Cause, table: FromClause = pages) -> ColumnElement[bool]:
    """For a query on `pages`: whether a URL ended for this kind of reason."""
    return func.coalesce(table.c.reason, "").startswith(kind.value)
