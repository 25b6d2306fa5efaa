"""Builds the sites that tests crawl, and measures what their logs show."""

import random
import socket
import threading
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from html import escape
from itertools import count, pairwise
from types import SimpleNamespace

from crawler.demo.server import Reply, Server

# A wait is timed by the crawler but seen by the server, a little unevenly.
TOLERANCE = 0.01

_WHO = "baker ferryman teacher miller surveyor weaver gardener printer shepherd potter"
_DID = "repaired measured painted borrowed described carried sold cleaned found sketched"
_KIND = "narrow heavy wooden yellow ancient crooked quiet damp polished forgotten"
_WHAT = "ladder bridge kettle wagon window basket lantern fence clock boat"
_WHERE = "harbour orchard market station chapel meadow quarry library river school"
_WHEN = "breakfast sunrise winter harvest midnight supper autumn noon dusk spring"


def prose(seed, sentences=6):
    """English sentences that are the same for one seed, and unlike those of any other."""
    choose = random.Random(seed).choice
    slots = [words.split() for words in (_WHO, _DID, _KIND, _WHAT, _WHERE, _WHEN)]
    pattern = "The {} {} a {} {} near the {} before {}."
    return " ".join(pattern.format(*map(choose, slots)) for _ in range(sentences))


def page(title, links=(), text=None, head="", extra=""):
    """An ordinary page. Its text follows from its title, so equal titles make duplicates."""
    anchors = "".join(f'<li><a href="{escape(link)}">Read on</a></li>' for link in links)
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        '<meta name="generator" content="The village press">\n'
        f"<title>{escape(title)}</title>{head}</head>\n"
        f'<body><header><nav class="site-menu"><ul>{anchors}</ul></nav></header>\n'
        f'<main id="content"><article class="post"><h1>{escape(title)}</h1>\n'
        f"<p>{escape(prose(title) if text is None else text)}</p>{extra}</article></main>\n"
        '<footer class="site-footer"><p>Printed at the village press.</p></footer></body></html>\n'
    )


def numbered(how_many):
    return [f"/p{number}" for number in range(1, how_many + 1)]


def hub(name, paths=()):
    """A site whose front page links to every other page. `name` keeps its text its own."""
    return {"/": page(name, links=paths)} | {path: page(f"{name} {path}") for path in paths}


def chain(name, paths):
    """A site where each page links only to the next, which fixes the order of a crawl."""
    order = ["/", *paths]
    return {
        path: page(f"{name} {path}", links=order[n + 1 : n + 2]) for n, path in enumerate(order)
    }


def slowly(pages, delay):
    return {path: replace(_reply(value), delay=delay) for path, value in pages.items()}


def plain(text, status=200, delay=0):
    return Reply(text, status, {"Content-Type": "text/plain; charset=utf-8"}, delay)


def redirect(to, status=302):
    return Reply("", status, {"Location": to})


def error(status, headers=None):
    """An error page with words on it, which nothing should take for a challenge."""
    return Reply(page(f"Error {status}"), status, headers or {})


def gaps(hits):
    """Seconds from each arrival to the next."""
    return [later - earlier for earlier, later in pairwise(sorted(hit.arrived for hit in hits))]


def quiet_after(hit, log):
    """Seconds from the answer to `hit` until the next request in `log`."""
    return min(other.arrived for other in log if other.arrived > hit.arrived) - hit.finished


def most_at_once(hits):
    return max(sum(o.arrived <= hit.arrived < o.finished for o in hits) for hit in hits)


def page_hits(server):
    """The log without robots.txt and sitemaps."""
    files = ("/robots.txt", "/.well-known/")
    guesses = ("/sitemap.xml", "/sitemap_index.xml")
    return [
        hit for hit in server.log if not (hit.path.startswith(files) or hit.path.endswith(guesses))
    ]


def _reply(value):
    return Reply(value) if isinstance(value, str) else value


class Pages:
    """Answers from a dict, which a test may change between crawls. Unknown paths are 404.

    A value is a Reply, HTML, raw bytes, a callable that takes the Hit, or a list of those to
    give in turn, the last one for ever. A key "name.localhost/path" answers for that host alone.
    """

    def __init__(self, pages):
        self.pages = pages
        self._tries = Counter()
        self._lock = threading.Lock()

    def __call__(self, hit):
        key = hit.host + hit.path
        with self._lock:
            earlier = self._tries[key]
            self._tries[key] += 1
        value = self.pages.get(key, self.pages.get(hit.path))
        if isinstance(value, list):
            value = value[min(earlier, len(value) - 1)]
        if callable(value):
            value = value(hit)
        return error(404) if value is None else _reply(value)


class Sites(ExitStack):
    """Starts servers, and stops them all on leaving its `with` block."""

    def __call__(self, pages, address="127.0.0.1", port=0):
        return self.enter_context(Server(pages if callable(pages) else Pages(pages), address, port))

    def hosts(self, **sites):
        """One server for each keyword, each on an address of its own, so each its own source."""
        addresses = (f"127.0.0.{number}" for number in count(2))
        return Hosts(**{name: self(pages, next(addresses)) for name, pages in sites.items()})

    def refusing(self, address="127.0.0.1"):
        """The URL of a port that refuses connections, held so that nothing else can take it."""
        held = self.enter_context(socket.socket())
        held.bind((address, 0))
        return f"http://{address}:{held.getsockname()[1]}"


class Hosts(SimpleNamespace):
    """Servers by name, as attributes or keys."""

    def __getitem__(self, name):
        return getattr(self, name)

    def __iter__(self):
        return iter(vars(self).values())

    @property
    def urls(self):
        return [f"{server.url}/" for server in self]
