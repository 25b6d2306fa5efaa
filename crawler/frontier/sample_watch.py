"""Passes over a walk's link when the answers to others like it have shown what it would give."""

from crawler.base import meta
from crawler.base.outcomes import BAD, GOOD, Outcome, Reason, Skip
from crawler.frontier.visit import RequestSkipped, Visit
from crawler.rules.links.samples import Kind
from crawler.store.values.entries import PROVISIONAL_TRAP, CommitEntry


def kind_of(visit: Visit) -> Kind | None:
    """None for a link that is known to be a page, such as one that has given items before."""
    page, kind = visit.queued.page, visit.request.meta.get(meta.SAMPLE)
    return Kind(*kind) if kind and page and page.confirmed_at is None else None


def consider(visit: Visit) -> bool:
    """Skips the visit if it is to be passed over. Says whether it has to wait for another's answer.

    The archive answers for nothing, so a replay is never skipped beforehand.
    """
    if visit.skip_error is not None or visit.replayed or visit.queued.fetched:
        return False
    kind = kind_of(visit)
    if kind and visit.host.samples.are_enough(kind):
        visit.skip_error = RequestSkipped(Outcome.SKIPPED, _like_the_others(kind))
    elif name := _ignored_parameter(visit, checking=True):
        visit.skip_error = RequestSkipped(Outcome.DUPLICATE, _ignores(name))
    visit.on_record &= visit.skip_error is None
    return visit.skip_error is None and kind is not None and visit.host.open_samples > 0


def settle(visit: Visit, entry: CommitEntry) -> None:
    """Counts the answer for or against its kind. An unproven link that fails is no bad page."""
    kind, parameters = kind_of(visit), visit.host.parameters
    unarchived = entry.reason_kind is Skip.NOT_ARCHIVED
    if kind and unarchived:
        entry.reason = _like_the_others(kind)
    elif kind and visit.skip_error is None and entry.outcome in GOOD:
        visit.host.samples.hit(kind)
    elif kind and visit.skip_error is None and entry.outcome is not Outcome.PENDING:
        visit.host.samples.miss(kind, answered=entry.outcome is Outcome.SKIPPED)
    passed_over = unarchived or (visit.skip_error and entry.outcome is Outcome.DUPLICATE)
    if passed_over and (name := _ignored_parameter(visit, checking=False)):
        entry.outcome, entry.reason = Outcome.DUPLICATE, Reason(_ignores(name))
        entry.provisional = _doubt(name)
    if visit.is_unproven_sample and entry.outcome in BAD and entry.outcome is not Outcome.INVALID:
        why = Skip(kind.skip) if kind else Skip.ACTION
        entry.outcome, entry.reason = (
            Outcome.SKIPPED,
            why.because(f"it may be no page, and gave {entry.reason}"),
        )
    if parameters.disproved and entry.confirms is None:
        entry.confirms = _doubt(parameters.disproved.pop())


def _ignored_parameter(visit: Visit, *, checking: bool) -> str | None:
    page, request = visit.queued.page, visit.request
    if "?" not in request.url or page is None or page.start or visit.queued.chain:
        return None
    followed = meta.SCOPE in request.meta and page.counted
    return visit.host.parameters.ignored_in(request.url, checking=checking) if followed else None


def _like_the_others(kind: Kind) -> Reason:
    return Skip(kind.skip).because(f"not asked for, as other {kind.name} links there were no pages")


def _ignores(name: str) -> str:
    return f"not asked for, as the site gives the same page whatever ?{name}= says"


def _doubt(name: str) -> str:
    return f"{PROVISIONAL_TRAP}?{name}"
