"""What moved beyond its threshold between one baseline and this run, and how likely by chance.

Shares are tested by Fisher's exact test, with mid-p for fill rates. Sizes, numbers and lengths are
tested by Student's test on logarithms and by Smirnov's. The count of items has a normal test, which
allows a fifth of the rows to come and go. It leaves out items from traps, from start URLs that the
user has removed, and from up to three discontinued products.

`numbers` also fails if a fifth of a field's values stop being numbers. `categories` also fails if a
value gains half its threshold and is then in every row. Fields that are named like times may take
any value, and those named like ids may shift, unless the user has a rule for the field.

A run that a limit cut short is no fair sample. It is judged only on fields that were always full,
on numbers and lengths outside the baseline's range, on sameness and on new mojibake.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from crawler.base.outcomes import GOOD
from crawler.gates.shifts import Shift, shift
from crawler.gates.thresholds import GateRules
from crawler.rules.changes.prices import MONEY_WORDS
from crawler.rules.profiles.field_profiles import FieldProfile
from crawler.rules.profiles.profile import Profile
from crawler.rules.profiles.quantiles import Spread
from crawler.rules.profiles.statistics import count_fell, share_rose
from crawler.urls.parameters import words_in_name

# The share of a catalogue that may go, and come, on an ordinary night.
_CHURN = 0.2
# Pages grow for harmless reasons far more often than they shrink.
_GROWTH = 3
# Counters climb and stocks run down, so whole numbers must move as far as a wrong unit would move
# them.
_WHOLE_NUMBERS = 8
# From this many rows, a loss this large is not put down to the pages that happened to come.
_PLAIN_ROWS, _PLAIN_LOSS = 40, 0.2
# A field that is filled less often may come and go on the same page, as a sale price does.
_USUAL = 0.8
_PROSE = 40
_NOT_NUMBERS = 0.2

_DIGITS = re.compile(r"\d[\d.,]*")
_LABELS = {"id", "sku", "upc", "ean", "gtin", "isbn", "mpn", "seq", "sequence", "serial", "page"}
_TIMES = {"at", "date", "day", "weekday", "month", "time", "timestamp", "ts", "updated", "modified"}


@dataclass(frozen=True)
class Check:
    """One thing that was looked at. It has a `change` if it moved beyond its threshold."""

    gate: str
    field: str | None = None
    change: str = ""
    chance: float = 1
    examples: Sequence[str] = ()
    could_fail: bool = True
    """False if its totals rule out a failure, so that it needs no allowance (Tarone)."""


@dataclass(frozen=True)
class Comparison:
    """Holds one source's profile in this run against its profile in one baseline."""

    before: Profile
    now: Profile
    history: Sequence[Profile]
    """`before` and the baselines older than it."""
    is_latest: bool
    rules: GateRules
    whole: bool
    cut_pages: int = 0
    cut_items: int = 0
    """How much of `before` has since been cut as a trap, taken off the list or discontinued."""
    reworded: bool = False

    @property
    def _like_for_like(self) -> bool:
        read = sum(self.before.outcomes.get(outcome, 0) for outcome in GOOD)
        return self.whole and self.cut_pages <= _CHURN * read

    def checks(self) -> Iterator[Check]:
        if self.whole:
            yield from self._items()
        # A shop's catalogue and its pages have nothing in common but the products and their prices.
        is_read_alike = _is_of_a_catalogue(self.before) == _is_of_a_catalogue(self.now)
        if self._like_for_like and is_read_alike:
            yield from self._sizes()
        if not self.now.sampled:
            return
        for name, old in self.before.fields.items():
            if not (is_read_alike or name.partition(".")[0] == "price"):
                continue
            new = self.now.fields.get(name)
            if old.filled:
                yield from self._fill(name, old, new)
            if new and old.seen and new.seen:
                is_comparable = not (self.reworded and name in ("text", "language_confidence"))
                yield from self._numbers(name, old, new) if is_comparable else ()
                yield from self._values(name, old, new)
                yield from self._lengths(name, old, new) if is_comparable else ()
                yield from self._mojibake(name, old, new)

    def _clustering(self, name: str, what: str, *, plain: bool = False) -> float:
        """How many rows are worth one independent row.

        A `plain` change, on much the same pages, is held against the baselines' figure alone:
        a fault that follows pages must not excuse itself.
        """
        shared, few = self.now.shared_pages(self.before), self.now.sampled < _PLAIN_ROWS
        runs = self.history if plain and shared >= 0.5 and not few else [self.now, *self.history]
        known = [one.fields[name].clustering.get(what, 1) for one in runs if name in one.fields]
        # A handful of pages cannot show how alike their rows are, so new ones are taken to be.
        if few and shared < 1 and self.now.pages:
            known.append(self.now.sampled / self.now.pages)
        return max(known, default=1)

    def _items(self) -> Iterator[Check]:
        limit = self.rules.threshold("items")
        old, new = self.before.items - self.cut_items, self.now.items
        if limit is None or old <= 0:
            return
        if new >= old or (old - new) / old < limit:
            yield Check("items")
            return
        change = f"items fell from {old:,} to {new:,}"
        if self.cut_items:
            change += f", not counting {self.cut_items:,} unlisted, discontinued or cut as a trap"
        if self.now.invalid:
            change += f", with {self.now.invalid:,} invalid"
        chance = count_fell(old, new, _CHURN) if new else 0
        yield Check("items", None, change, chance, self.now.missing_examples)

    def _sizes(self) -> Iterator[Check]:
        limit = self.rules.threshold("sizes")
        old, new = self.before.sizes, self.now.sizes
        if limit is None or not (old and new):
            return
        factor = 1 / (1 - limit)
        # The same pages, seen again, vary less than a fresh draw of pages would.
        fresh = max(1 - self.now.shared_pages(self.before), _CHURN) if new.count > 2 else 1
        if moved := shift(old, new, factor, up=False, clustering=fresh):
            change = f"bodies shrank: {_moved(old, new, moved, False, ' bytes')}"
            yield Check("sizes", None, change, moved.chance, new.low)
        elif moved := shift(old, new, max(factor, _GROWTH), up=True):
            change = f"bodies grew: {_moved(old, new, moved, True, ' bytes')}"
            yield Check("sizes", None, change, moved.chance, new.high)
        else:
            yield Check("sizes")

    def _fill(self, name: str, old: FieldProfile, new: FieldProfile | None) -> Iterator[Check]:
        limit = self.rules.threshold("fill", name)
        was_of, is_of = self.before.sampled, self.now.sampled
        # A part of a site may well be the part where an optional field is empty.
        if limit is None or (not self._like_for_like and old.filled < was_of):
            return
        filled = new.filled if new else self.now.unlisted
        was, now = old.filled / was_of, filled / is_of
        if was - now <= limit + 1e-9:
            yield Check("fill", name, could_fail=was < 1 or now < 1)
            return
        alike = self._clustering(name, "fill", plain=was - now >= _PLAIN_LOSS - 1e-9)
        if was == 1 and not filled and self.now.shared_pages(self.before):
            alike = 1
        if self._is_seen_again(was, now):
            alike *= max(1 - self.now.shared_pages(self.before), _CHURN)
        chance = _rose(was_of - old.filled, was_of, is_of - filled, is_of, alike)
        change = (
            f"{name} was filled in {_share(was)} of {was_of:,} rows, now {_share(now)} of {is_of:,}"
        )
        yield Check("fill", name, change, chance, new.empty_examples if new else self.now.examples)

    def _is_seen_again(self, was: float, now: float) -> bool:
        """Whether a plain loss is among the baseline's own rows, which vary less than new ones."""
        if min(self.before.sampled, self.now.sampled) < _PLAIN_ROWS:
            return False
        if was == 1:
            return was - now >= _PLAIN_LOSS - 1e-9
        # A listing keeps its URL while its rows come and go.
        one_a_page = self.now.pages == self.now.sampled
        return one_a_page and was >= _USUAL and now <= was * (1 - _PLAIN_LOSS)

    def _numbers(self, name: str, old: FieldProfile, new: FieldProfile) -> Iterator[Check]:
        factor = self.rules.threshold("numbers", name)
        if factor is None or not (old.numbers and old.is_numeric):
            return
        asked, words = self.rules.names("numbers", name), words_in_name(name)
        if not asked and words and words[-1] in _LABELS | _TIMES:
            return
        alike = self._clustering(name, "numbers", plain=True)
        was, now = (
            old.seen - old.numbers.count,
            new.seen - (new.numbers.count if new.numbers else 0),
        )
        if (self._like_for_like or not was) and now / new.seen - was / old.seen >= _NOT_NUMBERS:
            change = (
                f"{name} was a number in {_share(1 - was / old.seen)} of its values, "
                f"now {_share(1 - now / new.seen)}"
            )
            chance = _rose(was, old.seen, now, new.seen, alike)
            yield Check("numbers", name, change, chance, new.text_examples)
        if not new.numbers:
            return
        may_count = not (asked or old.fractions or MONEY_WORDS.intersection(words))
        if may_count:
            if not self.is_latest:
                return
            factor = max(factor, _WHOLE_NUMBERS)
        for up in (True, False):
            # A wrong unit stretches the values; ids that advance only move along.
            if up and may_count and _width(new.numbers) <= _width(old.numbers) * factor / 2:
                continue
            moved = shift(old.numbers, new.numbers, factor, up=up, clustering=alike)
            if moved and up and may_count and moved.part:
                continue
            if moved and (self._like_for_like or _beyond(old.numbers, new.numbers, factor)):
                change = f"{name} {'rose' if up else 'fell'}: "
                change += _moved(old.numbers, new.numbers, moved, up)
                examples = new.numbers.high if up else new.numbers.low
                yield Check("numbers", name, change, moved.chance, examples)
                return
        yield Check("numbers", name)

    def _values(self, name: str, old: FieldProfile, new: FieldProfile) -> Iterator[Check]:
        gate, rule = ("text", "sameness") if old.is_free_text else ("categories", "categories")
        limit, words = self.rules.threshold(rule, name), words_in_name(name)
        if limit is None or not (self._like_for_like or old.is_free_text):
            return
        is_time = old.is_date or (words and words[-1] in _TIMES)
        if is_time and not self.rules.names(rule, name):
            return

        def earlier(value: str) -> int:
            # A price that many share, or a counter on every row, changes and is no commoner.
            if not old.is_free_text and _may_advance(value):
                peers = [n for one, n in old.top.items() if _succeeds(value, one)]
                return max([old.rest, *peers])
            return old.top.get(value, old.rest)

        gains = {value: n / new.seen - earlier(value) / old.seen for value, n in new.top.items()}
        value = max(gains, key=gains.__getitem__, default="")
        was, now = earlier(value), new.top.get(value, 0)
        # Where the commonest value had 80%, all that is left to take is 20 points.
        took_all = now == new.seen and gains[value] >= limit / 2
        if not gains or (gains[value] < limit and not took_all):
            yield Check(gate, name, could_fail=bool(gains) and max(old.distinct, new.distinct) > 1)
            return
        alike = self._clustering(name, "top", plain=old.is_free_text or now >= 0.9 * new.seen)
        before = _share(was / old.seen)
        if was != old.top.get(value, 0):
            before = f"at most {before}"
        shown = value.rpartition(" #")[0] if "… #" in value else value
        change = f"{name} is {shown!r} in {_share(now / new.seen)} of its values, up from {before}"
        chance = _rose(was, old.seen, now, new.seen, alike) * max(1, len(new.top) - 1)
        examples = [new.top_examples[value]] if value in new.top_examples else self.now.examples
        yield Check(gate, name, change, chance, examples)

    def _lengths(self, name: str, old: FieldProfile, new: FieldProfile) -> Iterator[Check]:
        limit = self.rules.threshold("text", name)
        if limit is None or not (old.lengths and new.lengths and old.is_free_text):
            return
        if old.lengths.median < _PROSE:
            return
        factor, alike = 1 / (1 - limit), self._clustering(name, "lengths", plain=True)
        moved = shift(old.lengths, new.lengths, factor, up=False, clustering=alike)
        if moved and (self._like_for_like or _beyond(old.lengths, new.lengths, factor)):
            change = (
                f"{name} shrank: {_moved(old.lengths, new.lengths, moved, False, ' characters')}"
            )
            yield Check("text", name, change, moved.chance, new.lengths.low)
        else:
            yield Check("text", name)

    def _mojibake(self, name: str, old: FieldProfile, new: FieldProfile) -> Iterator[Check]:
        limit = self.rules.threshold("mojibake", name)
        if limit is None or not new.lengths or (old.mojibake and not self._like_for_like):
            return
        was, now = old.mojibake / old.seen, new.mojibake / new.seen
        if now - was <= limit:
            yield Check("text", name, could_fail=bool(new.mojibake))
            return
        alike = self._clustering(name, "mojibake", plain=True)
        # Only text beyond ASCII can be garbled, so the rest is evidence of nothing.
        chance = min(
            _rose(old.mojibake, old.seen, new.mojibake, new.seen, alike),
            _rose(old.mojibake, old.non_ascii, new.mojibake, new.non_ascii, alike),
        )
        change = f"{name} has mojibake in {_share(now)} of its values, up from {_share(was)}"
        yield Check("text", name, change, chance, new.mojibake_examples)


