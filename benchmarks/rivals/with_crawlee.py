"""Crawlee's ParselCrawler with its defaults, on the same job as with_scrapy.py."""

import asyncio
import json
import logging
from pathlib import Path

from crawlee.crawlers import ParselCrawler


async def main():
    crawler = ParselCrawler(configure_logging=False)
    logging.disable(logging.ERROR)
    with Path("out.jsonl").open("w") as out:

        @crawler.router.default_handler
        async def page(context):
            if "html" in context.http_response.headers.get("content-type", ""):
                item = {
                    "url": context.request.url,
                    "title": context.selector.css("title::text").get(),
                    "text": " ".join(context.selector.css("body ::text").getall()),
                }
                print(json.dumps(item), file=out)
                await context.enqueue_links()

        await crawler.run(Path("urls.txt").read_text().split())


if __name__ == "__main__":
    asyncio.run(main())
