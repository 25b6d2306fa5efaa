"""Finds the credentials that a response hands to the user: OAuth tokens and session ids."""

import re
from collections.abc import Iterable

from crawler.redaction.credentials import is_plain, is_secret_name
from crawler.redaction.named_values import Field, fields_of_body, fields_of_url
from crawler.urls.parameters import is_random, is_session, may_be_session, words_in_name

# A larger answer is data, which may well be about tokens.
_MAX_GRANT = 65_536
_OAUTH = re.compile(rb"(?:access|refresh|id)[_-]?token", re.IGNORECASE)
_SESSION_NAME = re.compile(r"sess|sid$|auth|login|token", re.IGNORECASE)
_SESSION_ID_NAMES = ("session", "sessionid", "sesskey", "sid", "key")
_COOKIE_VALUE = re.compile(rb"[\w.%-]{12,}")
_NAME_BEFORE = re.compile(rb"(?:[?&;]|&amp;)([\w.-]{1,40})=\Z")
_MAX_LINKS_TRIED = 8


def issued_in_url(url: str, *, logs_in: bool = False) -> list[Field]:
    """RFC 6749 §4.2.2: a redirect may carry a token. After a login, under any such name."""
    return [
        field
        for field in fields_of_url(url)
        if (_is_oauth_token(field) or (logs_in and _is_credential(field)))
        and not is_session(f"{field.name}={field.value}")
    ]


def issued_in_body(body: bytes, *, posted: bool, logs_in: bool) -> list[Field]:
    """RFC 6749 §5.1, and whatever is named as a credential in the answer to a login.

    Deep within the answer to a GET, a token is a field of one of the site's records.
    """
    if len(body) > _MAX_GRANT or not (logs_in or _OAUTH.search(body)):
        return []
    return [
        field
        for field in fields_of_body(body, "")
        if (_is_oauth_token(field) and (posted or logs_in or field.within in ((), ("data",))))
        or (logs_in and _is_credential(field))
    ]


def session_cookie_values(set_cookies: Iterable[bytes]) -> list[str]:
    """The ids that these headers give under a session's name."""
    pairs = (line.partition(b";")[0].decode("latin-1").partition("=") for line in set_cookies)
    return [
        value.strip()
        for name, _, value in pairs
        if _SESSION_NAME.search(name) and is_random(value.strip())
    ]


def sessions_in_links(cookies: Iterable[bytes], text: bytes) -> list[Field]:
    """The parameters that repeat a session cookie, unless their names give them away anyway."""
    found = []
    for cookie in cookies:
        name, _, value = cookie.strip().partition(b"=")
        if not (_COOKIE_VALUE.fullmatch(value) and _SESSION_NAME.search(name.decode("latin-1"))):
            continue
        at = 0
        for _ in range(_MAX_LINKS_TRIED):
            if not (at := text.find(b"=" + value, at) + 1):
                break
            if before := _NAME_BEFORE.search(text[max(at - 50, 0) : at]):
                field = Field(before[1].decode(), value.decode())
                if not (is_plain(field.value) or may_be_session(f"{field.name}={field.value}")):
                    found.append(field)
                break
    return found


def _is_oauth_token(field: Field) -> bool:
    return bool(_OAUTH.fullmatch(field.name.encode(errors="replace"))) and not is_plain(field.value)


def _is_credential(field: Field) -> bool:
    is_session_id = "".join(words_in_name(field.name)) in _SESSION_ID_NAMES
    return (is_session_id or is_secret_name(field.name)) and not is_plain(field.value)
