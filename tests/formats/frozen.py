"""Unpacks a frozen data folder, and serves the sites that it was crawled from.

An archive has a user's working folder (`data/`, `spiders/` and `fixtures/`), `state.sql` if the
state was in PostgreSQL, and `frozen.json`: the sites' pages, and what the release answered.
"""

import hashlib
import json
import secrets
import tarfile
from pathlib import Path

from crawler.demo.server import Reply, Server
from tests.harness import FAST, Mannerly

HERE = Path(__file__).parent
FORMATS = sorted(int(folder.name) for folder in HERE.glob("[0-9]*"))
# Stored URLs fix the port, so each copy has a loopback address of its own instead.
PORT = 18471
_STALL = 3600


def url(host, path="/"):
    return f"http://{host}.test:{PORT}{path}"


JOBS = {
    "docs": ("site", "-a", f"url={url('docs')}"),
    "banned": ("site", "-a", f"url={url('banned')}"),
    "shop": ("shop",),
    "notes": ("notes",),
    "wiki": ("site", "-a", f"url={url('wiki')}"),
    "broad": ("broad", "-a", f"url={url('hub')}"),
    "api": ("api",),
}
KILLED = ("wiki", "broad", "api")
EXPORTS = {
    "wiki": ("site", "--source", "wiki.test"),
    "broad": ("broad",),
    "api": ("api",),
}


class Web(Server):
    """Serves `pages`, which are by URL, with ETags. A page in `stalled` never comes."""

    def __init__(self, pages):
        address = ".".join(["127", *(str(1 + secrets.randbelow(254)) for _ in range(3))])
        super().__init__(self._answer, address, PORT)
        self.pages, self.stalled = pages, set()

    @property
    def asked(self):
        """The status of each page that was asked for, by its URL."""
        urls = ((f"http://{hit.host}:{PORT}{hit.path}", hit.status) for hit in list(self.log))
        return {url: status for url, status in urls if url in self.pages and "robots" not in url}

    def _answer(self, hit):
        asked = f"http://{hit.host}:{PORT}{hit.path}"
        if asked not in self.pages:
            return Reply("Not found", 404, {"Content-Type": "text/plain"})
        page = self.pages[asked]
        if page.get("needs_cookie", "") not in hit.headers.get("Cookie", ""):
            return Reply("Begin at the first page", 400, {"Content-Type": "text/plain"})
        etag = f'"{hashlib.sha256(page["body"].encode()).hexdigest()[:12]}"'
        if hit.headers.get("If-None-Match") == etag:
            return Reply("", 304, {"ETag": etag})
        headers = {"ETag": etag, **page.get("headers", {})}
        return Reply(page["body"], 200, headers, _STALL if asked in self.stalled else 0)


class User(Mannerly):
    """A working folder whose commands all reach `web`, and all use one state."""

    def __init__(self, folder, web, state_url=None):
        super().__init__(folder)
        self.web, self.state_url = web, state_url

    def launch(self, *arguments, env=None, **settings):
        env = {"DOT_TEST_ADDRESS": self.web.address} | (env or {})
        usual = FAST | {"DATA_DIR": "data", "STATE_URL": self.state_url}
        usual["ALLOWED_NETWORKS"] = f"{self.web.address}/32"
        return self.begin(*arguments, env=env, **usual | settings)

    def do(self, *arguments, code=0, **keywords):
        result = self.launch(*arguments, **keywords).wait()
        assert result.code == code, result.output
        return result

    def ask(self, *arguments):
        """The rows that `export` or `graph` writes, or the JSON that another command prints."""
        if arguments[0] not in ("export", "graph"):
            return json.loads(self.do(*arguments, "--json").stdout)
        self.do(*arguments, "-O", "answer.jsonl")
        return list(map(json.loads, (self.folder / "answer.jsonl").read_text().splitlines()))


def unpack(number, backend, folder, state_url=None):
    """Returns what `frozen.json` holds. `state_url` is an empty database for PostgreSQL's dump."""
    with tarfile.open(HERE / str(number) / f"{backend}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    if state_url:
        import psycopg

        with psycopg.connect(state_url) as connection:
            connection.execute((folder / "state.sql").read_text())
    return json.loads((folder / "frozen.json").read_text())


def fields(rows):
    """Items without their provenance, in a fixed order."""
    items = ({name: value for name, value in row.items() if name != "provenance"} for row in rows)
    return sorted(items, key=lambda item: item.get("sku") or item.get("url") or item["heading"])
