"""Mannerly beside Scrapy and Crawlee, on the same sites behind nginx.

    make bench BENCH="[docs] [hosts] [--repeats 3] [--only mannerly stock]"

The crawlers take turns, so that a change in the machine's load falls on them all. Mannerly has its
defaults, but for the delays. Its first night is followed by a second, and by a `reparse`.
"""

import argparse
import json
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks.measure import NO_DELAYS, Cost, mannerly, measure, spread
from benchmarks.small_sites import path_of, small_sites
from tests.nginx import PROGRAM, PYTHON_DOCS, nginx

HOSTS, PAGES_A_HOST = 2000, 5
_RIVALS = Path(__file__).parent / "rivals"
_NAMES = {
    "mannerly": "Mannerly",
    "night": "Mannerly, second night",
    "reparse": "Mannerly, `reparse`",
    "stock": "Stock Scrapy",
    "tuned": "Tuned Scrapy",
    "crawlee": "Crawlee",
    "floor": "Scrapy's floor",
}
JOB = ("site", "-a", "urls=urls.txt", "-O", "out.jsonl")
# A crawler that gives fewer of the pages than this has not done the job.
_ENOUGH = 0.98


@dataclass(frozen=True)
class Workload:
    title: str
    starts: list[str]
    pages: list[str]


@dataclass(frozen=True)
class Lap:
    cost: Cost
    pages: int

    @property
    def cpu_ms(self) -> float:
        return 1000 * self.cost.cpu / self.pages


@contextmanager
def docs() -> Iterator[Workload]:
    with nginx(PYTHON_DOCS) as server:
        paths = sorted(file.relative_to(PYTHON_DOCS) for file in PYTHON_DOCS.rglob("*.html"))
        pages = [f"{server.url}/{path}" for path in paths]
        yield Workload("The Python documentation", [f"{server.url}/"], pages)


@contextmanager
def hosts() -> Iterator[Workload]:
    with small_sites(HOSTS, PAGES_A_HOST) as origins:
        pages = [origin + path_of(number) for origin in origins for number in range(PAGES_A_HOST)]
        title = f"{HOSTS:,} hosts of {PAGES_A_HOST} small pages"
        yield Workload(title, [f"{origin}/" for origin in origins], pages)


WORKLOADS = {"docs": docs, "hosts": hosts}


def laps(workload: Workload, chosen: list[str], python: Path) -> Iterator[tuple[str, Lap]]:
    with tempfile.TemporaryDirectory() as top:
        for name in chosen:
            ours = name in ("mannerly", "night", "reparse")
            (folder := Path(top, "mannerly" if ours else name)).mkdir(exist_ok=True)
            urls = workload.pages if name == "floor" else workload.starts
            (folder / "urls.txt").write_text("\n".join(urls))
            cost = measure(_command(name, python), folder)
            with (folder / "out.jsonl").open("rb") as lines:
                pages = sum(1 for _ in lines)
            if pages < _ENOUGH * len(workload.pages):
                raise SystemExit(f"{_NAMES[name]} gave {pages} of {len(workload.pages)} pages")
            if name == "night" and json.loads(cost.output)["pages"]["ok"] > 1:
                raise SystemExit(f"the second night was not all 304s: {cost.output}")
            yield name, Lap(cost, pages)


def _command(name: str, python: Path) -> list[str]:
    if name in ("mannerly", "night", "reparse"):
        return mannerly("reparse" if name == "reparse" else "crawl", *JOB, **NO_DELAYS)
    if name == "crawlee":
        return [str(python), str(_RIVALS / "with_crawlee.py")]
    return [str(python), str(_RIVALS / "with_scrapy.py"), name]


def table(title: str, results: dict[str, list[Lap]]) -> Iterator[str]:
    yield f"| {title} | Pages | CPU ms a page | Pages a second | Peak MB | CPU, to Mannerly's |"
    yield "|---" * 6 + "|"
    cpu = {name: median(lap.cpu_ms for lap in each) for name, each in results.items()}
    for name, each in results.items():
        cells = (
            _NAMES[name],
            f"{each[0].pages:,}",
            spread([lap.cpu_ms for lap in each]),
            spread([lap.pages / lap.cost.seconds for lap in each], 0),
            spread([lap.cost.peak_mb for lap in each], 0),
            f"{cpu[name] / cpu['mannerly']:.2f}" if "mannerly" in cpu else "",
        )
        yield f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=list(_NAMES), default=list(_NAMES))
    parser.add_argument("--rivals", type=Path, required=True, help="a Python that has them")
    options = parser.parse_args()
    if unknown := set(options.workloads) - WORKLOADS.keys():
        parser.error(f"there is no workload {unknown.pop()}, only {' and '.join(WORKLOADS)}")
    if not (PROGRAM and PYTHON_DOCS.is_dir()):
        parser.error("this needs the Debian packages nginx and python3.11-doc")
    wanted = {*options.only, *(["mannerly"] if {"night", "reparse"} & {*options.only} else [])}
    chosen = [name for name in _NAMES if name in wanted]
    for name in options.workloads:
        results = defaultdict(list)
        with WORKLOADS[name]() as workload:
            for _ in range(options.repeats):
                for crawler, lap in laps(workload, chosen, options.rivals.absolute()):
                    results[crawler].append(lap)
        print("\n".join(table(workload.title, results)), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
