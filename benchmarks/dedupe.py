"""Measures dedupe: how well it tells near duplicates, and its cost as the corpus grows.

    python -m benchmarks.dedupe [accuracy] [scale] [--documents 1000000]

Both drive the store's own code on a real database, with made-up texts and DEDUPE=near.
"""

import argparse
import random
import resource
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import accumulate
from pathlib import Path

from crawler.extract.text.minhash import signature_of
from crawler.store.archive.segments import pack
from crawler.store.db.schema import items
from crawler.store.files.data_folder import Folder
from crawler.store.refill import RefillRequest
from crawler.store.runs.jobs import Job, Mode, Resume
from crawler.store.values.entries import (
    Batch,
    CommitEntry,
    Dedupe,
    HostId,
    Item,
    Sketch,
    line_digest,
)
from crawler.store.values.item_lines import line_of
from crawler.store.worker import StoreLimits, Worker

A_COMMIT = 200
LINE = pack(line_of({"text": "", "provenance": {"final_url": None}}))
WORDS = [f"w{number}" for number in range(30_000)]
ZIPF = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def document(number: int, words: list[str]) -> CommitEntry:
    text, key = " ".join(words), line_digest(b"%d" % number)
    sketch = Sketch("site", line_digest(text.encode()), key, signature_of(text), Dedupe.NEAR)
    item = Item(key, sketch, 1, True, time.time(), key, key, LINE)
    source = f"site{number % 1000}.test"
    return CommitEntry(HostId(source, source), url_key=key, items=[item])


@contextmanager
def store() -> Iterator[Worker]:
    with tempfile.TemporaryDirectory() as folder:
        limits = StoreLimits(0, 0, 2**40, 1e9)
        job = Job("site", {})
        with closing(Worker(Folder(Path(folder)), job, Mode.CRAWL, Resume.NEVER, limits)) as worker:
            yield worker


def jaccard(one: list[str], other: list[str]) -> float:
    first, second = ({tuple(w[n : n + 5]) for n in range(len(w) - 4)} for w in (one, other))
    return len(first & second) / len(first | second)


def edited(chance: random.Random, words: list[str], target: float) -> list[str]:
    """Replaces words at random for as long as the true similarity stays at or over the target."""
    copy, step = list(words), 64
    while step:
        trial = list(copy)
        for _ in range(step):
            trial[chance.randrange(len(trial))] = chance.choice(WORDS)
        if jaccard(words, trial) >= target:
            copy = trial
        else:
            step //= 2
    return copy


def accuracy(pairs: int) -> None:
    for target in (0.95, 0.9, 0.85, 0.8, 0.7, 0.6, 0.5):
        chance, real = random.Random(target), 0.0
        with store() as worker:
            for first in range(0, pairs, A_COMMIT):
                texts = [
                    chance.choices(WORDS, cum_weights=ZIPF, k=chance.randrange(200, 1000))
                    for _ in range(A_COMMIT)
                ]
                copies = [edited(chance, words, target) for words in texts]
                real += sum(map(jaccard, texts, copies))
                for offset, some in ((first, texts), (pairs + first, copies)):
                    entries = [document(offset + n, words) for n, words in enumerate(some)]
                    worker.commit(Batch(entries=entries), RefillRequest())
            with worker.database.read() as db:
                groups = len({row.group_key for row in db.execute(items.select())})
        print(f"Jaccard {real / pairs:.3f}: {2 * pairs - groups:,} of {pairs:,} pairs merged")


def scale(documents: int) -> None:
    """A fifth are edited copies, and a third have their site's template as half their text."""
    chance = random.Random(1)
    marks = {documents // 10, documents // 2, documents}
    window = documents // 50

    def original(number: int) -> list[str]:
        own = random.Random(number).choices(WORDS, k=300)
        return (
            own if number % 3 else random.Random(-(number % 1000)).choices(WORDS, k=150) + own[:150]
        )

    def words(number: int) -> list[str]:
        return (
            [*original(chance.randrange(number)), "edited"] if number % 5 == 4 else original(number)
        )

    print("documents   sketch ms   commit ms (CPU)   commit ms (wall)   peak MB   state MB")
    with store() as worker:
        costs = []
        for first in range(0, documents, A_COMMIT):
            texts = {number: words(number) for number in range(first, first + A_COMMIT)}
            began = time.process_time()
            batch = Batch(entries=[document(*each) for each in texts.items()])
            sketched, wall = time.process_time(), time.monotonic()
            worker.commit(batch, RefillRequest())
            costs.append(
                (sketched - began, time.process_time() - sketched, time.monotonic() - wall)
            )
            if (done := first + A_COMMIT) in marks:
                last = zip(*costs[-window // A_COMMIT :], strict=True)
                sketch, cpu, waited = (1000 * sum(column) / window for column in last)
                peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
                size = worker.folder.state.stat().st_size / 2**20
                figures = f"{sketch:11.3f} {cpu:17.3f} {waited:18.3f} {peak:9.0f} {size:10.0f}"
                print(f"{done:9,} {figures}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["accuracy", "scale"])
    parser.add_argument("--documents", type=int, default=1_000_000)
    parser.add_argument("--pairs", type=int, default=2_000)
    options = parser.parse_args()
    if "accuracy" in options.cases:
        accuracy(options.pairs)
    if "scale" in options.cases:
        scale(options.documents)


if __name__ == "__main__":
    main()
