"""Finds archived responses through the index."""

import json
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Protocol

from sqlalchemy import Connection, Double, Row, Select, bindparam, func, or_, select

from crawler.base.outcomes import Outcome
from crawler.redaction.redact import redact_url
from crawler.rules.cache.requesters import UNSEEN, Requester, requester_in_archive
from crawler.rules.decompression import Damaged, TooLarge, decompress
from crawler.rules.robots import robots_txt, tdmrep
from crawler.store.archive import warc
from crawler.store.archive.audience import IS_OWN, Audience, sessions_with
from crawler.store.archive.keys import Lookup
from crawler.store.archive.segments import Unreadable, reading
from crawler.store.db.database import Database
from crawler.store.db.schema import exchanges, files, pages, runs
from crawler.store.files.data_folder import Folder
from crawler.store.values.permission import Permission
from crawler.store.values.queued import IndexedExchange
from crawler.urls.normalization import host_of, location_url, loose_key, origin_of
from crawler.urls.public_suffixes import source_of

_MAX_BODY = 2**30
INDEXED = (files.c.path, *exchanges.c[IndexedExchange._fields[1:]])
"""The columns of an `IndexedExchange`."""
_BY_RECORD = select(*INDEXED).where(
    exchanges.c.record == bindparam("record"), files.c.id == exchanges.c.file
)

_BY_KEY = (
    select(
        *exchanges.c["record", "variant", "url", "at", "status", "refers_to", "permission"],
        *exchanges.c["id", "final", "imported_for"],
    )
    .add_columns(pages.c.run, pages.c.key.label("page_key"), pages.c.url_key)
    .add_columns(exchanges.c.requester, IS_OWN.label("own"))
    .outerjoin(pages, pages.c.id == exchanges.c.page)
    .where(exchanges.c.source == bindparam("source"), exchanges.c.key == bindparam("key"))
    .where(exchanges.c.at < bindparam("before"))
    # In the order of their commits, since a clock may have been wrong.
    .order_by(exchanges.c.final.desc(), exchanges.c.id.desc())
)

SITE_FILES = ("/robots.txt", tdmrep.PATH)
IS_AN_IMPORTED_PAGE = (
    exchanges.c.imported_for.is_not(None)
    & exchanges.c.status.in_([200, 304])
    & ~or_(*map(exchanges.c.url.endswith, SITE_FILES))
)
_AT = bindparam("at", type_=Double)
_IMPORTED_COPY = (
    select(exchanges.c.record, exchanges.c.refers_to)
    .where(exchanges.c.source == bindparam("source"), exchanges.c.key == bindparam("key"))
    .where(exchanges.c.imported_for.is_not(None), exchanges.c.final)
    .limit(1)
)
_IN_FORCE = (
    _IMPORTED_COPY.where(exchanges.c.at.between(_AT - robots_txt.MAX_AGE, _AT + robots_txt.MAX_AGE))
    # So retention never takes it before the page whose receipt names it.
    .where(exchanges.c.checked_at + 0 >= _AT)
    # wget asks for it only after the first page.
    .order_by(exchanges.c.at > _AT, func.abs(exchanges.c.at - _AT))
)
_NEWEST_BEFORE = _IMPORTED_COPY.where(exchanges.c.at < _AT).order_by(exchanges.c.at.desc())


@dataclass(frozen=True, slots=True)
class SiteFiles:
    """Imported copies of the files in which an origin states its terms."""

    robots_txt: "Archived | None" = None
    tdmrep: "Archived | None" = None


@dataclass(frozen=True, slots=True)
class Archived:
    record: str
    url: str
    fetched_at: float
    checked_at: float
    permission: Permission
    user_agent: str
    received: warc.Received
    ended: tuple[Outcome, str] | None = None
    final: bool = True
    requester: Requester = UNSEEN
    own: bool = False
    """The job that it was looked up for has fetched it."""
    imported: bool = False
    files_of_its_day: SiteFiles = SiteFiles()
    """For an imported one: its site's, from within a day of it."""
    newest_files: SiteFiles = SiteFiles()
    """And the newest of them, of whatever date."""
    exchange: bytes = field(default=b"", repr=False, compare=False)
    """All its WARC records, unpacked."""

    @property
    def payload_digest(self) -> str | None:
        return warc.field_in(self.exchange, b"WARC-Payload-Digest")

    def header(self, name: bytes) -> list[str]:
        """The values of one, by its lower-case name."""
        return [v.decode("latin-1") for n, v in self.received.headers if n.lower() == name]

    def body(self, limit: int = _MAX_BODY) -> bytes:
        """With its Content-Encoding undone. Raises Damaged or TooLarge."""
        return body_of(self.received, limit)


