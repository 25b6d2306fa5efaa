"""Takes the records of WARC files into the archive, and counts what becomes of each."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path

from crawler.base.times import DAY, MAX_SKEW, iso
from crawler.conf.config import Config
from crawler.downloader.http_parser import MAX_HEAD
from crawler.importing.captures import (
    Captures,
    Unusable,
    derived_id,
    record_id,
    rendered_from,
    time_of,
    url_of,
)
from crawler.importing.imported import Imported
from crawler.importing.pairing import ExchangeRecords, paired
from crawler.importing.revisits import Revisits
from crawler.importing.warc_files import Damage, WarcRecord, read_file
from crawler.redaction.redact import redact_given_url, redact_text, redact_url
from crawler.store.archive.lookup import Archive
from crawler.store.imports import Holder, ImportBatch, Imports, WaitingRevisit
from crawler.store.runs.bans import ban_key, bans, forgotten_before
from crawler.store.worker import Worker
from crawler.urls.normalization import host_of
from crawler.urls.public_suffixes import source_of

_BATCH_RECORDS, _BATCH_BYTES = 500, 2**23
_MAX_BODY = 2**30
_MAX_PROBLEMS = 100
_PROGRESS_SECONDS = 15.0


class RecordOutcome(StrEnum):
    """Every record ends in exactly one of these."""

    IMPORTED = "imported"
    PRESENT = "present"
    REQUEST = "request"
    """It has gone the way of its response."""
    WAITING = "waiting"
    FORGOTTEN = "forgotten"
    DENIED = "denied"
    OTHER = "other"
    UNUSABLE = "unusable"
    DAMAGED = "damaged"


@dataclass
class ImportResult:
    files: int = 0
    records: dict[RecordOutcome, int] = field(
        default_factory=lambda: dict.fromkeys(RecordOutcome, 0)
    )
    others: dict[str, int] = field(default_factory=dict)
    """The records that are no HTTP exchange, by their kind."""
    truncated: int = 0
    """Imported with only a part of the body, so they give no item."""
    private: int = 0
    """Fetched with a cookie or a credential, and imported for no job."""
    expired: int = 0
    """Imported, but past the retention period."""
    completed: int = 0
    """Revisits that earlier imports had left waiting, and that have their original now."""
    damage: int = 0
    """The places where a file could not be read."""
    problems: list[str] = field(default_factory=list)
    """The first few of those, and of the records that are unusable."""


class Importer:
    """Reads DENY_DOMAINS, DOWNLOAD_MAXSIZE, RETRY_HTTP_CODES and the retention periods.

    No `forget` can run while its worker lives, so the bans that it reads at the start hold.
    """

    def __init__(
        self, worker: Worker, config: Config, job: str, on_progress: Callable[[int, Path], None]
    ) -> None:
        """`job` is the id of the one whose own the exchanges are to be, or an empty text."""
        self._imports, self._denied, self._job = Imports(worker), config.denied, job
        self._revisits = Revisits(self._imports, Archive(worker.database, worker.folder))
        self._max_body = config.download_maxsize or _MAX_BODY
        self._captures = Captures(self._max_body, config.retry_http_codes, job)
        with worker.database.read() as db:
            self._bans, self._forgotten_before = bans(db), forgotten_before(db)
        periods = [d for d in (config.retention_days, config.archive_retention_days) if d]
        self._expired_before = time.time() - min(periods) * DAY if periods else 0.0
        self._batch, self._revisits_in_batch = ImportBatch(), list[WaitingRevisit]()
        self._holders: dict[str, Holder | None] = {}
        """Of the ids in the present batch."""
        self._batch_bytes = 0
        self._on_progress, self._told_at = on_progress, time.monotonic()
        self.result = ImportResult()

    def take(self, paths: Iterable[Path]) -> None:
        for pairs in _in_batches(self._pairs_in(paths)):
            ids = (record_id(pair.answer) for pair in pairs if pair.answer)
            self._holders = self._imports.holders_of(list(filter(None, ids)))
            for pair in pairs:
                self.result.records[self._take_pair(pair)] += 1
                self.result.records[RecordOutcome.REQUEST] += bool(pair.answer and pair.request)
            self._commit()
        self._complete_waiting()

    def _pairs_in(self, paths: Iterable[Path]) -> Iterator[ExchangeRecords]:
        for path in paths:
            self.result.files += 1
            for pair in paired(self._exchanges_in(path)):
                yield pair
                self._tell_progress(path)

    def _exchanges_in(self, path: Path) -> Iterator[WarcRecord]:
        """Yields a file's HTTP records, and counts the others."""
        for found in read_file(path, self._max_body + MAX_HEAD):
            if isinstance(found, Damage):
                self.result.damage += 1
                self.result.records[RecordOutcome.DAMAGED] += found.is_a_record
                self._note(f"{found.file}: {found.what}")
            elif kind := _other_kind(found):
                self._count_other(kind)
                self.result.records[RecordOutcome.OTHER] += 1
            else:
                yield found

    def _take_pair(self, pair: ExchangeRecords) -> RecordOutcome:
        if (answer := pair.answer) is None:
            self._count_other("unanswered request")
            return RecordOutcome.OTHER
        try:
            url, at = _url_and_time(answer)
            if self._denied.covering(host_of(url)):
                return RecordOutcome.DENIED
            if at < self._forgotten_before or self._bans.cover(source_of(host_of(url)), url):
                return RecordOutcome.FORGOTTEN
            return self._add(self._captures.read(answer, pair.request, url, at))
        except Unusable as error:
            shown = redact_text(redact_given_url(answer.uri()[:300]))
            self._note(f"{answer.file}: the record of {shown} is left out, as {error}")
            return RecordOutcome.UNUSABLE

    def _add(self, imported: Imported) -> RecordOutcome:
        capture = imported.capture
        own = Holder(capture.at, ban_key(redact_url(capture.sent.url)), imported.variant)
        # Some writers give one id to many records.
        while (holder := self._holder_of(capture.record)) and not _is_the_same(holder, own):
            capture = replace(capture, record=derived_id(capture.record, own.at, own.ban_key))
        if holder and not holder.waits_since_earlier:
            if self._job and holder.imported_for not in (None, self._job):
                self._batch.jobs[capture.record] = self._job
            self.result.private += (
                imported.requester.private and holder.imported_for == self._job == ""
            )
            return RecordOutcome.PRESENT
        self._holders[capture.record] = own
        self.result.private += imported.requester.private and not self._job
        self.result.truncated += imported.ended is not None
        self.result.expired += capture.at < self._expired_before
        imported = replace(imported, capture=capture)
        if imported.reference:
            self._revisits_in_batch.append(imported.waiting())
            return RecordOutcome.WAITING
        self._append(imported)
        return RecordOutcome.IMPORTED

    def _holder_of(self, record: str) -> Holder | None:
        if record not in self._holders:
            self._holders |= self._imports.holders_of([record])
        return self._holders[record]

    def _append(self, imported: Imported) -> None:
        self._batch.additions.append(addition := imported.addition())
        self._batch_bytes += len(addition.exchange.data)

    def _commit(self) -> None:
        """The responses go first, since the revisits among them may refer to them."""
        self._write()
        for revisit in self._revisits_in_batch:
            if not self._complete(revisit.record, revisit.at, revisit.text, is_ours=True):
                self._batch.waiting.append(revisit)
        self._write()
        self._revisits_in_batch = []

    def _complete_waiting(self) -> None:
        """Completes the waiting revisits, in rounds, as one revisit may name another."""
        any_completed = True
        while any_completed:
            any_completed = False
            for row in self._imports.waiting():
                is_ours = self._imports.is_ours(row)
                any_completed |= self._complete(row.record, row.at, row.revisit, is_ours=is_ours)
            self._write()

    def _complete(self, record: str, at: float, text: str, *, is_ours: bool) -> bool:
        if (whole := self._revisits.completed(Imported.from_waiting(record, at, text))) is None:
            return False
        self._append(whole)
        self.result.records[RecordOutcome.WAITING] -= is_ours
        self.result.records[RecordOutcome.IMPORTED] += is_ours
        self.result.completed += not is_ours
        if len(self._batch.additions) >= _BATCH_RECORDS or self._batch_bytes >= _BATCH_BYTES:
            self._write()
        return True

    def _write(self) -> None:
        self._imports.commit(self._batch)
        self._batch, self._batch_bytes = ImportBatch(), 0

    def _count_other(self, kind: str) -> None:
        self.result.others[kind] = self.result.others.get(kind, 0) + 1

    def _note(self, problem: str) -> None:
        if len(self.result.problems) < _MAX_PROBLEMS:
            self.result.problems.append(problem)

    def _tell_progress(self, path: Path) -> None:
        if time.monotonic() - self._told_at >= _PROGRESS_SECONDS:
            self._told_at = time.monotonic()
            self._on_progress(sum(self.result.records.values()), path)


