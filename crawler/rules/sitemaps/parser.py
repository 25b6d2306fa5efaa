"""Reads the URLs out of a sitemap, a sitemap index, a text list or a feed."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from urllib.parse import quote

import webencodings

from crawler.rules.decompression import GZIP_MAGIC, Damaged, gunzip, pieces
from crawler.rules.sitemaps.loose_xml import MAX_TEXT, Tag, tags, unescape
from crawler.urls.normalization import absolute

# The limits of the protocol at sitemaps.org.
MAX_URLS = 50_000
MAX_BYTES = 50 * 2**20

# Far more than a real file needs, so that a small gzip of nothing but "<a>" is not read for long.
_MAX_TAGS = 3_000_000
_MAX_MISSES = 50_000
_MAX_GZIP_LAYERS = 3
_HEAD = 2**16

_ROOTS = {"urlset": "urlset", "sitemapindex": "index", "rss": "rss", "rdf": "rss", "feed": "atom"}
_PAGE_TAGS = {"html", "head", "body"}
_EXTENSIONS = {"image", "video", "news", "pagemap"}
_EXTENSION_NAMESPACE = re.compile(r"sitemap-(?:image|video|news|pagemap)")
# Inside a feed's item, these hold links and dates that are about something else.
_FEED_ASIDES = {"source", "author", "content", "summary", "description", "encoded", "image"}
_FEED_DATES = ("updated", "modified", "pubdate", "date", "published", "issued")

_HTTP = re.compile(r"https?://\S", re.IGNORECASE)
_URL_LINE = re.compile(r"(?<![^\r\n])(?:[^\S\r\n]|\ufeff)*+(https?://[^\r\n]++)", re.IGNORECASE)
_DECLARED = re.compile(rb"""<\?xml[^<>]{1,100}?encoding\s*=\s*["']([\w.:-]+)""")
_JSON_FEED = re.compile(r'"version"\s*:\s*"https:[\\/]+jsonfeed\.org')
_UNDECODED = re.compile("[\udc80-\udcff]+")


@dataclass(frozen=True, slots=True)
class SitemapEntry:
    """A page, or in an index another sitemap. `lastmod` is as the site wrote it."""

    url: str
    lastmod: str | None = None
    is_sitemap: bool = False


