"""Requests as they are stored, and back."""

import hashlib
import inspect
import itertools
import json
import logging
import secrets
from collections.abc import Callable
from typing import Any

from scrapy import Request, Spider

from crawler.base import meta
from crawler.frontier.queue_entry import Hop
from crawler.frontier.render_requests import with_live_steps, with_plain_steps
from crawler.frontier.shared_objects import SharedObjects
from crawler.rules.cache.requesters import INCIDENTAL_HEADERS
from crawler.scrapy_internals.http import fields_of
from crawler.store.values import tagged_json
from crawler.store.values.entries import UNLINKED
from crawler.store.values.tagged_json import Unstorable
from crawler.urls.parameters import note_session_ids

logger = logging.getLogger(__name__)

_DEFAULTS = {"method": "GET", "encoding": "utf-8"}


def is_sitemap(request: Request) -> bool:
    stock = getattr(request.callback, "__name__", None) == "_parse_sitemap"
    return stock or request.meta.get(meta.SITEMAP) is True


def variant_of(request: Request) -> bytes:
    """Tells apart requests for one page that may get different answers."""
    headers = sorted(
        [p for p in fields_of(request.headers).items() if p[0] not in INCIDENTAL_HEADERS]
    )
    url = request.url.partition("#")[0]
    jar = request.meta.get("cookiejar")
    text = ascii((request.method, url, request.body, headers, request.cookies, jar))
    return hashlib.blake2b(text.encode(), digest_size=16).digest()


def copy_of(request: Request) -> Request:
    """As `request.copy()`."""
    if type(request) is not Request:
        return request.copy()
    return _with_safe_url({name: getattr(request, name) for name in request.attributes})


def _with_safe_url(fields: dict[str, Any]) -> Request:
    """From the fields of an earlier request. Escaping its URL again would be most of the work."""
    given = fields.get("meta") or {}
    fields["meta"] = given | {"verbatim_url": True}
    request = Request(**fields)
    del request.meta["verbatim_url"]
    request.meta.update(given)
    return request


class RequestSerializer:
    """Turns a Scrapy request into JSON for the store, and back.

    A part that cannot be stored, such as a lambda, is kept in memory, and only its number is
    stored.
    """

    def __init__(self, spider: Spider, *, in_memory: bool) -> None:
        self._spider = spider
        self._in_memory = in_memory
        self._kept: dict[int, Request] = {}
        self._numbers = itertools.count(secrets.randbits(48))
        self._names: dict[Any, str] = {}
        self._told = False
        self.shared = SharedObjects()

    def serialize(
        self, request: Request, chain: tuple[Hop, ...], *, in_memory: bool = False
    ) -> tuple[str, bool]:
        """The text to store, and whether the request itself stays in memory."""
        stored: dict[str, Any] = {"chain": [list(hop) for hop in chain]} if chain else {}
        if not (in_memory or self._in_memory):
            try:
                text = tagged_json.dumps(stored | self._fields(request))
                if references := self.shared.note(request):
                    text = f'{text[:-1]},"shared":{json.dumps(references)}}}'
                return text, False
            except Unstorable as error:
                self._tell(request, error)
        number = next(self._numbers)
        self._kept[number] = request
        return tagged_json.dumps(stored | {"memory": number}), True

    def deserialize(self, text: str) -> tuple[Request, tuple[Hop, ...]]:
        """Raises Unstorable if the spider has changed so that the request no longer fits it."""
        fields = tagged_json.loads(text)
        chain = tuple(Hop(*hop) for hop in fields.pop("chain", ()))
        references = fields.pop("shared", [])
        if UNLINKED in fields:
            return self._spider.unlinked_request(*fields[UNLINKED]), chain  # type: ignore[attr-defined]
        # Another process may have learned these.
        note_session_ids(fields.get("meta", {}).get(meta.SESSION_IDS, ()), fields.get("url", ""))
        if "memory" in fields:
            if fields["memory"] not in self._kept:
                raise Unstorable("it lives only in the memory of another process")
            return self._kept[fields["memory"]], chain
        try:
            for name in fields.keys() & {"callback", "errback"}:
                fields[name] = getattr(self._spider, fields[name])
            if "headers" in fields:
                fields["headers"] = {
                    name.encode("latin-1"): [value.encode("latin-1") for value in values]
                    for name, values in fields["headers"].items()
                }
            if fields.pop("steps", False):
                fields["meta"] = with_live_steps(fields["meta"])
            kind = tagged_json.find_class(fields.pop("class")) if "class" in fields else Request
            if not issubclass(kind, Request):
                raise TypeError(f"{kind} is not a request class")
            request = _with_safe_url(fields) if kind is Request else kind(**fields)
            self.shared.attach(request, references)
            return request, chain
        except (AttributeError, ImportError, KeyError, TypeError, ValueError) as error:
            raise Unstorable(f"{type(error).__name__}: {error}") from error

    def forget(self, text: str) -> None:
        """The request is done with, or was a duplicate."""
        if '"memory":' in text or '"shared":' in text:
            fields = json.loads(text)
            self._kept.pop(fields.get("memory"), None)
            self.shared.release(fields.get("shared", []))

    def handler(self, request: Request) -> str:
        """Equal for requests whose responses the spider would treat alike."""
        name = getattr(request.callback, "__name__", "parse" if request.callback is None else "?")
        if not request.cb_kwargs:
            return name
        try:
            arguments = tagged_json.dumps(request.cb_kwargs)
        except Unstorable:
            arguments = ascii(sorted(request.cb_kwargs))
        return f"{name}:{hashlib.blake2b(arguments.encode(), digest_size=8).hexdigest()}"

    def _fields(self, request: Request) -> dict[str, Any]:
        fields = {}
        for name in request.attributes:
            value = getattr(request, name)
            # A subclass may have defaults of its own, so it keeps every value.
            if type(request) is not Request or (value and value != _DEFAULTS.get(name)):
                fields[name] = value
        for name in ("callback", "errback"):
            if (method := fields.pop(name, None)) is not None:
                fields[name] = self._name_of(method)
        if "headers" in fields:
            fields["headers"] = {
                name.decode("latin-1"): [value.decode("latin-1") for value in values]
                for name, values in request.headers.items()
            }
        if plain := with_plain_steps(request.meta):
            fields["meta"], fields["steps"] = plain, True
        if type(request) is not Request:
            fields["class"] = tagged_json.class_name(type(request))
        return fields

    def _name_of(self, method: Callable[..., Any]) -> str:
        if not inspect.ismethod(method) or method.__self__ is not self._spider:
            raise Unstorable("its callback is not a method of the spider")
        if method.__func__ not in self._names:
            for name, member in inspect.getmembers_static(type(self._spider)):
                if member is method.__func__:
                    self._names[member] = name
                    break
            else:
                raise Unstorable("its callback is not a method of the spider's class")
        return self._names[method.__func__]

    def _tell(self, request: Request, error: Unstorable) -> None:
        if not self._told:
            self._told = True
            logger.info(
                "Requests like %s are kept in memory, as %s. After a crash, the pages that gave "
                "them are redone.",
                request,
                error,
            )
