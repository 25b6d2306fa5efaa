"""`demo`: crawls the bundled practice site, and shows what happened."""

import argparse
import json
import threading
from collections import Counter
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from crawler.command_line import Running
from crawler.demo.server import Server
from crawler.demo.site import PracticeSite
from crawler.errors import UserError
from crawler.terminal import count

_PORT = 8047
# The waits are shortened, so that the demo is quick. All else is as in any crawl.
_SETTINGS = {
    "CONTACT_URL": "https://example.org/about-this-crawler",
    "AUTOTHROTTLE_START_DELAY": 0.2,
    "RETRY_BACKOFF_BASE": 0.1,
    "RUN_RESUME": "never",
    "HTTPPROXY_ENABLED": False,
}


class Command(Running):
    requires_project = True

    def short_desc(self) -> str:
        return "Crawl a bundled practice site that misbehaves"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument(
            "--serve",
            nargs="?",
            const=_PORT,
            type=int,
            metavar="PORT",
            help=f"only serve the site, for spiders of your own (port {_PORT})",
        )

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        self.settings.setdict({**_SETTINGS, "DATA_DIR": "demo-data"}, "spider")
        super().process_options(args, opts)
        self._feed = self.config.data_dir / "demo.jsonl"
        feeds = {str(self._feed): {"format": "jsonl", "overwrite": True}}
        self.settings.set("FEEDS", feeds | self.settings.getdict("FEEDS"), "cmdline")

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        site = PracticeSite()
        if opts.serve is not None:
            _serve(site, opts.serve)
            return
        with Server(site) as server:
            if not opts.json:
                print(f"A practice site is at {server.url}, and it misbehaves. Running:")
                print(f"  mannerly crawl site -a url={server.url}/ -O {self._feed}\n", flush=True)
            opts.spargs = {"url": f"{server.url}/", **opts.spargs}
            self.run_job(self.spider_named("site"), opts)
        if not opts.json and not self.exitcode:
            print("\nWhat the site's own log shows:")
            print("\n".join(f"  {line}" for line in _story(site, server)))
            print("\nOne item, with its receipt:")
            print(_sample(self._feed))


def _serve(site: PracticeSite, port: int) -> None:
    try:
        with Server(site, port=port) as server, suppress(KeyboardInterrupt):
            print(f"The practice site is at {server.url}/ until you press Ctrl-C.", flush=True)
            threading.Event().wait()
    except (OSError, OverflowError) as error:
        raise UserError(
            f"cannot serve on port {port} ({error}): choose one with --serve PORT"
        ) from None


def _story(site: PracticeSite, server: Server) -> list[str]:
    log = server.log
    tries = Counter(hit.path for hit in log)
    trespasses = sum(tries[path] for path in site.closed)
    waits = [after.arrived - hit.arrived for hit, after in pairwise(log) if hit.status == 429]
    return [
        f"{count(len(log), 'request')}, the first for {log[0].path}",
        f"each from {log[0].headers['User-Agent']}",
        f"robots.txt closes {site.closed[0]}: {count(trespasses, 'request')} there",
        *(
            f"a 429 asked for 1 s of quiet: the next request came after {wait:.2f} s"
            for wait in waits
        ),
        *(
            f"{path} gave a challenge with status 200: asked for {count(tries[path], 'time')}"
            for path in (*site.challenged, site.walled)
        ),
        f"{site.unlinked} is only in the sitemap: asked for {count(tries[site.unlinked], 'time')}",
    ]


def _sample(feed: Path) -> str:
    with feed.open(encoding="utf-8") as lines:
        item = json.loads(next(lines))
    return json.dumps(item | {"text": item["text"][:70] + "..."}, indent=2)
