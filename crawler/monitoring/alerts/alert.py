"""What an alert says, whichever way it goes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from crawler.base.terminal import count, printable
from crawler.gates.run_result import RunResult
from crawler.monitoring.alerts.challenge_rate import Rise
from crawler.monitoring.logs import safe
from crawler.rules.changes import wording
from crawler.store.runs.jobs import Job, Run

_MAX_GATES = 20
_MAX_MESSAGE = 1000


class Undelivered(Exception):
    """An alert could not be sent. The message never quotes the receiver, so it can be logged."""


@dataclass(frozen=True)
class Alert:
    subject: str
    """One line, with none of a site's text."""
    body: str
    facts: Mapping[str, object]
    """For a program to read."""


def of_run(run_result: RunResult, summary: Sequence[str]) -> Alert | None:
    """Makes a run's alert. One that passed, even in part, has none unless it holds records."""
    passed = not run_result.status.exit_code
    if passed and not run_result.held_records:
        return None
    failed = [gate for gate in run_result.gates if not gate.passed][:_MAX_GATES]
    facts = {
        "event": "records_held" if passed else "run_ended",
        "spider": run_result.spider,
        "arguments": run_result.arguments,
        "run": run_result.run,
        "scrapyd_job": run_result.scrapyd_job,
        "mode": run_result.mode,
        "status": run_result.status,
        "exit_code": run_result.status.exit_code,
        "started_at": run_result.started_at,
        "ended_at": run_result.ended_at,
        "run_again_at": run_result.run_again_at,
        "error": run_result.error and safe(run_result.error),
        "pages": run_result.pages,
        "items": run_result.items,
        "items_held": run_result.items_held,
        "sources": run_result.sources,
        "failed_gates": [
            {"name": g.name, "source": g.source, "message": safe(g.message)[:_MAX_MESSAGE]}
            for g in failed
        ],
    }
    news = f"{count(run_result.items_held, 'record')} held" if passed else run_result.status
    subject = _subject(run_result.spider, run_result.run, news)
    return Alert(subject, _body(summary, run_result.arguments, run_result.scrapyd_job), facts)


def of_job(job: Job, scrapyd_job: str, status: str, exit_code: int, problem: str) -> Alert:
    """Makes the alert for a scrapyd job that has ended without a run's result."""
    facts = {
        "event": "job_ended",
        "spider": job.spider,
        "arguments": job.shown_arguments,
        "run": None,
        "scrapyd_job": scrapyd_job,
        "status": status,
        "exit_code": exit_code,
        "error": safe(problem)[:_MAX_MESSAGE],
    }
    subject = printable(f"[Mannerly] {job.spider}: {status}")
    return Alert(subject, _body([problem], job.shown_arguments, scrapyd_job), facts)


def of_challenges(spider: str, arguments: Mapping[str, str], run: str, rise: Rise) -> Alert:
    facts = {
        "event": "challenge_rate",
        "spider": spider,
        "arguments": dict(arguments),
        "run": run,
        "status": "running",
        "host": rise.host,
        "challenges": rise.challenges,
        "sample": rise.pages,
    }
    lines = [f"{rise} were challenges. The run goes on, more slowly."]
    return Alert(_subject(spider, run, "challenges are rising"), _body(lines, arguments), facts)


def of_changes(
    run: Run,
    arguments: Mapping[str, str],
    status: str | None,
    records: Sequence[Mapping[str, Any]],
    number: int,
    after: int,
) -> Alert:
    """`records` are the first of the `number` that match WATCH, since the cursor `after`."""
    facts = {
        "event": "data_changed",
        "spider": run.spider,
        "arguments": dict(arguments),
        "run": run.name,
        "status": status,
        "matched": number,
        "records": records,
        "after": after,
    }
    lines = []
    for record in records:
        told = [wording.change(name, *values.values()) for name, values in record["fields"].items()]
        if record["event"] != "changed":
            told = [f"{record['event']}: {wording.glimpse(record['item'])}"]
        title = "  ".join(filter(None, (record["name"], record["url"])))
        lines += [printable(title), *(f"  {printable(line)}" for line in told)]
    if number > len(records):
        lines.insert(
            0,
            f"The first {len(records):,} of: mannerly changes {run.spider} --after {after}",
        )
    news = f"{count(number, 'record')} matched"
    return Alert(_subject(run.spider, run.name, news), _body(lines, arguments), facts)


def _subject(spider: str, run: str, news: str) -> str:
    return printable(f"[Mannerly] {spider}: {news} (run {run})")


def _body(
    lines: Sequence[str], arguments: Mapping[str, str], scrapyd_job: str | None = None
) -> str:
    given = printable(" ".join(f"-a {name}={value[:200]}" for name, value in arguments.items()))
    rows = {"Job": given, "scrapyd": scrapyd_job and printable(f"job {scrapyd_job}")}
    return safe("\n".join([*lines, *(f"  {name:<8}{text}" for name, text in rows.items() if text)]))
