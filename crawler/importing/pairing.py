"""Joins each response to its request, which a file may have before it, after it, or not at all."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from crawler.importing.warc_files import WarcRecord

# A crawler's threads interleave their records, but never by far.
_MAX_APART = 200
_MAX_HELD_BYTES = 2**25


@dataclass(slots=True)
class ExchangeRecords:
    """The records of a request and of its answer. Either may be missing."""

    answer: WarcRecord | None = None
    request: WarcRecord | None = None

    @property
    def size(self) -> int:
        return sum(len(record.block) for record in (self.answer, self.request) if record)


def paired(records: Iterable[WarcRecord]) -> Iterator[ExchangeRecords]:
    """Takes one file's requests and answers, and keeps their order."""
    window: deque[ExchangeRecords] = deque()
    held = 0
    for record in records:
        is_request = record.kind == "request"
        if (pair := _partner(window, record, is_request)) is None:
            window.append(pair := ExchangeRecords())
        if is_request:
            pair.request = record
        else:
            pair.answer = record
        held += len(record.block)
        # The last stays whatever its size, since its request may be the next record.
        while len(window) > 1 and (
            (window[0].answer and window[0].request)
            or len(window) > _MAX_APART
            or held - window[-1].size > _MAX_HELD_BYTES
        ):
            held -= window[0].size
            yield window.popleft()
    yield from window


def _partner(
    window: deque[ExchangeRecords], record: WarcRecord, is_request: bool
) -> ExchangeRecords | None:
    url, links = record.get("warc-target-uri"), _links(record)
    for pair in reversed(window):
        other, own = (pair.answer, pair.request) if is_request else (pair.request, pair.answer)
        if other is None or own is not None:
            continue
        theirs = _links(other)
        if other.id in links or record.id in theirs:
            return pair
        if other.get("warc-target-uri") == url and links == theirs:
            return pair
    return None


def _links(record: WarcRecord) -> list[str]:
    return record.get("warc-concurrent-to").split()
