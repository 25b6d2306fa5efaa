"""An HTML page, parsed once and only when something is asked of it."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import islice

from resiliparse.parse.html import HTMLTree
from resiliparse.parse.html.node import ElementNode

from crawler.extract.html.links import hrefs_in
from crawler.extract.html.nesting_limit import MAX_DEPTH, depth_bound, parse, too_deep_to_parse
from crawler.extract.html.refresh import read_refresh
from crawler.extract.text import plain_text
from crawler.extract.text.forum_posts import says_forum
from crawler.extract.text.main_text import main_text
from crawler.urls.normalization import absolute, absolutes, in_encoding, route_of

MAX_HTML_BYTES = 15 * 2**20

# A tree costs about 400 bytes a tag, so a page with more than this is read a piece at a time.
_TAGS_A_TREE = 300_000
# Searching this many for the main text takes about a second.
_TAGS_A_SEARCH = 150_000
# A start tag opens at most two levels, as a cell does with its row.
_TAGS_NEVER_TOO_DEEP = MAX_DEPTH // 2 - 10
_TAGS_QUICK_TO_SEARCH = 500
_MAX_TITLES = 500
_RARE_TAGS = ("base", "link", "meta")
_RARE_TAG = re.compile(f"<({'|'.join(_RARE_TAGS)})".encode())
_START_TAG = re.compile("<[a-zA-Z]")


class Page:
    """What a crawl reads from HTML. A page that is `too_deep` reads as an empty one."""

    def __init__(self, html: str, url: str, codec: str = "utf-8", refresh: str = "") -> None:
        """`codec` is what it was decoded from, and `refresh` its response's header of that name."""
        self.html = html
        self.url = url
        self._codec, self._refresh_header = codec, refresh

    def resolve(self, href: str) -> str | None:
        """The URL that a browser would fetch for a link on this page."""
        return absolute(in_encoding(href, self._codec), self.base)

    @property
    def too_deep(self) -> bool:
        return self._parsed[1]

    @property
    def tree(self) -> HTMLTree:
        """The shared tree, not to be changed. Of a page with very many tags, only the start."""
        return self._parsed[0]

    def select(self, css: str) -> list[ElementNode]:
        """The elements of `tree` that match a standard CSS selector; ValueError if it is none."""
        return _select(self.tree, css)

    def select_rare(self, tag: str, condition: str = "") -> list[ElementNode]:
        """As `select`, but searches the body only if the head lacks some of the markup's tags."""
        if not (written := self._rare_tags[tag]):
            return []
        # No such element comes about without its start tag, so then the body has none.
        in_head = self._tags > _TAGS_QUICK_TO_SEARCH and self._head.count(f"<{tag}") == written
        if in_head and (head := self.tree.head) is not None:
            return list(head.query_selector_all(tag + condition).values())
        return self.select(tag + condition)

    @cached_property
    def meta_tags(self) -> list[ElementNode]:
        return self.select_rare("meta")

    @cached_property
    def lowered(self) -> bytes:
        """The markup, for ruling things out: a search of it costs a tenth of one of the tree."""
        return self.html.encode(errors="replace").lower()

    def matches(self, css: str) -> bool:
        """Whether `select` would find anything."""
        root = self.tree.document
        return root is not None and root.query_selector(css) is not None

    @cached_property
    def title(self) -> str | None:
        in_head = self.tree.head and self.tree.head.query_selector("title")
        for element in [in_head] if in_head else self.select("title")[:_MAX_TITLES]:
            if element.closest("svg, math") is None:
                return " ".join((element.text or "").split()) or None
        return None

    @cached_property
    def canonical(self) -> str | None:
        stated = b"canonical" in self.lowered
        for element in self.select_rare("link", "[rel~=canonical i][href]") if stated else ():
            if href := _attribute(element, "href"):
                return self.resolve(href)
        return None

    @cached_property
    def links(self) -> list[str]:
        """Distinct absolute URLs, in page order."""
        hrefs = [href for markup in self._markups() for href in hrefs_in(markup)]
        if self._codec != "utf-8":
            hrefs = [in_encoding(href, self._codec) for href in hrefs]
        return list(dict.fromkeys(absolutes(hrefs, self.base)))

    @property
    def routes(self) -> list[str]:
        """The links to an app's own pages, such as `#/about`, with their fragments."""
        hrefs = (_attribute(link, "href") for link in self.select('a[href*="#/"], a[href*="#!"]'))
        routes = ((self.resolve(href), route_of(href)) for href in hrefs)
        return list(dict.fromkeys(url + route for url, route in routes if url and route))

    @property
    def sitemaps(self) -> list[str]:
        links = self.select_rare("link", "[rel~=sitemap i][href]")
        return [url for link in links if (url := self.resolve(_attribute(link, "href")))]

    @cached_property
    def metas(self) -> list[tuple[str, str]]:
        """The lower-case name and the content of each `<meta name>`."""
        return [
            (_attribute(element, "name").lower(), _attribute(element, "content"))
            for element in self.meta_tags
            if element.hasattr("name") and element.hasattr("content")
        ]

    @cached_property
    def refresh(self) -> tuple[float, str] | None:
        """A refresh's delay and target, which is the page itself where it names none."""
        if found := read_refresh(self._refresh_header):
            return (found[0], url) if (url := absolute(found[1], self.url)) else None
        return self._meta_refresh(in_noscript=False)

    @property
    def noscript_refresh(self) -> tuple[float, str] | None:
        return self._meta_refresh(in_noscript=True)

    def _meta_refresh(self, *, in_noscript: bool) -> tuple[float, str] | None:
        for element in self.meta_tags:
            if (element.getattr("http-equiv") or "").lower() != "refresh":
                continue
            found = read_refresh(_attribute(element, "content"))
            if found and (element.closest("noscript") is not None) == in_noscript:
                target = self.resolve(found[1]) if found[1] else self.url
                return (found[0], target) if target else None
        return None

    @cached_property
    def visible_text(self) -> str:
        layout = self._tags <= _TAGS_NEVER_TOO_DEEP or plain_text.layout_is_affordable(
            self._depth, min(self._tags, _TAGS_A_TREE)
        )
        return "\n".join(
            plain_text.visible_text(tree, layout=layout) for tree in self._trees()
        ).strip()

    @cached_property
    def main_text(self) -> str:
        """The main content; the visible text where none is found or the search costs too much."""
        if self.too_deep:
            return ""
        if self._tags > min(_TAGS_A_SEARCH, _TAGS_A_TREE):
            return self.visible_text
        is_forum = partial(says_forum, self.html, self.url)
        found = main_text(self._body, self.title, article=self._is_an_article(), is_forum=is_forum)
        return found or self.visible_text

    @cached_property
    def trafilatura_text(self) -> str:
        """`main_text` stands in where trafilatura finds nothing, or would cost too much."""
        if self.too_deep:
            return ""
        affordable = plain_text.trafilatura_is_affordable(self._depth, self._tags)
        return (plain_text.trafilatura_text(self.html) if affordable else "") or self.main_text

    @property
    def declared_language(self) -> str | None:
        root = self.tree.document.first_element_child if self.tree.document else None
        return root.getattr("lang") or root.getattr("xml:lang") if root is not None else None

    def _is_an_article(self) -> bool:
        head = self.tree.head if b"og:type" in self.lowered else None
        kind = head and head.query_selector("meta[property='og:type'], meta[name='og:type']")
        return bool(kind and "article" in (kind.getattr("content") or "").lower())

    def _markups(self) -> Iterator[str]:
        """As the parser writes them back."""
        for tree in self._trees():
            # A frameset puts the body out of the document.
            if tree is self.tree and b"<frameset" not in self.lowered:
                yield from (self._head, self._body)
            elif tree.document is not None:
                yield tree.document.html

    @cached_property
    def _head(self) -> str:
        return self.tree.head.html if self.tree.head is not None else ""

    @cached_property
    def _body(self) -> str:
        return self.tree.body.html if self.tree.body is not None else ""

    @cached_property
    def _rare_tags(self) -> dict[str, int]:
        found = Counter(_RARE_TAG.findall(self.lowered))
        return {tag: found[tag.encode()] for tag in _RARE_TAGS}

    @cached_property
    def _tags(self) -> int:
        return self.html.count("<")

    @cached_property
    def base(self) -> str:
        bases = self.select_rare("base", "[href]")
        return (absolute(_attribute(bases[0], "href"), self.url) if bases else None) or self.url

    @cached_property
    def _parsed(self) -> tuple[HTMLTree, bool]:
        """The tree, and whether the page is too deep to have one."""
        if not too_deep_to_parse(self.html, self._tags):
            tree = parse(self.html[: self._cuts[0]])
            few = self._tags <= _TAGS_NEVER_TOO_DEEP
            if few or self._tags - self.lowered.count(b"</") <= _TAGS_NEVER_TOO_DEEP:
                return tree, False
            self._depth = depth_bound(tree)
            if self._depth <= MAX_DEPTH:
                return tree, False
        return parse(""), True

    @cached_property
    def _depth(self) -> int:
        return depth_bound(self.tree)

    @cached_property
    def _cuts(self) -> list[int]:
        """Where each piece ends."""
        cuts = []
        if self._tags > _TAGS_A_TREE:
            # The first piece's tree is kept while the others are read, so those are smaller.
            starts = islice(_START_TAG.finditer(self.html), _TAGS_A_TREE, None, _TAGS_A_TREE // 5)
            cuts = [tag.start() for tag in starts]
        return [*cuts, len(self.html)]

    def _trees(self) -> Iterator[HTMLTree]:
        yield self.tree
        if self.too_deep:
            return
        for start, end in zip(self._cuts, self._cuts[1:], strict=False):
            # Outside a table the parser drops cell tags, and their words would run together.
            in_table = self.html.rfind("<table", 0, start) > self.html.rfind("</table", 0, start)
            yield parse(("<table>" if in_table else "") + self.html[start:end])


def _select(tree: HTMLTree, css: str) -> list[ElementNode]:
    root = tree.document
    # Iterating over the node list itself rebuilds it at every step.
    return [] if root is None else list(root.query_selector_all(css).values())


def _attribute(element: ElementNode, name: str) -> str:
    return (element.getattr(name) or "").strip()
