"""Chooses a field's selector from a user's examples, by how the candidates fare on other pages."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from crawler.extract.fields.declarations import Rule
from crawler.extract.fields.selectors import Query
from crawler.extract.fields.types import MONEY, TEXT
from crawler.learning.candidates import ScoredSelector, candidates_for
from crawler.learning.other_amounts import is_a_neighbours, is_another_amount, is_shown, price_on
from crawler.learning.reductions import completed
from crawler.learning.samples import Example, Sample, meaning

# A selector that is this much dearer than the chosen one raises no doubt, and fills no gap.
_RIVALS, _FALLBACKS, _PAIRED = 2.5, 4.0, 12
_ENOUGH_VOTES, _DEAR = 0.1, 7.0


@dataclass(frozen=True)
class Dispute:
    """Two selectors agree on the examples and differ on this page, or it has a second price."""

    url: str
    chosen: Any
    rival: Query | None = None
    other: Any = None


@dataclass(frozen=True)
class FieldChoice:
    """A field's chosen selectors, with any page that puts them in doubt."""

    rule: Rule
    queries: tuple[Query, ...]
    dispute: Dispute | None
    alternatives: tuple[Query, ...]
    """The cheapest of all that fit the examples."""


def choose(rule: Rule, examples: Sequence[Example], others: Sequence[Sample]) -> FieldChoice | None:
    """Picks a field's selector, or two to try in turn. None if none gives every example's value."""
    found = {
        repr(each.query): each for example in examples for each in candidates_for(example, rule)
    }
    pool = sorted(found.values(), key=lambda each: each.cost)
    if not pool:
        return None
    vote = _Vote(rule, pool, examples[0], others)
    options: list[tuple[ScoredSelector, ...]] = [(each,) for each in pool]
    cheap = pool[:_PAIRED]
    options += [(one, other) for one in cheap for other in cheap if one is not other]
    fitting = [
        each
        for each in options
        if all(example.is_met_by(rule, *_queries_of(each)) for example in examples)
        and (len(each) == 1 or each[1].cost <= _FALLBACKS or len(examples) > 1)
    ]
    if not fitting:
        return None
    best = max(fitting, key=vote.worth)
    rivals = [
        each
        for each, *more in fitting
        if not more and (each.cost <= best[0].cost + _RIVALS or best[0].is_one_of_several)
        # A text that only begins like the value is no rival of one that is the value.
        if rule.type is not TEXT or len(each.query.options) <= len(best[0].query.options)
    ]
    whole = completed(rule, _queries_of(best), others, [each.sample for each in examples])
    dispute = vote.dispute(whole.queries, rivals) if whole.queries == _queries_of(best) else None
    if page := whole.doubtful:
        dispute = Dispute(page.document.url, page.read(rule, *whole.queries).value)
    readings = [each.read(rule, *whole.queries) for each in others]
    has_gaps = any(each.value is None and not each.refusal for each in readings)
    first, *rest = whole.queries
    if rule.type is MONEY and any(_has_a_zero_for_none(each, rule, first) for each in others):
        first = replace(first, options={**first.options, "between": (0.01, None)})
    final = replace(rule, optional=has_gaps and not rule.key)
    return FieldChoice(final, (first, *rest), dispute, _queries_of(tuple(cheap[:5])))


def _has_a_zero_for_none(sample: Sample, rule: Rule, query: Query) -> bool:
    """Whether the selector reads a 0 that the template writes for what is not for sale."""
    price = sample.read(rule, query).value
    return price is not None and price.amount == 0 and price_on(sample) is None


def _queries_of(candidates: tuple[ScoredSelector, ...]) -> tuple[Query, ...]:
    return tuple(each.query for each in candidates)


