"""Works out which of a spider's selectors its last crawl has shown to be broken, and mends them."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import product
from typing import Any

from crawler.base.terminal import count
from crawler.extract.fields.declarations import Rule
from crawler.extract.html.css_or_xpath import either, select
from crawler.extract.values.json_values import plain
from crawler.extract.values.site_conventions import Site
from crawler.learning import links
from crawler.learning.from_history import CannotMend, Mend, PastRecord, mend
from crawler.learning.other_amounts import is_another_amount, is_the_price, lower_prices
from crawler.learning.rows_from_history import paired_rows, row_selector
from crawler.learning.samples import FetchedPage, Sample, meaning, spread
from crawler.rules.changes import wording
from crawler.store.queries.repair_evidence import ReadPage, RepairEvidence
from crawler.urls.normalization import normalise

_STUDIED, _LISTS_STUDIED, _MAX_PROVEN, _MAX_TOLD, _MAX_ODD = 24, 3, 2000, 3, 12


@dataclass
class Proof:
    """How a mended selector does on all the pages, and not only on those it was found from."""

    agreeing: int = 0
    differing: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    odd: list[PastRecord] = field(default_factory=list)
    """A few on which it reads no price, or one that the page puts in doubt."""

    def __str__(self) -> str:
        others = len(self.differing) + len(self.missing)
        of_all = count(self.agreeing + others, "record")
        told = f"agrees with last night on {self.agreeing:,} of {of_all}"
        kinds = {"changed": self.differing, "without it": self.missing}
        parts = [
            f"{len(some):,} " * (len(some) < others) + f"{what} ({'; '.join(some[:_MAX_TOLD])})"
            for what, some in kinds.items()
            if some
        ]
        rest = "the other is" if others == 1 else f"the other {others:,} are"
        return f"{told}; {rest} {' and '.join(parts)}" if others else told


@dataclass
class Proposal:
    """What `repair` would change in a spider, the evidence for it, and what it cannot mend."""

    fields: list[Mend] = field(default_factory=list)
    attributes: dict[str, str] = field(default_factory=dict)
    evidence: dict[str, str] = field(default_factory=dict)
    """By the name of a field or an attribute."""
    refusals: dict[str, str] = field(default_factory=dict)
    pages: list[ReadPage] = field(default_factory=list)
    """A list and a detail page of the new layout, as far as either was mended."""
    needs_a_crawl: bool = False

    @property
    def names(self) -> list[str]:
        return [*self.attributes, *(each.rule.name for each in self.fields)]


class Repairer:
    """Works out a declared spider's repair. Its `fixtures` should go on passing."""

    def __init__(
        self, spider: Any, evidence: RepairEvidence, fixtures: Sequence[FetchedPage] = ()
    ) -> None:
        self._spider, self._evidence, self._fixtures = spider, evidence, fixtures
        conventions = spider.currency, spider.decimal_separator, spider.date_order, spider.language
        self._site, self._pages = Site("", None, *conventions), evidence.pages()
        self._rules: list[Rule] = [
            rule for rule in spider.record.__rules__.values() if rule.selection
        ]
        self._proposal = Proposal(needs_a_crawl=not evidence.is_whole())

    def proposal(self) -> Proposal:
        lists = [page for page in self._pages if not page.is_a_detail]
        menders = {
            "detail_links": self._mend_links,
            "rows": self._mend_rows,
            "next_page": self._mend_next_page,
        }
        for name, mender in menders.items():
            if getattr(self._spider, name, None) and lists:
                studied = [(page, self._document(page)) for page in _studied(lists, _LISTS_STUDIED)]
                self._attempt(name, partial(mender, studied))
        pages = [page for page in self._pages if page.is_a_detail] or lists
        self._studied = [(it, pair) for it in _studied(pages, _STUDIED) for pair in self._pairs(it)]
        pairs = self._examples = spread([pair for _, pair in self._studied], 2 * _STUDIED)
        if not (pairs or self._proposal.names or self._proposal.refusals):
            for page in [page for page in self._pages if page.is_invalid][:1]:
                self._proposal.refusals[self._spider.name] = (
                    f"no record was ever published from pages such as {page.url}, so there are "
                    "no values to look for: give some to `mannerly learn`"
                )
        for rule in self._rules if "rows" not in self._proposal.refusals else ():
            self._attempt(rule.name, partial(self._mend_field, rule, pairs))
        return self._proposal

    def prove(self) -> None:
        """Adds the evidence for each mended field, from every page.

        A price is mended again if a page that was not studied shows it in another way.
        """
        proofs = self._proofs()
        for mended in [each for each in self._proposal.fields if proofs[each.rule.name].odd]:
            self._proposal.fields.remove(mended)
            pairs = [*self._examples, *proofs[mended.rule.name].odd]
            self._attempt(mended.rule.name, partial(self._mend_field, mended.rule, pairs))
        if any(each.odd for each in proofs.values()):
            proofs = self._proofs()
        self._proposal.evidence |= {name: str(proof) for name, proof in proofs.items()}

    def _proofs(self) -> dict[str, Proof]:
        proofs = {each.rule.name: Proof() for each in self._proposal.fields}
        pages = [page for page in self._pages if page.is_a_detail] or self._pages
        for page in spread(pages, _MAX_PROVEN) if proofs else ():
            for pair, each in product(self._pairs(page), self._proposal.fields):
                _add_to_proof(proofs[each.rule.name], each, pair)
        return proofs

    @property
    def _rows(self) -> str | None:
        return self._proposal.attributes.get("rows") or getattr(self._spider, "rows", None)

    def _attempt(self, name: str, work: Callable[[], None]) -> None:
        try:
            work()
        except CannotMend as error:
            self._proposal.refusals[name] = str(error)

    def _document(self, page: ReadPage) -> FetchedPage:
        return FetchedPage(self._evidence.text_of(page.record), page.url)

    def _pairs(self, page: ReadPage) -> Iterator[PastRecord]:
        if not (old := self._evidence.last_given(page)):
            return
        document = self._document(page)
        if self._rows and not page.is_a_detail:
            yield from paired_rows(document.rows(self._site, self._rows), old, self._rules)
        else:
            yield PastRecord(
                document.sample(self._site), old[-1], cache(partial(self._before, old[-1]))
            )

    def _before(self, item: dict[str, Any]) -> Sample | None:
        text = self._evidence.text_of(item["provenance"]["warc_record"])
        return (
            FetchedPage(text, item["provenance"]["final_url"]).sample(self._site) if text else None
        )

    def _mend_field(self, rule: Rule, pairs: list[PastRecord]) -> None:
        rows = getattr(self._spider, "rows", None)
        keeps = [
            each.sample(self._site, node)
            for each in self._fixtures
            for node in (select(each.root, rows)[:3] if rows else [None])
        ]
        if pairs and (mended := mend(rule, pairs, keeps)):
            self._proposal.fields.append(mended)
            for page, pair in self._studied:
                had = pair.had(rule)
                if pair.reads(rule, *mended.queries) == had != pair.reads(rule, *rule.queries):
                    self._keep_for_fixture(page)
                    break

    def _keep_for_fixture(self, page: ReadPage) -> None:
        if all(each.is_a_detail != page.is_a_detail for each in self._proposal.pages):
            self._proposal.pages.append(page)

    def _set(
        self, name: str, new: str, studied: list[tuple[ReadPage, FetchedPage]], broken: ReadPage
    ) -> None:
        """Proposes a list's new selector. The old one stays beside it if a page still needs it."""
        old, documents = getattr(self._spider, name), [each for _, each in studied]
        is_in_use = [bool(select(each.root, old)) for each in documents]
        is_kept = any(
            select(each.root, old) and not select(each.root, new) for each in self._fixtures
        )
        keeps = (any(is_in_use) and not all(is_in_use)) or (is_kept and not any(is_in_use))
        self._proposal.attributes[name] = either(new, old) if keeps else new
        self._keep_for_fixture(broken)

    def _mend_links(self, studied: list[tuple[ReadPage, FetchedPage]]) -> None:
        urls = sorted(self._evidence.earlier_urls(details=True))
        known, old = {*map(normalise, urls)}, self._spider.detail_links
        there = {
            each: {normalise(url) for _, url in links.anchors_of(each)} & known
            for _, each in studied
        }
        found = {each: {*map(normalise, links.links_of(each, old))} for each in there}
        broken = [
            (page, each)
            for page, each in studied
            if 2 * len(found[each] & known) < len(there[each])
            or (page.is_invalid and not found[each])
        ]
        if not (broken and known):
            return
        documents, may_be = [each for _, each in broken], re.compile(links.url_pattern(urls)).search
        # Tonight's new products stand among the known ones.
        groups = (group for each in documents for group in links.link_groups(each))
        alike = (group for group in groups if known & {*map(normalise, group)})
        wanted = known | {normalise(url) for group in alike for url in group if may_be(url)}
        if not (new := links.link_selector(documents, wanted, may_be)):
            raise CannotMend(f"{documents[0].url} no longer links to the pages that it did")
        self._set("detail_links", new, studied, broken[0][0])
        now = {normalise(url) for each in documents for url in links.links_of(each, new)}
        had = {url for each in documents for url in there[each]}
        self._proposal.evidence["detail_links"] = (
            f"finds {len(now & had):,} of the {count(len(had), 'link')} to last night's pages, "
            f"and {len(now - had):,} more"
        )
        self._proposal.needs_a_crawl = True

    def _mend_next_page(self, studied: list[tuple[ReadPage, FetchedPage]]) -> None:
        read = {normalise(page.url) for page in self._pages}
        unread = {*map(normalise, self._evidence.earlier_urls(details=False))} - read
        details = {*map(normalise, self._evidence.earlier_urls(details=True))}
        for page, document in reversed(studied) if unread else ():
            if links.links_of(document, self._spider.next_page):
                continue
            if new := links.next_selector(document, details | read):
                self._set("next_page", new, studied, page)
                url = links.links_of(document, new)[0]
                was = "as last night"
                if normalise(url) not in unread:
                    was = "which last night's crawl did not have"
                self._proposal.evidence["next_page"] = f"leads to {url}, {was}"
                self._proposal.needs_a_crawl = True
            elif any(normalise(url) in unread for _, url in links.anchors_of(document)):
                raise CannotMend(f"no link on {page.url} is called the next page's")
            return

    def _mend_rows(self, studied: list[tuple[ReadPage, FetchedPage]]) -> None:
        for page, document in studied:
            old = self._evidence.last_given(page)
            found = len(select(document.root, self._spider.rows))
            if 2 * found < len(old or ()) and (page.is_invalid or not found):
                new, paired = row_selector(document.sample(self._site), old, self._rules)
                self._set("rows", new, studied, page)
                self._proposal.evidence["rows"] = (
                    f"finds {paired:,} of the {count(len(old), 'row')} that {page.url} had"
                )
                return


