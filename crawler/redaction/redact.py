"""Keeps the user's secrets, and session ids, out of whatever is written down.

A secret is a value that the user supplied and that `credentials` takes for one. Once it is known
(`known_secrets`), it is removed by value. What a site prints is left as it is, whatever its name.
"""

import re
from collections.abc import Mapping
from urllib.parse import unquote_plus, urlsplit

from crawler.redaction.credentials import (
    Secrecy,
    is_credential_name,
    is_login_name,
    is_secret_name,
    is_short_password_name,
    is_user_name,
    secrecy,
)
from crawler.redaction.known_secrets import KNOWN, encoded
from crawler.redaction.named_values import (
    REDACTED,
    Field,
    blank_body,
    blank_text,
    blank_url,
    fields_of_body,
    fields_of_url,
)
from crawler.urls.parameters import may_be_session, without_session_ids

_USERINFO = re.compile(r"\A(\s*+(?:[A-Za-z][A-Za-z0-9+.-]*+:)?//)[^/?#]*@")
_PASSWORD = re.compile(r"\A([^/]*//[^:/?]*):.*@")
_USERINFO_IN_TEXT = re.compile(r"(?<=://)[^\s/?#\"<>]*@")
_URL_IN_TEXT = re.compile(r"https?://(?:[^\s\"'<>]*[^\s\"'<>.,:;)\]])")
_OPERATION = re.compile(rb'(?:<methodName>|"(?:method|operationName|action)"\s*:\s*")([\w.]{1,80})')


def learn_from_arguments(arguments: Mapping[str, object]) -> None:
    """Those that leave no doubt. The others are judged by the requests that they are used in."""
    for name, value in arguments.items():
        if isinstance(value, str):
            for field in fields_of_url(value) if "://" in value else [Field(name, value)]:
                if secrecy(field.name, field.value) is Secrecy.SURE:
                    KNOWN.add(field.value, field.name)


def learn_from_url(url: str) -> None:
    """For a command that is given a URL, and looks for what a crawl stored about it."""
    for field in fields_of_url(url):
        if secrecy(field.name, field.value):
            KNOWN.add(field.value, field.name)


def redact_url(url: str) -> str:
    """`url` as it is stored and published: less its userinfo, session ids and known secrets."""
    if "@" in url:
        url = _USERINFO.sub(r"\1", url)
    url = without_session_ids(url)
    if "=" in url and (KNOWN or REDACTED in url):
        url = blank_url(url, _is_known)
    return redact_known(url)


def redact_given_url(url: str) -> str:
    """For a URL that the user typed, whose secrets no crawl has come to know."""
    url = redact_url(url)
    return blank_url(url, lambda field: _hides_a_secret(field, Secrecy.BY_SHAPE))


def redact_known(text: str) -> str:
    return KNOWN.redact(encoded(text)).decode(errors="surrogatepass") if KNOWN else text


def redact_data(text: str) -> str:
    """For an item's text: less known secrets, and the session ids of URLs."""
    if "://" in text:
        text = _URL_IN_TEXT.sub(lambda url: _redact_link(url[0]), text)
    elif text.startswith(("/", "?")) and " " not in text:
        text = without_session_ids(text)
    return redact_known(text)


def redact_reason(text: str) -> str:
    """For what is stored about a page, whose URLs must read as `redact_url` gives them."""
    text = _URL_IN_TEXT.sub(lambda url: redact_url(url[0]), text)
    text = redact_known(_USERINFO_IN_TEXT.sub("", text))
    return KNOWN.redact_words(text) if KNOWN else text


def redact_text(text: str) -> str:
    """For a log line or an error, which may quote the user before any secret is known."""
    if "@" in text:
        text = _USERINFO_IN_TEXT.sub("", text)
    text = redact_data(text)
    if KNOWN:
        text = KNOWN.redact_words(text)
    return blank_text(text, _is_unfit_for_a_log) if "=" in text else text


def redact_argument(name: str, value: str) -> str:
    """A spider's `-a name=value`, as it is shown."""
    if KNOWN.get(value) or is_short_password_name(name) or secrecy(name, value):
        return REDACTED
    return redact_text(redact_given_url(value) if "://" in value else value)


def redact_body(
    body: bytes, content_type: str, url: str = "", *, sets_cookie: bool = False
) -> bytes:
    """A request's body as it is archived.

    Nothing is read from it again, so a doubt counts against a value: a body that logs in,
    names a user or is answered with a cookie keeps only the names of its fields.
    """
    if not body:
        return body
    fields = fields_of_body(body, content_type)
    personal = (
        sets_cookie
        or is_login(url, body)
        or any(is_user_name(field.name) or is_credential_name(field.name) for field in fields)
    )

    def hide(field: Field) -> bool:
        named = any(map(is_secret_name, (field.name, *field.within)))
        return personal or named or _is_known(field) or _hides_a_secret(field, Secrecy.LIKELY)

    return KNOWN.redact(blank_body(body, content_type, hide))


def without_known_secrets(body: bytes, content_type: str) -> bytes:
    """What stays the same in a request's body when the user changes a key or a password."""
    if body and (KNOWN or REDACTED.encode() in body):
        return KNOWN.redact(blank_body(body, content_type, _is_known))
    return body


def is_login(url: str, body: bytes) -> bool:
    """Whether the path, or the remote procedure that the body calls, is named as a login is."""
    last = urlsplit(url).path.rstrip("/").rpartition("/")[2].partition(".")[0]
    operation = _OPERATION.search(body)
    return is_login_name(last) or bool(operation and is_login_name(operation[1].decode()))


def without_password(url: str) -> str:
    """A database's URL, which still works where the password is had from elsewhere."""
    place, _, query = _PASSWORD.sub(r"\1@", url).partition("?")
    kept = [pair for pair in query.split("&") if not is_secret_name(pair.partition("=")[0])]
    return f"{place}?{'&'.join(kept)}".removesuffix("?")


def _redact_link(url: str) -> str:
    url = without_session_ids(url)
    return blank_url(url, _is_known) if KNOWN and "=" in url else url


def _is_known(field: Field) -> bool:
    if field.value.startswith(REDACTED):
        # The stand-in of `secret()`, or what a reparse read in the archive.
        return field.value == REDACTED or is_secret_name(field.name)
    return KNOWN.holds(field.name, field.value) or (
        " " in field.value and KNOWN.holds(field.name, field.value.replace(" ", "+"))
    )


def _hides_a_secret(field: Field, least: Secrecy) -> bool:
    """Its own, or one in a URL that is percent-encoded within it."""
    nested = fields_of_url(f"?{field.value}") if "=" in unquote_plus(field.value) else []
    return any(secrecy(each.name, each.value) >= least for each in (field, *nested))


def _is_unfit_for_a_log(field: Field) -> bool:
    field = field._replace(value=field.value.strip("'\""))
    return _hides_a_secret(field, Secrecy.LIKELY) or may_be_session(f"{field.name}={field.value}")
