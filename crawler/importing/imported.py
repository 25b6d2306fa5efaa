"""An exchange from a WARC file, on its way into the archive."""

import json
from base64 import b64decode, b64encode
from dataclasses import asdict, dataclass, replace
from typing import Self

from crawler.base.outcomes import Outcome
from crawler.importing.messages import value_of
from crawler.redaction.redact import redact_known, redact_url
from crawler.rules.cache.requesters import Requester
from crawler.store.archive import warc
from crawler.store.archive.segments import unpack
from crawler.store.archive.warc import Capture, RenderedFrom
from crawler.store.imports import Addition, WaitingRevisit
from crawler.store.values.entries import Exchange
from crawler.store.values.permission import Permission, Verdict
from crawler.urls.normalization import host_of
from crawler.urls.public_suffixes import source_of


@dataclass(frozen=True, slots=True)
class Reference:
    """All that a revisit says of the response that has its body. Any part may be empty."""

    record: str
    digest: str
    """Of the payload, in hexadecimal."""
    url: str
    at: float | None
    etag: str
    last_modified: str
    has_head: bool
    """If not, the original's status and headers are meant too."""
    has_request: bool
    """If not, it was asked for as the original was."""


@dataclass(frozen=True, slots=True)
class Imported:
    """One imported exchange, with the keys and the requester that the archive needs."""

    capture: Capture
    job: str
    """The job that it is imported for, or an empty text."""
    key: bytes
    variant: bytes
    requester: Requester
    challenged: bool
    ended: tuple[Outcome, str] | None
    digest: bytes | None
    """Of its payload, as revisits in its files would state it."""
    reference: Reference | None
    """Set until the record that it refers to has been found."""

    def addition(self) -> Addition:
        capture = self.capture
        user_agent = "" if capture.refers_to else value_of(capture.sent.headers, b"user-agent")
        exchange = Exchange(
            record=capture.record,
            source=source_of(host_of(capture.sent.url)),
            key=self.key,
            variant=self.variant,
            url=redact_url(capture.sent.url),
            at=capture.at,
            status=capture.received.status,
            final=capture.final,
            challenged=self.challenged,
            latency=None,
            gap=0.0,
            asked=None,
            refers_to=capture.refers_to[0] if capture.refers_to else None,
            ended=self.ended,
            permission=Permission(Verdict.UNKNOWN),
            user_agent=redact_known(user_agent),
            data=warc.encode(capture),
            requester=self.requester,
        )
        return Addition(exchange, self.job, self.digest)

    def waiting(self) -> WaitingRevisit:
        """Serializes a revisit until its original comes: as for the archive, so with no secret."""
        capture, rendered = self.capture, self.capture.rendered
        assert self.reference is not None
        stored = {
            "data": b64encode(warc.encode(capture)).decode(),
            "address": capture.received.address,
            "final": capture.final,
            "file": capture.imported_from,
            "browser": rendered and rendered.browser,
            "job": self.job,
            "key": self.key.hex(),
            "variant": self.variant.hex(),
            "requester": self.requester.to_json(),
            "challenged": self.challenged,
            "reference": asdict(self.reference),
            "url": (url := redact_url(capture.sent.url)),
        }
        return WaitingRevisit(capture.record, url, capture.at, json.dumps(stored))

    @classmethod
    def from_waiting(cls, record: str, at: float, text: str) -> Self:
        stored = json.loads(text)
        exchange, key = unpack(b64decode(stored["data"])), bytes.fromhex(stored["key"])
        reference, browser = Reference(**stored["reference"]), stored["browser"]
        capture = Capture(
            record,
            at,
            warc.request_in(exchange, stored["url"]),
            replace(warc.response_in(exchange), address=stored["address"]),
            rendered=None if browser is None else RenderedFrom(reference.record, browser, key),
            final=stored["final"],
            imported_from=stored["file"],
        )
        variant, requester = (
            bytes.fromhex(stored["variant"]),
            Requester.from_json(stored["requester"]),
        )
        return cls(
            capture,
            stored["job"],
            key,
            variant,
            requester,
            stored["challenged"],
            None,
            None,
            reference,
        )
