"""A user name and password that are written into a URL."""

import base64
from urllib.parse import unquote_to_bytes


def split_login(url: str) -> tuple[str, str | None]:
    """The URL without them, and the Authorization header (RFC 7617) that carries them."""
    if "@" not in url:
        return url, None
    scheme, separator, rest = url.partition("://")
    authority = rest.split("/", 1)[0].split("?", 1)[0].split("#", 1)[0]
    login, at, _ = authority.rpartition("@")
    if not at:
        return url, None
    user, _, password = login.partition(":")
    pair = base64.b64encode(unquote_to_bytes(f"{user}:{password}")).decode()
    return scheme + separator + rest[len(login) + 1 :], f"Basic {pair}"
