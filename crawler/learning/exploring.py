"""Learns a whole spider from a start URL and a few example pages, in a few dozen requests."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

from parsel import Selector

from crawler.extract.html.css_or_xpath import select
from crawler.extract.shown.page_currency import CurrencyEvidence
from crawler.extract.structured.products import read_products
from crawler.extract.values.currencies import find_signs
from crawler.extract.values.site_conventions import Site
from crawler.learning.candidates import candidates_for, elements_with
from crawler.learning.from_example import FieldChoice, choose, shared_conventions
from crawler.learning.routes import Fetch, Pages, RouteFinder, SiteRoute
from crawler.learning.rows import nearest_to, row_selectors
from crawler.learning.samples import FetchedPage, Sample, spread
from crawler.learning.source_text import Plan
from crawler.learning.typed_values import Typed, readings_of
from crawler.rules.changes.prices import is_money

_OTHER_PAGES, _OTHER_ROWS = 16, 40


class CannotLearn(Exception):
    """No spider can be written. The message says why, and what to try."""


@dataclass(frozen=True)
class UserExample:
    """A page, and the values that the user sees on it."""

    url: str
    values: Mapping[str, str]


@dataclass
class Learned:
    """A spider's plan, with the user's examples and the other pages that it was tried on."""

    plan: Plan
    examples: list[Sample]
    others: list[Sample]
    unlike: list[Sample] = field(default_factory=list)
    """Pages of another kind that a sitemap's pattern, or a list, has taken in."""
    reaches_the_example: bool = True


