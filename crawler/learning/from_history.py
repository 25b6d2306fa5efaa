"""Mends a field's selector, with each page's last published value as the example for its new body.

The selector that gives back most of the old values is not always right: a former price that the
page still shows gives back every one. So such places are passed over, and where two good
candidates differ, other evidence must decide between them or the field is not mended.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any

from crawler.extract.fields.declarations import FIELD_OPTIONS, Rule
from crawler.extract.fields.selectors import Query
from crawler.extract.fields.types import MONEY
from crawler.extract.values.json_values import plain
from crawler.learning.candidates import ScoredSelector, candidates_for
from crawler.learning.other_amounts import (
    is_a_neighbours,
    is_another_amount,
    is_shown,
    is_the_price,
    lower_prices,
    price_on,
)
from crawler.learning.reductions import Completed, completed
from crawler.learning.samples import Example, Sample, last_segment, meaning, means, spread
from crawler.learning.text_options import Options
from crawler.rules.changes import wording

_SOURCES_OF_CANDIDATES, _MAX_POOL = 6, 40
# The share of the values that must come back. The rest may really have changed.
_ENOUGH, _HEALTHY = 0.55, 0.5
_OF_THE_TEXT = ("pattern", "convert", "first")


class CannotMend(Exception):
    """A selector cannot be mended. The message says why."""


@dataclass(frozen=True)
class PastRecord:
    """A record's last published fields, and what it is to be read from tonight."""

    sample: Sample
    old: dict[str, Any]
    before: Callable[[], Sample | None] = field(default=lambda: None)
    """What it was read from then."""

    def had(self, rule: Rule) -> Any:
        """Returns the `meaning` of the field's last value, or None if it was empty or default."""
        value = self.old.get(rule.name)
        is_the_default = rule.default is not ... and meaning(value) == meaning(rule.default)
        return None if value == [] or is_the_default else meaning(value)

    def reads(self, rule: Rule, *queries: Query) -> Any:
        return self.sample.means(rule, *queries)


@dataclass(frozen=True)
class Mend:
    rule: Rule
    queries: tuple[Query, ...]
    """All that the field is to have. Any that it has had are the very same objects."""


def mend(rule: Rule, pairs: Sequence[PastRecord], keeps: Sequence[Sample] = ()) -> Mend | None:
    """Finds new selectors for a field. Returns None if it needs none, or raises CannotMend.

    `keeps` are older pages that the field should go on reading.
    """
    known = [pair for pair in pairs if pair.had(rule) is not None]
    if not (broken := _broken(rule, known)):
        return None
    if rule.type is None:
        raise CannotMend("it holds nested records, whose selectors are not mended")
    pool = _pool(rule, broken)
    shares = {repr(each.query): _agreement(rule, broken, each.query) for each in pool}
    blank = [pair for pair in pairs if pair.had(rule) is None]
    good = [
        each
        for each in pool
        if shares[repr(each.query)] >= _ENOUGH and not _fills_blanks(rule, each.query, blank)
    ]
    if not good:
        ours = rule.queries
        if (whole := _completed(rule, ours, pairs)).queries != ours:
            return Mend(rule, whole.queries)
        if rule.optional and 4 * len(broken) <= len(known):
            return None
        raise _no_selector(rule, broken[0], shares.values())
    new = _best(rule, good, broken, shares).query
    whole = _completed(rule, _with_old_selectors(rule, new, known, keeps), pairs)
    if whole.doubtful:
        value = _shown(whole.doubtful.read(rule, *whole.queries).value)
        raise CannotMend(
            f"at {whole.doubtful.document.url}, {new} gives {value}, which may not be its price"
        )
    return Mend(rule, whole.queries)


def _no_selector(rule: Rule, example: PastRecord, shares: Collection[float]) -> CannotMend:
    """Says why no candidate will do. Each gave back its share of the old values."""
    told = "its value is no longer on the page"
    if (best := max(shares, default=0)) >= _ENOUGH:
        told = "what gives back its values also fills the records that had none"
    elif best:
        told = f"no selector gives back more than {best:.0%} of its values"
    where = f"{example.sample.document.url} had {_shown(example.old[rule.name])}"
    return CannotMend(f"{told} ({where})")


