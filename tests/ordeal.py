"""One run that is killed and resumed again and again, and what must be true of it at the end."""

import gzip
import json
import signal
import time
from itertools import pairwise
from pathlib import Path

from tests import killer
from tests.sites import hub, numbered, page, page_hits, redirect, slowly

KILLED = -signal.SIGKILL
# Between them, the two slow tests make 200 kills.
KILLS_AT_STEPS, KILLS_AT_RANDOM = 130, 70
# About a second is promised. The rest is room for a busy machine.
MAX_REPEATED_SECONDS = 3

_EARLIER = {"from": "last night"}
_SPIDER = """
    import scrapy

    class Walk(scrapy.Spider):
        name = "walk"

        async def start(self):
            for url in self.seeds.split(","):
                yield scrapy.Request(url, dont_filter=True)

        def parse(self, response):
            for half in (1, 2):
                yield {"url": response.url, "half": half}
            yield from response.follow_all(css="nav a")
"""


def repeated_seconds(log, starts):
    """The longest stretch of one process's requests that a later process made again."""
    longest = 0
    for began, ended in pairwise(starts):
        later = {(hit.host, hit.path) for hit in log if hit.arrived >= ended}
        again = [h.arrived for h in log if began <= h.arrived < ended and (h.host, h.path) in later]
        longest = max(longest, max(again, default=0) - min(again, default=0))
    return longest


class Ordeal:
    """The sources differ in size, so that some are published while others are still crawled."""

    def __init__(self, serve, mannerly, longest=45):
        sizes = {"small": 1, "middling": 6, "large": longest}
        sites = {name: hub(name, numbered(size)) for name, size in sizes.items()}
        sites["small"] |= {
            "/": page("small", links=["/p1", "/moved", "/missing"]),
            "/moved": redirect("/landed"),
            "/landed": page("Landed"),
        }
        self.hosts = serve.hosts(**{name: slowly(pages, 0.04) for name, pages in sites.items()})
        self.urls = [
            self.hosts[name].url + path
            for name, pages in sites.items()
            for path in pages
            if path != "/moved"
        ]
        self.mannerly = mannerly
        self.kills = 0
        self._starts = []
        self._seen = {}
        self._appended = mannerly.folder / "all.jsonl"
        self._appended.write_text(json.dumps(_EARLIER) + "\n")
        mannerly.spider(_SPIDER)
        mannerly.spider(Path(killer.__file__).read_text("utf-8"), module="killer")

    @property
    def steps(self):
        return killer.steps_struck(self.mannerly.folder)

    @property
    def requests(self):
        return sum(len(server.log) for server in self.hosts)

    @property
    def over(self):
        """A final status in run.json ends the run, even if the process is killed after it."""
        files = self.mannerly.data.glob("runs/*/run.json")
        return any(json.loads(f.read_bytes())["status"] == "passed" for f in files)

    def start(self, plan=None):
        self._starts.append(time.time())
        # Scrapy's command line takes -O or -o but not both. FEEDS is what either one sets.
        feeds = {
            "out.jsonl": {"format": "jsonl", "overwrite": True},
            self._appended.name: {"format": "jsonl", "overwrite": False},
        }
        return self.mannerly.start(
            "walk",
            seeds=",".join(self.hosts.urls),
            feed=None,
            env=plan and plan.env,
            FEEDS=json.dumps(feeds),
            SPOOL_MAX_BYTES=12_000,
        )

    def attempt(self, plan=None):
        return self.ended(self.start(plan))

    def ended(self, process):
        """Says whether it was killed, having checked what any reader would now find."""
        result = process.wait()
        assert result.code in (0, KILLED), self.steps[-3:]
        self.kills += result.code == KILLED
        self.check_files_are_whole()
        return result.code == KILLED

    def check_files_are_whole(self):
        files = [
            file
            for shelf in ("items", "warc")
            for file in (self.mannerly.data / shelf).rglob("*")
            if file.is_file()
        ]
        assert self._seen.keys() <= set(files)
        for file in files:
            data = gzip.decompress(file.read_bytes())
            assert data.endswith(b"\n"), file
            if "jsonl" in file.name:
                assert self._seen.setdefault(file, data) == data
        assert self._rows("out.jsonl") in ([], self._expected)
        assert self._appended.read_text().startswith(json.dumps(_EARLIER) + "\n")
        assert self._rows("all.jsonl", 1) in ([], self._expected)

    def finish(self):
        """Nothing is lost, and nothing is there twice."""
        if not self.over:
            assert not self.attempt()
        result = self.mannerly.run("verify")
        assert result.code == 0
        assert [folder.name for folder in (result.data / "runs").iterdir()] == [result.run_id]
        assert result.run["status"] == "passed"
        assert result.pages == {"ok": len(self.urls), "redirect": 1, "gone": 1}
        assert result.run["items"] == len(self._expected)
        assert sorted((row["url"], row["half"]) for row in result.items) == self._expected
        assert self._rows("out.jsonl") == self._rows("all.jsonl", 1) == self._expected
        assert result.aside == []
        archived = [r.url for r in result.warc if r.type == "response" and r.status == 200]
        assert sorted(archived) == sorted(self.urls)
        assert result.warcio_check().returncode == 0
        assert list((result.data / "spool").iterdir()) == []
        assert list(self.mannerly.folder.rglob("*.part")) == []
        assert list(result.data.glob("held/**/*.gz")) == []
        log = [hit for server in self.hosts for hit in page_hits(server)]
        assert repeated_seconds(log, self._starts) < MAX_REPEATED_SECONDS

    @property
    def _expected(self):
        return sorted((url, half) for url in self.urls for half in (1, 2))

    def _rows(self, name, skip=0):
        file = self.mannerly.folder / name
        lines = file.read_bytes().splitlines()[skip:] if file.exists() else []
        return sorted((row["url"], row["half"]) for row in map(json.loads, lines))