@dataclass(frozen=True, slots=True)
class Wanted:
    """A request whose answer is looked for."""

    source: str
    key: bytes
    variant: bytes
    url: str
    before: float
    page: bytes
    audience: Audience
    lookup: Lookup


class Responses(Protocol):
    """What can stand in for a site: the archive, or a fixture."""

    def read(self, record: str, indexed: IndexedExchange | None = None) -> Archived: ...

    def latest(self, wanted: Wanted) -> Archived | None: ...

    def sessions_with(self, record: str) -> frozenset[str]: ...


class Archive:
    """Reads responses back from the spool or the WARC files, by key or by record id."""

    def __init__(self, database: Database, folder: Folder, *, strict: bool = False) -> None:
        self._database, self._strict = database, strict
        self._folder = folder
        self._site_file = lru_cache(maxsize=32)(self.read)

    def read(self, record: str, indexed: IndexedExchange | None = None) -> Archived:
        """Raises Unreadable. `indexed` saves a query, if it is this record's row."""
        if indexed is None or indexed.record != record:
            indexed = self._look_up(record)
        try:
            return self._read(indexed)
        except Unreadable:
            # Another job may have moved it between the look-up and our read.
            return self._read(self._look_up(record))

    def latest(self, wanted: Wanted) -> Archived | None:
        """The site's last word on a request, where a real answer beats a later refusal."""
        audience = wanted.audience
        with self._database.read() as db:
            found = _candidates(db, wanted)
        own = {row.record for row in found if row.own}
        rows = audience.among(found)
        while row := _newest(rows, wanted):
            # The row may be a later 304 that has vouched for the body.
            archived = replace(
                self.read(row.refers_to or row.record),
                checked_at=row.at,
                permission=Permission.from_json(row.permission),
                imported=row.imported_for is not None,
                own=row.own,
            )
            if archived.imported:
                origin = origin_of(row.url)
                return replace(
                    archived,
                    files_of_its_day=self._site_files(origin, _IN_FORCE, row.at),
                    newest_files=self._site_files(origin, _NEWEST_BEFORE, wanted.before),
                )
            # Who asked for what format 1 stored is known only once it has been read.
            if audience.admits(archived.requester, own=archived.record in own):
                return archived
            rows.remove(row)
        return None

    def sessions_with(self, record: str) -> frozenset[str]:
        with self._database.read() as db:
            return sessions_with(db, record)

    def urls_of(self, job: str, after: int, limit: int = 1000) -> dict[int, str]:
        """Some of the pages that are archived for the job, by a number to go on from."""
        fetched = (exchanges.c.run + 0).in_(select(runs.c.id).where(runs.c.job == job))
        imported = (exchanges.c.imported_for == job) & IS_AN_IMPORTED_PAGE
        query = (
            select(exchanges.c.id, exchanges.c.url)
            .outerjoin(pages, pages.c.id == exchanges.c.page)
            .where(exchanges.c.id > after, (fetched & pages.c.counted) | imported)
        )
        with self._database.read() as db:
            return dict(db.execute(query.order_by(exchanges.c.id).limit(limit)).all())

    def _site_files(self, origin: str, query: Select[Any], at: float) -> SiteFiles:
        return SiteFiles(*(self._imported_copy(origin + path, query, at) for path in SITE_FILES))

    def _imported_copy(self, url: str, query: Select[Any], at: float) -> Archived | None:
        """The one that `query` chooses for the time `at`, at the end of any redirects."""
        for _ in range(robots_txt.MAX_REDIRECTS + 1):
            where = {"source": source_of(host_of(url)), "key": loose_key("GET", url), "at": at}
            with self._database.read() as db:
                row = db.execute(query, where).first()
            if row is None:
                return None
            copy = self._site_file(row.refers_to or row.record)
            if not 300 <= copy.received.status < 400:
                return copy
            location = "".join(copy.header(b"location")[:1]).encode("latin-1")
            if not location or not (target := location_url(location, url)):
                return None
            url = target
        return None

    def _look_up(self, record: str) -> IndexedExchange:
        with self._database.read() as db:
            row = db.execute(_BY_RECORD, {"record": record}).first()
        if row is None:
            raise Unreadable(f"record {record} is not in the archive")
        return IndexedExchange._make(row)

    def _read(self, row: IndexedExchange) -> Archived:
        with reading(self._folder) as reader:
            exchange = reader.unpacked(row)
            received = warc.response_in(exchange, strict=self._strict)
            if warc.field_in(exchange, b"WARC-Record-ID") != row.record:
                raise Unreadable("not what the index says")
        if row.requester:
            requester = Requester.from_json(row.requester)
        else:
            sent = warc.request_in(exchange, row.url).headers
            requester = requester_in_archive(row.url, sent, received.status, received.headers)
        outcome, reason = json.loads(row.ended) if row.ended else ("", "")
        ended = (Outcome(outcome), reason) if outcome else None
        return Archived(
            row.record,
            row.url,
            row.at,
            row.at,
            Permission.from_json(row.permission),
            row.user_agent,
            received,
            ended,
            row.final,
            requester,
            imported=row.imported_for is not None,
            exchange=exchange,
        )


