"""Keeps passwords, keys and tokens out of whatever is written down."""

import json
import re
from functools import lru_cache
from urllib.parse import unquote_plus

from crawler.web.names import words_in_name

REDACTED = "REDACTED"

# Names are compared in lower case and without punctuation: api_key, apiKey and API-KEY are one.
_SECRET_ENDINGS = tuple(
    """
    password passwd passphrase passcode secret token signature credential credentials
    authorization jwt apikey accesskey secretkey privatekey authkey appkey clientkey consumerkey
    licensekey subscriptionkey sessionkey accesskeyid clientassertion codeverifier
    """.split()  # noqa: SIM905
)
# Too short to be safe as endings of words: "bypass", "oauth".
_SECRET_LAST_WORDS = frozenset({"auth", "pass", "pwd", "sig", "hmac", "otp"})
# These mark a place in a listing, and a request cannot be understood without them.
_PLACE_ENDINGS = tuple(
    f"{place}token"
    for place in (
        "page",
        "paging",
        "pagination",
        "cursor",
        "continuation",
        "resumption",
        "scroll",
        "next",
        "prev",
        "previous",
        "after",
        "before",
        "skip",
        "sync",
    )
)
_SECRET_HEADER_WORDS = frozenset({"authentication", "cookie", "cookie2", "key", "session"})
_PUBLIC_HEADERS = frozenset(
    {"surrogate-key", "cache-key", "x-cache-key", "idempotency-key", "www-authenticate"}
    | {"access-control-allow-credentials"}
)
_MAX_NAME = 128

_USERINFO = re.compile(r"\A(\s*+(?:[A-Za-z][A-Za-z0-9+.-]*+:)?//)[^/?#]*@")
_PASSWORD = re.compile(r"\A([^/]*//[^:/?]*):.*@")
_USERINFO_IN_TEXT = re.compile(r"(?<=://)[^\s/?#\"<>]*@")
_NAME_IN_URL = re.compile(r"(?<=[?&;#])([^=?&;#]*+)=")
_VALUE_IN_URL = re.compile(r"[^&#]*")
_NAME_IN_FORM = re.compile(r"(?<![^&])([^=&]*+)=")
_VALUE_IN_FORM = re.compile(r"[^&]*")
_NAME_IN_TEXT = re.compile(r"(?<![\w.%\[\]-])([\w.%\[\]-]++)=")
_VALUE_IN_TEXT = re.compile(r"""'[^'\n]*+'|"[^"\n]*+"|(?:[^\s&#"'<>]|'(?=\w))*+""")

# A string that never closes runs to the end, so that a cut body is still read in one pass.
_JSON_TOKEN = re.compile(r'("(?:[^"\\]|\\.)*+"?)(\s*+:)?|[\[\]{}]|[^\s,:"\[\]{}]++', re.DOTALL)
_BOUNDARY = re.compile(r'boundary=(?:"([^"]+)"|([^\s;]+))', re.IGNORECASE)
_PART_NAME = re.compile(r';\s*+name=(?:"([^"]*+)"|([^\s;]++))', re.IGNORECASE)
_BLANK_LINE = re.compile(r"\r?\n\r?\n")


def is_secret_name(name: str) -> bool:
    """Whether a parameter, field or argument of this name holds a secret."""
    return _is_secret(name[-_MAX_NAME:])


def is_secret_header(name: str) -> bool:
    """Whether an HTTP header of this name holds a secret."""
    name = name.strip().lower()
    if name in _PUBLIC_HEADERS:
        return False
    name = name.removesuffix("-id")
    return name.rpartition("-")[2] in _SECRET_HEADER_WORDS or is_secret_name(name)


def redact_url(url: str) -> str:
    """`url`, absolute or relative, less its userinfo and the values of secret parameters."""
    if "@" in url:
        url = _USERINFO.sub(r"\1", url)
    return _redact_pairs(url, _NAME_IN_URL, _VALUE_IN_URL) if "=" in url else url


