"""Finds the selectors of a list's links: those to its records, and that to its next page."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import islice
from urllib.parse import parse_qsl, urlsplit

from crawler.extract.html.css_or_xpath import hrefs, select
from crawler.extract.html.element_text import text_of
from crawler.learning.naming import Element, Named, selectors_for
from crawler.learning.samples import FetchedPage
from crawler.urls.normalization import host_of, normalise

_NEXT = re.compile(
    r"\bnext\b|\bolder\b|weiter|nächste|suivant|siguiente|successiv|avanti|pr[oó]xim|volgende|nästa"
    r"|næste|neste|następn|další|следующ|далее|впер[её]д|load more|^[›»→>]$"
    r"|次[へのペ]|下一[页頁]|다음",
    re.I,
)
_PAGE_NUMBER = re.compile(
    r"(?:[?&](?:\w*(?:page|seite|pagina)\w*|p|pg|start|offset)=|/page[/-])(?=\d+\b)", re.I
)
_MAX_ANCHORS_NAMED, _MAX_TRIES = 3, 60


def links_of(document: FetchedPage, selector: str) -> list[str]:
    """Returns the distinct URLs that a selector gives, as the spider would find them."""
    found = map(document.page.resolve, hrefs(document.root, selector))
    return list(dict.fromkeys(filter(None, found)))


def anchors_of(document: FetchedPage) -> Iterator[tuple[Element, str]]:
    """Yields each link to another page of the same host, with its URL."""
    for anchor in document.root.root.iter("a", "link"):
        href = anchor.get("href") or "#"
        url = None if href.startswith("#") else document.page.resolve(href)
        if (
            url
            and host_of(url) == host_of(document.url)
            and normalise(url) != normalise(document.url)
        ):
            yield anchor, url


def url_pattern(urls: Sequence[str]) -> str:
    """Writes a regular expression for URLs like these, which keeps the folders that they share."""
    paths = [urlsplit(url).path.rstrip("/").split("/")[1:] for url in urls]
    alike = [path for path in paths if len(path) == len(paths[0])]
    query = dict(parse_qsl(urlsplit(normalise(urls[0])).query))
    steps = []
    for place, names in enumerate(zip(*alike, strict=True), 1):
        is_fixed = len({*names}) == 1 and (place < len(paths[0]) or query)
        ending = re.search(r"\.[a-z]{2,5}$", names[0])
        if is_fixed and (len(urls) > 1 or not re.search(r"\d", names[0])):
            steps.append(re.escape(names[0]).replace("\\-", "-"))
        else:
            steps.append("[^/?]+" + (re.escape(ending[0]) if ending else ""))
    end = rf"\?.*\b{re.escape(min(query))}=" if query else "/?$"
    return f"://[^/]+/{'/'.join(steps)}{end}"


def link_groups(document: FetchedPage, *, in_menus: bool = False) -> list[list[str]]:
    """Groups a page's links by their place in its template, the largest group first."""
    places: dict[tuple[str, ...], dict[str, dict[str, None]]] = defaultdict(
        lambda: defaultdict(dict)
    )
    for anchor, url in anchors_of(document):
        way = tuple(each.tag for each in (anchor, *anchor.iterancestors()))
        is_wanted = "footer" not in way and (in_menus or "nav" not in way)
        if anchor.tag == "a" and is_wanted and not _is_a_page_of(document, url):
            places[way]["".join((anchor.get("class") or "").split()[:1])][url] = None
    groups = {}
    for by_class in places.values():
        for urls in by_class.values():
            # A class may tell only of a state, such as "new".
            is_like = re.compile(url_pattern([*urls])).search
            others = (url for each in by_class.values() for url in each if is_like(url))
            whole = [*urls | dict.fromkeys(others)]
            groups[frozenset(whole)] = whole
    return sorted(groups.values(), key=len, reverse=True)


def _is_a_page_of(document: FetchedPage, url: str) -> bool:
    """Whether the URL is that of the same list, with a page number."""
    paths = (
        _PAGE_NUMBER.split(each)[0].partition("?")[0].rstrip("/") for each in (url, document.url)
    )
    return bool(_PAGE_NUMBER.search(url)) and len({*paths}) == 1


