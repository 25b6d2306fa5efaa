"""How a URL ends, and how a run ends."""

from enum import StrEnum


class Outcome(StrEnum):
    """Every URL of a run ends in exactly one of these."""

    OK = "ok"
    UNCHANGED = "unchanged"
    REDIRECT = "redirect"
    DUPLICATE = "duplicate"
    DISALLOWED = "disallowed"
    GONE = "gone"
    REFUSED = "refused"
    CHALLENGE = "challenge"
    FAILED = "failed"
    INVALID = "invalid"
    SKIPPED = "skipped"
    PENDING = "pending"


GOOD = frozenset({Outcome.OK, Outcome.UNCHANGED, Outcome.DUPLICATE})
BAD = frozenset({Outcome.CHALLENGE, Outcome.REFUSED, Outcome.FAILED, Outcome.INVALID})

CHALLENGED = "challenge: "
LEFT_ALONE = "host left alone"
"""How the reason begins for the URLs of a host that a run gave up on."""

TO = "to "
"""How the reason for a redirect begins. Its target follows."""


class Skip(StrEnum):
    """Why a URL was skipped. A stored reason is one of these, then perhaps ": " and a detail."""

    SCOPE = "scope"
    TYPE = "type"
    SIZE = "size"
    TRAP = "trap"
    USAGE = "usage"
    LOGIN = "login"
    PAYWALL = "paywall"
    DENIED = "denied"
    FORGOTTEN = "forgotten"
    PRIVATE = "private address"
    RENDERING = "needs rendering"
    MAX_PAGES = "max_pages"
    FRONTIER_FULL = "frontier full"
    EXPIRED = "expired"
    NOT_REPEATED = "not requested again"
    NOT_ARCHIVED = "not archived"
    IGNORED = "ignored by a middleware"

    def because(self, detail: object) -> str:
        return f"{self}: {detail}"


class Status(StrEnum):
    """The verdict on a run."""

    PASSED = "passed"
    PARTIAL = "partial"
    CRASHED = "crashed"
    FAILED = "failed"
    INTERRUPTED = "interrupted"
    BLOCKED = "blocked"

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES[self]

    @property
    def resumable(self) -> bool:
        return self in (Status.CRASHED, Status.INTERRUPTED)


_EXIT_CODES = {
    Status.PASSED: 0,
    Status.PARTIAL: 0,
    Status.CRASHED: 1,
    Status.FAILED: 3,
    Status.INTERRUPTED: 4,
    Status.BLOCKED: 5,
}


def outcome_of_status(status: int) -> Outcome:
    """What a final response that is no challenge means."""
    if 200 <= status < 300:
        return Outcome.OK
    return _BY_STATUS.get(status, Outcome.FAILED)


_BY_STATUS = {
    304: Outcome.UNCHANGED,
    401: Outcome.REFUSED,
    403: Outcome.REFUSED,
    404: Outcome.GONE,
    410: Outcome.GONE,
}
