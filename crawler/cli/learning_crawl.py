"""Fetches the pages that `learn` asks for: a probe crawl, polite and archived like any other."""

from collections.abc import AsyncIterator, Callable, Sequence

from scrapy import Request, Spider
from scrapy.crawler import AsyncCrawlerRunner
from scrapy.http import HtmlResponse, Response
from twisted.python.failure import Failure

from crawler.frontier.visit import this_visit
from crawler.learning.exploring import CannotLearn, Explorer, Learned, UserExample
from crawler.learning.routes import Fetch
from crawler.learning.samples import FetchedPage
from crawler.run.probing import probing_crawler
from crawler.run.scheduler import frontier_of
from crawler.urls.normalization import absolute

_SETTINGS = {"RETRY_MAX_ELAPSED": 60, "CLOSESPIDER_PAGECOUNT": 0, "CLOSESPIDER_TIMEOUT": 0}


class _LearningSpider(Spider):
    """Runs the explorer inside its one callback, and fetches the further pages out of band."""

    name = "learn"

    def __init__(self, url: str, explorer: Callable[[Fetch], Explorer]) -> None:
        super().__init__()
        self._url, self._explorer = url, explorer
        self.result: Learned | Exception = CannotLearn(
            f"{url} could not be read: try `mannerly doctor` on it"
        )

    async def start(self) -> AsyncIterator[Request]:
        yield Request(self._url, errback=self._failed)

    async def parse(self, response: Response, **kwargs: object) -> None:
        visit = this_visit()
        visit.awaits_downloads = True
        named = [url for each in visit.permission.sitemaps if (url := absolute(each, response.url))]
        sitemaps = named if isinstance(response, HtmlResponse) else [response.url]
        start = FetchedPage(_html_of(response), response.url)
        try:
            self.result = await self._explorer(self._fetch).learn(start, self._url, sitemaps)
        except Exception as error:
            self.result = error

    def _failed(self, failure: Failure) -> None:
        self.result = CannotLearn(f"{self._url} could not be read: {this_visit().failure}")

    async def _fetch(self, url: str) -> tuple[str, bytes, str] | str:
        visit = await frontier_of(self.crawler).fetch(Request(url))
        if (response := visit.download.response) is None or response.status != 200:
            return visit.failure or "it is not to be fetched"
        return response.url, response.body, _html_of(response)


async def explore(
    runner: AsyncCrawlerRunner,
    url: str,
    shown: Sequence[UserExample],
    key: Sequence[str],
    currency: str | None,
) -> Learned:
    """Learns a spider for the site at `url` from the user's examples. Raises CannotLearn."""
    crawler = probing_crawler(runner, _LearningSpider, _SETTINGS)
    await runner.crawl(crawler, url, lambda fetch: Explorer(fetch, shown, key, currency))
    assert isinstance(crawler.spider, _LearningSpider)
    if isinstance(result := crawler.spider.result, Exception):
        raise result
    return result


def _html_of(response: Response) -> str:
    return response.text if isinstance(response, HtmlResponse) else ""
