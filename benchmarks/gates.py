"""Measures the drift gates' false alarms and catches on seeded, simulated shops."""

import argparse
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from random import Random
from time import process_time
from typing import Any

from crawler.gates.drift import drift_gates
from crawler.gates.source_gates import Gate
from crawler.gates.thresholds import GateRules
from crawler.rules.profiles.profile import SAMPLE, Profile
from crawler.rules.profiles.quantiles import Spread

Row = dict[str, Any]
SOURCES = 5
_WORDS = ["oak", "café", "steel", "light", "crème", "round", "table", "with", "and", "soft", "red"]
_TEXT = " ".join(Random(0).choices(_WORDS, k=20_000))
_CATEGORIES = ["chairs", "tables", "lamps", "rugs", "beds", "shelves"]


@dataclass
class Night:
    items: int
    rows: list[tuple[Row, str]]
    sizes: dict[str, float]

    def profile(self) -> Profile:
        profile = Profile.of_rows(self.rows)
        profile.items = self.items
        profile.sizes = Spread.of([(size, url) for url, size in self.sizes.items()])
        return profile


@dataclass
class Shop:
    """A catalogue that changes from night to night in all the ordinary ways."""

    size: int
    seed: int
    per_page: int = 1
    """Rows of one page share a category, a price level and whether they name a brand."""
    churn: float = 0.1
    """The share of pages replaced each night; at 1 every night is a fresh random sample."""
    growth: float = 0.02
    day: int = 0
    _ids: int = 0
    _level: float = 1
    _pages: list[tuple[str, float, list[Row]]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._random = Random(self.seed)
        self._spread = self._random.uniform(0.3, 1.2)

    def _page(self) -> tuple[str, float, list[Row]]:
        random = self._random
        category = random.choices(_CATEGORIES, [6, 5, 4, 3, 2, 1])[0]
        level, branded = random.lognormvariate(3, self._spread), random.random() < 0.85
        rows = []
        for _ in range(self.per_page):
            self._ids += 1
            at = random.randrange(80_000)
            rows.append(
                {
                    "number": self._ids,
                    "name": f"{_TEXT[at : at + 20]} {self._ids}",
                    "description": _TEXT[at : at + int(random.lognormvariate(5, 0.5))],
                    "price": level * random.lognormvariate(0, 0.3),
                    "category": category,
                    "brand": f"brand {random.choice('abcdefgh')}" if branded else None,
                    "rating": random.randint(1, 5) if random.random() < 0.8 else None,
                    "availability": self._stock(),
                    "views": random.randrange(200),
                }
            )
        return f"https://shop.test/{self._ids}", random.lognormvariate(10, 0.4), rows

    def _stock(self) -> str:
        return self._random.choices(["InStock", "OutOfStock", "PreOrder"], [60, 30, 10])[0]

    def night(self) -> Night:
        random = self._random
        items = self.size * (1 + self.growth) ** self.day
        if self.day:
            items *= random.uniform(0.95, 1.05)
        self.day += 1
        # Beyond the sample's size, only the rows that would be sampled are made.
        pages = max(1, round(min(items, SAMPLE) / self.per_page))
        churn = max(self.churn, 1 - SAMPLE / items)
        self._pages = [page for page in self._pages if random.random() >= churn][:pages]
        self._pages += [self._page() for _ in range(pages - len(self._pages))]
        self._level *= random.uniform(0.98, 1.025)
        on_sale = random.choice([0, 0, 0.1, 0.3])
        rows = []
        for url, _, page in self._pages:
            for row in page:
                row["views"] += random.randrange(40)
                if random.random() < 0.15:
                    row["availability"] = self._stock()
                price = row["price"] * self._level * random.uniform(0.97, 1.03)
                price *= random.uniform(0.5, 0.9) if random.random() < on_sale else 1
                shown = row | {
                    "price": {"amount": f"{price:.2f}", "currency": "EUR"},
                    "seen": f"2026-{self.day // 28 + 1:02}-{self.day % 28 + 1:02}",
                    "stamp": 1_790_000_000 + self.day * 86_400,
                }
                if self.day > 3:
                    shown["colour"] = "red" if row["number"] % 3 else "blue"
                rows.append((shown, url))
        sizes = {url: size * random.uniform(0.95, 1.05) for url, size, _ in self._pages}
        return Night(round(items) if items > SAMPLE else len(rows), rows, sizes)


def edit(name: str, change: Callable[[Any], Any], every: int = 1) -> Callable[[Night], Night]:
    def fault(night: Night) -> Night:
        rows = [
            (row | {name: change(row[name])} if n % every == every - 1 else row, url)
            for n, (row, url) in enumerate(night.rows)
        ]
        return replace(night, rows=rows)

    return fault


def times(factor: float) -> Callable[[Night], Night]:
    return edit("price", lambda price: price | {"amount": f"{float(price['amount']) * factor:.4f}"})


def shrink(night: Night, by: float = 0.4) -> Night:
    return replace(night, sizes={url: size * by for url, size in night.sizes.items()})


# Each with the gate that must catch it.
FAULTS: dict[str, tuple[str, Callable[[Night], Night]]] = {
    "a full field empties in a quarter": ("fill", edit("name", lambda _: None, 4)),
    "an 80% field empties in a quarter": ("fill", edit("rating", lambda _: None, 4)),
    "prices times 100": ("numbers", times(100)),
    "prices divided by 100": ("numbers", times(0.01)),
    "half the catalogue": ("items", lambda n: replace(n, items=n.items // 2, rows=n.rows[::2])),
    "a rare value takes over": ("categories", edit("availability", lambda _: "OutOfStock")),
    "the commonest value takes over": ("categories", edit("availability", lambda _: "InStock")),
    "bodies shrink by 60%": ("sizes", shrink),
    "text all the same": ("text", edit("description", lambda _: "Please enable JavaScript.")),
    "mojibake": ("text", edit("description", lambda text: text.encode().decode("latin-1"))),
    "no items": ("items", lambda night: replace(night, items=0, rows=[])),
}
KINDS: dict[str, dict[str, Any]] = {
    "10% come and go": {},
    "fresh sample": {"churn": 1},
    "10 rows a page": {"per_page": 10},
    "10 a page, fresh": {"per_page": 10, "churn": 1},
}


def failures(now: Profile, history: Sequence[Profile], sources: int = 1) -> list[Gate]:
    gates = drift_gates("shop.test", now, history, GateRules(), sources=sources, whole=True)
    return [gate for gate in gates if not gate.passed]


def ordinary_nights(shop: Shop, nights: int) -> Iterator[list[Gate]]:
    """Each night against all before it, and against each one of the last five alone."""
    history: list[Profile] = []
    for _ in range(nights):
        now = shop.night().profile()
        if len(history) > 1:
            yield failures(now, history[:30])
        for before in history[:5]:
            yield failures(now, [before])
        history.insert(0, now)


def catches(shop: Shop) -> dict[str, bool]:
    before, night = shop.night().profile(), shop.night()
    return {
        name: any(one.name == gate for one in failures(fault(night).profile(), [before], SOURCES))
        for name, (gate, fault) in FAULTS.items()
    }


def slide(shop: Shop) -> int | None:
    """The night on which a field that loses 2 points a night is stopped, within 30."""
    history = [shop.night().profile()]
    for day in range(1, 31):
        night = shop.night()
        lost = round(len(night.rows) * 0.02 * day)
        night.rows[:lost] = [(row | {"name": None}, url) for row, url in night.rows[:lost]]
        now = night.profile()
        if any(gate.name == "fill" for gate in failures(now, history, SOURCES)):
            return day
        history.insert(0, now)
    return None


def print_alarms(first: int, plan: list[tuple[int, int, int]]) -> None:
    print("False alarms on ordinary nights, with one source")
    for size, shops, nights in plan:
        for n, (kind, how) in enumerate(KINDS.items()):
            verdicts = [
                gates
                for seed in range(first + n * 1000, first + n * 1000 + shops)
                for gates in ordinary_nights(Shop(size, seed, **how), nights)
            ]
            alarms = sum(map(bool, verdicts))
            by_gate = dict(Counter(gate.name for gates in verdicts for gate in gates))
            rate = f"{alarms} of {len(verdicts)} ({alarms / len(verdicts):.2%})"
            print(f"  {size:>6} items, {kind:<18} {rate}", by_gate or "")


def print_catches(first: int) -> None:
    print(f"Faults caught, with {SOURCES} sources")
    plan = [(20, 20, 1), (50, 50, 1), (50, 50, 10), (200, 10, 1), (20_000, 1, 1)]
    for size, shops, per_page in plan:
        seeds = range(first, first + shops)
        caught = [catches(Shop(size, seed, per_page, growth=0)) for seed in seeds]
        print(f"  {size} items, {per_page} a page, {shops} shops")
        for name in FAULTS:
            print(f"    {name:<36} {sum(one[name] for one in caught)}")
        if size <= 200:
            days = [slide(Shop(size, seed, per_page, growth=0)) for seed in seeds[:4]]
            print(f"    a slide of 2 points a night, on night {days}")


def print_cost(first: int) -> None:
    products = Shop(SAMPLE, first).night().rows
    small = [({key: row[key] for key in ("name", "price")}, url) for row, url in products]
    texts = [_TEXT[at : at + 50_000] for at in range(100)]
    documents = [
        ({"url": url, "title": row["name"], "text": texts[n % 100], "language": "en"}, url)
        for n, (row, url) in enumerate(products)
    ]
    for what, rows in [("3 fields", small), ("12 fields", products), ("50 kB text", documents)]:
        for count in (500, SAMPLE):
            start = process_time()
            profile = Profile.of_rows(rows[:count])
            each = (process_time() - start) / count * 1e6
            print(f"{what}, {count} rows: {each:.0f} µs a row, {len(profile.to_json())} bytes")


def main() -> None:
    parts: dict[str, Callable[[int], None]] = {
        "alarms": lambda first: print_alarms(first, [(20, 20, 12), (200, 8, 12)]),
        "large": lambda first: print_alarms(first, [(20_000, 1, 9)]),
        "catches": print_catches,
        "cost": print_cost,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    parts[arguments.part](arguments.seed * 10_000)
    print(f"{process_time():.0f} CPU seconds")


if __name__ == "__main__":
    main()
