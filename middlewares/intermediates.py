"""Fetches the intermediate certificate that a server left out of its chain, as browsers do."""

import asyncio
import time
from contextlib import suppress

from cryptography import x509
from cryptography.hazmat.primitives.serialization import pkcs7
from scrapy import Request
from scrapy.crawler import Crawler

from crawler.base import meta
from crawler.downloader.handler import add_intermediates
from crawler.downloader.tls import issuer_urls
from crawler.frontier.download import Retry
from crawler.middlewares.base import Middleware

_MAX_FETCHES, _MAX_BYTES, _MAX_SECONDS = 4, 2**16, 30
_FOR_A_CERTIFICATE = {
    meta.CERTIFICATE: True,
    "dont_obey_robotstxt": True,
    "dont_merge_cookies": True,
    "max_retry_times": 1,
    "download_maxsize": _MAX_BYTES,
}


class IntermediatesMiddleware(Middleware):
    """Gets the issuer's certificate from the address in the server's, and has the request retried.

    That fetch is an out-of-band request, so it is paced, archived and kept from private addresses.
    It needs the download error that `ArchiveMiddleware` has noted.
    """

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._fetches: dict[tuple[str, ...], asyncio.Task[float | None]] = {}

    async def process_exception(self, request: Request, exception: Exception) -> Request | None:
        visit = self.visit_of(request)
        urls = visit.download.error and visit.download.error.issuer_urls
        if not urls or meta.CERTIFICATE in request.meta:
            return None
        if urls not in self._fetches:
            self._fetches[urls] = asyncio.create_task(self._complete(list(urls)))
        async with self.frontier.slot_lent(visit):
            added_at = await asyncio.shield(self._fetches[urls])
        if added_at is None or added_at < visit.began_at:
            return None
        return visit.again(Retry(time.time(), None, charged=False))

    async def _complete(self, urls: list[str]) -> float | None:
        """When the missing certificates were added, or None if they lead to no trusted root."""
        chain: list[x509.Certificate] = []
        with suppress(TimeoutError):
            async with asyncio.timeout(_MAX_SECONDS):
                for _ in range(_MAX_FETCHES):
                    if not urls:
                        break
                    visit = await self.frontier.fetch(Request(urls.pop(0), meta=_FOR_A_CERTIFICATE))
                    response = visit.download.response
                    if response is not None and (found := _certificates(response.body)):
                        chain += found
                        if add_intermediates(self.crawler, chain):
                            return time.time()
                        urls = list(issuer_urls(chain[-1]))
        return None


def _certificates(data: bytes) -> list[x509.Certificate]:
    """RFC 5280 section 4.2.2.1 allows DER and PKCS #7, and some authorities serve PEM."""
    with suppress(ValueError):
        return [x509.load_der_x509_certificate(data)]
    for load in (x509.load_pem_x509_certificates, pkcs7.load_der_pkcs7_certificates):
        with suppress(Exception):  # It has a kind of error for each way to be malformed.
            return load(data)
    return []
