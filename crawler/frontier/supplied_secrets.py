"""Learns the user's secrets from the arguments, the settings and the requests of a spider.

A value in a request is the site's if the page that led to the request holds it. Any other was
supplied by the user, and is a secret if its name or its shape says so.
"""

import inspect
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from scrapy import Request, Spider

from crawler.base import meta
from crawler.extract.page import Page
from crawler.frontier.visit import Visit
from crawler.redaction.credentials import (
    Secrecy,
    is_credential_name,
    is_plain,
    is_secret_header,
    is_secret_name,
    is_short_password_name,
    is_user_name,
    secrecy,
)
from crawler.redaction.known_secrets import KNOWN, encoded, is_within
from crawler.redaction.named_values import REDACTED, Field, fields_of_body, fields_of_url
from crawler.redaction.redact import is_login, learn_from_arguments
from crawler.scrapy_internals.http import fields_of
from crawler.urls.parameters import is_tracking

# A key stays the same from request to request. A parameter with this many values selects content.
_VALUES_OF_A_SELECTOR = {Secrecy.BY_SHAPE: 2, Secrecy.LIKELY: 3}
_MAX_PARAMETERS = 10_000
_MIN_TRACEABLE = 6
_MIN_PASSWORD = 4
# Their secrets are sent to no site. The log hides them.
_OUR_SERVICES = ("AWS_", "MAIL_", "ZYTE_", "ALERT_")
_OUR_HEADERS = frozenset(
    {
        b"Referer",
        b"Cookie",
        b"User-Agent",
        b"Accept",
        b"Accept-Encoding",
        b"Accept-Language",
        b"Content-Type",
    }
)


def learn_from_headers(request: Request, given: Request) -> None:
    """Learns from the headers that settings and middlewares have added to the spider's request."""
    for field, level in _in_headers(request):
        if level is Secrecy.SURE and field.name not in given.headers:
            # Where it came from is not known, so the next run may have another.
            KNOWN.add(field.value, field.name, issued=True)


class SuppliedSecrets:
    """Tells `redaction.known_secrets` which values are the user's secrets."""

    def __init__(self) -> None:
        self._spider: Spider | None = None
        self._attributes: list[str] = []
        self._environment: list[Field] = []
        """The variables that hold a credential. Each counts once a URL has its value."""
        self._guesses: dict[tuple[str, str], set[str] | None] = {}
        """By place and name, the values taken for secrets so far; None if it selects content."""

    def begin(self, spider: Spider) -> None:
        """Learns the arguments and the project's settings that leave no doubt."""
        self._spider = spider
        vars(self).pop("_users_text", None)
        attributes = {**vars(type(spider)), **vars(spider)}
        self._attributes = [value for value in vars(spider).values() if isinstance(value, str)]
        settings = {
            name.lower(): value
            for name, value in spider.crawler.settings.items()
            if not name.startswith(_OUR_SERVICES)
            and not name.endswith("_URL")
            # Scrapy's own FTP_PASSWORD is "guest".
            and spider.crawler.settings.getpriority(name)
        }
        learn_from_arguments(attributes | settings)
        self._environment = [
            Field(name.lower(), value)
            for name, value in os.environ.items()
            if secrecy(name, value) is Secrecy.SURE and not is_plain(value) and "/" not in value
        ]

    def learn(self, request: Request, parent: Visit | None, *, is_users: bool) -> None:
        """Notes the request's secrets, also in its meta, for any worker that is to send it.

        `is_users`: it comes from start(). Otherwise `parent` is the page that gave it, if known.
        """
        request.meta.pop(meta.SECRETS, None)
        found = {}
        for field, level in self._candidates(request, parent):
            known = KNOWN.holds(field.name, field.value)
            if not level or not (known or is_users or self._is_supplied(field, level, parent)):
                continue
            if level is Secrecy.SURE:
                KNOWN.add(field.value, field.name)
                found[field.value] = field.name
            elif not known:
                self._guess(request.url, field, level)
        if found:
            request.meta[meta.SECRETS] = found

    def withdraw_shown(self, url: str, page: Page) -> None:
        """A random value under an unknown name is the page's id, if the page shows it as text."""
        host = url.split("/", 3)[2]
        for field in fields_of_url(url):
            if field.value in (self._guesses.get((host, field.name)) or ()):
                words = f"{page.title} {page.visible_text}".split()
                if any(field.value in word and "=" not in word for word in words):
                    self._guesses[host, field.name] = None
                    KNOWN.discard(field.value)

    def _candidates(
        self, request: Request, parent: Visit | None
    ) -> Iterator[tuple[Field, Secrecy]]:
        fields = fields_of_url(request.url) if "=" in request.url else []
        # A URL's "+" is a space, but a key that was pasted into one means it as it stands.
        pasted = (field._replace(value=field.value.replace(" ", "+")) for field in fields)
        fields = [p if p.value in request.url else f for f, p in zip(fields, pasted, strict=True)]
        for field in fields:
            if not is_tracking(f"{field.name}={field.value}"):
                yield field, secrecy(field.name, field.value)
        # In a path, a key has no name of its own.
        target = request.url.split("/", 3)[-1]
        for field in self._environment:
            if field.value in target and all(field.value != named.value for named in fields):
                yield field, Secrecy.SURE
        yield from _in_headers(request)
        for field in _cookie_fields(request):
            yield field, secrecy(field.name, field.value)
        if request.body:
            yield from self._in_body(request, parent)

    def _in_body(self, request: Request, parent: Visit | None) -> Iterator[tuple[Field, Secrecy]]:
        content_type = (request.headers.get("Content-Type") or b"").decode("latin-1")
        fields = fields_of_body(request.body, content_type)
        passwords = _password_inputs(parent)
        passwords |= {field.name for field in fields if is_credential_name(field.name)}
        logs_in = is_login(request.url, request.body)
        if logs_in or any(is_user_name(field.name) for field in fields):
            passwords |= {field.name for field in fields if is_short_password_name(field.name)}
        if logs_in and not any(field.name in passwords for field in fields):
            passwords = {field.name for field in fields if self._could_be_the_password(field)}
        for field in fields:
            yield field, Secrecy.SURE if field.name in passwords else secrecy(*field[:2])

    def _could_be_the_password(self, field: Field) -> bool:
        if is_user_name(field.name) or len(field.value) < _MIN_PASSWORD or "://" in field.value:
            return False
        is_mixed = any(map(str.isdigit, field.value)) and not is_plain(field.value)
        return is_mixed or field.value in self._attributes

    def _is_supplied(self, field: Field, level: Secrecy, parent: Visit | None) -> bool:
        value = field.value
        if len(value) >= _MIN_TRACEABLE and value in self._users_text:
            return True
        # It may well have been computed, or have come from an earlier page.
        if level is Secrecy.BY_SHAPE:
            return False
        if parent is None:
            return is_credential_name(field.name)
        return not _gave(parent, field)

    def _guess(self, url: str, field: Field, level: Secrecy) -> None:
        place = url.split("/", 3)[2] if level is Secrecy.BY_SHAPE else url.partition("?")[0]
        if len(self._guesses) >= _MAX_PARAMETERS:
            del self._guesses[next(iter(self._guesses))]
        if (values := self._guesses.setdefault((place, field.name), set())) is None:
            return
        values.add(field.value)
        KNOWN.add(field.value, field.name)
        if len(values) >= _VALUES_OF_A_SELECTOR[level]:
            self._guesses[place, field.name] = None
            for value in values:
                KNOWN.discard(value)

    @cached_property
    def _users_text(self) -> str:
        """The arguments, the environment, the settings and the spider's source."""
        parts = [*self._attributes, *os.environ.values()]
        if (spider := self._spider) is not None:
            parts += [value for value in spider.crawler.settings.values() if isinstance(value, str)]
            with suppress(KeyError, OSError, TypeError):
                parts.append(inspect.getsource(sys.modules[type(spider).__module__]))
        return "\n".join(parts)


