"""Finds the selectors that give back an example's value."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from parsel import Selector

from crawler.extract.fields.declarations import Rule
from crawler.extract.fields.selectors import Query
from crawler.extract.fields.types import TEXT
from crawler.learning.places import Place, places_in
from crawler.learning.samples import Example, Sample
from crawler.learning.text_options import Options, options_for

_FOR_A_PLACE, _TRIES_FOR_A_PLACE, _MAX_CANDIDATES = 5, 16, 30
_COSTS = {"pattern": 1.2, "first": 1.5, "convert": 1.5}


@dataclass(frozen=True)
class ScoredSelector:
    """A selector that works on an example. The lower its cost, the likelier it is to last."""

    query: Query
    cost: float
    is_one_of_several: bool = False
    """Whether it is right on the example only because its match comes first."""


def candidates_for(
    example: Example, rule: Rule, given: Sequence[Options] = ({},)
) -> list[ScoredSelector]:
    """Returns the selectors that read the example's value, the cheapest first.

    `given` are sets of options to try. The first that works is used.
    """
    sample, found = example.sample, dict[str, ScoredSelector]()
    places = places_in(sample, example.spellings, rule.name, numeric=rule.is_numeric)
    for place, options in ((p, o) for p in places for o in _options_for(p, example, rule, given)):
        extra = sum(
            cost
            for name, cost in _COSTS.items()
            if options.get(name) not in (None, given[0].get(name))
        )
        # The dearest are those by position, which always work.
        for tried in (place.queries[:_TRIES_FOR_A_PLACE], place.queries[-2:]):
            working = (
                _working(example, rule, replace(query, options=options), cost + extra)
                for cost, query in tried
            )
            for each in islice(filter(None, working), _FOR_A_PLACE):
                found.setdefault(repr(each.query), each)
    return sorted(found.values(), key=lambda each: (each.cost, str(each.query)))[:_MAX_CANDIDATES]


def elements_with(example: Example, rule: Rule) -> Iterator[Selector]:
    """Yields the visible elements whose text or attributes give the example's value."""
    for place in places_in(example.sample, example.spellings, rule.name, numeric=rule.is_numeric):
        is_shown = place.direct.language == "xpath" and place.node.root.tag not in ("meta", "title")
        if is_shown and _options_for(place, example, rule, [{}]):
            yield place.node


def _working(example: Example, rule: Rule, query: Query, cost: float) -> ScoredSelector | None:
    sample = example.sample
    if example.is_met_by(rule, query):
        others = {
            str(match.value) for match in islice(query.find(sample.node, sample.site.url), 20)
        }
        is_one_of_several = len(others) > 1 and not rule.many
        return ScoredSelector(query, cost + 1.5 * is_one_of_several, is_one_of_several)
    first = replace(query, options={**query.options, "first": True})
    may_do = sample.read(rule, query).refusal and not rule.many and example.is_met_by(rule, first)
    return ScoredSelector(first, cost + 1.5 + _COSTS["first"], True) if may_do else None


def _options_for(
    place: Place, example: Example, rule: Rule, given: Sequence[Options]
) -> list[Options]:
    """Returns the fewest options with which a place gives the value, and for text a second set."""
    alone = replace(
        example, sample=Sample(example.sample.document, place.node, example.sample.site)
    )
    single = replace(rule, many=False)
    if rule.many:
        alone = replace(alone, accepts=lambda value: True)
    for options in given:
        working = (
            {**options, **more}
            for more in options_for(place.text, example, rule)
            if (place.is_innermost or "pattern" not in more)
            and alone.is_met_by(
                single, replace(place.direct, options={**options, **more, "first": True})
            )
        )
        if (first := next(working, None)) is not None:
            return [first, *islice(working, int(rule.type is TEXT and first != options))]
    return []
