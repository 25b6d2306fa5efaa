"""The permission that a request was made under, as it is stored with its exchange."""

import json
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import lru_cache
from typing import Any

from crawler.rules.robots.rsl import Association
from crawler.rules.robots.usage_signals import Usage


class Verdict(StrEnum):
    ALLOWED = "allowed"
    DISALLOWED = "disallowed"
    NO_RULES = "no_rules"
    IGNORED = "ignored"
    UNKNOWN = "unknown"
    """It was imported, and is judged when it is replayed, if its files show a robots.txt."""


@dataclass(frozen=True, slots=True)
class Permission:
    """What robots.txt and tdmrep.json said of a request, and whether its body could be kept."""

    verdict: Verdict
    rule: str | None = None
    record: str | None = None
    usage: Usage = field(default_factory=Usage)
    sitemaps: tuple[str, ...] = ()
    token: str | None = None
    """The name under which we read the rules."""
    training_crawlers_barred: tuple[str, ...] = ()
    reserved: bool | None = None
    """By tdmrep.json. It is no part of `usage`, as the response may overrule it."""
    tdmrep_record: str | None = None
    withheld: str | None = None
    """Why the body is not in the archive, where the page refused our purpose."""
    links: tuple[str, ...] = ()
    """The URLs that were first found on such a page, so that `reparse` still gets to them."""
    licenses: tuple[Association, ...] = ()
    """In RSL: those that robots.txt names and, once the response is in, all of them as read."""

    def to_json(self) -> str:
        usage = [self.usage.search, self.usage.ai_input, self.usage.ai_train]
        robots = [self.verdict, self.rule, self.record, usage, self.sitemaps, self.token]
        use = [self.training_crawlers_barred, self.reserved, self.tdmrep_record]
        page = [self.withheld, self.links, self.licenses]
        return json.dumps([*robots, *use, *page], separators=(",", ":"))

    @staticmethod
    @lru_cache(64)
    def from_json(text: str) -> "Permission":
        verdict, rule, record, usage, *rest = json.loads(text)
        frozen: list[Any] = [tuple(each) if isinstance(each, list) else each for each in rest]
        read = Permission(Verdict(verdict), rule, record, Usage(*usage), *frozen)
        return replace(read, licenses=tuple(Association(*each) for each in read.licenses))