def _in_batches(pairs: Iterable[ExchangeRecords]) -> Iterator[list[ExchangeRecords]]:
    batch, size = [], 0
    for pair in pairs:
        batch.append(pair)
        size += pair.size
        if len(batch) >= _BATCH_RECORDS or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _other_kind(record: WarcRecord) -> str | None:
    """What a record is, unless it is a part of an HTTP exchange or a page that we rendered."""
    if record.kind in ("request", "response", "revisit") or rendered_from(record):
        scheme = record.uri().partition(":")[0].lower()
        if scheme in ("http", "https"):
            return None
        return "dns" if scheme == "dns" else "not HTTP"
    known = ("warcinfo", "metadata", "resource", "conversion", "continuation")
    return record.kind if record.kind in known else "unknown"


def _url_and_time(record: WarcRecord) -> tuple[str, float]:
    if (url := url_of(record.uri())) is None:
        raise Unusable("its URL is not valid")
    if (at := time_of(record.get("warc-date"))) is None:
        raise Unusable("it has no valid date")
    # It would pass for newer than every crawl until then.
    if at > time.time() + MAX_SKEW:
        raise Unusable("its date is in the future")
    return url, at


def _is_the_same(stored: Holder, new: Holder) -> bool:
    is_its_url = stored.ban_key == new.ban_key or stored.variant == new.variant
    return is_its_url and iso(stored.at) == iso(new.at)