def _studied(pages: list[ReadPage], most: int) -> list[ReadPage]:
    """Picks some invalid pages and some others, so that a rare layout is among them."""
    rest = spread([page for page in pages if not page.is_invalid], most)
    invalid = spread([page for page in pages if page.is_invalid], most)
    chosen = {*invalid, *rest, *pages[-1:]}
    return [page for page in pages if page in chosen]


def _add_to_proof(proof: Proof, mended: Mend, pair: PastRecord) -> None:
    rule, url = mended.rule, pair.sample.document.url
    value = pair.sample.read(rule, *mended.queries).value
    query = pair.sample.source(rule, mended.queries)
    if is_the_price(rule) and len(proof.odd) < _MAX_ODD:
        is_lost = value is None and pair.had(rule) is not None
        is_in_doubt = is_another_amount(rule, query, pair.sample) or lower_prices(
            rule, query, pair.sample
        )
        proof.odd += [pair] * bool(is_lost or is_in_doubt)
    if meaning(value) == pair.had(rule):
        proof.agreeing += 1
    elif value is None:
        proof.missing.append(url)
    else:
        values = (
            wording.cut(wording.shown(each), 30) for each in (pair.old.get(rule.name), plain(value))
        )
        proof.differing.append(f"{url}: {' -> '.join(values)}")
