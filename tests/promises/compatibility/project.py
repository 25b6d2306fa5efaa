"""A small Scrapy project, which is run with or without the ADDONS line."""

import json
import textwrap
from dataclasses import dataclass
from pathlib import Path

from tests.harness import BIN, FAST, Mannerly, Process, _environment
from tests.sites import page

PRELUDE = """
import asyncio, dataclasses, json, os, time
import scrapy
from scrapy import Request, signals
from scrapy.exceptions import CloseSpider, DropItem, IgnoreRequest, StopDownload

SITE = os.environ["SITE"]

def hook(*words):
    with open("hooks.txt", "a") as file:
        print(*words, file=file)

def path(message):
    return message.url.removeprefix(SITE)

class Base(scrapy.Spider):
    start_urls = [SITE + "/"]

    def parse(self, response):
        yield {"title": response.css("h1::text").get()}
        yield from response.follow_all(css="nav a")
"""
PLAIN = "class S(Base):\n    name = 's'\n"
SETTINGS = FAST | {
    "BOT_NAME": "shop",
    "SPIDER_MODULES": ["mine"],
    "ALLOWED_NETWORKS": ["127.0.0.0/8"],
    "ROBOTSTXT_OBEY": True,
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
    "LOG_LEVEL": "INFO",
}


def three_pages():
    return {"/": page("Home", ["/a", "/b"]), "/a": page("A"), "/b": page("B")}


@dataclass
class Seen:
    code: int
    output: str
    items: list
    hooks: list


class Project(Mannerly):
    """Its one module, `mine`, holds the spider `s` and whatever else the test needs."""

    def __init__(self, folder: Path, site, code="", settings=None, *, addon=True):
        super().__init__(folder)
        folder.mkdir(exist_ok=True)
        self.site = site
        (folder / "scrapy.cfg").write_text("[settings]\ndefault = options\n")
        self.write(code)
        given = SETTINGS | (settings or {})
        lines = [f"{name} = {value!r}\n" for name, value in given.items()]
        if addon:
            lines.append('ADDONS = {**globals().get("ADDONS", {}), "crawler.Mannerly": 0}\n')
        (folder / "options.py").write_text("".join(lines).replace("$SITE", site.url))

    def write(self, code):
        code = textwrap.dedent(code)
        (self.folder / "mine.py").write_text(PRELUDE + code + ("" if "class S(" in code else PLAIN))

    def launch(self, program, *arguments, env=None):
        env = _environment() | {"SITE": self.site.url, "PYTHONDONTWRITEBYTECODE": "1"} | (env or {})
        self._processes.append(Process(self, [str(BIN / program), *arguments], env, None))
        return self._processes[-1]

    def begin_crawl(self):
        return self.launch("scrapy", "crawl", "s", "-O", "out.jsonl")

    def scrapy(self, *arguments):
        return self.seen(self.launch("scrapy", *arguments) if arguments else self.begin_crawl())

    def seen(self, process):
        done = process.wait(60)
        items = [json.loads(line) for line in self.lines("out.jsonl")]
        for item in items:
            item.pop("provenance", None)
        items.sort(key=lambda item: json.dumps(item, sort_keys=True))
        return Seen(done.code, done.output, items, sorted(self.lines("hooks.txt")))

    def lines(self, name):
        file = self.folder / name
        return file.read_text().replace(self.site.url, "").splitlines() if file.exists() else []
