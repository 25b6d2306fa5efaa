"""Checks our own side: who we say we are, our limits, our fixtures and our disk."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from crawler.base.terminal import count
from crawler.base.times import day
from crawler.conf.config import Config
from crawler.doctor.findings import Finding, Level, listed, quoted

_BROWSER = re.compile(r"Mozilla/|AppleWebKit|Gecko|Chrome/|Safari/|Firefox/|Opera", re.IGNORECASE)
_CAPS = ("closespider_pagecount", "closespider_itemcount", "closespider_timeout")
_MIN_DELAY, _MAX_AT_ONCE = 0.1, 2
_LITTLE_ROOM, _NO_ROOM = 2**30, 100 * 2**20


@dataclass(frozen=True)
class DiskUsage:
    """The data folder as it stands."""

    path: str
    writable: bool
    free: int | None
    size: int = 0
    oldest: float | None = None
    """When its oldest file was written; None if it has no file."""


def check_identity(config: Config, header: str | None = None) -> Iterator[Finding]:
    """`header` is a User-Agent among DEFAULT_REQUEST_HEADERS."""
    agent, contact = header or config.identity, config.contact_url
    if contact is None:
        advice = "Set CONTACT_URL to a page or a mailto: address where site owners can reach you."
        yield Finding("contact", Level.WARNING, "Our requests name no contact.", advice)
    elif contact not in agent:
        message = "CONTACT_URL is set, but the user agent leaves it out."
        yield Finding("contact", Level.WARNING, message, "Remove your own, or put the URL in it.")
    else:
        yield Finding("contact", Level.OK, f"Site owners can reach you at {quoted(contact)}.")
    advice = "Remove your own user agent, and set BOT_NAME and CONTACT_URL."
    if config.bot_name.lower() in agent.lower():
        yield Finding("user-agent", Level.OK, f'We go by "{quoted(agent)}".')
    elif _BROWSER.search(agent):
        message = f'"{quoted(agent)}" passes for a browser, so sites cannot tell who we are.'
        yield Finding("user-agent", Level.PROBLEM, message, advice)
    else:
        message = f'"{quoted(agent)}" lacks {config.bot_name}, by which we read robots.txt.'
        yield Finding("user-agent", Level.WARNING, message, advice)


def check_caps(config: Config) -> Iterator[Finding]:
    if caps := [f"{name.upper()}={cap:g}" for name in _CAPS if (cap := getattr(config, name))]:
        yield Finding("caps", Level.OK, f"A run ends at {', '.join(caps)}.")
    else:
        advice = "For a first crawl, set CLOSESPIDER_PAGECOUNT or CLOSESPIDER_TIMEOUT."
        yield Finding("caps", Level.NOTE, "No setting limits a run's pages or time.", advice)
    if not config.download_maxsize:
        message = "DOWNLOAD_MAXSIZE is 0, so one response can fill the memory."
        yield Finding("caps", Level.WARNING, message, "Remove that setting.")


def check_pace(config: Config) -> Iterator[Finding]:
    for host in ("", *config.download_slots):
        rules = config.pace(host)
        message = (
            f"{quoted(host) or 'A host'} gets {count(rules.concurrency, 'request')} at a time, "
            f"{rules.floor:g} s or more apart; AutoThrottle is {'on' if rules.adaptive else 'off'}."
        )
        eager = rules.adaptive and rules.target_concurrency > _MAX_AT_ONCE
        blind = not rules.adaptive and rules.floor < 1
        if rules.floor < _MIN_DELAY or rules.concurrency > _MAX_AT_ONCE or eager or blind:
            names = "DOWNLOAD_DELAY, CONCURRENT_REQUESTS_PER_DOMAIN and AUTOTHROTTLE_*"
            advice = f"Unless the site is yours, leave {'DOWNLOAD_SLOTS' if host else names} unset."
            yield Finding("pace", Level.WARNING, message, advice)
        elif not host:
            yield Finding("pace", Level.OK, message)


def check_guards(config: Config, *, verifies_certificates: bool) -> Iterator[Finding]:
    if not config.robotstxt_obey:
        message = "ROBOTSTXT_OBEY is off, so a crawl ignores robots.txt. doctor still obeys it."
        yield Finding("guards", Level.PROBLEM, message, "Turn it on, unless the site is yours.")
    if not verifies_certificates:
        message = "DOWNLOAD_VERIFY_CERTIFICATES is off, so anyone on the way can forge a page."
        advice = "Turn it on. SSL_CERT_FILE names an authority of your own."
        yield Finding("guards", Level.WARNING, message, advice)
    if config.robotstxt_obey and verifies_certificates:
        yield Finding("guards", Level.OK, "robots.txt is obeyed, and certificates are verified.")


def check_fixtures(fixtures: Mapping[str, int]) -> Iterator[Finding]:
    """`fixtures` has their number for each of the user's own spiders."""
    if bare := sorted(name for name, number in fixtures.items() if not number):
        message = f"No fixture for {listed(bare)}."
        advice = "After a crawl, save one with `fixture SPIDER URL`. `check` replays them."
        yield Finding("fixtures", Level.WARNING, message, advice)
    elif fixtures:
        yield Finding("fixtures", Level.OK, "Each of your spiders has a fixture.")
    else:
        yield Finding("fixtures", Level.OK, "You have no spider of your own that needs one.")


def check_disk(disk: DiskUsage, retention_days: float | None = None) -> Iterator[Finding]:
    path, advice = quoted(disk.path), "Point DATA_DIR at another folder."
    if not disk.writable:
        yield Finding("data-dir", Level.PROBLEM, f"{path} is no folder we can write to.", advice)
    elif disk.free is None:
        yield Finding("data-dir", Level.OK, f"{path} is writable. Its free space is unknown.")
    else:
        message = f"{path} is writable, with {_size(disk.free)} free."
        if disk.free < _LITTLE_ROOM:
            level = Level.PROBLEM if disk.free < _NO_ROOM else Level.WARNING
            yield Finding("data-dir", level, message, "Make room, or move DATA_DIR.")
        else:
            yield Finding("data-dir", Level.OK, message)
    held = "is empty"
    if disk.oldest is not None:
        held = f"holds {_size(disk.size)}, the oldest file from {day(disk.oldest)}"
    if retention_days is None:
        advice = "Decide how long you may keep what you crawl, and set RETENTION_DAYS."
        yield Finding("retention", Level.NOTE, f"The data folder {held}. Nothing expires.", advice)
    else:
        expiry = f"Each run erases what was last checked over {retention_days:g} days ago."
        yield Finding("retention", Level.OK, f"The data folder {held}. {expiry}")


def _size(size: int) -> str:
    for power, unit in ((40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")):
        if size >= 2**power:
            return f"{size / 2**power:.1f} {unit}"
    return count(size, "byte")
