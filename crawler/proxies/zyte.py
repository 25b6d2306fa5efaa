"""Lets scrapy-zyte-smartproxy address requests to Zyte, and do nothing else.

Left in the chain, it would go direct without a key, log part of the key, store it with each
redirect, and pace by slots that we do not use. Zyte's errors are judged like any proxy's.
"""

import logging
import os
import re
from contextlib import suppress
from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings
from scrapy.utils.misc import load_object
from scrapy_zyte_smartproxy import ZyteSmartProxyMiddleware

from crawler.base.errors import UserError
from crawler.monitoring.logs import hide
from crawler.urls.proxy_urls import Proxy, parse_proxy

_KEY = "ZYTE_SMARTPROXY_APIKEY"
_HEADERS = "ZYTE_SMARTPROXY_DEFAULT_HEADERS"
_API_HOST = "api.zyte.com"
# Unless told, Zyte poses as a browser and hides refusals. Its API also follows redirects, to URLs
# that robots.txt has not been asked about.
_TO_THE_API = {
    "Zyte-Override-Headers": "Accept,Accept-Encoding,User-Agent",
    "Zyte-Disable-Follow-Redirect": "true",
}
_TO_SMART_PROXY = {"X-Crawlera-Profile": "pass", "X-Crawlera-No-Bancheck": "1"}


def take_out_of_chain(settings: BaseSettings) -> None:
    """Zyte's instructions put it in DOWNLOADER_MIDDLEWARES, and a project may have a subclass."""
    if isinstance(settings[_HEADERS], str):
        # The library does not read the JSON of `-s`.
        with suppress(TypeError, ValueError):
            settings.set(_HEADERS, settings.getdict(_HEADERS), "cmdline")
    chain = settings["DOWNLOADER_MIDDLEWARES"]
    for key in [key for key in chain if chain[key] is not None]:
        # Scrapy will tell of one that does not load.
        with suppress(Exception):
            if issubclass(kind := load_object(key), ZyteSmartProxyMiddleware):
                chain.set(key, None, SETTINGS_PRIORITIES["cmdline"])
                settings.set("ZYTE_SMARTPROXY_CLASS", kind, "addon")


class Zyte:
    """Zyte as one proxy, with the headers that keep it from posing as a browser."""

    def __init__(self, crawler: Crawler, library: Any) -> None:
        self._library, self._spider = library, crawler.spider
        if not re.fullmatch(r"[\w.~+=-]+", str(library.apikey or ""), re.ASCII):
            wrong = "is not a key" if library.apikey else "is not set, as a setting or a variable"
            raise UserError(f"Zyte is switched on, but {_KEY} {wrong}")
        hide(str(library.apikey))
        probe = Request("http://zyte.invalid/")
        library.process_request(probe, self._spider)
        try:
            self.proxy: Proxy = parse_proxy(probe.meta["proxy"])
        except ValueError as error:
            raise UserError(f"setting ZYTE_SMARTPROXY_URL {error}") from None
        ours = _TO_THE_API if self.proxy.host == _API_HOST else _TO_SMART_PROXY
        theirs = {name.lower() for name in crawler.settings.getdict(_HEADERS)}
        self._headers = {name: text for name, text in ours.items() if name.lower() not in theirs}

    @classmethod
    def of(cls, crawler: Crawler) -> Self | None:
        """Returns None unless Zyte's settings, or the spider's attributes, switch it on."""
        kind = load_object(crawler.settings["ZYTE_SMARTPROXY_CLASS"] or ZyteSmartProxyMiddleware)
        library = kind(crawler)
        library.apikey = library.apikey or os.environ.get(_KEY, "").strip()
        library.preserve_delay = True
        # It logs the beginning of the key, and only warns of a missing one.
        logger = logging.getLogger(ZyteSmartProxyMiddleware.__module__)
        logger.disabled = True
        try:
            library.open_spider(crawler.spider)
        except (AttributeError, TypeError, ValueError) as error:
            raise UserError(f"a ZYTE_SMARTPROXY setting is wrong: {error}") from None
        finally:
            logger.disabled = False
        if library.force_enable_on_http_codes:
            raise UserError(
                "remove ZYTE_SMARTPROXY_FORCE_ENABLE_ON_HTTP_CODES: Mannerly never answers a "
                "refusal by changing its address"
            )
        return cls(crawler, library) if library.enabled else None

    def address(self, request: Request) -> None:
        """Gives it Zyte's headers and time-out."""
        self._library.process_request(request, self._spider)
        for name, value in self._headers.items():
            request.headers.setdefault(name, value)
