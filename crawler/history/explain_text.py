"""An explanation, for a person to read."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from crawler.base.terminal import count
from crawler.base.times import iso, span
from crawler.history.explain import HostEvidence, RobotsEvidence, UrlExplanation
from crawler.rules.changes.wording import glimpse
from crawler.rules.robots.rsl import Association
from crawler.store.queries.url_evidence import ExchangeEvidence, ItemEvidence, PageEvidence
from crawler.store.values.entries import ItemState

if TYPE_CHECKING:
    from crawler.policy import inspection


_VERDICTS = {
    "allowed": "allows it",
    "disallowed": "disallows it",
    "no_rules": "has no rules",
    "ignored": "was not consulted",
}


def lines(explanation: UrlExplanation) -> Iterator[str]:
    yield explanation.url
    if explanation.normalised not in (explanation.url, explanation.url.rstrip("/")):
        yield f"Known as {explanation.normalised}"
    if not explanation.runs:
        yield "No run has had this URL."
    yield from explanation.notes
    if explanation.other_exchanges:
        yield "It is in the archive" + (":" if explanation.runs else ", though as no run's page:")
        yield from (f"  {_exchange(exchange)}" for exchange in explanation.other_exchanges)
    for run in explanation.runs:
        yield ""
        yield f"Run {run.run} ({run.spider}, {run.status})"
        for page in run.pages:
            asked_as = "" if page.url == explanation.url else f" as {page.url}"
            yield f"  {page.outcome}{asked_as}. {page.meaning}"
            yield from (f"    {line}" for line in _page(page))
    if explanation.policy:
        yield ""
        yield from _weight(explanation.policy)
    yield ""
    yield _robots(explanation.robots)
    if explanation.host:
        yield _host(explanation.host)


def _weight(weighed: "inspection.ScoreExplanation") -> Iterator[str]:
    score, source = weighed.score, weighed.source
    yield f"The crawl policy has it as {score.standing}, {weighed.verdict}."
    yield f"  Its weight is {score.weight:.3g}, against a threshold of {weighed.threshold:.3g}:"
    yield from (f"    × {factor:<10.3g}{name}" for name, factor in weighed.factors.items())
    yield f"  {count(score.backlinks, 'backlink')}, last viewed at {iso(score.viewed_at)}"
    if score.fetched_at:
        rate = score.changes_a_day
        changes = f", and changes about {rate:.2g} times a day" if rate else ""
        yield f"  Last fetched at {iso(score.fetched_at)}{changes}"
    if weighed.due_at:
        yield f"  Due at {iso(weighed.due_at)}"
    signs = ", ".join(f"{name} {value:.2f}" for name, value in source.signs.items())
    yield f"  {source.source} has a trash score of {source.trash:.2f}" + (
        f" ({signs})" if signs else ""
    )


def _page(page: PageEvidence) -> Iterator[str]:
    if page.start_url:
        yield "It is a start URL."
    if page.linked_from:
        yield f"Linked from {page.linked_from}"
    if page.redirected_from:
        yield f"Redirected from {page.redirected_from}"
    if page.exchanges:
        last = page.exchanges[-1]
        yield f"robots.txt {_verdict(last.robots_verdict, last.robots_rule)}"
        yield from (_license(Association(**each)) for each in last.rsl)
    if page.attempts:
        yield f"{count(page.attempts, 'attempt')}, {len(page.exchanges)} with an archived answer"
    yield from map(_exchange, page.exchanges)
    if page.retry_at:
        yield f"Not to be tried again before {page.retry_at}"
    yield from map(_item, page.items)
    if (total := sum(page.item_counts.values())) > len(page.items):
        states = ", ".join(f"{number:,} {state}" for state, number in page.item_counts.items())
        yield f"{total:,} items in all: {states}"


def _license(read: Association) -> str:
    where = f"RSL licence {read.url} (via {read.via})" if read.url else "RSL licence in the page"
    archived = f", archived as {read.record}" if read.record else ""
    return where + archived + (f", could not be read: {read.problem}" if read.problem else "")


def _exchange(exchange: ExchangeEvidence) -> str:
    answer = f"HTTP {exchange.status}"
    if exchange.challenge:
        answer += ", a challenge"
    if exchange.imported:
        answer += ", imported"
    if exchange.retry_after is not None:
        answer += f", Retry-After {span(exchange.retry_after)}"
    return f"{exchange.at}  {answer}  {exchange.warc_record} in {exchange.file}"


def _item(item: ItemEvidence) -> str:
    told = ["not exported" if item.state == ItemState.COPY else item.state]
    if item.copy_of:
        told.append(f"a copy of {item.copy_of}")
    if item.state == ItemState.PUBLISHED and not item.in_dataset:
        told.append("since replaced or removed")
    return f"Item {glimpse(item.fields)}: {', '.join(told)}" + (f": {item.why}" if item.why else "")


def _verdict(verdict: str, rule: str | None) -> str:
    return _VERDICTS.get(verdict, verdict) + (f" ({rule})" if rule else "")


def _robots(robots: RobotsEvidence | None) -> str:
    if robots is None:
        return "No crawl has stored the robots.txt of this site."
    return f"The robots.txt stored at {robots.fetched_at} {_verdict(robots.verdict, robots.rule)}."


def _host(host: HostEvidence) -> str:
    due = f"next due at {host.next_due}" if host.waiting else "due now"
    asked = f" It asked us to wait until {host.asked_until}." if host.asked_until else ""
    return f"{host.name} is {due}, with {span(host.gap)} between requests.{asked}"
