"""Who asked for a response, which decides whom the archived copy may serve.

A response that was fetched with a cookie or a credential is private: it serves only the job that
fetched it, and only the same identity. Sites often send no `Vary`, and give every user of a page
the same `ETag`, so neither is relied on.

A session id is new every night, so its value cannot be the identity. What stays the same is how the
session came about. `Sessions` therefore keeps a digest of the requests that may have signed in or
changed a preference, and of the cookies that the user supplied. A digest that differs needlessly
costs one download, so every doubtful case is counted in.
"""

import hashlib
import json
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from crawler.base.dataclass_values import values_of
from crawler.redaction.api_keys import variables_in
from crawler.redaction.credentials import is_secret_header
from crawler.rules.cache.tracking_cookies import (
    is_known_tracker,
    is_named_like_tracker,
    without_random_parts,
)
from crawler.urls.normalization import host_of
from crawler.urls.public_suffixes import source_of

Headers = Mapping[bytes, Sequence[bytes]]
"""By title-case name, as Scrapy keeps them."""
Pairs = Sequence[tuple[bytes, bytes]]

INCIDENTAL_HEADERS = frozenset(
    {
        b"Accept-Encoding",
        b"Cookie",
        b"If-Modified-Since",
        b"If-None-Match",
        b"Proxy-Authorization",
        b"Referer",
        b"User-Agent",
    }
)
"""These differ from night to night, or by the way that led to a page, without changing it."""

_FORM_TOKEN = re.compile(
    rb"(?<![^&])(?:[\w%.-]{0,40}(?:[cx]srf|nonce)[\w%.-]{0,40}|authenticity_token|_token|form_key"
    rb"|__RequestVerificationToken|__VIEWSTATE\w*|__EVENTVALIDATION)=[^&]*",
    re.IGNORECASE,
)
_SIGN_INS = "sign-ins"


@dataclass(frozen=True, slots=True)
class Asking:
    """A request as it is about to leave, with its cookies and credentials on it."""

    method: str
    url: str
    headers: Headers
    body: bytes = b""
    jar: object = None
    """Scrapy's `meta["cookiejar"]`."""
    secrets: Collection[str] = ()
    """The user's keys and passwords that are in it, wherever they stand."""


@dataclass(frozen=True, slots=True)
class Requester:
    """What a request showed of its sender, as digests. It is stored with the exchange."""

    headers: str = ""
    credentials: str = ""
    session: str = ""
    vary: dict[str, str] = field(default_factory=dict)
    """The request's value of each header that the response's `Vary` names."""
    repeatable: bool = True
    """False if the response gave what the archive does not keep, such as a session's cookie."""

    @property
    def private(self) -> bool:
        return bool(self.credentials or self.session)

    def to_json(self) -> str:
        given = {name: v for name, v in values_of(self).items() if v != getattr(UNSEEN, name)}
        return json.dumps(given, separators=(",", ":"))

    @staticmethod
    @lru_cache(256)
    def from_json(text: str) -> "Requester":
        return Requester(**json.loads(text))


UNSEEN = Requester()
"""For a response that another middleware gave, in place of the site."""


@dataclass(frozen=True, slots=True)
class Claim:
    """A request, as it is held against the requesters of archived responses."""

    asking: Asking
    requester: Requester
    cookies: list[tuple[str, str]]
    """Those that it carries, but for trackers."""

    def matches(self, stored: Requester) -> bool:
        """Whether the site would see no difference between the stored request and this one."""
        same = replace(stored, vary={}) == self.requester
        return same and not self.differs_in(stored)

    def differs_in(self, stored: Requester) -> set[str]:
        """The headers that `Vary` named and that differ now (RFC 9111 section 4.1)."""
        return {name for name, value in stored.vary.items() if value != self.value_of(name)}

    def value_of(self, header: str) -> str:
        if header == "cookie":
            return _digest(self.cookies)
        return _digest(self.asking.headers.get(header.encode("latin-1").title()) or None)