def _completed(rule: Rule, queries: tuple[Query, ...], pairs: Sequence[PastRecord]) -> Completed:
    """Adds selectors for reduced prices, but not for pages whose lower price was never read."""
    meant = [
        pair.sample
        for pair in pairs
        if is_the_price(rule) and pair.reads(rule, *queries) == pair.had(rule) is not None
        if lower_prices(rule, pair.sample.source(rule, queries), pair.sample)
        if (before := pair.before()) and lower_prices(rule, rule.queries[0], before)
    ]
    return completed(rule, queries, [p.sample for p in pairs if p.sample not in meant], meant)


def _fills_blanks(rule: Rule, query: Query, blank: Sequence[PastRecord]) -> bool:
    """Whether a selector reads something on most pages that had no value, and so is wrong."""
    default = None if rule.default is ... else meaning(rule.default)
    filled = sum(pair.reads(rule, query) not in (None, default) for pair in blank)
    return filled > 1 and 2 * filled > len(blank)


def _broken(rule: Rule, known: Sequence[PastRecord]) -> list[PastRecord]:
    """Returns the pages on which the field's selectors now read nothing, or the wrong thing."""
    ours = rule.queries
    now = {id(pair): pair.reads(rule, *ours) for pair in known}
    missing = [pair for pair in known if now[id(pair)] is None]
    differing = [pair for pair in known if now[id(pair)] not in (None, pair.had(rule))]
    displaced = [
        pair
        for pair in differing
        if is_another_amount(rule, ours[0], pair.sample)
        and not ((before := pair.before()) and is_another_amount(rule, ours[0], before))
    ]
    mostly = len(differing) > _HEALTHY * (len(known) - len(missing)) and len(differing) > 1
    # Every price may have changed. Then the old ones are gone, or are shown as former ones.
    is_misread = mostly and any(
        _agreement(rule, differing, each.query) >= _ENOUGH for each in _pool(rule, differing)
    )
    return missing + (differing if is_misread else displaced)


def _pool(rule: Rule, pairs: Sequence[PastRecord]) -> list[ScoredSelector]:
    """Returns the selectors that give back a few pages' old values, the cheapest first."""
    given = {n: v for n, v in rule.queries[0].options.items() if n not in FIELD_OPTIONS}
    plainer = [
        {n: v for n, v in given.items() if n not in dropped}
        for dropped in (("first",), ("first", "pattern"), _OF_THE_TEXT)
    ]
    options: list[Options] = [
        given,
        *(each for at, each in enumerate(plainer) if each != [given, *plainer][at]),
    ]
    found: dict[str, ScoredSelector] = {}
    for pair in spread(pairs, _SOURCES_OF_CANDIDATES):
        for each in candidates_for(example_of(rule, pair), rule, options):
            found.setdefault(repr(each.query), each)
    # Values that are all alike are given back as well by any other record's place.
    are_alike = len({pair.had(rule) for pair in pairs}) == 1
    plausible = (
        each
        for each in sorted(found.values(), key=lambda each: each.cost)
        if _misread(rule, each.query, pairs) <= 1 - _ENOUGH
        and not (are_alike and is_a_neighbours(rule, each.query, pairs[0].sample))
    )
    return list(islice(plausible, _MAX_POOL))


def _misread(rule: Rule, query: Query, pairs: Sequence[PastRecord]) -> float:
    """Returns the share of pages on which a selector reads, say, a former price or a saving."""
    return sum(is_another_amount(rule, query, pair.sample) for pair in pairs) / len(pairs)


def example_of(rule: Rule, pair: PastRecord) -> Example:
    """Makes an example of a record's last value, spelt as stored and as on its old page."""
    stored, wanted = pair.old[rule.name], pair.had(rule)
    before = pair.before()
    raw = before.read(rule, *rule.queries).raw if before else None
    texts = []
    for each in (stored, raw):
        each = each[0] if isinstance(each, list) and each else each
        each = each.get("amount") or each.get("text") if isinstance(each, dict) else each
        texts += [str(each)] * (each is not None)
    if "date" in rule.type_name or "Url" in rule.type_name:
        texts.append(texts[0][:4] if "date" in rule.type_name else last_segment(texts[0]))
    return Example(pair.sample, tuple(texts), partial(means, wanted))


def _agreement(rule: Rule, pairs: Sequence[PastRecord], *queries: Query) -> float:
    """Returns the share of the old values that the selectors give back.

    Rare values weigh more, or a fixed "In stock" would do for a field that mostly says so.
    """
    times = Counter(pair.had(rule) for pair in pairs)
    right = Counter(
        pair.had(rule) for pair in pairs if pair.reads(rule, *queries) == pair.had(rule)
    )
    balanced = sum(right[value] / n for value, n in times.items()) / len(times)
    is_fixed = len(times) > 1 and len({pair.reads(rule, *queries) for pair in pairs} - {None}) == 1
    return 0 if is_fixed and len(pairs) > 2 else (balanced + right.total() / len(pairs)) / 2


