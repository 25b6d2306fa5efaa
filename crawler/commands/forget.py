"""`forget`: erases a source, some URLs, or all before a date."""

import argparse
import time
from collections import defaultdict
from dataclasses import asdict

from sqlalchemy import Connection

from crawler.base.errors import UserError, leave
from crawler.base.outcomes import Status
from crawler.base.terminal import count
from crawler.base.times import iso
from crawler.cli.base_command import Reporting, moment_option
from crawler.erasure.eraser import Eraser, Unfinished, erase
from crawler.inputs.domain_lists import is_host
from crawler.inputs.typed_urls import start_url
from crawler.redaction.redact import redact_text
from crawler.store.db.database import Database
from crawler.store.erasure.targets import Extent, Target, older, some_urls, whole_source
from crawler.store.files.data_folder import check_writable
from crawler.store.queries.hosts import asked_hosts
from crawler.store.runs import bans as notes
from crawler.urls.ip_addresses import literal
from crawler.urls.normalization import absolute, host_of, split
from crawler.urls.public_suffixes import is_public_suffix, source_of

# By source, the URLs that are meant. With none, the whole of it.
_Wanted = dict[str, list[str]]


class Command(Reporting):
    synopsis = "[options] <domain>... | --url URL | --before DATE | --list"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add("--url", action="append", default=[], help="only this page (may be repeated)")
        add("--before", metavar="DATE", help="all that was last checked before this UTC date")
        add("--yes", action="store_true", help="erase it, rather than show what would go")
        add("--lift", action="store_true", help="let the domain or URL be crawled again")
        add("--list", action="store_true", help="show what has been forgotten, and when")

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        if sum(map(bool, (args, opts.url, opts.before is not None, opts.list))) != 1:
            raise UserError("name a domain, or give one of --url, --before and --list")
        if opts.lift and not (args or opts.url):
            raise UserError("--lift goes with a domain or --url: nothing else is banned")
        before = moment_option("--before", opts.before)
        hosts, wanted = list(map(_host, args)), _by_source(opts.url)
        database, _ = self.existing_store()
        with database.read() as db:
            wanted |= {_source(db, host): [] for host in hosts}
            if opts.list:
                found = notes.all_notes(db)
                lines = list(map(_line, found)) or ["Nothing has been forgotten."]
                self.show(opts, list(map(asdict, found)), lines)
                return
        if opts.lift:
            self._lift(database, wanted, opts)
        else:
            self._erase(database, wanted, before, opts)

    def _erase(
        self, database: Database, wanted: _Wanted, before: float | None, opts: argparse.Namespace
    ) -> None:
        """Without --yes, it only says what would be erased."""
        folder = self.config.folder
        if opts.yes:
            check_writable(folder)
        extent, now = Extent(), time.time()
        eraser = Eraser(database, folder, self.config.max_failed_sources)
        try:
            with eraser.alone() if opts.yes else database.read() as db:
                for target in _targets(db, wanted, before):
                    extent.add(db, target)
                    if opts.yes:
                        erase(db, target)
                for source, urls in wanted.items() if opts.yes else ():
                    notes.ban(db, source, set(map(notes.ban_key, urls)), now)
                if opts.yes and before is not None:
                    notes.note_date(db, before, now)
        except Unfinished as problem:
            leave(f"{problem}, and run this again", Status.CRASHED.exit_code)
        result = {"erased": opts.yes, "sources": list(wanted), **asdict(extent)}
        lines = _told(extent, wanted, before, done=opts.yes)
        left = [folder.files.shown(path) for path in eraser.unknown_files]
        lines += [
            f"Left {path}, which the state does not know: check it yourself." for path in left
        ]
        self.show(opts, result | {"unknown_files": left}, lines)

    def _lift(self, database: Database, wanted: _Wanted, opts: argparse.Namespace) -> None:
        with database.write() as db:
            lifted = sum(
                notes.lift(db, source, set(map(notes.ban_key, urls)), time.time())
                for source, urls in wanted.items()
            )
            still = sorted(notes.bans(db).sources & wanted.keys())
        if not lifted:
            raise UserError("there is no such ban: `mannerly forget --list` shows them")
        lines = [f"Lifted {count(lifted, 'ban')}."]
        lines += [f"All of {source} is still banned." for source in still]
        self.show(opts, {"lifted": lifted}, lines)


def _host(text: str) -> str:
    name = text.strip().removeprefix("*.").removeprefix(".")
    url = start_url(name) or absolute(name) or absolute(f"http://{name}")
    url = url or absolute(f"http://[{name}]")
    is_email = "@" in name and "/" not in name
    if url is None or is_email or (parts := split(url)) is None or not is_host(host_of(url)):
        raise UserError(f"{redact_text(text)!r} is not a domain or an IP address")
    if parts.path != "/" or parts.query:
        raise UserError(
            f"{redact_text(text)!r} is a page: give it with --url, or name its domain alone"
        )
    return host_of(url)


def _source(db: Connection, host: str) -> str:
    """A host stands for its source only where no other host's pages would go with it."""
    source, own = source_of(host), host.removeprefix("www.")
    if literal(host) is not None:
        return source
    known = asked_hosts(db, source)
    if not known and is_public_suffix(host) and "." in host:
        raise UserError(f"{host} is shared by many sites, each a source of its own: name those")
    if other := next((name for name in known if not f".{name}".endswith(f".{own}")), None):
        raise UserError(
            f"{host} is part of the source {source}, as is {other}: name {source} to erase all "
            "of it, or give pages with --url"
        )
    return source


def _by_source(texts: list[str]) -> _Wanted:
    wanted = defaultdict(list)
    for text in texts:
        if (url := absolute(text) or absolute(start_url(text) or "")) is None:
            raise UserError(f"--url {redact_text(text)!r} is not an http(s) URL")
        if url.split("/", 3)[3] == "robots.txt":
            raise UserError("robots.txt is the receipt of its site's items: name the domain")
        wanted[source_of(host_of(url))].append(url)
    return dict(wanted)


def _targets(db: Connection, wanted: _Wanted, before: float | None) -> list[Target]:
    if before is not None:
        return [older(before)]
    return [
        some_urls(db, source, urls) if urls else whole_source(source)
        for source, urls in wanted.items()
    ]


def _told(extent: Extent, wanted: _Wanted, before: float | None, *, done: bool) -> list[str]:
    names = [f"{count(len(urls), 'URL')} of {s}" if urls else s for s, urls in wanted.items()]
    what = ", ".join(names) if before is None else f"what was last checked before {iso(before)}"
    amounts = (
        f"{count(extent.items, 'item')} and {count(extent.exchanges, 'archived exchange')} "
        f"({extent.bytes / 1e6:,.1f} MB)"
    )
    unknown = ["Nothing of it is stored here: check the spelling."] * (
        bool(wanted) and not (extent.items or extent.exchanges)
    )
    if not done:
        ban = " and keep it from being crawled again" if wanted else ""
        return [f"This would erase {what}: {amounts}.", *unknown, f"Add --yes to erase it{ban}."]
    return [
        f"Erased {what}: {amounts}.",
        *unknown,
        *(["It will not be crawled again, unless you give --lift for it."] if wanted else []),
        "Feeds, exports and fixtures are your own files, and are left as they are.",
    ]


def _line(note: notes.Note) -> str:
    if note.source is None:
        return f"{note.at}  all before {note.before}"
    what = f"a URL of {note.source} ({note.url_hash})" if note.url_hash else note.source
    return f"{note.at}  {what}: " + (f"lifted {note.lifted_at}" if note.lifted_at else "banned")