class _Vote:
    """Scores selectors on the pages without examples, where all candidates vote on the value."""

    def __init__(
        self, rule: Rule, pool: list[ScoredSelector], example: Example, others: Sequence[Sample]
    ) -> None:
        self._rule, self._others = rule, others
        self._own = example.sample.means(rule, pool[0].query)
        self._barred = {
            (repr(each.query), sample)
            for each in pool
            for sample in others
            if _is_of_another_kind(rule, each.query, sample, example.sample)
        }
        self._knows_prices = rule.type is MONEY and price_on(example.sample) == self._own
        # Selectors that read alike on every page have one vote between them.
        voters: dict[tuple[Any, ...], ScoredSelector] = {}
        for each in pool:
            voters.setdefault(tuple(self._value(sample, each.query) for sample in others), each)
        self._varies = any(len({*values} - {None}) > 1 and None not in values for values in voters)
        self._likeliest = [self._winner(voters, at) for at in range(len(others))]

    def worth(self, candidates: tuple[ScoredSelector, ...]) -> float:
        values = [self._value(sample, *_queries_of(candidates)) for sample in self._others]
        refused = [s.read(self._rule, *_queries_of(candidates)).refusal for s in self._others]
        points = sum(
            1 if value == likeliest else -0.3 * bool(refusal) if value is None else -1
            for value, likeliest, refusal in zip(values, self._likeliest, refused, strict=True)
        )
        repeats = len(values) - len({*values} - {None, self._own})
        points -= repeats * self._rule.key
        cost = candidates[0].cost + sum(1 + each.cost / 10 for each in candidates[1:])
        return points / (len(values) or 1) - 0.02 * cost

    def dispute(self, chosen: tuple[Query, ...], rivals: list[ScoredSelector]) -> Dispute | None:
        for rival in rivals:
            readings = [
                (s, s.read(self._rule, *chosen).value, s.read(self._rule, rival.query).value)
                for s in self._others
            ]
            known = [each for each in readings if each[1] is not None and each[2] is not None]
            is_fixed = self._varies and {meaning(other) for _, _, other in known} == {self._own}
            if is_fixed or 2 * len(known) < len(readings):
                continue
            for sample, ours, other in known:
                if meaning(ours) != meaning(other):
                    return Dispute(sample.document.url, ours, rival.query, other)
        return None

    def _value(self, sample: Sample, *queries: Query) -> Any:
        for query in queries:
            reading = sample.read(self._rule, query)
            if reading.value is not None:
                value = meaning(reading.value)
                return ("another", value) if (repr(query), sample) in self._barred else value
            if reading.refusal:
                break
        return None

    def _winner(self, voters: dict[tuple[Any, ...], ScoredSelector], at: int) -> Any:
        """Returns the likeliest value on one page. Cheaper selectors have more votes.

        Where the cheapest finds nothing, a costly selector, or one with several matches, has none.
        """
        votes: dict[Any, float] = defaultdict(float)
        (surest, cheapest), *_ = voters.items()
        for values, each in voters.items():
            is_fixed = self._varies and {*values} <= {self._own, None} and len(values) > 1
            is_barred = isinstance(values[at], tuple) and values[at][:1] == ("another",)
            if values[at] is not None and not (is_fixed or is_barred):
                may_vote = surest[at] is not None or not (
                    each.is_one_of_several or each.cost > _DEAR
                )
                votes[values[at]] += may_vote * (cheapest.cost / each.cost) ** 2
        if self._knows_prices and (price := price_on(self._others[at])) in votes:
            votes[price] += 4
        best = max(votes, key=votes.__getitem__, default=None)
        return best if best is not None and votes[best] > _ENOUGH_VOTES else None


def _is_of_another_kind(rule: Rule, query: Query, sample: Sample, example: Sample) -> bool:
    """Whether a selector reads a neighbour's value, a former price or no code on this page only."""
    if is_a_neighbours(rule, query, sample) and not is_a_neighbours(rule, query, example):
        return True
    if rule.type is TEXT:
        own, other = (str(each.read(rule, query).value) for each in (example, sample))
        return bool(re.fullmatch(r"\S*\d\d\d\S*", own) and not re.search(r"\d", other))
    return is_another_amount(rule, query, sample) and not is_another_amount(rule, query, example)


def shared_conventions(choices: Sequence[FieldChoice], samples: Sequence[Sample]) -> dict[str, str]:
    """How the site writes its numbers and dates, where the chosen selectors' texts show it."""
    marks, orders = Counter[str](), Counter[str]()
    for choice, sample in ((choice, sample) for choice in choices for sample in samples):
        query, kind = choice.queries[0], choice.rule.type
        raw = sample.read(choice.rule, *choice.queries).raw
        if not (is_shown(query) and kind and isinstance(raw, str)):
            continue
        if kind.numeric:
            marks.update(re.findall(r"\d([.,])\d\d?(?![\d.,])", raw))
        elif "date_order" in kind.options and (
            day := re.search(r"\b(\d\d?)[./-](\d\d?)[./-]\d{4}", raw)
        ):
            orders.update(["DMY"] * (int(day[1]) > 12) + ["MDY"] * (int(day[2]) > 12))
    found = {"decimal_separator": marks, "date_order": orders}
    return {name: next(iter(seen)) for name, seen in found.items() if len(seen) == 1}