class Sitemap:
    """One fetched file. `kind` is known at once, and `problem` after iterating."""

    def __init__(self, body: bytes, url: str) -> None:
        self._body = body
        self._url = url
        self.problem: str | None = None
        self._misses = 0  # tags or lines since the last entry
        head = ""
        for piece in self._text():
            head = head + piece if head else piece.lstrip("\ufeff \t\r\n")
            if len(head) >= _HEAD:
                break
        self.kind: str | None = _kind(head)

    def __iter__(self) -> Iterator[SitemapEntry]:
        if self.kind is None:
            return
        self.problem, self._misses = None, 0
        if self.kind == "text":
            entries = self._listed()
        elif self.kind == "json":
            entries = self._json_feed()
        elif self.kind in ("rss", "atom"):
            entries = _feed_entries(self._tags(), self._url)
        else:
            entries = _sitemap_entries(self._tags(), self._url, self.kind == "index")
        for count, entry in enumerate(entries):
            if count == MAX_URLS:
                self.problem = f"it has more than {MAX_URLS:,} URLs"
                return
            self._misses = 0
            yield entry

    def _text(self) -> Iterator[str]:
        try:
            data = pieces(self._body)
            head = _head(data)
            for _ in range(_MAX_GZIP_LAYERS):
                if not head.startswith(GZIP_MAGIC):
                    break
                data = self._until_problem(gunzip(chain([head], data)))
                head = _head(data)
            codec = _codec(head)
            errors = "surrogateescape" if codec == "utf-8" else "replace"
            decoder = codecs.getincrementaldecoder(codec)(errors)
            for piece in self._until_problem(chain([head], data)):
                yield decoder.decode(piece)
            yield decoder.decode(b"", final=True)
        except UnicodeError:  # the ISO-2022 decoders raise whatever their error handler is
            self.problem = self.problem or "its text cannot be decoded"

    def _until_problem(self, data: Iterable[bytes]) -> Iterator[bytes]:
        room = MAX_BYTES
        try:
            for piece in data:
                yield piece[:room]
                room -= len(piece)
                if room < 0:
                    self.problem = f"it is over {MAX_BYTES // 2**20} MiB"
                    return
        except Damaged as error:
            self.problem = self.problem or str(error)

    def _tags(self) -> Iterator[Tag]:
        closed = False
        for count, tag in enumerate(tags(self._text())):
            self._misses += 1
            if count == _MAX_TAGS or self._misses > _MAX_MISSES:
                self.problem = "it has too many tags for its URLs"
                return
            if tag.name in _ROOTS:
                closed = tag.is_end or tag.is_empty
            yield tag
        if not closed:
            self.problem = self.problem or "it is cut short"

    def _json_feed(self) -> Iterator[SitemapEntry]:
        try:
            for item in json.loads("".join(self._text()).lstrip("\ufeff"))["items"]:
                if url := _url(str(item.get("url") or ""), self._url):
                    yield SitemapEntry(url, _date(str(item.get("date_modified") or "")))
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            self.problem = self.problem or "it is not a whole JSON Feed"

    def _listed(self) -> Iterator[SitemapEntry]:
        rest = ""
        for piece in self._text():
            data = rest + piece
            end = max(data.rfind("\n"), data.rfind("\r")) + 1
            yield from self._line_entries(data[:end])
            if self._misses > _MAX_MISSES:
                self.problem = "it has too many lines that are not valid URLs"
                return
            rest = data[end : end + MAX_TEXT + 1]
        if self.problem is None:  # or else the last line may be half a URL
            yield from self._line_entries(rest)

    def _line_entries(self, lines: str) -> Iterator[SitemapEntry]:
        for match in _URL_LINE.finditer(lines):
            self._misses += 1
            if len(match[0]) <= MAX_TEXT and (url := _url(match[1].partition("\t")[0], self._url)):
                yield SitemapEntry(url)


def _head(data: Iterator[bytes]) -> bytes:
    head = b""
    while len(head) < 1024 and (piece := next(data, None)) is not None:
        head += piece
    return head


def _codec(head: bytes) -> str:
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if head[:8].count(0) == 4:
        return "utf-16-le" if head[0] else "utf-16-be"
    match = _DECLARED.search(head, 0, 1024)
    declared = webencodings.lookup(match[1].decode()) if match else None
    # A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    if declared is None or declared.name.startswith(("utf-", "replacement", "x-user")):
        return "utf-8"
    if not head.isascii() and "\ufffd" not in head.decode("utf-8", "replace")[:-1]:
        return "utf-8"
    return str(declared.codec_info.name)


def _kind(head: str) -> str | None:
    if head.startswith("{") and _JSON_FEED.search(head):
        return "json"
    # The root need not come first: a script's warnings are often printed above it.
    has_tags = False
    for tag in tags([head]):
        if tag.name in _ROOTS and not tag.is_end:
            return _ROOTS[tag.name]
        if tag.name in _PAGE_TAGS:
            return None
        has_tags = has_tags or tag.is_end
    is_markup = has_tags or _trim(head).startswith("<")
    return "text" if not is_markup and _URL_LINE.search(head) else None


