"""Lets REQUEST_FINGERPRINTER_CLASS and DUPEFILTER_CLASS say which requests are equal."""

from scrapy import Request, Spider, signals
from scrapy.dupefilters import BaseDupeFilter
from scrapy.utils.misc import build_from_crawler, load_object

from crawler.conf.scrapy_components import own_dupefilter, own_fingerprinter
from crawler.urls.normalization import salted


class UsersFilter:
    """With neither setting it leaves every key as it is."""

    def __init__(self, spider: Spider) -> None:
        self._spider, crawler = spider, spider.crawler
        self._fingerprinter = (
            crawler.request_fingerprinter if own_fingerprinter(crawler.settings) else None
        )
        self._dupefilter: BaseDupeFilter | None = None
        if own_dupefilter(crawler.settings):
            self._dupefilter = build_from_crawler(
                load_object(crawler.settings["DUPEFILTER_CLASS"]), crawler
            )
            crawler.signals.connect(self._dupefilter.open, signals.spider_opened)
            crawler.signals.connect(self._dupefilter.close, signals.spider_closed)

    @property
    def decides(self) -> bool:
        """Whether a request that it lets pass is new, whatever the store has."""
        return self._dupefilter is not None

    def key(self, request: Request, ours: bytes) -> bytes:
        return salted(self._fingerprinter.fingerprint(request)) if self._fingerprinter else ours

    def has_seen(self, request: Request) -> bool:
        if (
            self._dupefilter is None
            or request.dont_filter
            or not self._dupefilter.request_seen(request)
        ):
            return False
        self._dupefilter.log(request, self._spider)
        return True
