"""Sets up a probe: a crawl that only looks, and changes no job's history."""

from typing import Any

from scrapy import Spider
from scrapy.crawler import AsyncCrawlerRunner, Crawler
from scrapy.settings import SETTINGS_PRIORITIES

from crawler.store.runs.jobs import Mode

ARCHIVED = {"RUN_MODE": Mode.PROBE, "HTTPCACHE_ENABLED": True, "HTTPCACHE_IGNORE_MISSING": True}

# Users' pipelines may write to their databases, so like Scrapy's own `check`, we leave them out.
_WITHOUT_EFFECTS: dict[str, Any] = {
    "RUN_MODE": Mode.PROBE,
    "ITEM_PIPELINES": {},
    "FEEDS": {},
    "FEED_URI": None,
}
# At equal priority, the runner would put the command line's own settings back.
_ABOVE_ALL = SETTINGS_PRIORITIES["cmdline"] + 1


def probing_crawler(
    runner: AsyncCrawlerRunner, spider: type[Spider], settings: dict[str, Any]
) -> Crawler:
    crawler = runner.create_crawler(spider)
    crawler.settings.setdict(_WITHOUT_EFFECTS | settings, _ABOVE_ALL)
    return crawler
