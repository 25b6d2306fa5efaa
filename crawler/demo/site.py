"""A practice site that misbehaves in the ways real ones do, and the same way every time."""

import hashlib
import re
import threading
from collections import Counter
from datetime import UTC, datetime
from email.utils import format_datetime

from crawler.demo.articles import ARTICLES
from crawler.demo.pages import NAME, challenge, layout, link_list, paragraphs, redesigned
from crawler.demo.server import Hit, Reply
from crawler.demo.shop import PRODUCTS, api_page, shop_pages

_BUILT = datetime(2025, 3, 3, 9, tzinfo=UTC)
_REDESIGNED = datetime(2025, 3, 4, 9, tzinfo=UTC)
_NOTES = {article.path: article for article in ARTICLES}


class PracticeSite:
    """Answers for a `Server`. Its attributes say, by path, what a correct crawl finds."""

    closed = ("/members/", "/members/rota")
    unlinked = "/notes/well"
    dead = "/notes/scarecrow"
    redirects = {"/notes/water-butts": "/notes/rainwater"}

    # These go wrong once and then give their page.
    rate_limited = ("/notes/frost",)
    challenged = ("/notes/slugs", "/notes/bees")
    flaky = ("/notes/clay",)
    # This one never does.
    walled = "/notes/prize-marrow"

    # Each copy, with the page that it repeats. A crawl keeps one of each pair.
    tracked = {"/notes/beans?utm_source=newsletter&utm_medium=email": "/notes/beans"}
    printed = {"/notes/compost/print": "/notes/compost"}
    mirrored = {"/mirror/seeds": "/notes/seeds"}
    copies = tracked | printed | mirrored

    products = PRODUCTS

    def __init__(self) -> None:
        self._originals = {"/": self._home(), "/about": _about()}
        self._originals |= {path: _note(path) for path in _NOTES} | shop_pages()
        self.documents = frozenset(self._originals)
        self._pages = self._originals | {path: _members_page(path) for path in self.closed}
        self._pages |= {copy: _note(of) for copy, of in (self.tracked | self.mirrored).items()}
        self._pages |= {copy: _note(of, canonical=True) for copy, of in self.printed.items()}
        self._tries: Counter[str] = Counter()
        self._lock = threading.Lock()
        self._redesigned = False

    def redesign(self) -> None:
        """From now on every page has an empty title, and the walled one is gone."""
        self._pages = {path: redesigned(html) for path, html in self._pages.items()}
        self._redesigned = True

    def __call__(self, hit: Hit) -> Reply:
        with self._lock:
            self._tries[hit.path] += 1
            tries = self._tries[hit.path]
        failure = None if self._redesigned else self._staged_failure(hit.path, tries)
        return failure or self._content(hit)

    def _staged_failure(self, path: str, tries: int) -> Reply | None:
        if path == self.walled or (tries == 1 and path in self.challenged):
            return Reply(challenge(_digest(f"{path} {tries}")), 200, {"Cache-Control": "no-store"})
        if tries == 1 and path in self.rate_limited:
            return _notice(429, "Too many requests", {"Retry-After": "1"})
        if tries == 1 and path in self.flaky:
            return _notice(500, "Something went wrong")
        return None

    def _content(self, hit: Hit) -> Reply:
        origin = f"http://{hit.headers['Host']}"
        modified = _REDESIGNED if self._redesigned else _BUILT
        if hit.path == "/robots.txt":
            rules = f"User-agent: *\nDisallow: /members/\n\nSitemap: {origin}/sitemap.xml\n"
            return _cacheable(hit, rules, "text/plain", _BUILT)
        if hit.path == "/sitemap.xml":
            return _cacheable(hit, _sitemap(origin, modified), "application/xml", modified)
        if api := re.fullmatch(r"/api/products(?:\?(?:.*&)?page=(\d{1,6})\b.*|\?.*)?", hit.path):
            return _cacheable(hit, api_page(int(api[1] or 1)), "application/json", _BUILT)
        if hit.path in self.redirects:
            return _notice(301, "This page has moved", {"Location": self.redirects[hit.path]})
        if hit.path in self._pages:
            return _cacheable(hit, self._pages[hit.path], "text/html", modified)
        return _notice(404, "No such page")

    def _home(self) -> str:
        welcome = paragraphs(
            "We rent a sloping strip of ground behind the railway, and write down what it teaches "
            "us. Most of these notes began as mistakes.",
            "They are in no particular order, so start with whatever is troubling you this week.",
        )
        links = [(path, note.title) for path, note in _NOTES.items() if path != self.unlinked]
        links += [(self.walled, "The prize marrow"), (self.dead, "Building a scarecrow")]
        links += [(path, "Water butts") for path in self.redirects]
        links += [(path, "From the newsletter") for path in self.tracked]
        links += [(path, "A copy to print") for path in self.printed]
        links += [(path, "A copy on our mirror") for path in self.mirrored]
        links += [(self.closed[1], "The watering rota")]
        return layout(NAME, f"{welcome}\n{link_list(links)}")


def _note(path: str, *, canonical: bool = False) -> str:
    head = f'<link rel="canonical" href="{path}">' if canonical else ""
    return layout(_NOTES[path].title, paragraphs(*_NOTES[path].paragraphs), head)


def _about() -> str:
    content = paragraphs(
        "This site exists so that a crawler has somewhere to practise. It limits how fast you may "
        "read, hides some pages behind challenges, repeats itself and keeps one section closed.",
        "A good guest waits when asked, stays out of the closed section, and still goes home with "
        "one copy of every page that was on offer.",
    )
    return layout("About this site", content)


def _members_page(path: str) -> str:
    content = paragraphs(f"Our robots.txt closes {path} to crawlers, so none should read this.")
    return layout("For members", content)


def _sitemap(origin: str, modified: datetime) -> str:
    entries = "".join(
        f"<url><loc>{origin}{path}</loc><lastmod>{modified.date()}</lastmod></url>\n"
        for path in ["/", *_NOTES, *(product.path for product in PRODUCTS)]
    )
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">\n{entries}</urlset>\n'
    )


def _notice(status: int, title: str, headers: dict[str, str] | None = None) -> Reply:
    content = paragraphs("The page that you asked for is not here just now.")
    return Reply(layout(title, content), status, headers or {})


def _cacheable(hit: Hit, body: str, media_type: str, modified: datetime) -> Reply:
    tag = f'"{_digest(body)}"'
    validators = {"ETag": tag, "Last-Modified": format_datetime(modified, usegmt=True)}
    # RFC 9110 section 13.1.3: the date is only looked at when no tag was sent.
    if "If-None-Match" in hit.headers:
        unchanged = hit.headers["If-None-Match"] == tag
    else:
        unchanged = hit.headers["If-Modified-Since"] == validators["Last-Modified"]
    if unchanged:
        return Reply(status=304, headers=validators)
    return Reply(body, headers=validators | {"Content-Type": f"{media_type}; charset=utf-8"})


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
