"""Finds the way from a start page to the pages that are like an example."""

import re
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from crawler.learning import links
from crawler.learning.samples import FetchedPage, last_segment
from crawler.rules.sitemaps.parser import Sitemap
from crawler.urls.normalization import normalise, origin_of

_MAX_REQUESTS = 36
_LIST_PAGES, _SITEMAPS, _GROUPS_TRIED, _CATEGORIES_TRIED, _CATEGORIES_CHECKED = 3, 5, 3, 5, 8
_FOLDERS_TRIED = 5

Fetch = Callable[[str], Awaitable[tuple[str, bytes, str] | str]]
"""Gives the final URL, the body and, for HTML, its text; or else why not."""


@dataclass
class SiteRoute:
    """What a spider declares to reach its records."""

    start_urls: list[str]
    attributes: dict[str, str] = field(default_factory=dict)
    base: str = "ListingSpider"
    lists: list[FetchedPage] = field(default_factory=list)
    urls: list[str] = field(default_factory=list)
    """Of the records' pages that were seen on the way."""
    is_whole: bool = True
    """Whether those are all that the spider will find."""
    left_out: list[str] = field(default_factory=list)
    """The sitemap's other URLs."""


class Pages:
    """Fetches pages for the learner: each once, and a few dozen in all."""

    def __init__(self, fetch: Fetch, start: FetchedPage, start_url: str) -> None:
        self.fetch, self.start, self.start_url = fetch, start, start_url
        self._fetched: dict[str, FetchedPage | str] = {
            normalise(u): start for u in (start_url, start.url)
        }

    async def get(self, url: str) -> FetchedPage | str:
        if (key := normalise(url)) not in self._fetched:
            if len(self._fetched) >= _MAX_REQUESTS - _SITEMAPS:
                return "that would be too many requests"
            found = await self.fetch(url)
            self._fetched[key] = (
                found if isinstance(found, str) else FetchedPage(found[2], found[0])
            )
        return self._fetched[key]

    async def paged(
        self, route: SiteRoute, firsts: list[FetchedPage], details: Sequence[str]
    ) -> None:
        """Adds the lists' first pages to the route, their link to the next, and a page or two."""
        route.lists, passed = [*firsts], {*map(normalise, details)}
        first = next((each for each in firsts if links.next_selector(each, passed)), None)
        if first is None or not (selector := links.next_selector(first, passed)):
            return
        route.attributes["next_page"], page = selector, first
        for step in range(_LIST_PAGES):
            onward = links.links_of(page, selector)
            unseen = [url for url in onward if self._fetched.get(normalise(url)) not in route.lists]
            route.is_whole = not unseen
            found = await self.get(unseen[0]) if unseen and step < _LIST_PAGES - 1 else None
            if not isinstance(found, FetchedPage) or found in route.lists:
                return
            route.lists.append(page := found)


