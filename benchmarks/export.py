"""Measures the CPU time and peak memory of `export` to a folder, in each format.

    python -m benchmarks.export [--documents 100000] [--characters 3000] [--sources 100000]

The documents are put straight into a store. One in ten is a duplicate, and one in seven refuses
training, so that the filter has work to do.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
from multiprocessing import Process
from pathlib import Path

from tests.feeds.stored import document, open_store

MANNERLY = Path(sys.executable).with_name("mannerly")


def fill(data: Path, documents: int, characters: int, sources: int) -> None:
    chance = random.Random(1)
    words = [chance.randbytes(3).hex() for _ in range(5000)]
    pool = " ".join(chance.choices(words, k=2_000_000 + characters // 7))
    with open_store(data) as store:
        store.add_run(
            document(
                f"page/{n}",
                source=f"site{n % sources}.test",
                text=pool[(start := chance.randrange(14_000_000)) : start + characters],
                group=str(n - (n % 10 == 9)),
                ai_train=n % 7 != 0,
            )
            for n in range(documents)
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("documents", 100_000), ("characters", 3000), ("sources", 100_000)):
        parser.add_argument(f"--{name}", type=int, default=default)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        data, corpus = Path(name, "data"), Path(name, "corpus")
        # In a child, since Linux starts a command's peak memory at its parent's.
        filling = Process(target=fill, args=(data, *vars(asked).values()))
        filling.start()
        filling.join()
        for kind in ("parquet", "jsonl", "jsonl.gz"):
            command = f"export site -O {corpus}/ --format {kind} --purpose ai-train"
            child = subprocess.Popen([MANNERLY, *command.split(), "-s", f"DATA_DIR={data}"])
            _, status, usage = os.wait4(child.pid, 0)
            if status:
                sys.exit(f"the export as {kind} failed")
            print(
                f"{kind}: {usage.ru_utime + usage.ru_stime:.1f} CPU s, "
                f"{usage.ru_maxrss / 1024:.0f} MB at the peak, "
                f"a card of {(corpus / 'README.md').stat().st_size:,} bytes",
                flush=True,
            )


if __name__ == "__main__":
    main()