def _sitemap_entries(stream: Iterable[Tag], base: str, is_index: bool) -> Iterator[SitemapEntry]:
    """A field ends at the next tag and an entry at the next `loc`, so end tags are optional.

    Some generators leave out the `loc`, and write the URL straight into its entry.
    """
    foreign = set(_EXTENSIONS)
    url = lastmod = None
    field = aside = ""
    for tag in stream:
        if field == "loc":
            if url:
                yield SitemapEntry(url, lastmod, is_index)
                lastmod = None
            url = _url(_value(tag.text_before), base)
        elif field == "bare" and tag.name != "loc" and _HTTP.match(bare := _value(tag.text_before)):
            url = _url(bare, base)
        elif field == "lastmod":
            lastmod = _date(tag.text_before)
        field = ""
        if tag.name in _ROOTS:
            foreign |= _extension_prefixes(tag) if len(foreign) < 100 else set()
        elif aside and tag.name == aside:
            aside = ""
        elif tag.name in _EXTENSIONS:
            aside = "" if tag.is_end or tag.is_empty else aside or tag.name
        elif tag.prefix in foreign:
            continue
        elif tag.name in ("url", "sitemap"):
            if url:
                yield SitemapEntry(url, lastmod, is_index)
            url, lastmod, aside = None, None, ""
            field = "" if tag.is_end or tag.is_empty else "bare"
        elif not (aside or tag.is_end or tag.is_empty):
            field = tag.name
    if url:
        yield SitemapEntry(url, lastmod, is_index)


def _extension_prefixes(root: Tag) -> set[str]:
    return {
        name.removeprefix("xmlns:")
        for name, value in root.attributes().items()
        if name.startswith("xmlns:") and _EXTENSION_NAMESPACE.search(value)
    }


def _feed_entries(stream: Iterable[Tag], base: str) -> Iterator[SitemapEntry]:
    item: dict[str, str] | None = None
    item_base = feed_base = base
    field = aside = prefix = ""
    for tag in stream:
        if field and item is not None and tag.text_before.strip():
            item.setdefault(field, tag.text_before)
        field = ""
        if tag.name in ("item", "entry"):
            yield from _feed_entry(item or {}, item_base)
            item = None if tag.is_end else {"about": tag.attributes().get("rdf:about", "")}
            item_base, prefix, aside = _rebased(feed_base, tag), tag.prefix, ""
        elif item is None:
            if tag.name in ("feed", "channel"):
                feed_base = _rebased(base, tag)
        elif aside:
            aside = "" if tag.name == aside else aside
        elif tag.is_end:
            continue
        elif tag.name == "link" and "href" in (attributes := tag.attributes()):
            if attributes.get("rel", "alternate") == "alternate":  # RFC 4287 section 4.2.7.2
                item.setdefault("href", attributes["href"])
        elif tag.is_empty:
            continue
        elif tag.name in _FEED_ASIDES:
            aside = tag.name
        elif tag.name in _FEED_DATES or (tag.name in ("link", "guid") and tag.prefix == prefix):
            field = tag.name
    yield from _feed_entry(item or {}, item_base)


def _feed_entry(item: dict[str, str], base: str) -> Iterator[SitemapEntry]:
    for name in ("link", "href", "guid", "about"):
        text = _value(item.get(name, ""))
        # The last two only identify the item, so they are never relative addresses.
        if (name in ("link", "href") or _HTTP.match(text)) and (url := _url(text, base)):
            yield SitemapEntry(
                url, next((_date(item[key]) for key in _FEED_DATES if key in item), None)
            )
            return


def _rebased(base: str, tag: Tag) -> str:
    return _url(_value(tag.attributes().get("xml:base", "")), base) or base


def _trim(text: str) -> str:
    return text.strip().strip("\ufeff\u200b\x00").strip()


def _value(raw: str) -> str:
    return _trim(unescape(raw) or "") if len(raw) <= MAX_TEXT else ""


def _date(raw: str) -> str | None:
    text = _value(raw)
    return text if 0 < len(text) <= 64 and not _UNDECODED.search(text) else None


def _url(text: str, base: str) -> str | None:
    text = _trim(text)
    if not text.isascii():  # bytes that are not UTF-8 go back to the server as it sent them
        text = _UNDECODED.sub(lambda match: quote(match[0], errors="surrogateescape"), text)
    if not _HTTP.match(text):
        if len(text.split()) != 1:
            return None
        if text.startswith("www.") or f"://{text.partition('/')[0]}/" in base:
            text = f"//{text}"  # a host that lacks only its scheme
    return absolute(text, base)
