"""A user name and password that are written into a URL."""

import base64
import re
from urllib.parse import unquote_to_bytes

_LOGIN = re.compile(r"([^/?#@]*://)([^/?#]*)@")


def split_login(url: str) -> tuple[str, str | None]:
    """The URL without them, and the Authorization header (RFC 7617) that carries them."""
    if "@" not in url or not (found := _LOGIN.match(url)):
        return url, None
    bare = found[1] + url[found.end() :]
    user, _, password = found[2].partition(":")
    if not (user or password):
        return bare, None
    # Bytes of a command line that are not UTF-8 arrive as lone surrogates.
    try:
        pair = f"{user}:{password}".encode(errors="surrogateescape")
    except UnicodeEncodeError:
        pair = f"{user}:{password}".encode(errors="replace")
    return bare, f"Basic {base64.b64encode(unquote_to_bytes(pair)).decode()}"
