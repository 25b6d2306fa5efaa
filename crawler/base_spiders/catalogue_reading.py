"""Reads a shop's products from its own endpoint, for as long as its pages bear that out."""

import logging
from collections.abc import AsyncIterator, Iterable, Iterator
from dataclasses import replace
from hashlib import blake2b
from typing import Any, cast

from scrapy import Request
from scrapy.http import HtmlResponse, Response
from twisted.python.failure import Failure

from crawler.base import meta
from crawler.base.outcomes import Cause, Skip
from crawler.base_spiders.walk import Walk, is_listed
from crawler.base_spiders.walk_scopes import source_of_url
from crawler.extract.catalogues.catalogue import (
    CataloguePart,
    NotACatalogue,
    Platform,
    Step,
    disagreement,
)
from crawler.extract.catalogues.platforms import PLATFORMS, catalogue_of
from crawler.extract.page import Page
from crawler.extract.structured.embedded_products import is_shopify
from crawler.extract.structured.loose_json import loose_json
from crawler.extract.structured.product_record import Product
from crawler.extract.text_files import TextFile
from crawler.frontier.visit import Visit, this_visit
from crawler.redaction.redact import redact_url
from crawler.rules.links.roles import PageLinks
from crawler.run.lifecycle import lifecycle_of
from crawler.run.scheduler import frontier_of
from crawler.urls.product_pages import outside_its_collection

logger = logging.getLogger(__name__)

_CHECKS, _MAX_NOTES, _DAY = 2, 5, 86_400