class Sessions:
    """Follows a run's sessions: one for each cookie jar and source."""

    def __init__(self) -> None:
        self.state: dict[str, dict[str, dict[str, str]]] = {}
        """By source and jar: the digests of sign-ins, and of each cookie that was set or given."""

    def claim(self, asking: Asking, *, leaves: bool = True) -> Claim:
        """Call it once for each request. `leaves` is False if only the archive is to be asked."""
        if leaves and asking.method not in ("GET", "HEAD"):
            self._sign_in(asking)
        others = [
            (name, values)
            for name, values in asking.headers.items()
            if name not in INCIDENTAL_HEADERS and not _is_credential(name)
        ]
        lines = asking.headers.get(b"Cookie") or ()
        pairs = _pairs(part for line in lines for part in line.split(b";"))
        cookies = sorted(pair for pair in pairs if not self._is_tracker(asking, pair[0]))
        session = self._session(asking, cookies) if cookies else ""
        requester = Requester(_digest(sorted(others)), _credentials(asking), session)
        return Claim(asking, requester, cookies)

    def answered(self, claim: Claim, status: int, headers: Headers) -> Requester:
        """Takes in the cookies that the site's response sets. Returns what to store with it."""
        names = _names_in_vary(headers.get(b"Vary", ()))
        vary = {name: claim.value_of(name) for name in names}
        opened = b"Set-Cookie" in headers and self._take_cookies(claim, status, headers)
        return replace(claim.requester, vary=vary, repeatable=not opened and "*" not in names)

    def is_anonymous(self, asking: Asking) -> bool:
        """Whether its cookies are only those that the site gave, with no sign-in on the way."""
        return not any(key.startswith(("given", _SIGN_INS)) for key in self._known(asking))

    def _session(self, asking: Asking, cookies: list[tuple[str, str]]) -> str:
        known = self._known(asking)
        issued = {digest for key, digest in known.items() if key.startswith("set ")}
        for name, value in cookies:
            if (digest := _digest(name, value)) not in issued:
                known[f"given {name}"] = digest
        origins = sorted(pair for pair in known.items() if pair[0].startswith(("given", _SIGN_INS)))
        lasting = [(name, without_random_parts(value)) for name, value in cookies]
        return _digest(asking.jar, origins, lasting)

    def _is_tracker(self, asking: Asking, name: str) -> bool:
        return is_known_tracker(name) or (
            is_named_like_tracker(name) and _SIGN_INS not in self._known(asking)
        )

    def _take_cookies(self, claim: Claim, status: int, headers: Headers) -> bool:
        """Says whether the response began a session or changed one, rather than prolonging it."""
        asking, changed, renewed = claim.asking, [], False
        for name, value in _pairs(line.partition(b";")[0] for line in headers[b"Set-Cookie"]):
            if not is_known_tracker(name):
                known, lasting = self._known(asking), _digest(without_random_parts(value))
                changed += [name] * (known.get(f"lasting {name}") != lasting)
                renewed |= (name, value) not in claim.cookies
                known[f"lasting {name}"] = lasting
                known[f"set {host_of(asking.url)} {name}"] = _digest(name, value)
        # A GET can sign in too: by a link with a token, by a header, or by a `?currency=` switch.
        # Many sites renew a cookie on every page, so a mere renewal needs more signs.
        redirects = 300 <= status < 400 and status != 304
        signs = ("?" in asking.url) + redirects + bool(claim.requester.credentials)
        if asking.method == "GET" and ((changed and signs) or (renewed and signs > 1)):
            self._sign_in(asking)
        return any(not self._is_tracker(asking, name) for name in changed)

    def _sign_in(self, asking: Asking) -> None:
        known = self._known(asking)
        body = without_form_tokens(asking.body)
        known[_SIGN_INS] = _digest(known.get(_SIGN_INS), asking.url, body, _credentials(asking))

    def _known(self, asking: Asking) -> dict[str, str]:
        jars = self.state.setdefault(source_of(host_of(asking.url)), {})
        return jars.setdefault(ascii(asking.jar), {})


def without_form_tokens(body: bytes) -> bytes:
    """A form's body less its CSRF token, which is new each time and says nothing of the sender."""
    return _FORM_TOKEN.sub(b"", body)


def requester_in_archive(url: str, sent: Pairs, status: int, received: Pairs) -> Requester:
    """For an exchange that was stored without one: cookies and credentials show as redacted."""
    sessions = Sessions()
    claim = sessions.claim(Asking("GET", url, by_name(sent)))
    requester = sessions.answered(claim, status, by_name(received))
    # A rendered page has no request on record, so it may have been anybody's.
    return requester if sent else replace(requester, session="unknown")


def by_name(pairs: Pairs) -> Headers:
    headers: dict[bytes, list[bytes]] = {}
    for name, value in pairs:
        headers.setdefault(name.title(), []).append(value)
    # The download handler adds these two, so no middleware sees them.
    return {n: values for n, values in headers.items() if n not in (b"Host", b"Content-Length")}


def _credentials(asking: Asking) -> str:
    """Of its credential headers and secrets, with those that `secret()` stand-ins will become."""
    headers = sorted(pair for pair in asking.headers.items() if _is_credential(pair[0]))
    sent = [values for name, values in asking.headers.items() if name != b"Referer"]
    variables = variables_in(f"{asking.url} {asking.body!r} {sent}")
    keys = [os.environ.get(variable, "").strip() for variable in sorted(variables)]
    keys += sorted(asking.secrets)
    return _digest(headers, keys) if headers or keys else ""


@lru_cache(maxsize=256)
def _is_credential(name: bytes) -> bool:
    return name not in INCIDENTAL_HEADERS and is_secret_header(name.decode("latin-1"))


def _names_in_vary(lines: Iterable[bytes]) -> list[str]:
    """Every coding is undone before a body is read, so `Accept-Encoding` makes no difference."""
    names = {part.strip().lower() for line in lines for part in line.decode("latin-1").split(",")}
    return sorted(names - {"", "accept-encoding"})


def _pairs(cookies: Iterable[bytes]) -> list[tuple[str, str]]:
    parts = (cookie.decode("latin-1").partition("=") for cookie in cookies if cookie.strip())
    return [(name.strip(), value.strip().strip('"')) for name, _, value in parts]


def _digest(*parts: object) -> str:
    return hashlib.blake2b(ascii(parts).encode(), digest_size=8).hexdigest()
