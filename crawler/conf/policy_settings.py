"""Every setting of the policy. Importing this does not load numpy."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from crawler.base.errors import UserError
from crawler.base.times import DAY

STRENGTHS = (
    "authority",
    "semantic",
    "topic",
    "trash",
    "domain_quality",
    "first_look",
    "seed",
    "new_viewed",
    "status",
    "pending_error",
    "known_viewed",
    "long_unfetched",
    "change",
    "slow_start",
)
"""The rules that have a strength: 0 is off, 1 is the default, 2 squares the rule's factor."""

_MAX_STRENGTH = 4


@dataclass(frozen=True)
class PolicyRules:
    """The POLICY_* settings and the quotas, by which `broad` chooses what to fetch."""

    target_rate: float | None = None
    host_quota: int = 10_000
    domain_quota: int = 100_000
    topic: str = ""
    languages: tuple[str, ...] = ()
    """ISO 639-1 codes. Sources in other languages count as of lower quality."""
    max_bytes: int = 0
    """The bound on the database; 0 for none."""
    time_to_live: float = 60.0
    min_revisit: float = 10.0
    """No URL is handed out again sooner than this after its last fetch."""
    expire_after: float = 30 * DAY
    """How long a dead or orphaned URL is remembered."""
    strengths: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, value in self.strengths.items():
            if name not in STRENGTHS:
                raise UserError(f"the policy has no rule {name!r}: use {', '.join(STRENGTHS)}")
            if not isinstance(value, int | float) or not 0 <= value <= _MAX_STRENGTH:
                raise UserError(
                    f"the strength of the policy's rule {name!r} is {value!r}: "
                    f"give a number from 0 (off) to {_MAX_STRENGTH}"
                )

    def strength(self, rule: str) -> float:
        return self.strengths.get(rule, 1.0)
