"""What a second worker adds, and what a page costs in PostgreSQL and S3.

    python -m benchmarks.workers [speed] [cost]

Both run the real command, with the delays at zero, on Debian's manuals behind nginx.
"""

import argparse
import os
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import psycopg

from benchmarks.measure import NO_DELAYS, mannerly, measure
from tests.cluster import Cluster, Postgres, Seaweed
from tests.harness import BIN
from tests.nginx import PYTHON_DOCS, nginx

MANUALS = (PYTHON_DOCS, Path("/usr/share/doc/postgresql-doc-15/html"))
SOURCES = 8
_TABLES = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
_LOG = "SELECT pg_current_wal_lsn() - '0/0'"
_WRITING = "SELECT count(*) FROM pg_locks WHERE locktype = 'transactionid' AND granted"


@contextmanager
def sites(roots: list[Path]) -> Iterator[list[str]]:
    with ExitStack() as stack:
        yield [
            stack.enter_context(nginx(root, f"127.0.0.{n}")).url for n, root in enumerate(roots, 2)
        ]


def crawl(
    folder: Path, urls: list[str], env: dict[str, str], **settings: object
) -> tuple[int, float, float]:
    """The pages, and the seconds by the clock and of CPU, from start to exit."""
    (folder / "urls.txt").write_text("\n".join(urls))
    command = mannerly("crawl", "site", "-a", "urls=urls.txt", **NO_DELAYS, **settings)
    cost = measure(command, folder, env)
    return cost.pages, cost.seconds, cost.cpu


def speed() -> None:
    rates = []
    with sites([PYTHON_DOCS] * SOURCES) as urls:
        for workers in (1, 2):
            with tempfile.TemporaryDirectory() as folder:
                pages, seconds, cpu = crawl(Path(folder), urls, {}, WORKERS=workers)
            rates.append(pages / seconds)
            print(
                f"WORKERS={workers}: {pages:,} pages in {seconds:.1f} s, "
                f"{rates[-1]:.0f} a second, {1000 * cpu / pages:.1f} CPU ms each"
            )
    print(f"ratio: {rates[1] / rates[0]:.2f}")


@contextmanager
def sampling(url: str) -> Iterator[list[bool]]:
    """Every 20 ms, whether some worker has its turn at writing."""
    samples: list[bool] = []
    done = threading.Event()

    def sample() -> None:
        with psycopg.connect(url, autocommit=True) as db:
            while not done.wait(0.02):
                samples.append(db.execute(_WRITING).fetchone()[0] > 0)

    (thread := threading.Thread(target=sample)).start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()


def cost() -> None:
    with (
        closing(Postgres(fsync="on")) as postgres,
        closing(Seaweed()) as seaweed,
        sites(list(MANUALS)) as urls,
        tempfile.TemporaryDirectory() as name,
    ):
        cluster = Cluster(postgres, seaweed, postgres.new_database(), seaweed.new_prefix())
        folder, keywords = Path(name), cluster.keywords
        env, files = keywords.pop("env"), cluster.folder(folder).files
        subprocess.run(
            [BIN / "mannerly", "runs", *(f"--set={k}={v}" for k, v in keywords.items())],
            cwd=folder,
            env=os.environ | env,
            check=True,
            capture_output=True,
        )

        def sizes() -> dict[str, float]:
            with psycopg.connect(cluster.state_url) as db:
                asked = {"tables and indexes": _TABLES, "database log": _LOG}
                found = {
                    what: float(db.execute(query).fetchone()[0]) for what, query in asked.items()
                }
            return found | {
                f"{top}/": sum(size for _, size in files.under(top)) for top in ("warc", "items")
            }

        for night in ("first night", "second night, all 304s"):
            before = sizes()
            with sampling(cluster.state_url) as samples:
                pages, seconds, cpu = crawl(folder, urls, env, **keywords)
            writing = seconds * sum(samples) / len(samples)
            print(f"{night}: {pages:,} pages in {seconds:.1f} s. For each:")
            print(
                f"  {1000 * cpu / pages:.1f} ms of a worker's CPU, "
                f"{1000 * writing / pages:.1f} ms of the turn at writing"
            )
            for what, size in sizes().items():
                print(f"  {(size - before[what]) / pages / 1000:.1f} kB of {what}", flush=True)


def main() -> None:
    cases = {"speed": speed, "cost": cost}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(cases))
    for name in parser.parse_args().cases:
        cases[name]()


if __name__ == "__main__":
    main()
