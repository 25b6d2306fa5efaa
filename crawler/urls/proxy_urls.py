"""A proxy's address, in the ways that people and sellers write it."""

import base64
import re
from dataclasses import dataclass, field
from urllib.parse import unquote

_PORTS = {"http": 80, "https": 443}
_HOST = r"(?P<host>\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9_][A-Za-z0-9_.-]*)"
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9]*)://")
_URL = re.compile(
    rf"(?:(?P<user>[^:]*)(?::(?P<password>.*))?@)?{_HOST}(?::(?P<port>[0-9]{{1,5}}))?/?"
)
_COLONS = re.compile(
    rf"{_HOST}:(?P<port>[0-9]{{1,5}}):(?P<user>[^:@]+|[^:]+(?=:[^:]*$)):(?P<password>.*)"
)


@dataclass(frozen=True, slots=True)
class Proxy:
    scheme: str
    host: str
    port: int
    user: str = field(default="", repr=False)
    password: str = field(default="", repr=False)

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"

    @property
    def url(self) -> str:
        """With no credentials."""
        return f"{self.scheme}://{self}"

    def token(self, encoding: str) -> str | None:
        """For Basic authentication (RFC 7617)."""
        if not self.user and not self.password:
            return None
        pair = f"{self.user}:{self.password}"
        try:
            data = pair.encode(encoding)
        except UnicodeError:
            data = pair.encode("utf-8", "surrogateescape")
        return base64.b64encode(data).decode()


def parse_proxy(text: str, *, needs_port: bool = False) -> Proxy:
    """Raises ValueError, whose words never quote the text: it may hold a password."""
    text = text.strip()
    named = _SCHEME.match(text)
    scheme, rest = (named[1].lower(), text[named.end() :]) if named else ("http", text)
    if scheme not in _PORTS:
        raise ValueError("is not an http(s) proxy, and no other kind is supported")
    if found := _COLONS.fullmatch(rest):
        user, password = found["user"], found["password"]
    elif found := _URL.fullmatch(rest):
        user, password = unquote(found["user"] or ""), unquote(found["password"] or "")
    if found is None or "://" in rest or found["host"].isdigit():
        raise ValueError("should be like host:port or http://user:password@host:port")
    if needs_port and not named and not found["port"]:
        raise ValueError("should be like host:port, but has no port")
    port = int(found["port"] or _PORTS[scheme])
    if not 0 < port < 2**16:
        raise ValueError("has a port that is not from 1 to 65535")
    return Proxy(scheme, found["host"].lower(), port, user, password)