SUPPLIED = SuppliedSecrets()


def _gave(page: Visit, field: Field) -> bool:
    """Whether the page holds the value, or its request carried it on from an earlier one."""
    request, response = page.request, page.download.response
    if page.for_sitemap or (
        page.download.follow_up and "redirect_times" in page.download.follow_up.meta
    ):
        return True
    if response is None:
        return is_within(field.value, encoded(request.url))
    # Any page holds a short number somewhere.
    is_password = is_credential_name(field.name) or not is_secret_name(field.name)
    value = f"{field.name}={field.value}" if is_password and is_plain(field.value) else field.value
    if is_within(value, response.body):
        return True
    headers = b"\n".join(each for _, values in response.headers.items() for each in values)
    carried = {name: each for name, each in request.meta.items() if name != meta.SECRETS}
    inherited = "" if is_password else repr((request.cb_kwargs, carried))
    return is_within(value, headers + encoded(request.url + inherited))


def _password_inputs(page: Visit | None) -> set[str]:
    if page is None or page.download.page is None or page.download.response is None:
        return set()
    query = "//input[translate(@type, 'PASWORD', 'pasword') = 'password']/@name"
    return set(page.download.response.xpath(query).getall())


def _in_headers(request: Request) -> Iterator[tuple[Field, Secrecy]]:
    for name, values in fields_of(request.headers).items():
        if name not in _OUR_HEADERS and values:
            field = Field(name.decode("latin-1"), values[0].decode("latin-1"))
            if not is_secret_header(field.name):
                yield field, secrecy(field.name, field.value)
            # What follows the scheme, as in "Bearer ...".
            elif not is_plain(value := field.value.rpartition(" ")[2]) and REDACTED not in value:
                yield Field(field.name, value), Secrecy.SURE


def _cookie_fields(request: Request) -> Iterator[Field]:
    if not (cookies := request.cookies):
        return
    pairs = (
        cookies.items()
        if isinstance(cookies, dict)
        else ((cookie.get("name"), cookie.get("value")) for cookie in cookies)
    )
    for name, value in pairs:
        if isinstance(name, str) and isinstance(value, str):
            yield Field(name, value)