def _best(
    rule: Rule, good: list[ScoredSelector], pairs: Sequence[PastRecord], shares: dict[str, float]
) -> ScoredSelector:
    """Picks the best candidate. Raises CannotMend if two differ and no evidence decides."""
    misread = {repr(each.query): _misread(rule, each.query, pairs) for each in good}

    def worth(each: ScoredSelector) -> float:
        found = sum(pair.reads(rule, each.query) is not None for pair in pairs) / len(pairs)
        return shares[repr(each.query)] + found - 0.03 * each.cost - 3 * misread[repr(each.query)]

    best = max(good, key=worth)
    are_alike = len({pair.had(rule) for pair in pairs}) == 1
    for rival in sorted(good, key=worth, reverse=True) if rule.is_numeric or are_alike else ():
        both = (
            (pair, pair.reads(rule, best.query), pair.reads(rule, rival.query)) for pair in pairs
        )
        disputed = [
            (pair, ours, theirs)
            for pair, ours, theirs in both
            if None not in (ours, theirs) and ours != theirs
            if not any(is_another_amount(rule, q, pair.sample) for q in (best.query, rival.query))
        ]
        if disputed and not _is_likelier(rule, best, rival, disputed):
            if not _is_likelier(rule, rival, best, [(pair, b, a) for pair, a, b in disputed]):
                pair = disputed[0][0]
                told = (
                    f"{q} gives {_shown(pair.sample.read(rule, q).value)}"
                    for q in (best.query, rival.query)
                )
                raise CannotMend(
                    f"at {pair.sample.document.url}, {' and '.join(told)}, and nothing says "
                    "which is right"
                )
            best = rival
    return best


def _is_likelier(
    rule: Rule,
    one: ScoredSelector,
    other: ScoredSelector,
    disputed: list[tuple[PastRecord, Any, Any]],
) -> bool:
    """Whether the evidence is for `one`, on the pages where the two candidates differ."""
    # A copy for programs that keeps last night's value, where the page shows a new one, is stale.
    for shown, hidden, side in ((one, other, 2), (other, one, 1)):
        is_old = all(each[side] == each[0].had(rule) for each in disputed)
        if rule.type is MONEY and is_old and is_shown(shown.query) and not is_shown(hidden.query):
            return shown is one
    if rule.type is MONEY:
        prices = [(price_on(pair.sample), ours, theirs) for pair, ours, theirs in disputed]
        backed = [sum(each[0] == each[side] for each in prices) for side in (1, 2)]
        if backed[0] != backed[1]:
            return backed[0] > backed[1]
    for pair, ours, theirs in disputed[:_SOURCES_OF_CANDIDATES]:
        # A value that the old page had too, and that was not the field's, is of something else.
        if ours == pair.had(rule) and (before := pair.before()):
            value = pair.sample.read(rule, other.query)
            if candidates_for(Example(before, (str(value.raw),), partial(means, theirs)), rule):
                return True
    return rule.is_numeric and one.cost + 3 < other.cost


def _with_old_selectors(
    rule: Rule, new: Query, pairs: Sequence[PastRecord], keeps: Sequence[Sample]
) -> tuple[Query, ...]:
    """Keeps the old selectors if any page still needs them, in the order that reads the most."""
    ours = rule.queries
    is_idle = all(pair.sample.read(rule, *ours).raw is None for pair in pairs)
    kept = [
        PastRecord(each, {rule.name: each.read(rule, *ours).value}) for each in keeps if is_idle
    ]
    every = [*pairs, *(pair for pair in kept if pair.had(rule) is not None)]

    def worth(queries: tuple[Query, ...]) -> tuple[int, int]:
        read = [(pair.reads(rule, *queries), pair.had(rule)) for pair in every]
        return sum(now == had for now, had in read), sum(now is not None for now, _ in read)

    is_in_use = any(pair.reads(rule, *ours) == pair.had(rule) for pair in pairs)
    orders = [(new, *ours), (*ours, new)]
    alone = [(new,)] * (len(ours) == 1)
    return max([*orders, *alone] if is_in_use else [*alone, *orders], key=worth)


def _shown(value: Any) -> str:
    return wording.cut(wording.shown(plain(value)))
