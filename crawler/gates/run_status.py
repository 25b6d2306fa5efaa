"""The status of a run, from why it stopped and how its sources fared."""

from crawler.base.outcomes import Status
from crawler.gates.source_gates import Gate
from crawler.store.queries.tallies import Tally

FINISHED = "finished"
CRASHED = "crashed"
POSTPONED = "postponed"
OFFLINE = "offline"
NO_PROXY = "no proxy"
SHUTDOWN = "shutdown"

_RESUMABLE = {
    CRASHED: Status.CRASHED,
    "start_error": Status.CRASHED,
    POSTPONED: Status.INTERRUPTED,
    OFFLINE: Status.INTERRUPTED,
    NO_PROXY: Status.INTERRUPTED,
    SHUTDOWN: Status.INTERRUPTED,
    "memusage_exceeded": Status.INTERRUPTED,
}
_MANY_SOURCES = 50


def is_resumable(ending: str) -> bool:
    return ending in _RESUMABLE


def sources_gate(passed: int, failed: int, max_failed: float) -> Gate:
    """Among many sources some always fail. Among few, each one matters."""
    total = passed + failed
    allowed = int(total * max_failed + 1e-9) if total >= _MANY_SOURCES else 0
    message = f"{failed} of {total} sources failed their gates, where {allowed} may"
    return Gate("sources", failed <= allowed, message)


def status_of(ending: str, tally: Tally, sources: Gate) -> Status:
    if ending == NO_PROXY and not tally.gave_a_page:
        return Status.BLOCKED
    if ending in _RESUMABLE:
        return _RESUMABLE[ending]
    if not tally.gave_a_page and (ending == FINISHED or tally.bad):
        return Status.BLOCKED
    if not sources.passed:
        return Status.FAILED
    return Status.PASSED if ending == FINISHED else Status.PARTIAL
