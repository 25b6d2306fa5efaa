"""Many sites of small pages, each on a loopback address of its own."""

import random
import re
import resource
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from pydoc_data.topics import topics

from tests.nginx import nginx

_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><title>{title}</title></head>
<body><nav><ul>{menu}</ul></nav>
<main><h1>{title}</h1>
{paragraphs}
</main><footer>Site {site}</footer></body></html>
"""
_LINKS = 10


def address(number: int) -> str:
    return f"127.{1 + number // 62_500}.{number // 250 % 250}.{1 + number % 250}"


def path_of(number: int) -> str:
    return f"/page-{number}.html" if number else "/"


class Writer:
    """Pages of about 2 kB, with English words in random order: no two are alike."""

    def __init__(self) -> None:
        self._random = random.Random(0)
        self._words = re.findall(r"[a-z]{2,}", " ".join(topics.values()))

    def page(self, site: int, number: int, pages: int) -> str:
        """It links to the first pages of its site, and to its share of the others."""
        own = range(number * _LINKS + 1, (number + 1) * _LINKS + 1)
        links = [n for n in own if n < pages]
        links += range(min(_LINKS - len(links), pages))
        menu = (f'<li><a href="{path_of(n)}">Page {n}</a></li>' for n in dict.fromkeys(links))
        return _PAGE.format(
            title=self._text(5),
            menu="".join(menu),
            paragraphs="\n".join(f"<p>{self._text(60)}.</p>" for _ in range(4)),
            site=site,
        )

    def _text(self, words: int) -> str:
        return " ".join(self._random.choices(self._words, k=words)).capitalize()


@contextmanager
def small_sites(hosts: int, pages: int) -> Iterator[list[str]]:
    """Serves them with nginx, and gives their origins. Each has a robots.txt, and no sitemap."""
    _, limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(limit, 65_536), limit))
    writer, addresses = Writer(), [address(number) for number in range(hosts)]
    with tempfile.TemporaryDirectory() as root:
        for site, name in enumerate(addresses):
            (folder := Path(root, name)).mkdir()
            (folder / "robots.txt").write_text("User-agent: *\nDisallow: /private/\n")
            for number in range(pages):
                file = folder / (path_of(number)[1:] or "index.html")
                file.write_text(writer.page(site, number, pages))
        with nginx(Path(root, "$server_addr"), *addresses) as server:
            port = server.url.rpartition(":")[2]
            yield [f"http://{name}:{port}" for name in addresses]
