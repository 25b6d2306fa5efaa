"""Where a crawl could waste time: in its pace, at its start, and behind a huge page.

python -m benchmarks.waiting [pace] [start] [latency]
"""

import argparse
import random
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from statistics import median

from benchmarks.measure import NO_DELAYS, Cost, mannerly, measure, spread
from benchmarks.slow_sites import RETRY_AFTER, Site, serving
from benchmarks.small_sites import Writer, address, path_of
from crawler.rules.throttling.host_delay import Pace, PaceRules
from crawler.settings import defaults

HOSTS, PAGES, SLOWEST, FASTEST = 200, 30, 1.0, 0.02
STARTS = 10
_RULES = PaceRules(
    floor=defaults.DOWNLOAD_DELAY,
    adaptive=defaults.AUTOTHROTTLE_ENABLED,
    start_delay=defaults.AUTOTHROTTLE_START_DELAY,
    target_concurrency=defaults.AUTOTHROTTLE_TARGET_CONCURRENCY,
    max_delay=defaults.AUTOTHROTTLE_MAX_DELAY,
    jitter=0,
    step=defaults.RETRY_BACKOFF_BASE,
)


def crawl(folder: str, urls: list[str], *arguments: str, **settings: object) -> Cost:
    Path(folder, "urls.txt").write_text("\n".join(urls))
    command = mannerly("crawl", "site", "-a", "urls=urls.txt", *arguments, **settings)
    return measure(command, Path(folder))


def pages_of(writer: Writer, site: int, pages: int) -> dict[str, str]:
    return {path_of(number): writer.page(site, number, pages) for number in range(pages)}


def least_time(site: Site) -> float:
    """For the answers that it gave, if each request had left the moment that it was due."""
    pace, now = Pace(), 0.0
    for number, hit in enumerate(site.log):
        now = max(now, pace.due(_RULES)) if number else 0.0
        pace.sent(now)
        now += site.latency
        pace.answered(_RULES, site.latency, good=hit.status == 200)
        if hit.status == 429:
            pace.pause(now + RETRY_AFTER)
            pace.refused(_RULES)
    return now


def pace() -> None:
    writer, chance = Writer(), random.Random(0)
    sites = {
        address(number): Site(
            pages_of(writer, number, PAGES),
            latency=FASTEST * (SLOWEST / FASTEST) ** chance.random(),
            limited=number % 10 == 0,
        )
        for number in range(HOSTS)
    }
    with serving(sites) as urls, tempfile.TemporaryDirectory() as folder:
        cost = crawl(folder, urls)
    hits = [hit for site in sites.values() for hit in site.log]
    least = max(map(least_time, sites.values()))
    fetching = max(s.log[-1].at + s.latency for s in sites.values()) - min(hit.at for hit in hits)
    print(
        f"{cost.pages:,} of {HOSTS * PAGES:,} pages, and {sum(h.status == 429 for h in hits)} "
        f"answers of 429, with {cost.cpu:.0f} s of CPU. The rules allow {least:.1f} s."
    )
    for what, seconds in (("First request to last answer", fetching), ("In all", cost.seconds)):
        print(f"{what}: {seconds:.1f} s, or {seconds / least - 1:.1%} more")


def start() -> None:
    site = Site(pages_of(Writer(), 0, 1), latency=0.0)
    seconds: dict[str, list[float]] = {"no delays": [], "default pace": [], "runs": []}
    with serving({address(0): site}) as urls:
        for _ in range(STARTS):
            for name, settings in (("no delays", NO_DELAYS), ("default pace", {})):
                with tempfile.TemporaryDirectory() as folder:
                    cost = crawl(folder, urls, "-a", "follow=0", "-O", "out.jsonl", **settings)
                    seconds[name].append(cost.seconds)
                    seconds["runs"].append(measure(mannerly("runs"), Path(folder)).seconds)
    for name, each in seconds.items():
        what = "`mannerly runs`" if name == "runs" else f"One page, {name}"
        print(f"{what}: {spread(each, 2)} s")


def latency() -> None:
    writer = Writer()
    row = "<tr><td>A cell of a table<td><a href=/>and a link</a><td>12345"
    for what, rows in (("Alone", 0), ("Beside a page of 14 MiB", 14 * 2**20 // len(row))):
        sites = {address(n): Site(pages_of(writer, n, PAGES), latency=0.2) for n in range(20)}
        if rows:
            sites[address(len(sites))] = Site({"/": f"<table>{row * rows}"}, latency=1.0)
        with serving(sites) as urls, tempfile.TemporaryDirectory() as folder:
            crawl(folder, urls)
            with closing(sqlite3.connect(Path(folder, "data", "state.sqlite"))) as db:
                query = "SELECT latency FROM exchanges WHERE host != ?"
                taken = [1000 * value for (value,) in db.execute(query, [address(20)])]
        print(
            f"{what}: hosts that take 200 ms are measured at {median(taken):.0f} ms, "
            f"and at most {max(taken):.0f}, in {len(taken)} requests"
        )


def main() -> None:
    cases = {"pace": pace, "start": start, "latency": latency}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(cases))
    for name in parser.parse_args().cases:
        cases[name]()


if __name__ == "__main__":
    main()
