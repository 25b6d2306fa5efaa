"""`site`: a document for each page under a URL."""

from collections.abc import Iterator

from scrapy.http import Response

from crawler.extract import text
from crawler.extract.documents import Document
from crawler.extract.page import Page
from crawler.web.secrets import redact_url
from spiders.walk import Walk


class SiteSpider(Walk):
    name = "site"
    trust_lastmod = True
    extractors = (Document, Page, text)

    def read(self, page: Page, response: Response) -> Iterator[Document]:
        yield Document.of(page, redact_url(response.url))
