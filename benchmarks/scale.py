"""Whether a page costs more as a crawl grows.

    python -m benchmarks.scale [--pages 50000 500000]

Each size is a crawl of its own, of hosts with 250 small pages each, measured from start to exit.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.measure import NO_DELAYS, mannerly, measure
from benchmarks.small_sites import small_sites

PAGES_A_HOST = 250


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, nargs="+", default=[50_000, 500_000])
    for pages in parser.parse_args().pages:
        with (
            small_sites(pages // PAGES_A_HOST, PAGES_A_HOST) as origins,
            tempfile.TemporaryDirectory() as name,
        ):
            folder = Path(name)
            (folder / "urls.txt").write_text("\n".join(origins))
            cost = measure(mannerly("crawl", "site", "-a", "urls=urls.txt", **NO_DELAYS), folder)
            print(
                f"{cost.pages:,} pages in {cost.seconds:,.0f} s: "
                f"{1000 * cost.cpu / cost.pages:.1f} CPU ms each, and {cost.peak_mb:.0f} MB",
                flush=True,
            )


if __name__ == "__main__":
    main()