class CatalogueReading(Walk):
    """A listed page of a known platform leads to its catalogue, in place of its links.

    A few products are asked for first, and held against their pages. So are a few of each later
    answer, other ones each day. If that fails, the shop is walked.
    """

    def __init__(self, name: str | None = None, **arguments: object) -> None:
        super().__init__(name, **arguments)
        self._tried: dict[str, Step | None] = {}
        self._notes = 0

    def products_on(self, page: Page, scope: str) -> list[Product]:
        raise NotImplementedError

    def is_denied(self, url: str, scope: str) -> bool:
        raise NotImplementedError

    def parse(self, response: Response, **kwargs: Any) -> Iterator[Any] | AsyncIterator[Any]:
        found = self._catalogue() if self._given.follow and is_listed(this_visit()) else None
        return self._parse_shop(response, *found) if found else super().parse(response)

    def scope_of_listed(self, hops: list[str], links: list[str]) -> str:
        """A collection's page is a folder, though no link leads beneath it."""
        folder = found[1].carried.get("folder", "") if (found := self._catalogue()) else ""
        return f"{folder}/" if "/collections/" in folder else super().scope_of_listed(hops, links)

    def links_of(self, page: Page | TextFile) -> tuple[list[str], PageLinks]:
        urls, roles = super().links_of(page)
        return self.at_own_pages(urls, page) if isinstance(page, Page) else urls, roles

    def at_own_pages(self, urls: list[str], page: Page) -> list[str]:
        """A product is read where the catalogue has it, so that it is one record either way."""
        if not (any("/collections/" in url for url in urls) and is_shopify(page.html)):
            return urls
        scope = this_visit().request.meta.get(meta.SCOPE) or page.url
        both = ((url, outside_its_collection(url)) for url in urls)
        return [
            url if own == url or any(self.narrows_out(each, scope) for each in (url, own)) else own
            for url, own in both
        ]

    def wants_body(self, request: Request, media_type: str) -> bool:
        return meta.CATALOGUE in request.meta or super().wants_body(request, media_type)

    async def read_catalogue(
        self, response: Response, platform: str, carried: dict[str, Any], start: str
    ) -> AsyncIterator[Any]:
        visit, scope = this_visit(), response.meta[meta.SCOPE]
        try:
            listing = self._listing(PLATFORMS[platform], Step(response.url, carried), visit, scope)
            await self._check(listing, scope, _CHECKS if carried["page"] == 1 else 1)
        except NotACatalogue as error:
            visit.result.skip(Skip.TYPE.because(f"a catalogue that is not used, as {error}"))
            yield self._back_to_pages(platform, start, str(error))
            return
        for url, rows in listing.products.items():
            for row in rows:
                if row.price is None:
                    visit.result.gap = Cause.NO_PRICE.because(f"it lists none for {row.url}")
                yield row.but(url=redact_url(row.url)).with_clues(own_page=url)
        for step in listing.steps:
            yield self._request(platform, step, scope, start)
        for url in listing.unlisted:
            yield self.as_the_user(Request(url, meta={meta.SCOPE: scope, meta.EDGE: True}))

    def catalogue_failed(self, failure: Failure) -> Iterator[Request]:
        visit = this_visit()
        if (why := visit.failure) is not None:
            given = visit.request.cb_kwargs
            yield self._back_to_pages(given["platform"], given["start"], f"it failed ({why})")

    def _catalogue(self) -> tuple[Platform, Step] | None:
        download = this_visit().download
        if download.page is None or download.response is None:
            return None
        return catalogue_of(download.page, _headers(download.response))

    async def _parse_shop(
        self, response: Response, platform: Platform, first: Step
    ) -> AsyncIterator[Any]:
        visit = this_visit()
        assert visit.download.page is not None
        scope = self.scope_of_listed([response.url], visit.download.page.links)
        if first.url not in self._tried:
            try:
                self._tried[first.url] = await self._proven(platform, first, scope)
            except NotACatalogue as error:
                self._tried[first.url] = None
                self._note(platform.name, response.url, str(error))
        if (proven := self._tried[first.url]) is None:
            outputs = cast("Iterable[Any]", super().parse(response))
        else:
            visit.result.scope = scope
            request = self._request(platform.name, proven, scope, visit.requested_url)
            outputs = [*self.items_of(visit.download.page, response), request]
        for output in outputs:
            yield output

    async def _proven(self, platform: Platform, first: Step, scope: str) -> Step:
        """With the currency of its pages, if neither it nor the listed page names one."""
        if self.is_denied(first.url, scope) or source_of_url(first.url) != source_of_url(scope):
            raise NotACatalogue("it is denied, or on another site")
        answer = await self._fetch(platform.sample(first).url, scope, {meta.CATALOGUE: True})
        if answer.download.response is None or answer.download.response.status != 200:
            raise NotACatalogue(f"it is closed ({answer.failure or 'not archived'})")
        listing = self._listing(platform, platform.sample(first), answer, scope, narrowed=False)
        if not listing.products:
            raise NotACatalogue("it lists nothing")
        if not first.carried.get("currency", True):
            shown = await self._shown(next(iter(listing.products)), scope) or []
            codes = [each.price.currency for each in shown if each.price]
            if not (code := next(iter(codes), None) or self.currency_at(first.url, scope)):
                raise NotACatalogue("nothing says what its currency is")
            first = replace(first, carried={**first.carried, "currency": code})
            listing = self._listing(platform, platform.sample(first), answer, scope)
        listing.products = {
            u: rows for u, rows in listing.products.items() if self._is_wanted(u, scope)
        }
        await self._check(listing, scope, _CHECKS)
        return first

    def currency_at(self, url: str, scope: str | None) -> str | None:
        raise NotImplementedError

    def _listing(
        self, platform: Platform, step: Step, visit: Visit, scope: str, *, narrowed: bool = True
    ) -> CataloguePart:
        response = visit.download.response
        assert response is not None
        try:
            answer = loose_json(response.body.decode(errors="replace"))
        except ValueError:
            raise NotACatalogue("its answer is not JSON") from None
        listing = platform.read(step, answer, _headers(response))
        if narrowed:
            listing.products = {
                u: rows for u, rows in listing.products.items() if self._is_wanted(u, scope)
            }
            listing.unlisted = [url for url in listing.unlisted if self._is_wanted(url, scope)]
        return listing

    def _is_wanted(self, url: str, scope: str) -> bool:
        source = source_of_url(scope)
        if not url.startswith(("http://", "https://")) or source_of_url(url) != source:
            raise NotACatalogue("its products' pages are on another site")
        return not (
            self.narrows_out(url, scope) or lifecycle_of(self.crawler).bans.cover(source, url)
        )

    async def _check(self, listing: CataloguePart, scope: str, count: int) -> None:
        """Raises NotACatalogue. The day of the answer picks the products, so a reparse has them."""
        receipt = this_visit().download.receipt
        day = int(receipt.checked_at // _DAY) if receipt else 0
        chosen = sorted(
            listing.products,
            key=lambda url: blake2b(f"{day} {url}".encode(errors="replace")).digest(),
        )[:count]
        unread = 0
        for url in chosen:
            if (shown := await self._shown(url, scope)) is None:
                unread += not this_visit().replayed
            elif why := disagreement(listing.products[url], shown):
                raise NotACatalogue(f"{why}, at {redact_url(url)}")
        if unread == _CHECKS:
            raise NotACatalogue("its products' pages cannot be had to check it")

    async def _shown(self, url: str, scope: str) -> list[Product] | None:
        response = (await self._fetch(url, scope, {})).download.response
        if not isinstance(response, HtmlResponse) or response.status != 200:
            return None
        return self.products_on(Page(response.text, response.url), scope)

    async def _fetch(self, url: str, scope: str, flags: dict[str, Any]) -> Visit:
        """It is archived, but is no page of the run."""
        waiting, request = this_visit(), Request(url, meta={meta.SCOPE: scope, **flags})
        waiting.awaits_downloads = True
        visit = await frontier_of(self.crawler).fetch(self.as_the_user(request))
        waiting.abandoned |= visit.abandoned
        return visit

    def follows_redirect(self, request: Request) -> bool:
        return meta.CATALOGUE in request.meta or super().follows_redirect(request)

    def _request(self, platform: str, step: Step, scope: str, start: str) -> Request:
        given = {"platform": platform, "carried": step.carried, "start": start}
        flags = {meta.SCOPE: scope, meta.CATALOGUE: True}
        request = Request(
            step.url,
            self.read_catalogue,
            meta=flags,
            errback=self.catalogue_failed,
            cb_kwargs=given,
        )
        return self.as_the_user(request)

    def _back_to_pages(self, platform: str, start: str, why: str) -> Request:
        """The listed page once more, now for its links."""
        self._note(platform, start, why)
        return self.as_the_user(Request(start, dont_filter=True))

    def _note(self, platform: str, url: str, why: str) -> None:
        note = (
            f"{redact_url(url)} is read from its pages and not its {platform} catalogue, as {why}."
        )
        logger.info("%s", note)
        self._notes += 1
        if self._notes <= _MAX_NOTES:
            lifecycle_of(self.crawler).notes.append(note)


def _headers(response: Response) -> dict[str, str]:
    return {
        name.decode("latin-1").lower(): b", ".join(values).decode("latin-1")
        for name, values in response.headers.items()
    }
