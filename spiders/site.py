"""`site`: a document for each page under a URL."""

import asyncio
from collections.abc import AsyncIterator, Iterator

from scrapy import Request
from scrapy.http import Response

from crawler.extract import language
from crawler.extract.documents import Document
from crawler.extract.page import Page
from crawler.frontier.visit import this_visit
from crawler.web.challenge import Kind
from crawler.web.secrets import redact_url
from spiders.walk import Walk


class SiteSpider(Walk):
    name = "site"
    trust_lastmod = True

    async def start(self) -> AsyncIterator[Request]:
        asyncio.get_running_loop().run_in_executor(None, language.model)
        async for request in super().start():
            yield request

    def read(self, page: Page, response: Response) -> Iterator[Document]:
        if this_visit().judgement.kind is not Kind.SHELL:
            yield Document.of(page, redact_url(response.url))
