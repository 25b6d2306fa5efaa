"""Times one whole pass of the policy over a large database on disk, in a process of its own."""

import multiprocessing
import re
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from sqlalchemy import Connection

from crawler.base.times import DAY
from crawler.conf.policy_settings import PolicyRules
from crawler.policy.policy import Policy
from crawler.policy.progress import PolicyProgress
from crawler.store.db.database import Database
from crawler.store.graph import records
from crawler.store.graph.batches import HOSTS, SOURCES, URLS, RecordTable

NOW = 1_800_000_000.0
SEEDS = ["http://seed.test/"]
URLS_A_HOST, HOSTS_A_SOURCE, SOURCES_AT_A_TIME = 50, 2, 1000
PICKS_A_CALL = 100


def fill(path: Path, count: int) -> None:
    """A third of the URLs have been fetched. Pages' links, which a scan does not read, are not
    stored."""
    chance = np.random.default_rng(0)
    with closing(Database(path)) as database:
        with database.write() as db:
            policy = Policy(PolicyRules(), "job", NOW)
            policy.seed(db, SEEDS, NOW)
            progress = PolicyProgress.load(db, policy.graph)
            progress.urls, progress.fetched = count + 1, count // 3
            progress.save(db)
        sources = count // (URLS_A_HOST * HOSTS_A_SOURCE)
        ids = np.sort(chance.integers(*records.sources_of(policy.graph), sources))
        for start in range(0, sources, SOURCES_AT_A_TIME):
            with database.write() as db:
                _fill_sources(db, ids[start : start + SOURCES_AT_A_TIME], chance, count)


def _fill_sources(db: Connection, ids: np.ndarray, chance: np.random.Generator, count: int) -> None:
    sources = np.zeros(len(ids), records.SOURCE)
    sources["source"], sources["hosts"] = ids, HOSTS_A_SOURCE
    sources["urls"] = URLS_A_HOST * HOSTS_A_SOURCE
    sources["fetched"] = sources["good"] = sources["pages"] = sources["urls"] // 3
    hosts = records.as_kind(np.repeat(sources, HOSTS_A_SOURCE), records.HOST)
    hosts["host"], hosts["urls"] = np.sort(chance.integers(2**63, size=len(hosts))), URLS_A_HOST
    urls = records.as_kind(np.repeat(hosts, URLS_A_HOST), records.URL)
    urls["key"] = chance.integers(2**63, size=len(urls))
    urls["authority"], urls["backlinks"] = chance.pareto(1.5, len(urls)) / count, 1
    fetched = chance.random(len(urls)) < 1 / 3
    urls["viewed_at"] = NOW - chance.random(len(urls)) * 30 * DAY
    urls["fetched_at"] = urls["good_at"] = fetched * (NOW - chance.random(len(urls)) * 30 * DAY)
    urls["standing"] = fetched * records.FetchState.GOOD
    urls = urls[np.lexsort((urls["key"], urls["host"]))]
    _insert(db, SOURCES, sources, "name", "site-{source}.test")
    _insert(db, HOSTS, hosts, "name", "www.site-{host}.test")
    _insert(db, URLS, urls, "url", "https://www.site-{host}.test/articles/{key}.html")


def _insert(db: Connection, kind: RecordTable, some: np.ndarray, column: str, text: str) -> None:
    names = [*kind.keys, "state", column]
    marks = ", ".join("?" * len(names))
    rows = [(*row.values(), text.format_map(row)) for row in kind.rows(some)]
    db.exec_driver_sql(f"INSERT INTO {kind.table.name} ({', '.join(names)}) VALUES ({marks})", rows)


def scan(path: Path, count: int) -> None:
    """Each call weighs its blocks, picks from them and commits, as in a crawl."""
    with closing(Database(path)) as database:
        policy = Policy(PolicyRules(target_rate=PICKS_A_CALL), "job", NOW)
        with database.write() as db:
            policy.seed(db, SEEDS, NOW)
        began, cpu, calls, ended = time.monotonic(), time.process_time(), 0, False
        while not ended:
            calls += 1
            with database.write() as db:
                selection = policy.select(db, NOW + calls, PICKS_A_CALL)
                policy.recall(db)
            ended = selection.pass_ended
        cpu, elapsed = time.process_time() - cpu, time.monotonic() - began
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    print(
        f"{count:,} URLs: {count / cpu:,.0f} a second of CPU, {count / elapsed:,.0f} by the clock; "
        f"{cpu / calls * 1000:.0f} ms a call; peak {peak / 1024:.0f} MB; "
        f"{path.stat().st_size / count:.0f} bytes a URL on disk",
        flush=True,
    )


def measure_iterator(counts: list[int]) -> None:
    for count in counts:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "state.sqlite")
            fill(path, count)
            process = multiprocessing.get_context("spawn").Process(target=scan, args=(path, count))
            process.start()
            process.join()
            if process.exitcode:
                raise SystemExit(process.exitcode)
