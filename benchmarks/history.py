"""Times `diff`, `report`, `explain` and `runs` on two nights between which every record changed.

    python benchmarks/history.py [--records 100000] [--folder DIR]

The nights are real crawls of JSON pages on loopback. A folder that has them is used again.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from crawler.demo.server import Reply, Server

MANNERLY = Path(sys.executable).with_name("mannerly")
RECORDS_A_PAGE = 500
SPIDER = """
import scrapy
from crawler import Key, Record

class Tool(Record):
    sku: Key[str]
    name: str
    price: int

class Tools(scrapy.Spider):
    name = "tools"

    async def start(self):
        for number in range(int(self.pages)):
            yield scrapy.Request(f"{self.site}/{number}")

    def parse(self, response):
        yield from (Tool(**tool) for tool in response.json())
"""


def crawl_two_nights(folder: Path, records: int) -> None:
    (folder / "spiders").mkdir(parents=True, exist_ok=True)
    (folder / "spiders" / "tools.py").write_text(SPIDER)
    night = 0

    def answer(hit) -> Reply:
        if not hit.path[1:].isdigit():
            return Reply("", 404)
        first = int(hit.path[1:]) * RECORDS_A_PAGE
        tools = [
            {"sku": f"T{n}", "name": f"Tool number {n}", "price": 1000 + n % 9000 + night}
            for n in range(first, min(records, first + RECORDS_A_PAGE))
        ]
        return Reply(json.dumps(tools), 200, {"Content-Type": "application/json"})

    with Server(answer, "127.0.0.1", 0) as site:
        job = ["-a", f"site={site.url}", "-a", f"pages={-(-records // RECORDS_A_PAGE)}"]
        fast = ["-s", "DOWNLOAD_DELAY=0", "-s", "AUTOTHROTTLE_ENABLED=0", "-L", "ERROR"]
        for night in (1, 2):
            measure(folder, "crawl", "tools", *job, *fast, label=f"night {night}")


def measure(folder: Path, *arguments: str, label: str | None = None) -> Path:
    """Returns the file that holds what the command printed."""
    output, began = folder / "output", time.monotonic()
    with output.open("wb") as file:
        child = subprocess.Popen([MANNERLY, *arguments], cwd=folder, stdout=file)
        _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(
        f"{label or ' '.join(arguments):<12} {time.monotonic() - began:6.1f} s, "
        f"{usage.ru_utime + usage.ru_stime:5.1f} s of CPU, {peak:4.0f} MB, exit {child.returncode}",
        flush=True,
    )
    return output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--folder", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch)
        if not (folder / "data").exists():
            crawl_two_nights(folder, options.records)
        measure(folder, "runs")
        measure(folder, "report")
        measure(folder, "diff")
        with measure(folder, "diff", "--json").open() as printed:
            # Line by line: on Linux a child's peak memory starts from its parent's.
            _, counts, _, _, first = (printed.readline() for _ in range(5))
        url = json.loads(first.rstrip(",\n"))["url"]
        measure(folder, "explain", url, label="explain")
        print(counts.strip(",\n"))


if __name__ == "__main__":
    main()
