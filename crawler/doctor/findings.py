"""What the checks find, and how it is shown."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

from crawler.base.terminal import count, first_few, printable
from crawler.redaction.redact import redact_given_url, redact_text

_MAX_QUOTE = 200


class Level(StrEnum):
    OK = "ok"
    NOTE = "note"
    WARNING = "warning"
    PROBLEM = "problem"


@dataclass(frozen=True)
class Finding:
    check: str
    level: Level
    message: str
    advice: str | None = None


@dataclass(frozen=True)
class Diagnosis:
    """The findings on a site and on our set-up, as text or as JSON."""

    url: str | None
    requests: int
    site: Sequence[Finding]
    setup: Sequence[Finding]
    questions: Sequence[str]

    def to_dict(self) -> dict[str, Any]:
        parts = {"site": self.site, "setup": self.setup}
        return {
            "url": self.url and redact_given_url(self.url),
            "requests": self.requests,
            "findings": [{"about": about, **asdict(f)} for about in parts for f in parts[about]],
            "questions": list(self.questions),
        }

    def lines(self) -> list[str]:
        lines = []
        if self.url:
            heading = f"{quoted(self.url)} ({count(self.requests, 'request')})"
            lines += [heading, *_rows(self.site), ""]
        levels = Counter(finding.level for finding in (*self.site, *self.setup))
        tally = ", ".join(count(levels[level], level) for level in (Level.PROBLEM, Level.WARNING))
        lines += ["This set-up", *_rows(self.setup), "", f"{tally}.", ""]
        return [*lines, "Only you can answer", *(f"  - {text}" for text in self.questions)]


def quoted(text: str) -> str:
    """Text that is not ours, made fit to show. Secrets go first, as a cut could disguise one."""
    is_url = text.startswith(("http://", "https://"))
    text = printable(redact_text(redact_given_url(text) if is_url else text))
    return text if len(text) <= _MAX_QUOTE else f"{text[:_MAX_QUOTE]}..."


def listed(texts: Iterable[str]) -> str:
    return first_few([quoted(text) for text in dict.fromkeys(texts)])


def _rows(findings: Sequence[Finding]) -> Iterable[str]:
    for finding in findings:
        yield f"  {finding.level:<8} {finding.check:<12} {finding.message}"
        if finding.advice:
            yield f"{'':<24}-> {finding.advice}"