def is_archived_as_it_is(db: Connection, url: str) -> bool:
    """If so, a crawl found no secret in this URL."""
    filed = select(exchanges.c.id).filter_by(
        source=source_of(host_of(url)), key=loose_key("GET", url)
    )
    return db.scalar(filed.limit(1)) is not None


def _candidates(db: Connection, wanted: Wanted) -> list[Row[Any]]:
    """The exchanges that answer this request, and none that answers another with the same key."""
    key, variant, lookup = wanted.key, wanted.variant, wanted.lookup
    where = {"source": wanted.source, "before": wanted.before, "asking_run": wanted.audience.run}
    found: list[Row[Any]] = []
    for each in dict.fromkeys((key, lookup.unredacted, lookup.format1)):
        rows = db.execute(_BY_KEY, where | {"key": each}).all()
        same = [
            row
            for row in rows
            if variant == row.variant or lookup.url_key in (row.url_key, row.variant)
        ]
        if each == lookup.unredacted:
            found += rows
        elif same:
            found += same
        elif lookup.any_secret_will_do and not (each != key and lookup.format1_is_coarse):
            # A run that sent it with several values may have got a page for each.
            requests = {(row.run, row.url_key or row.variant) for row in rows}
            found += rows if len(requests) == len({row.run for row in rows}) else []
    return sorted(found, key=lambda row: (not row.final, -row.id))


def _newest(rows: list[Row[Any]], wanted: Wanted) -> Row[Any] | None:
    """What was imported goes by when it was fetched, and not by when it came into the archive."""
    crawled = [row for row in rows if row.imported_for is None]
    imported = [row for row in rows if row.imported_for is not None]
    imported.sort(key=_standing, reverse=True)
    best = (
        _best(crawled, wanted.variant, wanted.url, wanted.page),
        _best(imported, wanted.lookup.url_key, wanted.url, wanted.page),
    )
    return max(filter(None, best), key=_standing, default=None)


def _standing(row: Row[Any]) -> tuple[bool, float]:
    return row.final, row.at


def _best(rows: list[Row[Any]], variant: bytes, url: str, page: bytes) -> Row[Any] | None:
    shown = redact_url(url)
    exact = [row for row in rows if row.variant == variant]
    # A run may have sent one request several times. Each gets the answer that it had then.
    exact = [row for row in exact if (row.run, row.page_key) == (exact[0].run, page)] or exact
    same_url = [row for row in rows if row.url == shown]
    # Another spelling of the URL will do, unless all it did was redirect to this one.
    other_spelling = [row for row in rows if row.status == 304 or not 300 <= row.status < 400]
    return next(iter(exact or same_url or other_spelling), None)


def body_of(received: warc.Received, limit: int) -> bytes:
    """With its Content-Encoding undone. Raises Damaged or TooLarge."""
    codings = [v.decode("latin-1") for n, v in received.headers if n.lower() == b"content-encoding"]
    try:
        return decompress(received.body, codings, limit)
    except (Damaged, TooLarge):
        # An error page whose body is damaged was read as empty.
        if received.status >= 300:
            return b""
        raise
