"""Scrapy without Mannerly: python with_scrapy.py stock|tuned|floor

It crawls from the URLs in urls.txt, and writes each page's URL, title and raw text to out.jsonl.
The floor is given every URL, and reads nothing of a page.
"""

import gc
import sys
from pathlib import Path
from urllib.parse import urljoin, urlsplit

from scrapy import Request, Spider
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.http import HtmlResponse
from scrapy.linkextractors import LinkExtractor

SETTINGS = {"LOG_LEVEL": "WARNING", "FEEDS": {"out.jsonl": {"format": "jsonlines"}}}
TUNED = SETTINGS | {
    "ASYNCIO_EVENT_LOOP": "uvloop.Loop",
    "CONCURRENT_ITEMS": 1,
    "COOKIES_ENABLED": False,
    "DOWNLOADER_STATS": False,
    "HTTPPROXY_ENABLED": False,
    "METAREFRESH_ENABLED": False,
    "REFERER_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
    "TELNETCONSOLE_ENABLED": False,
    "WARN_ON_GENERATOR_RETURN_VALUE": False,
}


def item_of(response):
    return {
        "url": response.url,
        "title": response.css("title::text").get(),
        "text": " ".join(response.css("body ::text").getall()),
    }


class Stock(Spider):
    """As Scrapy's manual has it, with every setting at its default."""

    name = "stock"
    links = LinkExtractor()

    async def start(self):
        for url in Path("urls.txt").read_text().split():
            yield Request(url)

    def parse(self, response):
        if isinstance(response, HtmlResponse):
            yield item_of(response)
            site = response.url[: response.url.index("/", len("http://")) + 1]
            for link in self.links.extract_links(response):
                if link.url.startswith(site):
                    yield Request(link.url)


class Tuned(Stock):
    """Reads links by XPath, and builds no request for a URL that it has seen."""

    seen = set()

    def parse(self, response):
        if isinstance(response, HtmlResponse):
            yield item_of(response)
            host = urlsplit(response.url).netloc
            for href in {
                href.partition("#")[0] for href in response.selector.root.xpath("//a/@href")
            }:
                url = urljoin(response.url, href)
                if url not in self.seen and urlsplit(url).netloc == host:
                    self.seen.add(url)
                    yield Request(url)


class Floor(Stock):
    def parse(self, response):
        yield {"url": response.url}


if __name__ == "__main__":
    spider = {"stock": Stock, "tuned": Tuned, "floor": Floor}[sys.argv[1]]
    process = AsyncCrawlerProcess(SETTINGS if spider is Stock else TUNED)
    process.crawl(spider)
    if spider is not Stock:
        gc.freeze()
        gc.set_threshold(50_000, 20, 100)
    process.start()
