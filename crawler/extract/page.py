"""An HTML page, parsed once and only when something is asked of it."""

from functools import cached_property

from stringzilla import Str
from turbohtml import Document, Element

from crawler.extract.html.refresh import read_refresh
from crawler.extract.html.tree import attribute, parse
from crawler.extract.readings import Readings, remembered
from crawler.extract.text import markdown, plain_text
from crawler.extract.text.claims import claims_of
from crawler.extract.text.main_text import MainText
from crawler.redaction.redact import redact_url
from crawler.urls.normalization import absolute, absolutes, in_encoding, route_of
from crawler.urls.parameters import without_session_ids

MAX_HTML_BYTES = 15 * 2**20
MAX_TAGS = 1_000_000
"""A tree costs about 200 bytes a tag, and its lines twice that."""

# lxml gives up on what lies deeper, and this many tags take trafilatura some seconds.
_TOO_DEEP_FOR_TRAFILATURA, _TRAFILATURA_TAGS = 250, 50_000
_LINKS = r"a[href], a[xlink\:href], area[href], link[rel~=next i][href], frame[src], iframe[src]"

_Markdown = tuple[str, dict[str, str | None]]
"""The text, and its URLs with how each is shown, if not as it is."""


class Page:
    """What a crawl reads from HTML. A page with `too_many_tags` reads as an empty one."""

    def __init__(self, html: str, url: str, codec: str = "utf-8", refresh: str = "") -> None:
        """`codec` is what it was decoded from, and `refresh` its response's header of that name."""
        self.html = html
        self.url = url
        self._codec, self._refresh_header = codec, refresh
        self.readings = Readings()

    def resolve(self, href: str) -> str | None:
        """The URL that a browser would fetch for a link on this page."""
        return absolute(in_encoding(href, self._codec), self.base)

    @cached_property
    def too_many_tags(self) -> bool:
        return len(self.html) > MAX_TAGS and self.html.count("<") - self.html.count("</") > MAX_TAGS

    @cached_property
    def tree(self) -> Document:
        """The shared tree, not to be changed."""
        return parse("" if self.too_many_tags else self.html)

    def select(self, css: str) -> list[Element]:
        """The elements that match a standard CSS selector; ValueError if it is none."""
        return self.tree.select(css)

    @cached_property
    def meta_tags(self) -> list[Element]:
        return self.select("meta")

    @cached_property
    def lowered(self) -> Str:
        """The markup as bytes, for ruling things out: `in` is twenty times as quick on a `Str`."""
        return Str(self.html.encode(errors="replace").lower())

    @remembered
    def mentions(self, *marks: bytes) -> bool:
        """Whether its markup has any of these, which are in lower case."""
        return any(mark in self.lowered for mark in marks)

    @remembered
    def matches(self, css: str) -> bool:
        """Whether `select` would find anything."""
        return self.tree.select_one(css) is not None

    @property
    @remembered
    def title(self) -> str | None:
        own = (each for each in self.select("title") if not each.closest("svg, math"))
        return next((" ".join(each.text.split()) for each in own), None) or None

    @property
    @remembered
    def canonical(self) -> str | None:
        hrefs = (attribute(link, "href") for link in self.select("link[rel~=canonical i][href]"))
        return next((self.resolve(href) for href in hrefs if href), None)

    @property
    @remembered
    def links(self) -> list[str]:
        """Distinct absolute URLs, in page order."""
        targets = [
            link.attr("href") or link.attr("src") or link.attr("xlink:href") or ""
            for link in self.select(_LINKS)
        ]
        hrefs = [
            *filter(None, {each.partition("#")[0].strip(): None for each in dict.fromkeys(targets)})
        ]
        if self._codec != "utf-8":
            hrefs = [in_encoding(href, self._codec) for href in hrefs]
        return list(dict.fromkeys(absolutes(hrefs, self.base)))

    @property
    def routes(self) -> list[str]:
        """The links to an app's own pages, such as `#/about`, with their fragments."""
        hrefs = (attribute(link, "href") for link in self.select('a[href*="#/"], a[href*="#!"]'))
        routes = ((self.resolve(href), route_of(href)) for href in hrefs)
        return list(dict.fromkeys(url + route for url, route in routes if url and route))

    @property
    @remembered
    def sitemaps(self) -> list[str]:
        links = self.select("link[rel~=sitemap i][href]")
        return [url for link in links if (url := self.resolve(attribute(link, "href")))]

    @property
    @remembered
    def metas(self) -> list[tuple[str, str]]:
        """The lower-case name and the content of each `<meta name>`."""
        return [
            (attribute(element, "name").lower(), attribute(element, "content"))
            for element in self.meta_tags
            if "name" in element.attrs and "content" in element.attrs
        ]

    @property
    @remembered
    def refresh(self) -> tuple[float, str] | None:
        """A refresh's delay and target, which is the page itself where it names none."""
        if found := read_refresh(self._refresh_header):
            return (found[0], url) if (url := absolute(found[1], self.url)) else None
        return self._meta_refresh(in_noscript=False)

    @property
    @remembered
    def noscript_refresh(self) -> tuple[float, str] | None:
        return self._meta_refresh(in_noscript=True)

    def _meta_refresh(self, *, in_noscript: bool) -> tuple[float, str] | None:
        for element in self.meta_tags:
            if (element.attr("http-equiv") or "").lower() != "refresh":
                continue
            found = read_refresh(attribute(element, "content"))
            if found and (element.closest("noscript") is not None) == in_noscript:
                target = self.resolve(found[1]) if found[1] else self.url
                return (found[0], target) if target else None
        return None

    @property
    @remembered
    def visible_text(self) -> str:
        return plain_text.visible_text(self.tree)

    @property
    @remembered
    def main_text(self) -> str:
        """The main content, or the visible text where none is found."""
        return self.main.plain or self.visible_text

    @cached_property
    def markdown(self) -> str:
        """`main_text` with its headings, lists, tables, code, emphasis, links and pictures."""
        text, _ = self.readings.recall("markdown", _Markdown, self._markdown, _cites_alike)
        return text

    def _markdown(self) -> _Markdown:
        if not self.main.plain:
            return markdown.escaped(self.visible_text.replace("\n", "\n\n")), {}
        cited: dict[str, str | None] = {}

        def citable(href: str) -> str | None:
            if url := self.resolve(href):
                shown = _citable(url)
                cited[url] = None if shown == url else shown
                return shown
            return None

        return markdown.markdown(self.main.styled(), citable, len(self.html)), cited

    @property
    @remembered
    def trafilatura_text(self) -> str:
        """`main_text` stands in where trafilatura finds nothing, or would cost too much."""
        elements = self.select("*")
        affordable = len(elements) <= _TRAFILATURA_TAGS and not any(
            len(list(each.ancestors)) > _TOO_DEEP_FOR_TRAFILATURA for each in elements[::50]
        )
        return (plain_text.trafilatura_text(self.html) if affordable else "") or self.main_text

    @property
    @remembered
    def declared_language(self) -> str | None:
        root = self.tree.root
        return (root.attr("lang") or root.attr("xml:lang")) if root else None

    @property
    @remembered
    def base(self) -> str:
        base = self.tree.select_one("base[href]")
        return (base and absolute(attribute(base, "href"), self.url)) or self.url

    def let_go_of_lines(self) -> None:
        """They take several times the page's size, and a page may wait long for its commit."""
        vars(self).pop("main", None)

    @cached_property
    def main(self) -> MainText:
        claims = claims_of(self.tree, self.url)
        return MainText(self.tree, self.title, claims)


def _citable(url: str) -> str:
    return redact_url(without_session_ids(url))


def _cites_alike(earlier: _Markdown) -> bool:
    """What is a secret or a session id depends on the run."""
    return all(_citable(url) == (shown or url) for url, shown in earlier[1].items())
