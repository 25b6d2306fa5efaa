"""Where a request must go, and the bytes to send there."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from scrapy import Request
from scrapy.exceptions import UnsupportedURLSchemeError
from scrapy.utils.httpobj import urlparse_cached

from crawler.downloader.errors import DownloadError, ErrorKind
from crawler.downloader.http_parser import TOKEN
from crawler.rules.proxies.errors import Leg
from crawler.scrapy_internals.http import fields_of

_PORTS = {"http": 80, "https": 443}
_AFTER_AUTHORITY = re.compile(r"[^/]*//[^/?#]*([^#]*)")
_VISIBLE = re.compile(r"[!-~]+")
_ONE_LINE = bytes.maketrans(b"\0\r\n", b"   ")

# The body is always sent whole, and a second opinion on its length would confuse the server.
_OURS_TO_WRITE = frozenset({b"Host", b"Content-Length", b"Transfer-Encoding"})


@dataclass(frozen=True, slots=True)
class Origin:
    scheme: str
    host: str
    port: int

    @property
    def secure(self) -> bool:
        return self.scheme == "https"

    def authority(self, *, always_port: bool = False) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{host}:{self.port}" if always_port or self.port != _PORTS[self.scheme] else host


@dataclass(frozen=True, slots=True)
class Route:
    """Requests with equal routes can share a connection."""

    site: Origin
    proxy: Origin | None
    proxy_credentials: bytes | None
    bind: tuple[str, int] | None

    @property
    def tunnelled(self) -> bool:
        return self.proxy is not None and self.site.secure

    @property
    def leg(self) -> Leg | None:
        if self.proxy is None:
            return None
        return Leg.TUNNELLED if self.tunnelled else Leg.FORWARDED


def _site_of(request: Request) -> Origin:
    url = urlparse_cached(request)
    if url.scheme not in _PORTS:
        raise UnsupportedURLSchemeError(f"Unsupported scheme: {url.scheme!r}")
    if not url.hostname:
        raise DownloadError(ErrorKind.DNS, "the URL has no host name").error()
    return Origin(url.scheme, url.hostname, _PORTS[url.scheme] if url.port is None else url.port)


def origin_as_received(request: Request) -> str:
    """The scheme and the Host header with which the request will reach its site."""
    site = _site_of(request)
    # A proxy that forwards it takes the host from the URL (RFC 9112 section 3.2.2).
    is_forwarded = request.meta.get("proxy") and not site.secure
    host = None if is_forwarded else request.headers.get(b"Host")
    return f"{site.scheme}://{host.decode('latin-1').strip() if host else site.authority()}"


def route_of(request: Request, default_bind: str | tuple[str, int] | None) -> Route:
    site = _site_of(request)
    bind = request.meta.get("bindaddress") or default_bind
    if bind:
        bind = (bind, 0) if isinstance(bind, str) else (bind[0], bind[1])
    if proxy := request.meta.get("proxy"):
        credentials = request.headers.get(b"Proxy-Authorization")
        return Route(site, _proxy_origin(proxy, site), credentials, bind or None)
    return Route(site, None, None, bind or None)


def _proxy_origin(proxy: str, site: Origin) -> Origin:
    try:
        url = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
        origin = Origin(url.scheme, url.hostname or "", url.port or _PORTS[url.scheme])
    except (ValueError, KeyError):
        origin = None
    if origin is None or not origin.host or origin.scheme not in _PORTS:
        raise DownloadError(ErrorKind.PROXY, "the proxy's address is not an http(s) URL").error()
    if origin.secure and site.secure:
        raise DownloadError(
            ErrorKind.PROXY, "https sites need a proxy with an http:// address"
        ).error()
    return origin


def request_head(request: Request, route: Route, added: Mapping[str, str] | None = None) -> bytes:
    """Raises ValueError for a request that cannot be put into HTTP.

    The `added` headers replace any of the request's own that have their names.
    """
    authority = route.site.authority()
    # Cut from the URL as written, because putting its parts together again loses a bare "?".
    rest = _AFTER_AUTHORITY.match(request.url)
    target = rest[1] if rest else ""
    if not target.startswith("/"):
        target = f"/{target}"
    forwarded = route.proxy is not None and not route.tunnelled
    if forwarded:
        target = f"http://{authority}{target}"
    if not _VISIBLE.fullmatch(authority + target):
        raise ValueError("the URL has characters that cannot be sent")
    if not TOKEN.fullmatch(request.method.encode()):
        raise ValueError(f"{request.method!r} is not an HTTP method")

    fields = [(b"Host", request.headers.get(b"Host") or authority.encode())]
    ours = {name.encode(): [value.encode()] for name, value in (added or {}).items()}
    for name, values in (fields_of(request.headers) | ours).items():
        if not TOKEN.fullmatch(name):
            raise ValueError(f"{name!r} is not a header name")
        if name not in _OURS_TO_WRITE and (forwarded or name != b"Proxy-Authorization"):
            fields.extend((name, value) for value in values)
    if request.body or request.method in ("POST", "PUT") or b"Content-Length" in request.headers:
        fields.append((b"Content-Length", b"%d" % len(request.body)))
    return _head(request.method, target, fields)


def tunnel_head(route: Route) -> bytes:
    authority = route.site.authority(always_port=True)
    fields = [(b"Host", authority.encode())]
    if route.proxy_credentials:
        fields.append((b"Proxy-Authorization", route.proxy_credentials))
    return _head("CONNECT", authority, fields)


def _head(method: str, target: str, fields: list[tuple[bytes, bytes]]) -> bytes:
    lines = [b"%b: %b\r\n" % (name, value.translate(_ONE_LINE)) for name, value in fields]
    return f"{method} {target} HTTP/1.1\r\n".encode() + b"".join(lines) + b"\r\n"
