"""The permission that a request was made under, as it is stored with its exchange."""

import json
from dataclasses import dataclass, field
from typing import Self

from crawler.web.usage import Usage


@dataclass(frozen=True, slots=True)
class Permission:
    """What robots.txt said of a request."""

    verdict: str
    rule: str | None = None
    record: str | None = None
    usage: Usage = field(default_factory=Usage)
    sitemaps: tuple[str, ...] = ()
    token: str | None = None
    """The name under which we read the rules."""

    def to_json(self) -> str:
        usage = [self.usage.search, self.usage.ai_input, self.usage.ai_train]
        return json.dumps([self.verdict, self.rule, self.record, usage, self.sitemaps, self.token])

    @classmethod
    def from_json(cls, text: str) -> Self:
        verdict, rule, record, usage, sitemaps, token = json.loads(text)
        return cls(verdict, rule, record, Usage(*usage), tuple(sitemaps), token)
