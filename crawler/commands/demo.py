"""`demo`: crawls the bundled practice site on a good night, then on a broken one."""

import argparse
import json
import sys
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path

from scrapy.utils.misc import load_object

from crawler.base.errors import UserError
from crawler.base.outcomes import Status
from crawler.base.terminal import count
from crawler.cli.engine_command import Running, run_on_reactor
from crawler.conf.config import ON_ITS_OWN
from crawler.demo.server import Server
from crawler.demo.site import PracticeSite
from crawler.gates.run_result import RunResult
from crawler.run.lifecycle import lifecycle_of
from crawler.store.files.data_folder import report_path

_PORT = 8047
# By its path, since a project that has adopted Mannerly lists only its own spiders.
_SPIDER = "crawler.spiders.site.SiteSpider"
# The waits are shortened, so that the demo is quick. All else is as in any crawl.
_SETTINGS = {
    "CONTACT_URL": "https://example.org/about-this-crawler",
    "DOWNLOAD_DELAY": 0.05,
    "AUTOTHROTTLE_START_DELAY": 0.2,
    "RETRY_BACKOFF_BASE": 0.1,
    "RUN_RESUME": "never",
    "HTTPPROXY_ENABLED": False,
    "PROXIES": None,
    "PROXIES_FILE": None,
    "ZYTE_SMARTPROXY_ENABLED": False,
    # The broken night is staged, so the project's own alerts and metrics must not hear of it,
    # and its own gates must not spoil it.
    "ALERT_WEBHOOK_URL": "",
    "ALERT_EMAIL_TO": "",
    "METRICS_FILE": "",
    "GATES": {},
}


class Command(Running):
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
        self.settings.setdict({**_SETTINGS, **ON_ITS_OWN, "DATA_DIR": "demo-data"}, "spider")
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
            run_on_reactor(self, self._two_nights(site, server, opts))

    async def _two_nights(
        self, site: PracticeSite, server: Server, opts: argparse.Namespace
    ) -> None:
        arguments = {"url": f"{server.url}/", **opts.spargs}
        _say(
            opts,
            f"Night 1. A practice site is at {server.url}, and it misbehaves. Running:",
            f"  mannerly crawl site -a url={server.url}/ -O {self._feed}\n",
        )
        good = await self._night(arguments)
        if good is None or good.status is not Status.PASSED:
            if good and opts.json:
                print(good.to_json(), end="")
            self.exitcode = _went_wrong(good, "the first night should have passed")
            return
        _say(
            opts,
            "\nWhat the site's own log shows:",
            *(f"  {line}" for line in _log_summary(site, server)),
        )
        _say(opts, "\nOne item, with its receipt:", _sample(self._feed))

        site.redesign()
        self.exitcode = await self._broken_night(good, arguments, opts)

    async def _broken_night(
        self, good: RunResult, arguments: dict[str, str], opts: argparse.Namespace
    ) -> int:
        """Crawls the redesigned site, which a gate should stop. Returns the exit status."""
        published = self._feed.read_bytes()
        _say(
            opts,
            "\nNight 2. The site has a new theme. Every page still answers 200 and looks the same,",
            "but its title is now filled in by a script. Running the same command:\n",
        )
        broken = await self._night(arguments)
        if broken is None:
            return Status.INTERRUPTED.exit_code
        report = self.config.folder.root / report_path(broken.run)
        if opts.json:
            more = {"broken_night": asdict(broken), "report": str(report)}
            print(json.dumps(asdict(good) | more, indent=2))
        stopped = broken.status is Status.FAILED and self._feed.read_bytes() == published
        if not stopped or not any("title" in g.message for g in broken.gates if not g.passed):
            return _went_wrong(broken, "a gate should have stopped the second night for its titles")
        if not report.is_file():
            return _went_wrong(broken, "the second night should have left a report")
        _say(
            opts,
            f"\nA gate stopped it, and a crawl would have exited {broken.status.exit_code}. "
            f"{self._feed} still holds night 1's {count(good.items, 'item')}.",
            "Open the report in a browser:",
            f"  {report}",
        )
        return 0

    async def _night(self, arguments: dict[str, str]) -> RunResult | None:
        """Runs one crawl. Returns None if a second Ctrl-C cut its ending short."""
        crawler = self.runner.create_crawler(load_object(_SPIDER))
        crawler.settings.set("JOB_ARGUMENTS", arguments, "cmdline")
        await self.runner.crawl(crawler, **arguments)
        return lifecycle_of(crawler).run_result


def _say(opts: argparse.Namespace, *lines: str) -> None:
    if not opts.json:
        print(*lines, sep="\n", flush=True)


def _went_wrong(run_result: RunResult | None, expected: str) -> int:
    """The exit code for a night that did not go as it should."""
    if run_result is None or run_result.status is Status.INTERRUPTED:
        return Status.INTERRUPTED.exit_code
    print(f"The demo went wrong: {expected}.", file=sys.stderr)
    return run_result.status.exit_code or Status.CRASHED.exit_code


def _serve(site: PracticeSite, port: int) -> None:
    try:
        with Server(site, port=port) as server, suppress(KeyboardInterrupt):
            print(f"The practice site is at {server.url}/ until you press Ctrl-C.", flush=True)
            threading.Event().wait()
    except (OSError, OverflowError) as error:
        raise UserError(
            f"cannot serve on port {port} ({error}): choose one with --serve PORT"
        ) from None


def _log_summary(site: PracticeSite, server: Server) -> list[str]:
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
