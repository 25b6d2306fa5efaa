"""Gives an unchanged page what was read from it last time (`crawler.extract.readings`)."""

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from crawler.base_spiders.declared import DeclaredSpider
from crawler.base_spiders.walk import Walk
from crawler.conf.config import config_of
from crawler.extract.fingerprint import reading_code
from crawler.extract.readings import Readings, name_with
from crawler.frontier.download import KeptReadings
from crawler.middlewares.base import Middleware
from crawler.redaction.redact import redact_url
from crawler.run.lifecycle import lifecycle_of
from crawler.store.archive.readings import readings_of
from crawler.store.runs.jobs import Mode
from crawler.urls.normalization import origin_of


class _ForOurSpiders(Middleware):
    """On with REUSE_READINGS, in a crawl by a built-in or a declared spider."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        config, is_ours = config_of(crawler), isinstance(crawler.spider, Walk | DeclaredSpider)
        if not (config.reuse_readings and config.run_mode is Mode.CRAWL and is_ours):
            raise NotConfigured


class LoadReadingsMiddleware(_ForOurSpiders):
    """Reads them from the archive, unless `ReplayMiddleware` has done so with an unchanged body.

    It precedes `DecodingMiddleware`, so it holds no parse slot.
    """

    async def process_response(self, request: Request, response: Response) -> Response:
        visit, run = self.visit_of(request), lifecycle_of(self.crawler)
        known, page = visit.known, visit.queued.page
        is_from_the_site = not (visit.replayed or visit.download.unchanged)
        if page and known and known.readings and response.status == 200 and is_from_the_site:
            visit.download.stored_readings = await run.store.read(
                readings_of, page, run.archive, config_of(self.crawler).folder
            )
        return response


class UseReadingsMiddleware(_ForOurSpiders):
    """Puts them on the page, if its body, its URL and the code that reads it are all the same.

    It follows `ConcealMiddleware`, as nothing is kept of a page that holds a secret. Nor is
    anything kept of one that has just changed, which is likely to change again.
    """

    def process_response(self, request: Request, response: Response) -> Response:
        visit = self.visit_of(request)
        download, known, body = visit.download, visit.known, visit.download.body
        stored, download.stored_readings = download.stored_readings, None
        if body is None or response.status != 200 or visit.replayed or not visit.queued.counted:
            return response
        has_secret = download.archived_body is not None or redact_url(request.url) != request.url
        if has_secret or (known and not visit.has_the_same_body):
            return response
        headers = [response.headers.get(name) for name in ("Content-Type", "Refresh")]
        stamp = name_with(reading_code(), response.url, body.content_hash, headers)
        earlier = stored and Readings.decoded(
            stored.fields, stamp, origin_of(request.url), stored.text
        )
        record = known.readings if known and earlier else None
        download.readings = KeptReadings(earlier or Readings(), stamp, record)
        if download.page is not None:
            download.page.readings = download.readings.values
        return response
