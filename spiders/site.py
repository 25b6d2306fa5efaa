"""`site`: a document for each page under a URL."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from crawler.base.outcomes import Skip
from crawler.base_spiders.main_text import main_text_method
from crawler.base_spiders.walk import Walk
from crawler.extract.documents import Document, Method
from crawler.extract.html.encoding import decode
from crawler.extract.page import MAX_HTML_BYTES, Page
from crawler.extract.text import language
from crawler.extract.text_files import TextFile, read_text_file
from crawler.frontier.visit import this_visit
from crawler.redaction.redact import redact_url
from crawler.rules.challenges.detection import PageKind
from crawler.rules.text_types import is_text_type, looks_like_text, may_be_prose, meant_type


class SiteSpider(Walk):
    name = "site"
    trust_lastmod = True
    _method: Method

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        spider = super().from_crawler(crawler, *args, **kwargs)
        spider._method = main_text_method(crawler.settings)
        return spider

    async def start(self) -> AsyncIterator[Request]:
        self.load_language_model()
        async for request in super().start():
            yield request

    def load_language_model(self) -> None:
        """While the first requests are on their way."""
        asyncio.get_running_loop().run_in_executor(None, language.model)

    def read(self, page: Page, response: Response) -> Iterator[Document]:
        if this_visit().download.judgement.kind is not PageKind.SHELL:
            yield Document.of(page, redact_url(this_visit().url), self._method)

    def as_text(self, response: Response) -> TextFile | None:
        visit = this_visit()
        media = (
            meant_type(visit.download.body.media_type, response.url) if visit.download.body else ""
        )
        if not is_text_type(media) or not may_be_prose(response.url):
            return None
        if len(response.body) > MAX_HTML_BYTES:
            visit.result.skip(Skip.SIZE.because(f"text over {MAX_HTML_BYTES // 2**20} MiB"))
            return None
        content_type = (response.headers.get("Content-Type") or b"").decode("latin-1")
        text = decode(response.body, content_type or media).text
        return read_text_file(text, response.url, markdown=media != "text/plain")

    def read_text(self, file: TextFile, response: Response) -> Iterator[Document]:
        yield Document.of_text(file, redact_url(response.url))

    def wants_file(self, url: str) -> bool:
        return looks_like_text(url)

    def wants_type(self, media_type: str) -> bool:
        return super().wants_type(media_type) or is_text_type(media_type)
