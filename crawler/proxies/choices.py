"""Which proxies a request may take: its own, Zyte, those of the list, or the environment's."""

from functools import lru_cache
from typing import Self
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.utils.httpobj import urlparse_cached

from crawler.base.errors import UserError
from crawler.base.outcomes import Outcome
from crawler.conf.config import Replay, config_of
from crawler.frontier.visit import RequestSkipped
from crawler.proxies.from_settings import listed_proxies, proxies_by_scheme, warn_of_strays
from crawler.proxies.zyte import Zyte
from crawler.rules.proxies.rotation import Rotation
from crawler.urls.proxy_urls import Proxy, parse_proxy

_REMEMBERED = 4096


class Choices:
    """Gives each request the proxies that it may take.

    It is an extension, so that a mistake in the settings is found before a run is opened.
    """

    def __init__(self, crawler: Crawler) -> None:
        config, settings = config_of(crawler), crawler.settings
        if config.replay is Replay.ONLY:
            raise NotConfigured
        rules = config.retry
        self._encoding = settings["HTTPPROXY_AUTH_ENCODING"] or "utf-8"
        self._zyte, listed = Zyte.of(crawler), listed_proxies(settings)
        if self._zyte and listed:
            raise UserError("use either Zyte or a list of proxies, not both")
        listed = [self._zyte.proxy] if self._zyte else listed
        self._listed = Rotation(listed, rules) if listed else None
        named = proxies_by_scheme() if settings.getbool("HTTPPROXY_ENABLED") and not listed else {}
        if not listed and not named:
            warn_of_strays(settings)
        alone = {proxy: Rotation([proxy], rules) for proxy in named.values()}
        self._by_scheme = {scheme: alone[proxy] for scheme, proxy in named.items()}
        self._own = lru_cache(_REMEMBERED)(lambda text: Rotation([parse_proxy(text)], rules))
        self._bypasses = lru_cache(_REMEMBERED)(proxy_bypass_environment)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def rotation_for(self, request: Request) -> Rotation | None:
        """Returns a request's proxies, or None to go direct. Its own `proxy` wins, even as None."""
        if "proxy" in request.meta:
            try:
                return self._own(str(own)) if (own := request.meta["proxy"]) else None
            except ValueError as error:
                raise RequestSkipped(Outcome.FAILED, f"the request's proxy {error}") from None
        if self._listed is not None:
            return None if request.meta.get("dont_proxy") else self._listed
        if not self._by_scheme:
            return None
        url = urlparse_cached(request)
        if self._bypasses(url.netloc.rpartition("@")[2]) or self._bypasses(url.hostname or ""):
            return None
        return self._by_scheme.get(url.scheme)

    def is_for_the_run(self, rotation: Rotation) -> bool:
        """Whether these are the run's proxies, and not one that a request named for itself."""
        return rotation is self._listed or rotation in self._by_scheme.values()

    def address(self, request: Request, rotation: Rotation, proxy: Proxy) -> None:
        if self._zyte and rotation is self._listed:
            self._zyte.address(request)
        request.meta["proxy"] = proxy.url
        if token := proxy.token(self._encoding):
            request.headers["Proxy-Authorization"] = f"Basic {token}"
