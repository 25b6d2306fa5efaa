"""Tells a proxy's own error from the site's answer.

A proxy's error never reaches the archive or a spider, and never counts as a missing robots.txt. It
is known by a 407, a failed CONNECT, or the headers of Zyte, tinyproxy, Squid, Oxylabs or RFC 9209.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto

from crawler.rules.retries import retry_after


class ProxyProblem(Enum):
    UNREACHABLE = auto()
    DENIED = auto()
    """It does not take our credentials or our account."""
    BUSY = auto()
    """We are over one of its limits."""
    BANNED = auto()
    """It says that the site refused it."""
    FAILED = auto()
    """It got no answer from the site, or would not ask. Either may be to blame."""


@dataclass(frozen=True, slots=True)
class ProxyError:
    problem: ProxyProblem
    reason: str
    wait: float | None = None
    """What its Retry-After asks for."""


# Zyte API in proxy mode, now and earlier, and Smart Proxy Manager. They answer within TLS too.
_ZYTE = ("zyte-error-type", "zyte-error", "x-crawlera-error")
# Squid, and Oxylabs.
_MARKS = ("x-squid-error", "x-error-description")
# RFC 9209 section 2.1.1.
_PROXY_STATUS = re.compile(r";\s*error=")
_NAME = re.compile(r"[\w/-]{1,60}", re.ASCII)
# tinyproxy answers a wrong password with 401.
_NOT_LET_IN = (401, 402, 407)
_WORDS = {
    ProxyProblem.DENIED: "the proxy refused our credentials",
    ProxyProblem.BUSY: "the proxy is over a limit",
    ProxyProblem.BANNED: "the proxy says that the site banned it",
    ProxyProblem.FAILED: "the proxy gave an error of its own",
}


class Leg(Enum):
    """Which answer this is."""

    CONNECT = auto()
    FORWARDED = auto()
    TUNNELLED = auto()


def proxy_error(
    leg: Leg, status: int, fields: Iterable[tuple[bytes, bytes]], now: float
) -> ProxyError | None:
    """None for the site's own answer, and for a tunnel that was opened."""
    if status < (300 if leg is Leg.CONNECT else 400):
        return None
    headers = {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in fields}
    zyte = next((headers[name].strip() for name in _ZYTE if name in headers), None)
    problem = _plain(leg, status, headers) if zyte is None else _by_zyte(zyte, status)
    if problem is None:
        return None
    detail = f"HTTP {status}" + (f", {zyte}" if zyte and _NAME.fullmatch(zyte) else "")
    wait = retry_after(headers.get("retry-after"), headers.get("date"), now)
    return ProxyError(problem, f"{_WORDS[problem]} ({detail})", wait)


def _by_zyte(name: str, status: int) -> ProxyProblem:
    if status in _NOT_LET_IN or "auth" in name or "suspended" in name:
        return ProxyProblem.DENIED
    if status in (520, 521) or "banned" in name:
        return ProxyProblem.BANNED
    return ProxyProblem.BUSY if status in (429, 503) else ProxyProblem.FAILED


def _plain(leg: Leg, status: int, headers: dict[str, str]) -> ProxyProblem | None:
    if leg is Leg.TUNNELLED:
        return None
    surely = leg is Leg.CONNECT or status == 407
    if surely or headers.get("server", "").lower().startswith("tinyproxy"):
        if status in _NOT_LET_IN:
            return ProxyProblem.DENIED
        return ProxyProblem.BUSY if status == 429 else ProxyProblem.FAILED
    # A site's own front end may send these too, so they never excuse us from backing off.
    is_marked = any(name in headers for name in _MARKS)
    has_an_error = _PROXY_STATUS.search(headers.get("proxy-status", ""))
    return ProxyProblem.FAILED if is_marked or has_an_error else None
