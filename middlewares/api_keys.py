"""Puts API keys into a request as it leaves, and takes them out of what comes back."""

import logging
import os
from dataclasses import replace

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Headers, Response

from crawler.base.errors import UserError
from crawler.base.outcomes import Outcome
from crawler.conf.config import Replay, config_of
from crawler.frontier.visit import RequestSkipped, Visit
from crawler.middlewares.base import Middleware
from crawler.redaction.api_keys import conceal, reveal, variables_in
from crawler.rules.decompression import Damaged, TooLarge, decompress
from crawler.store.archive.warc import rewritten

logger = logging.getLogger(__name__)


class KeysMiddleware(Middleware):
    """Adds the spider's API keys to the copy of a request that is sent.

    It is the last middleware, after `ArchiveMiddleware`, so no key reaches the archive, the state,
    a log, a spider or a fixture.
    """

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        config = config_of(crawler)
        self._largest = config.download_maxsize
        self._used: dict[str, dict[str, str]] = {}
        """The keys that each host has been sent."""
        self._told = False
        if config.replay is not Replay.ONLY:
            declared = [vars(kind) for kind in crawler.spidercls.__mro__]
            values = [v for attributes in declared for v in attributes.values()]
            plain = [value for value in values if isinstance(value, str | list | tuple | dict)]
            if missing := _missing(variables_in(repr(plain))):
                raise UserError(missing)

    def process_request(self, request: Request) -> None:
        visit = self.visit_of(request)
        sent = {name: values for name, values in request.headers.items() if name != b"Referer"}
        variables = variables_in(f"{request.url} {request.body!r} {sent}")
        # A link or a redirect must not take a key to another host.
        if not variables:
            return
        if not visit.host.listed:
            self._tell_withheld(visit.host.id.name)
            return
        if missing := _missing(variables):
            raise RequestSkipped(Outcome.FAILED, missing)
        keys = {variable: os.environ[variable].strip() for variable in variables}
        self._used.setdefault(visit.host.id.name, {}).update(keys)
        is_json = b"json" in (request.headers.get("Content-Type") or b"")
        headers = {
            name: [reveal(v, keys, "plain") for v in values] for name, values in sent.items()
        }
        visit.download.on_wire = request.replace(
            url=reveal(request.url.encode(), keys, "url").decode(),
            body=reveal(request.body, keys, "json" if is_json else "url"),
            headers={**request.headers, **headers},
        )

    def process_response(self, request: Request, response: Response) -> Response:
        visit = self.visit_of(request)
        if visit.download.wire is None or not (keys := self._used.get(visit.host.id.name)):
            return response
        codings = [
            value.decode("latin-1") for value in response.headers.getlist("Content-Encoding")
        ]
        try:
            plain = decompress(response.body, codings, self._largest)
        except (Damaged, TooLarge):
            plain = response.body
        body = conceal(plain, keys)
        # A body that held no key is archived as it came.
        length = None if body == plain else len(body)
        pairs = [(name, value) for name, values in response.headers.items() for value in values]
        headers = Headers()
        for name, value in _concealed(pairs, keys, length):
            headers.appendlist(name, value)
        _conceal_wire(visit, keys, length)
        url = request.url.partition("#")[0]
        return response.replace(
            url=url, headers=headers, body=response.body if length is None else body
        )

    def process_exception(self, request: Request, exception: Exception) -> None:
        visit = self.visit_of(request)
        if keys := self._used.get(visit.host.id.name):
            _conceal_wire(visit, keys, None)

    def _tell_withheld(self, host: str) -> None:
        if not self._told:
            self._told = True
            logger.warning("%s gets no key, as keys go only to the hosts of start URLs.", host)


def _missing(variables: set[str]) -> str | None:
    unset = sorted(name for name in variables if not os.environ.get(name, "").strip())
    return f"the spider needs a key in the environment variable {unset[0]}" if unset else None


def _conceal_wire(visit: Visit, keys: dict[str, str], length: int | None) -> None:
    if (wire := visit.download.wire) is not None and wire.head is not None:
        headers = _concealed(wire.head.headers, keys, length)
        wire.head = replace(wire.head, headers=headers, phrase=conceal(wire.head.phrase, keys))
        # A cut body may be compressed, or end within a key.
        wire.partial = b""


def _concealed(
    headers: list[tuple[bytes, bytes]], keys: dict[str, str], length: int | None
) -> list[tuple[bytes, bytes]]:
    """`length` is that of a body that was rewritten, and is no longer compressed."""
    if length is not None:
        headers = rewritten(headers, length)
    return [
        (name, _in_cookie(value, keys) if name.lower() == b"set-cookie" else conceal(value, keys))
        for name, value in headers
    ]


def _in_cookie(cookie: bytes, keys: dict[str, str]) -> bytes:
    """A cookie has to go back as it came, so only what will be restored exactly is concealed."""
    concealed = conceal(cookie, keys)
    return concealed if reveal(concealed, keys, "plain") == cookie else cookie