def link_selector(
    documents: Sequence[FetchedPage], wanted: Collection[str], may_be: Callable[[str], object]
) -> str | None:
    """Finds a selector for the links to the normalised URLs in `wanted`.

    Any other link that it matches counts against it, but only a little if `may_be` takes its URL.
    """
    there = [
        {n for _, url in anchors_of(each) if (n := normalise(url)) in wanted} for each in documents
    ]
    named: set[Named] = set()
    for document in documents[:3]:
        by_place: dict[object, Element] = {}
        for anchor, url in anchors_of(document):
            if normalise(url) in wanted and anchor.tag == "a":
                by_place.setdefault((anchor.get("class"), anchor.getparent().tag), anchor)
        for anchor in islice(by_place.values(), _MAX_ANCHORS_NAMED):
            named.update(_for_a_link(anchor, document))

    def worth(each: Named) -> float:
        hits = misses = 0.0
        for document, expected in zip(documents, there, strict=True):
            found = {normalise(url): url for url in links_of(document, each[1])}
            hits += len(expected & found.keys())
            misses += sum(
                0.05 if may_be(url) else 1 for key, url in found.items() if key not in expected
            )
        share = (hits - 2 * misses) / (sum(map(len, there)) or 1)
        return share - 0.2 * (hits < sum(map(len, there))) - 0.1 * (misses >= 1) - 0.02 * each[0]

    best = max(sorted(named)[:_MAX_TRIES], key=worth, default=None)
    return best[1] if best and worth(best) > 0.2 else None


def _for_a_link(anchor: Element, document: FetchedPage) -> Iterator[Named]:
    root = document.root.root
    yield from selectors_for(anchor, root, "link")
    # Such as ".product h2 a".
    for above in islice(anchor.iterancestors(), 2):
        yield from (
            (cost + 0.2, f"{name} a") for cost, name in selectors_for(above, root, "product")[:8]
        )
    if folder := re.match(r"(?:\w+://[^/]+)?(/[A-Za-z_-]+/)[^/]", anchor.get("href") or ""):
        yield 5.0, f"a[href*='{folder[1]}']"


def next_selector(document: FetchedPage, other_than: Collection[str] = ()) -> str | None:
    """Finds a selector for the link that says "next", or else for a pager's numbers."""
    root, found = document.root.root, list[Named]()
    for anchor, url in anchors_of(document):
        if normalise(url) in other_than:
            continue
        text, parent = text_of(anchor), anchor.getparent()
        names = " ".join(
            re.sub("[-_]", " ", each.get(name) or "")
            for each in (anchor, parent)
            for name in ("rel", "class", "aria-label", "title")
        )
        if _NEXT.search(names) or (len(text) < 25 and _NEXT.search(text)):
            named = [
                (cost + 3 * (not _NEXT.search(re.sub("[-_]", " ", name))), name)
                for cost, name in selectors_for(anchor, root, "next")[:20]
            ]
            named += [(4.0, f"//a[normalize-space()='{text}']")] * bool(
                re.fullmatch(r"[^'\d]+", text)
            )
            found += [each for each in named if links_of(document, each[1]) == [url]]
    return min(found)[1] if found else _pager_selector(document)


def _pager_selector(document: FetchedPage) -> str | None:
    """Finds a selector for the links with page numbers, or for a button that has such a URL."""
    root, found = document.root.root, list[Named]()
    for anchor, url in anchors_of(document):
        if anchor.tag != "a" or not (_is_a_page_of(document, url) or text_of(anchor) == "2"):
            continue
        named = selectors_for(anchor, root, "pagination pager page")[:12]
        if mark := _PAGE_NUMBER.search(anchor.get("href")):
            sign = mark[0].lstrip("?&")
            # The first page is had already, under another URL.
            first = f":not([href$='{sign}{int(sign.lower() not in ('start=', 'offset='))}'])"
            named = [(cost, name + first) for cost, name in (*named, (4.5, f"a[href*='{sign}']"))]
        found += [each for each in named if _is_a_pager(document, each[1])]
    for element in root.xpath("//*[@*[starts-with(name(), 'data-')]]") if not found else ():
        for name, value in element.attrib.items():
            target = document.page.resolve(value) if re.fullmatch("data-[a-z-]+", name) else None
            if target and _is_a_page_of(document, target):
                named = [(c, f"{each}::attr({name})") for c, each in selectors_for(element, root)]
                found += [each for each in named[:8] if links_of(document, each[1]) == [target]]
    return min(found)[1] if found else None


def _is_a_pager(document: FetchedPage, selector: str) -> bool:
    texts = [text_of(each.root) for each in select(document.root, selector)]
    urls = links_of(document, selector)
    are_numbers = "2" in texts and all(len(text) < 10 for text in texts)
    return bool(urls) and (are_numbers or all(_is_a_page_of(document, url) for url in urls))