class Explorer:
    """Finds a route to the records, then a selector for each field. `learn` runs it once."""

    def __init__(
        self, fetch: Fetch, shown: Sequence[UserExample], key: Sequence[str], currency: str | None
    ) -> None:
        self._fetch, self._shown, self._key = fetch, shown, key
        self._site = Site("", currency=currency)
        self._documents: list[FetchedPage] = []
        self._names = list(dict.fromkeys(name for each in shown for name in each.values))

    async def learn(self, start: FetchedPage, start_url: str, sitemaps: Sequence[str]) -> Learned:
        self._pages = Pages(self._fetch, start, start_url)
        for each in self._shown:
            if isinstance(document := await self._pages.get(each.url), str):
                raise CannotLearn(f"{each.url} could not be read: {document}")
            self._documents.append(document)
        self._site = replace(self._site, currency=self._site.currency or self._currency())
        learned = await self._from_rows(start) or await self._from_pages(sitemaps)
        plan = learned.plan
        plan.fields = [self._choice(name, learned.examples, learned.others) for name in self._names]
        self._add_conventions(plan, [*learned.examples, *learned.others])
        self._check_key(plan, [*learned.examples, *learned.others])
        return learned

    def _currency(self) -> str | None:
        """Infers the site's currency from what the user typed, or else from the example's page."""
        page = self._documents[0].page
        typed = " ".join(text for name, text in self._shown[0].values.items() if is_money(name))
        usual = [
            sign.usual for sign in find_signs(typed) if not sign.wordlike or sign.text.isupper()
        ]
        found = [each.product.price.currency for each in read_products(page) if each.product.price]
        signs = re.findall(r"[$€£¥]|\bkr\b", page.visible_text)
        written = f"1 {max(signs, key=signs.count)}" if signs else ""
        guessed = [sign.usual for sign in find_signs(written)]
        guessed.append(CurrencyEvidence(page).currency_of(written))
        return next(filter(None, (*usual[:1], *found[:1], *guessed)), None)

    def _typed(self, name: str, text: str) -> Iterator[Typed]:
        return readings_of(name, text, is_key=name in self._key)

    def _choice(self, name: str, examples: list[Sample], others: list[Sample]) -> FieldChoice:
        given = [
            (sample, each.values[name])
            for sample, each in zip(examples, self._shown, strict=True)
            if name in each.values
        ]
        for first in self._typed(name, given[0][1]):
            labelled = [
                typed.on(sample)
                for sample, text in given
                for typed in self._typed(name, text)
                if typed.rule.type_name == first.rule.type_name
            ]
            if len(labelled) == len(given) and (choice := choose(first.rule, labelled, others)):
                refusals = (each.read(choice.rule, *choice.queries).refusal for each in others)
                if choice.rule.type_name != "int" or not any(refusals):
                    return choice
        for sample, text in given:
            self._explain_absence(name, text, sample)
        raise CannotLearn(
            f"no selector gives {name} on all the pages that you gave: check their values"
        )

    def _explain_absence(self, name: str, text: str, sample: Sample) -> None:
        if self._is_on(name, text, sample):
            return
        in_dollars = sample.document.sample(
            replace(self._site, currency="USD"), sample.node if sample.is_a_row else None
        )
        if not self._site.currency and self._is_on(name, text, in_dollars):
            raise CannotLearn(
                f"nothing on {sample.document.url} says what currency {name} is in: give --currency"
            )
        raise CannotLearn(
            f"{name}={text!r} is not on {sample.document.url}: give the whole value as the page "
            "shows it. If a script puts it there, write the spider with `render = True`"
        )

    def _is_on(self, name: str, text: str, sample: Sample) -> bool:
        return any(
            candidates_for(typed.on(sample), typed.rule) for typed in self._typed(name, text)
        )

    async def _from_rows(self, start: FetchedPage) -> Learned | None:
        """Plans a spider that reads rows. None if the example is no row of a list."""
        if not (selector := self._row_in(self._documents[0], self._shown[0], start)):
            return None
        route = SiteRoute([self._pages.start_url], {"rows": selector})
        await self._pages.paged(route, [start], ())
        if not select(start.root, selector):
            raise CannotLearn(
                f"the example is a row of a list, but {start.url} has no such rows: start at "
                "the list's first page"
            )
        rows = {each: each.rows(self._site, selector) for each in (*self._documents, *route.lists)}
        examples = [
            max(rows[document] or [document.sample(self._site)], key=partial(self._holds, shown))
            for document, shown in zip(self._documents, self._shown, strict=True)
        ]
        others = [row for each in rows.values() for row in each if row not in examples]
        return Learned(Plan(route), examples, spread(others, _OTHER_ROWS))

    def _holds(self, shown: UserExample, row: Sample) -> int:
        return sum(
            next(self._elements(name, text, row), None) is not None
            for name, text in shown.values.items()
        )

    def _elements(self, name: str, text: str, sample: Sample) -> Iterator[Selector]:
        for typed in self._typed(name, text):
            yield from elements_with(typed.on(sample), typed.rule)

    def _row_in(self, document: FetchedPage, shown: UserExample, start: FetchedPage) -> str | None:
        whole = document.sample(self._site)
        found = [
            list(islice(self._elements(name, text, whole), 30))
            for name, text in shown.values.items()
        ]
        is_headed = any(each.root.tag == "h1" for elements in found for each in elements)
        if is_headed or not all(found) or (document is not start and len(found) == 1):
            return None
        for first in min(found, key=len)[:6]:
            nearest = [
                nearest_to(first.root, [each.root for each in elements]) for elements in found
            ]
            for selector in row_selectors(nearest, document):
                if document is start or select(start.root, selector):
                    return selector
        return None

    async def _from_pages(self, sitemaps: Sequence[str]) -> Learned:
        """Plans a spider that reads a page for each record, found by lists or sitemaps."""
        examples = [each.sample(self._site) for each in self._documents]
        is_alike = partial(self._is_alike, [self._choice(n, examples, []) for n in self._names])
        finder = RouteFinder(self._pages, self._documents[0], self._shown[0].url, is_alike)
        if (route := await finder.route(sitemaps)) is None:
            raise CannotLearn(
                f"{self._pages.start.url} leads to no list of pages like {self._shown[0].url}, "
                "and no sitemap has any: start at such a list"
            )
        pages = [await self._pages.get(url) for url in spread(route.urls, _OTHER_PAGES)]
        learned = Learned(Plan(route), examples, [], reaches_the_example=finder.reaches(route))
        for page in dict.fromkeys(pages):
            if isinstance(page, FetchedPage) and page not in self._documents:
                kind = learned.others if is_alike(page) else learned.unlike
                kind.append(page.sample(self._site))
        return learned

    def _is_alike(self, choices: list[FieldChoice], page: FetchedPage) -> bool:
        sample = page.sample(self._site)
        readings = ([sample.read(each.rule, q) for q in each.alternatives] for each in choices)
        read = [any(it.value is not None or it.refusal for it in each) for each in readings]
        # A record that is sold out may lack most values, but is made from the same template.
        own = self._documents[0].classes - self._pages.start.classes
        shared = own & page.classes
        return 2 * sum(read) > len(read) or 2 * len(shared) > len(own) > 4 * (not any(read))

    def _add_conventions(self, plan: Plan, samples: list[Sample]) -> None:
        conventions = shared_conventions(plan.fields, samples)
        if self._site.currency and any(each.rule.type_name == "Money" for each in plan.fields):
            conventions = {"currency": self._site.currency, **conventions}
        plan.conventions = conventions
        for sample in samples:
            sample.declare(conventions)

    def _check_key(self, plan: Plan, samples: list[Sample]) -> None:
        parts = [each for each in plan.fields if each.rule.key]
        seen: dict[object, list[object]] = {}
        for sample in samples if parts else ():
            key = tuple(sample.means(each.rule, *each.queries) for each in parts)
            values = [sample.means(each.rule, *each.queries) for each in plan.fields]
            if None not in key and seen.setdefault(key, values) != values:
                names = " and ".join(each.rule.name for each in parts)
                raise CannotLearn(
                    f"{names} cannot be the key, as {sample.document.url} shares it with "
                    "another record"
                )