class RouteFinder:
    """Finds the lists, the sitemaps or the categories that lead to pages like the example."""

    def __init__(
        self,
        pages: Pages,
        example: FetchedPage,
        typed_url: str,
        is_alike: Callable[[FetchedPage], bool],
    ) -> None:
        self._pages, self._example, self._is_alike = pages, example, is_alike
        self._own = {normalise(typed_url), normalise(example.url)}
        self._name = last_segment(normalise(example.url))
        self._pattern = links.url_pattern([example.url])

    async def route(self, sitemaps: Sequence[str]) -> SiteRoute | None:
        """Returns the start page's own list or, if that is none or only a few, a fuller route."""
        start = self._pages.start
        listed = await self._by_lists([start], [self._pages.start_url])
        has_the_example = listed and self.reaches(listed)
        is_a_front = start.url == f"{origin_of(start.url)}/" or not has_the_example
        if listed and ("next_page" in listed.attributes or not is_a_front):
            return listed
        known = listed.urls if listed else []
        mapped = await self._by_sitemaps(sitemaps, known)
        if len(mapped.urls) > len(known) + 1 or (mapped.urls and not listed):
            return mapped
        parted = await self._by_categories()
        is_fuller = parted and (len(parted.urls) > len(known) or not parted.is_whole)
        return parted if is_fuller else listed

    def reaches(self, route: SiteRoute) -> bool:
        """Whether the spider may come to the example itself."""
        return not route.is_whole or any(map(self._is_the_example, route.urls))

    def _is_the_example(self, url: str) -> bool:
        """Whether a URL is the example's, perhaps by another path such as /collections/all/…."""
        return normalise(url) in self._own or last_segment(normalise(url)) == self._name

    async def _by_lists(self, firsts: list[FetchedPage], start_urls: list[str]) -> SiteRoute | None:
        if not (urls := await self._linked(firsts[0])):
            return None
        may_be = re.compile(links.url_pattern([self._example.url, *urls])).search
        if not (selector := links.link_selector(firsts[:1], {*map(normalise, urls)}, may_be)):
            return None
        route = SiteRoute(start_urls)
        await self._pages.paged(route, firsts, urls)
        route.attributes["detail_links"] = selector
        found = (url for page in route.lists for url in links.links_of(page, selector))
        route.urls = list(dict.fromkeys(found))
        return route

    async def _linked(self, page: FetchedPage) -> list[str]:
        """Returns the group of a page's links that leads to pages like the example."""
        depth = self._example.url.rstrip("/").count("/")

        def likelihood(group: list[str]) -> tuple[bool, int, int]:
            as_deep = sum(url.rstrip("/").count("/") == depth for url in group)
            alike = sum(bool(re.search(self._pattern, url)) for url in group)
            return len(group) > 1 and any(map(self._is_the_example, group)), alike, as_deep

        groups = sorted(links.link_groups(page), key=likelihood, reverse=True)
        for group in (
            each for each in groups[:_GROUPS_TRIED] if any(likelihood(each)) or len(each) > 3
        ):
            for url in [url for url in group if normalise(url) not in self._own][:2] or group[:1]:
                found = await self._pages.get(url)
                if isinstance(found, FetchedPage) and self._is_alike(found):
                    return group
        return next((each for each in groups[:1] if likelihood(each)[0]), [])

    async def _by_sitemaps(self, sitemaps: Sequence[str], known: list[str]) -> SiteRoute:
        waiting = [*sitemaps] or [f"{origin_of(self._example.url)}/sitemap.xml"]
        found: dict[str, None] = {}
        for _ in range(_SITEMAPS):
            if waiting and not isinstance(answer := await self._pages.fetch(waiting.pop(0)), str):
                for entry in Sitemap(answer[1], answer[0]):
                    if entry.is_sitemap:
                        waiting.append(entry.url)
                    else:
                        found[entry.url] = None
                waiting.sort(key=lambda url: not re.search("product|item|post", url))
        pattern = await self._pattern_among([*found], [self._example.url, *known])
        route = SiteRoute([self._pages.start_url], {"detail_urls": pattern}, "SitemapSpider")
        for url in found:
            (route.urls if re.search(pattern, url) else route.left_out).append(url)
        route.is_whole = not waiting
        return route

    async def _pattern_among(self, urls: list[str], alike: list[str]) -> str:
        """Writes a pattern for the example's folder, and for others whose pages are like it."""
        pattern, unlike = links.url_pattern(alike), []
        folders: dict[str, list[str]] = defaultdict(list)
        for url in (each for each in urls if not re.search(pattern, each)):
            folders[url.rstrip("/").rpartition("/")[0]].append(url)
        depth = self._example.url.rstrip("/").count("/") - 1
        tried = sorted(folders, key=lambda each: (each.count("/") != depth, -len(folders[each])))
        kinds = [alike]
        for folder in tried[:_FOLDERS_TRIED]:
            page = await self._pages.get(folders[folder][-1])
            if isinstance(page, FetchedPage) and self._is_alike(page):
                kinds.append(folders[folder])
            else:
                unlike.append(folders[folder][-1])
        wide = links.url_pattern([url for kind in kinds for url in kind])
        is_apt = all(re.search(wide, kind[-1]) for kind in kinds)
        if is_apt and not any(re.search(wide, url) for url in unlike):
            return wide
        return "|".join(dict.fromkeys(map(links.url_pattern, kinds)))

    async def _by_categories(self) -> SiteRoute | None:
        """The list that has the example, and those beside it in the start page's menu."""
        groups = links.link_groups(self._pages.start, in_menus=True)
        trail = {url for group in links.link_groups(self._example) for url in group}
        tried = sorted(
            ((url, group) for group in groups for url in group if normalise(url) not in self._own),
            key=lambda each: (each[0] not in trail, each[1].index(each[0])),
        )
        for url, group in tried[:_CATEGORIES_TRIED]:
            page = await self._pages.get(url)
            if isinstance(page, str) or self._is_alike(page):
                continue
            if route := await self._by_lists([page], [url]):
                return await self._with_siblings(page, url, group, route.attributes["detail_links"])
        return None

    async def _with_siblings(
        self, first: FetchedPage, url: str, menu: list[str], selector: str
    ) -> SiteRoute | None:
        """Adds the menu's other lists. Those past the first few are judged by their URLs."""
        pattern, lists, urls = links.url_pattern([url]), [first], [url]
        for at, other in enumerate(each for each in menu if each != url):
            page = await self._pages.get(other) if at < _CATEGORIES_CHECKED else None
            if isinstance(page, FetchedPage) and links.links_of(page, selector):
                lists += [page] * (page not in lists)
                urls.append(other)
            elif page is None and re.search(pattern, other):
                urls.append(other)
        if route := await self._by_lists(lists, [each for each in menu if each in urls]):
            route.is_whole &= len(urls) == len(lists)
        return route
