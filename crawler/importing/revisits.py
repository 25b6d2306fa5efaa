"""Finds the response that a revisit record refers to, and completes the revisit with it.

One that says just what its URL's earlier response said stays a revisit, as in a crawl. Any other,
such as one whose body was first seen at another URL or a 304 that states new terms of use, gets a
copy of the body. So a receipt names a record of its own URL, and forgetting one page never costs
another its body.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sqlalchemy import Row

from crawler.importing.imported import Imported, Reference
from crawler.importing.messages import values_of, with_length
from crawler.store.archive.lookup import Archive, Archived
from crawler.store.archive.segments import Unreadable
from crawler.store.archive.warc import REWRITTEN, Received, lasting_headers
from crawler.store.imports import Imports

_OF_NOTHING = {hashlib.new(name, usedforsecurity=False).hexdigest() for name in ("sha1", "sha256")}
_OF_THE_BODY = (b"content-encoding", REWRITTEN.lower())
_OF_USAGE = (b"link", b"x-robots-tag", b"tdm-reservation", b"content-usage", b"content-signal")


class Revisits:
    """Looks up the originals of revisit records in the archive."""

    def __init__(self, imports: Imports, archive: Archive) -> None:
        self._imports, self._archive = imports, archive

    def completed(self, revisit: Imported) -> Imported | None:
        """Returns the revisit with its body, or None while the archive lacks its original."""
        capture, reference = revisit.capture, revisit.reference
        assert reference is not None
        revisit = replace(revisit, reference=None)
        if (
            reference.digest in _OF_NOTHING
            and capture.received.status != 304
            and not capture.rendered
        ):
            return revisit
        for row in self._candidates(revisit, reference):
            try:
                original = self._archive.read(row.refers_to or row.record)
            except Unreadable:
                continue
            if _is_named(reference) or _is_validated(reference, original):
                return _with(revisit, reference, original, challenged=row.challenged)
        return None

    def _candidates(self, revisit: Imported, reference: Reference) -> Iterator[Row[Any]]:
        """Yields the exchanges that may be the original, the surest first."""
        capture, imports = revisit.capture, self._imports
        if capture.rendered:
            yield from imports.with_record(reference.record)
            return
        digest = b"" if reference.digest in _OF_NOTHING else bytes.fromhex(reference.digest)
        is_304 = reference.has_head and capture.received.status == 304

        def fits(row: Row[Any]) -> bool:
            if is_304:
                return bool(row.key == revisit.key)
            return not (digest and row.payload_digest) or row.payload_digest == digest

        yield from filter(fits, imports.with_record(reference.record))
        if digest:
            yield from filter(fits, imports.with_digest(digest, capture.sent.url, revisit.key))
        if reference.at is not None and not reference.record:
            yield from filter(fits, imports.fetched_at(reference.url, reference.at))
        if is_304 and not _is_named(reference):
            yield from imports.before(capture.sent.url, revisit.key, capture.at)


def _is_named(reference: Reference) -> bool:
    has_digest = bool(reference.digest) and reference.digest not in _OF_NOTHING
    return bool(reference.record) or has_digest or reference.at is not None


def _is_validated(reference: Reference, original: Archived) -> bool:
    """A bare 304 speaks only for a body that had the validator which it was sent for."""
    if reference.etag and (tags := original.header(b"etag")):
        return reference.etag.removeprefix("W/") == tags[0].removeprefix("W/")
    return reference.last_modified in original.header(b"last-modified")


def _with(
    revisit: Imported, reference: Reference, original: Archived, *, challenged: bool
) -> Imported:
    capture, old = revisit.capture, original.received
    is_304 = capture.received.status == 304
    if not reference.has_request or (is_304 and original.requester.private):
        revisit = replace(revisit, requester=original.requester)
    if capture.rendered:
        return revisit
    new = capture.received if reference.has_head else old
    # The same body is the same challenge, and with the same status it is the same error.
    passing = challenged or (not original.final and (is_304 or new.status == old.status))
    capture = replace(capture, final=capture.final and not passing)
    whole = _with_usage_of(new, old) if is_304 else new
    says_the_same = whole.status == old.status and (
        lasting_headers(whole.headers) == lasting_headers(old.headers)
    )
    is_earlier = original.url == capture.sent.url and original.fetched_at <= capture.at
    # A revisit has no request record, which a POST needs to be told from others. And `broad` may
    # drop a body that it has fetched itself.
    if says_the_same and is_earlier and capture.sent.method == "GET" and original.imported:
        refers_to = (original.record, original.fetched_at)
        capture = replace(capture, received=replace(new, body=old.body), refers_to=refers_to)
    else:
        capture = replace(capture, received=whole if is_304 else _with_body_of(new, old))
    return replace(revisit, capture=capture, challenged=revisit.challenged or challenged)


def _with_usage_of(not_modified: Received, old: Received) -> Received:
    """A 304 updates the stored headers (RFC 9111 section 3.2), and may so withdraw a use."""
    stated = {name for name in _OF_USAGE if values_of(not_modified.headers, name)}
    headers = [pair for pair in old.headers if pair[0].lower() not in stated]
    headers += [pair for pair in not_modified.headers if pair[0].lower() in stated]
    return replace(old, headers=headers)


def _with_body_of(new: Received, old: Received) -> Received:
    headers = [pair for pair in new.headers if pair[0].lower() not in _OF_THE_BODY]
    headers += [pair for pair in old.headers if pair[0].lower() in _OF_THE_BODY]
    return replace(new, headers=with_length(headers, len(old.body)), body=old.body)
