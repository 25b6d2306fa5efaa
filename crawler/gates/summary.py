"""The few plain lines with which a run ends."""

import os
import shlex

from crawler.base.outcomes import Reason, Skip, Status
from crawler.base.terminal import count, printable
from crawler.base.times import span
from crawler.gates.run_result import Account
from crawler.gates.run_status import OFFLINE, POSTPONED
from crawler.gates.source_gates import PAGES
from crawler.redaction.redact import without_password
from crawler.store.files.data_folder import Folder, report_path, run_path
from crawler.store.queries.tallies import Problem
from crawler.store.queries.trap_cuts import Trap, override

_MOST = 3


def summary(account: Account, folder: Folder) -> list[str]:
    """`folder` has DATA_DIR as the user gave it."""
    pages = ", ".join(f"{n:,} {outcome}" for outcome, n in account.pages.items() if n)
    items = [f"{account.items:,} published"]
    items += [f"{account.items_held:,} held back"] if account.items_held else []
    items += (
        [f"{account.items_invalid:,} invalid (kept in {folder.shown}/aside)"]
        if account.items_invalid
        else []
    )
    changed = [change for v in account.versions if v.run == account.run for change in v.changes]
    report = os.path.expanduser(f"{folder.shown}/{report_path(account.run)}")  # noqa: PTH111
    reported = folder.bucket or os.path.isfile(report)  # noqa: PTH113 (never raises)
    accept = f"if the data is right after all: {accept_command(account.run, folder)}"
    can_accept = account.status is Status.FAILED and account.sources.get("failed")
    rows = [
        ("URLs", f"{sum(account.pages.values()):,}: {pages}" if pages else "none"),
        ("Skipped", ", ".join(f"{n:,} {why}" for why, n in account.skipped.items())),
        ("Items", ", ".join(items)),
        ("Policy", str(account.policy or "")),
        *(
            ("Gate", gate)
            for gate in _few([g.message for g in account.gates if not g.passed and g.source])
        ),
        *(("Problem", line) for line in _few([_problem(problem) for problem in account.problems])),
        *(("Trap", line) for line in _few([_trap(trap) for trap in account.traps])),
        *(("Changed", change[:300]) for change in _few(changed)),
        *(("Note", note) for note in notes(account)),
        *(("Feed", f"{path} ({count(n, 'item')})") for path, n in account.feeds.items()),
        *(
            ("Held", f"{path} ({count(n, 'item')}, not published)")
            for path, n in account.held_feeds.items()
        ),
        ("Data", f"{folder.shown}, with this run in {run_path(account.run)}"),
        ("Accept", accept if can_accept else ""),
        ("Report", report if reported else ""),
    ]
    lines = [headline(account)]
    return [
        printable(line) for line in lines + [f"  {name:<8}{text}" for name, text in rows if text]
    ]


def headline(account: Account) -> str:
    return f"Run {account.status} after {span(account.elapsed)}{_why(account)}"


def accept_command(run: str, folder: Folder) -> str:
    """To be pasted in the folder from which the crawl was started."""
    data_dir, settings = folder.root.expanduser(), []
    if (where := os.path.relpath(data_dir)) != "data" and not (folder.state_url and folder.bucket):
        settings.append(f"DATA_DIR={data_dir if where.startswith(os.pardir) else where}")
    if folder.state_url:
        settings.append(f"STATE_URL={without_password(folder.state_url)}")
    if folder.bucket:
        settings.append(f"STORE_URL={folder.bucket.url}")
    return " -s ".join([f"mannerly accept {run}", *map(shlex.quote, settings)])


def _why(account: Account) -> str:
    resume = "Run the same command again to resume."
    match account.status:
        case Status.PASSED:
            failed = account.sources.get("failed")
            return f", though {count(failed, 'source')} failed." if failed else "."
        case Status.PARTIAL:
            return f": it was ended by {account.ending}."
        case Status.FAILED if account.error and not account.sources.get("failed"):
            return f": {account.error}."
        case Status.FAILED:
            total = count(sum(account.sources.values()), "source")
            return f": {account.sources['failed']:,} of {total} did not pass the gates."
        case Status.BLOCKED:
            return f": {account.error or 'no source gave a page'}."
        case Status.CRASHED:
            return f": {account.error or 'the spider raised in start()'}. {resume}"
    if account.error:
        return f": {account.error}. {resume}"
    if account.ending == POSTPONED:
        asked = "a host asked for a longer wait than RETRY_MAX_ELAPSED"
        return f": {asked}. Run the same command again after {account.run_again_at}."
    return (
        f": our own network seems to be down. {resume}"
        if account.ending == OFFLINE
        else f". {resume}"
    )


def _problem(problem: Problem) -> str:
    reason = problem.reason.removeprefix(f"{problem.outcome}: ")
    example = "such as " if problem.count > 1 else ""
    return f"{problem.count:,} {problem.outcome}: {reason[:260]} ({example}{problem.example[:200]})"


def _trap(trap: Trap) -> str:
    after = f" after {count(trap.fetched, 'page')} with no new text" if trap.fetched else ""
    example = "such as " if trap.cut > 1 else ""
    return f"{trap.pattern}: {count(trap.cut, 'URL')} cut{after} ({example}{trap.example[:200]})"


def notes(account: Account) -> list[str]:
    found = _few(
        [
            f"{host} was left alone after {Reason(why).detail}."
            for host, why in account.left_alone.items()
        ]
    )
    if account.status is not Status.BLOCKED:
        found += _few([f"{g.message}." for g in account.gates if g.name == PAGES and g.passed])
    if shells := account.skipped.get(Skip.RENDERING):
        found.append(
            f"{count(shells, 'page')} came as an empty app shell, which needs rendering: "
            "add -a render=1, or `render = True` to the spider."
        )
    if account.traps:
        found.append(
            "To fetch what was cut as a trap, match its URLs with a regular expression, as in "
            f"{override(account.traps[0].pattern)}, or set TRAPS_ENABLED=0."
        )
    if account.skipped.get(Skip.PRIVATE):
        found.append(
            "Private addresses are fetched only as start URLs, or within ALLOWED_NETWORKS."
        )
    if (
        account.unread_sitemaps
        and not account.status.resumable
        and account.status is not Status.PARTIAL
    ):
        found.append(f"{count(account.unread_sitemaps, 'sitemap')} could not be read.")
    return found + account.notes


def _few(lines: list[str]) -> list[str]:
    return lines if len(lines) <= _MOST + 1 else [*lines[:_MOST], "... and more, in run.json"]