def _is_of_a_catalogue(profile: Profile) -> bool:
    how = profile.fields.get("price_source")
    return how is not None and 2 * how.top.get("api", 0) > how.seen


def _rose(was: int, was_of: int, now: int, is_of: int, alike: float) -> float:
    return share_rose(was / alike, was_of / alike, now / alike, is_of / alike)


def _may_advance(value: str) -> bool:
    """Zero does not: it is what a broken number turns into."""
    return any(digit in value for digit in "123456789") and "… #" not in value


def _succeeds(value: str, earlier: str) -> bool:
    """Whether the two differ in their numbers alone."""
    return _may_advance(earlier) and _DIGITS.sub("0", value) == _DIGITS.sub("0", earlier)


def _width(spread: Spread) -> float:
    return spread.at(0.9) - spread.at(0.1)


def _beyond(old: Spread, new: Spread, factor: float) -> bool:
    """Whether no part of the baseline, however it was picked, would look like this."""
    return new.at(0.95) > old.at(1) * factor or new.at(0.05) < old.at(0) / factor


def _moved(old: Spread, new: Spread, moved: Shift, up: bool, unit: str = "") -> str:
    where, share = "the median", 0.5
    if moved.part:
        where, share = ("the 90th percentile", 0.9) if up else ("the 10th percentile", 0.1)
    return f"{where} went from {_number(old.at(share))} to {_number(new.at(share))}{unit}"


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:,.6g}"


def _share(share: float) -> str:
    return f"{round(share * 100, 1):g}%"