def without_password(url: str) -> str:
    """A database's URL, which still works where the password is had from elsewhere."""
    place, _, query = _PASSWORD.sub(r"\1@", url).partition("?")
    kept = [pair for pair in query.split("&") if not is_secret_name(pair.partition("=")[0])]
    return f"{place}?{'&'.join(kept)}".removesuffix("?")


def redact_text(text: str) -> str:
    """`text` less the userinfo of any URL and the value of any secret `name=value` in it."""
    if "@" in text:
        text = _USERINFO_IN_TEXT.sub("", text)
    return _redact_pairs(text, _NAME_IN_TEXT, _VALUE_IN_TEXT) if "=" in text else text


def redact_body(body: bytes, content_type: str) -> bytes:
    """A request's form, JSON or multipart body less its secrets, with no other byte changed."""
    kind = content_type.partition(";")[0].strip().lower()
    # Latin-1 gives every byte back as it came, and the syntax of all three is ASCII.
    text = body.decode("latin-1")
    if kind.startswith("multipart/"):
        text = _redact_multipart(text, content_type)
    elif kind.endswith("json"):
        text = _redact_json(text)
    elif kind in ("application/x-www-form-urlencoded", ""):
        # Spiders often post a body without saying what it is, or JSON under a form's type.
        is_json = text.lstrip().startswith(("{", "["))
        text = _redact_json(text) if is_json else _redact_pairs(text, _NAME_IN_FORM, _VALUE_IN_FORM)
    return text.encode("latin-1")


@lru_cache(maxsize=4096)
def _is_secret(name: str) -> bool:
    words = words_in_name(name)
    if words and words[-1] in ("confirm", "confirmation"):
        words.pop()
    joined = "".join(words)
    if joined.endswith(_SECRET_ENDINGS):
        return not joined.endswith(_PLACE_ENDINGS)
    return bool(words) and words[-1] in _SECRET_LAST_WORDS


def _redact_pairs(text: str, names: re.Pattern[str], values: re.Pattern[str]) -> str:
    pieces = []
    copied = position = 0
    while name := names.search(text, position):
        position = name.end()
        if is_secret_name(unquote_plus(name[1])):
            value = values.match(text, position)
            if value and value[0]:
                pieces += [text[copied:position], REDACTED]
                copied = position = value.end()
    return "".join([*pieces, text[copied:]])


def _redact_json(text: str) -> str:
    """Replaces every string and number under a secret key, however deeply it lies."""
    depth = 0
    secret_at: int | None = None

    def replace(token: re.Match[str]) -> str:
        nonlocal depth, secret_at
        if token[2]:
            if secret_at is None and is_secret_name(_json_key(token[1])):
                secret_at = depth
            return token[0]
        if token[0] in ("{", "["):
            depth += 1
            return token[0]
        closes = token[0] in ("}", "]")
        depth -= closes
        hide = secret_at is not None and not closes and token[0] not in ("null", "true", "false")
        if secret_at is not None and depth <= secret_at:
            secret_at = None
        return f'"{REDACTED}"' if hide else token[0]

    return _JSON_TOKEN.sub(replace, text)


def _json_key(quoted: str) -> str:
    try:
        return str(json.loads(quoted))
    except ValueError:
        return quoted


def _redact_multipart(text: str, content_type: str) -> str:
    """RFC 7578 §4: each part is headers, a blank line, and a value that ends in a line break."""
    boundary = _BOUNDARY.search(content_type)
    if boundary is None:
        return text
    delimiter = f"--{boundary[1] or boundary[2]}"
    parts = text.split(delimiter)
    for index, part in enumerate(parts):
        gap = _BLANK_LINE.search(part)
        name = gap and _PART_NAME.search(part, 0, gap.start())
        if gap and name and is_secret_name(name[1] or name[2] or ""):
            line_break = "\r\n" if gap[0].endswith("\r\n") else "\n"
            parts[index] = part[: gap.end()] + REDACTED + line_break
    return delimiter.join(parts)
