"""Completes a price's selectors for the pages where it is reduced, or stands in another place.

A selector that is right on most pages may read the regular price, or none, on those with a sale.
No example shows that, so the price to pay is taken from what those pages themselves say.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from crawler.extract.fields.declarations import Rule
from crawler.extract.fields.selectors import Query
from crawler.extract.fields.types import MONEY
from crawler.learning.candidates import ScoredSelector, candidates_for
from crawler.learning.other_amounts import (
    is_another_amount,
    is_the_price,
    lower_prices,
    price_boxes,
    price_on,
)
from crawler.learning.samples import Example, Sample, means

_SOURCES_OF_CANDIDATES, _MAX_ADDED = 3, 2


@dataclass(frozen=True)
class Completed:
    queries: tuple[Query, ...]
    doubtful: Sample | None
    """A page on which they may still read another amount than the price to pay."""


def completed(
    rule: Rule,
    queries: tuple[Query, ...],
    samples: Sequence[Sample],
    certain: Sequence[Sample] = (),
) -> Completed:
    """Adds up to two selectors so that reduced prices are read. `certain` pages stay as read."""
    if not is_the_price(rule):
        return Completed(queries, None)
    wanted = {each: each.means(rule, *queries) for each in (*certain, *samples)}
    clean = [each for each in wanted if wanted[each] is not None]
    knows_prices = rule.type is MONEY and any(price_on(each) == wanted[each] for each in clean[:3])
    beside = {each: lower_prices(rule, each.source(rule, queries), each) for each in wanted}
    # What the example has beside its price, or every page, is no reduction.
    is_boilerplate = any(beside[each] for each in certain) or all(beside[each] for each in clean)
    boxes = [q for each in clean[:1] for q in price_boxes(rule, each.source(rule, queries), each)]
    unsure = []
    for sample in samples:
        is_misread = wanted[sample] is None or is_another_amount(
            rule, sample.source(rule, queries), sample
        )
        sure = [value for value, is_sure in beside[sample].items() if is_sure]
        if len(sure) == 1 and (is_misread or not (is_boilerplate and certain)):
            wanted[sample] = sure[0]
        elif is_misread:
            boxed = (sample.means(rule, q) for q in boxes if not is_another_amount(rule, q, sample))
            wanted[sample] = (knows_prices and price_on(sample)) or next(filter(None, boxed), None)
        elif beside[sample] and not is_boilerplate:
            unsure.append(sample)
    for _ in range(_MAX_ADDED):
        queries = _better(rule, queries, wanted)
    read = {each: each.means(rule, *queries) for each in samples}
    wrong = [each for each in samples if read[each] not in (None, wanted[each])]
    return Completed(queries, next(iter([*wrong, *unsure]), None))


def _better(rule: Rule, queries: tuple[Query, ...], wanted: dict[Sample, Any]) -> tuple[Query, ...]:
    """Adds a selector before, after or in place of these, if that reads more `wanted` values."""
    missed = [s for s, value in wanted.items() if value not in (None, s.means(rule, *queries))]
    pool: list[ScoredSelector] = []
    for sample in missed[:_SOURCES_OF_CANDIDATES]:
        value = wanted[sample]
        spelling = str(value[0] if isinstance(value, tuple) else value)
        pool += candidates_for(Example(sample, (spelling,), partial(means, value)), rule)

    def worth(option: tuple[float, tuple[Query, ...]]) -> float:
        read = ((sample.means(rule, *option[1]), value) for sample, value in wanted.items())
        points = sum(1 if now == value else -2 * (now is not None) for now, value in read)
        return points - 0.05 * option[0]

    options = [(0.0, queries)]
    for each in pool:
        # A bare tag would match a neighbour's price on some page that we have not seen.
        cost = each.cost + 3 * each.query.text.isalnum()
        options += [(cost, (each.query,)), (cost + 2, (each.query, *queries))]
        options.append((cost + 2.1, (*queries, each.query)))
    return max(options, key=worth)[1]
