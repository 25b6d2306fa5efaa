"""Takes the secrets out of an imported exchange, and says whom it may serve.

No spider is there to say which values its user supplied. So a secret is a credential header, a
value with a credential's name, and a token that no link led to. As in a crawl, it is then removed
by value wherever it is echoed.
"""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import replace

from crawler.importing.messages import value_of, values_of
from crawler.redaction.credentials import (
    Secrecy,
    is_credential_name,
    is_plain,
    is_secret_header,
    secrecy,
)
from crawler.redaction.issued_tokens import issued_in_body, issued_in_url, session_cookie_values
from crawler.redaction.known_secrets import KNOWN
from crawler.redaction.named_values import REDACTED, Field, fields_of_body, fields_of_url
from crawler.redaction.redact import is_login
from crawler.rules.cache.requesters import Asking, Requester, Sessions, by_name
from crawler.store.archive.warc import Capture, SentRequest, rewritten
from crawler.urls.parameters import may_be_session

# A request carries its own credentials, so only the latest of the others are searched for.
_MAX_SECRETS = 64
_MAX_SOURCES = 10_000
_MAX_LOGIN = 2**20


class Screening:
    """Sees the exchanges of an import in their order, as sessions and secrets carry over."""

    def __init__(self) -> None:
        self._sessions = Sessions()
        self._secrets: OrderedDict[str, None] = OrderedDict()

    def requester_of(self, capture: Capture) -> Requester:
        """Says who asked, and learns the request's secrets. Call it before using the URL."""
        sent, received = capture.sent, capture.received
        secrets = list(_supplied(sent))
        for field in secrets:
            self._learn(field)
        referer = fields_of_url(value_of(sent.headers, b"referer"))
        for field in (field for field in referer if is_credential_name(field.name)):
            self._learn(field)
        # Our own archive shows where one stood.
        hidden = [f.name for f in _fields(sent) if f.value.startswith(REDACTED)]
        shown = [*hidden, *(field.value for field in secrets)]
        if len(self._sessions.state) > _MAX_SOURCES:
            del self._sessions.state[next(iter(self._sessions.state))]
        asking = Asking(sent.method, sent.url, by_name(sent.headers), sent.body, secrets=shown)
        claim = self._sessions.claim(asking)
        legible = REDACTED not in value_of(sent.headers, b"cookie")
        # wget and browsers send back whatever cookie a site gives to any visitor.
        anonymous = legible and self._sessions.is_anonymous(asking)
        requester = self._sessions.answered(claim, received.status, by_name(received.headers))
        vary = {name: value for name, value in requester.vary.items() if name != "cookie"}
        return replace(requester, session="" if anonymous else requester.session, vary=vary)

    def concealed(self, capture: Capture, body: bytes | None, *, private: bool) -> Capture:
        """`body` has its compression undone, and is None if that could not be done."""
        sent, received = capture.sent, capture.received
        for field in _issued(capture, body or b"", private=private):
            self._learn(field, issued=True)
        if not KNOWN:
            return capture
        own = {field.value: field.name for field in _supplied(sent)}
        headers = [(name, KNOWN.conceal(value, own)) for name, value in received.headers]
        received = replace(received, headers=headers)
        if body is None and private and received.body:
            return replace(capture, received=received).without_body("it may echo a secret")
        if body is not None and (hidden := KNOWN.conceal(body, own)) != body:
            received = replace(received, headers=rewritten(headers, len(hidden)), body=hidden)
        return replace(capture, received=received)

    def _learn(self, field: Field, *, issued: bool = False) -> None:
        KNOWN.add(field.value, field.name, issued=issued)
        self._secrets[field.value] = None
        self._secrets.move_to_end(field.value)
        if len(self._secrets) > _MAX_SECRETS:
            KNOWN.discard(self._secrets.popitem(last=False)[0])


def _fields(sent: SentRequest) -> list[Field]:
    content_type = value_of(sent.headers, b"content-type")
    in_body = fields_of_body(sent.body, content_type) if 0 < len(sent.body) <= _MAX_LOGIN else []
    return [*fields_of_url(sent.url), *in_body]


def _supplied(sent: SentRequest) -> Iterator[Field]:
    is_linked = bool(value_of(sent.headers, b"referer"))
    for field in _fields(sent):
        is_sure = secrecy(field.name, field.value) is Secrecy.SURE
        if (is_sure and (is_credential_name(field.name) or not is_linked)) or KNOWN.holds(
            *field[:2]
        ):
            yield field
    for raw_name, raw_value in sent.headers:
        # What follows the scheme, as in "Bearer ...".
        name, value = raw_name.decode("latin-1"), raw_value.decode("latin-1").rpartition(" ")[2]
        if name.lower() == "proxy-authorization" or "cookie" in name.lower():
            continue
        if is_secret_header(name) and not is_plain(value) and REDACTED not in value:
            yield Field(name, value)


def _issued(capture: Capture, body: bytes, *, private: bool) -> Iterator[Field]:
    """The tokens that the answer hands out, and the cookies of a session that is somebody's."""
    sent, headers = capture.sent, capture.received.headers
    posted = sent.method != "GET"
    logs_in = posted and is_login(sent.url, sent.body)
    yield from issued_in_url(value_of(headers, b"location"), logs_in=logs_in)
    if body[:64].lstrip()[:1] not in (b"<", b""):
        yield from issued_in_body(body, posted=posted, logs_in=logs_in)
    cookies = [part for line in values_of(sent.headers, b"cookie") for part in line.split(";")]
    cookies += [line.partition(";")[0] for line in values_of(headers, b"set-cookie")]
    for cookie in map(str.strip, cookies if private else ()):
        name, _, value = cookie.partition("=")
        raw = cookie.encode("latin-1")
        # A link that carries a session id is known without it, and must stay a link.
        is_in_links = may_be_session(cookie) and any(c + raw in body for c in (b"?", b"&", b";"))
        if (secrecy(name, value) or session_cookie_values([raw])) and not is_in_links:
            yield Field(name, value)
