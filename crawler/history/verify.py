"""Checks each published version against its first receipt and its last."""

import hashlib
from contextlib import closing
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from crawler.base.times import iso
from crawler.extract.html.encoding import decode
from crawler.extract.page import Page
from crawler.redaction.named_values import REDACTED
from crawler.rules.decompression import Damaged, TooLarge
from crawler.rules.robots import robots_txt
from crawler.rules.robots.license_links import stated_licenses
from crawler.rules.robots.robots_txt import Access, Robots
from crawler.rules.robots.rsl import Association, Document, InvalidLicense, licensing, read_inline
from crawler.rules.robots.usage_signals import Usage
from crawler.store.archive.lookup import Archive
from crawler.store.archive.segments import SegmentReader, Unreadable, reading
from crawler.store.dataset.partitions import Partition, Stored
from crawler.store.db.database import Database
from crawler.store.executor import Executor
from crawler.store.files.data_folder import Folder
from crawler.store.inventory import wrong_lengths
from crawler.store.queries.changes import count_duplicates
from crawler.store.queries.hosts import erased_robots_records
from crawler.store.queries.items import published_partitions, published_sizes, runs_writing_files
from crawler.store.values.entries import line_digest
from crawler.store.values.item_lines import split
from crawler.store.values.permission import Verdict
from crawler.urls.parameters import is_random, parameters_of, without_parameters

_MAX_EXAMPLES = 1000


@dataclass(frozen=True)
class Mismatch:
    where: str
    problem: str


@dataclass
class Verification:
    """What `verify` has checked, and what did not match."""

    items: int = 0
    duplicates: int = 0
    """They are checked too, but another item was published in their place."""
    without_receipt: int = 0
    without_body: int = 0
    """Retention has dropped their bodies."""
    under_license: int = 0
    """Their usage was also checked against archived RSL licences."""
    mismatches: int = 0
    examples: list[Mismatch] = field(default_factory=list)
    damaged: dict[str, int] = field(default_factory=dict)
    """What is wrong with each damaged file, and how many published items it costs."""

    def add(self, where: str, problem: str) -> None:
        self.mismatches += 1
        if len(self.examples) < _MAX_EXAMPLES:
            self.examples.append(Mismatch(where, problem))

    def take_in(self, other: "Verification") -> None:
        self.items += other.items
        self.without_receipt += other.without_receipt
        self.without_body += other.without_body
        self.under_license += other.under_license
        self.mismatches += other.mismatches
        self.examples += other.examples[: _MAX_EXAMPLES - len(self.examples)]
        for problem, number in other.damaged.items():
            self.damaged[problem] = self.damaged.get(problem, 0) + number


def verify(database: Database, folder: Folder, executor: Executor) -> Verification:
    result = Verification()
    # Listed first: a file that a running crawl adds after this is simply not looked at.
    listed = {
        path: size for path, size in folder.files.under("items") if path.endswith(".jsonl.gz")
    }
    with database.read() as db:
        parts = published_partitions(db, folder)
        for found in executor.map(_verify_partition, parts):
            result.take_in(found)
        result.duplicates = count_duplicates(db)
        result.items -= result.duplicates
        expected, writing = published_sizes(db), runs_writing_files(db)
    for path, size in sorted(listed.items()):
        if size > expected.get(path, size if writing else 0):
            result.add(path, "it holds data that no run published")
    result.damaged = dict.fromkeys(wrong_lengths(database, folder), 0) | result.damaged
    return result


def _verify_partition(partition: Partition) -> Verification:
    partition.check_reach()
    folder = partition.folder
    with closing(Database(folder.state)) as database, reading(folder) as reader:
        verifier = _Verifier(database, folder)
        for item in partition.items:
            verifier.check(reader, item)
    return verifier.result


class _Verifier:
    """Checks items against their archived bodies, robots.txt files and licences."""

    def __init__(self, database: Database, folder: Folder) -> None:
        self._archive = Archive(database, folder, strict=True)
        self.result = Verification()
        with database.read() as db:
            self._erased = erased_robots_records(db)
        self._facts = lru_cache(maxsize=16)(self._read_facts)
        self._rules = lru_cache(maxsize=256)(self._read_rules)
        self._document = lru_cache(maxsize=64)(self._read_document)

    def check(self, reader: SegmentReader, row: Stored) -> None:
        self.result.items += 1
        where = f"{row.path} at byte {row.position}"
        try:
            line = reader.unpacked(row)
            if line_digest(line) != row.digest:
                raise Unreadable("the item has been changed since it was published")
            first = split(line)[1]
            last = first | row.receipt
            where = last["final_url"] or where
            if last.get("body_dropped"):
                self.result.without_body += 1
            elif last["warc_record"] is None:
                self.result.without_receipt += 1
            elif problem := self._problem(last) or (row.receipt and self._problem(first)):
                self.result.add(where, problem)
            elif last.get("rsl"):
                self.result.under_license += 1
        except (Unreadable, Damaged, TooLarge) as error:
            self.result.add(where, problem := str(error))
            if isinstance(error, Unreadable) and error.path:
                self.result.damaged[problem] = self.result.damaged.get(problem, 0) + 1

    def _problem(self, provenance: dict[str, Any]) -> str | None:
        if provenance["warc_record"] is None:
            return None
        problem = self._body_problem(provenance) or self._robots_problem(provenance)
        return problem or self._license_problem(provenance)

    def _body_problem(self, provenance: dict[str, Any]) -> str | None:
        for key, archived in self._facts(provenance["warc_record"]).items():
            # A rendered page's URL may have a fragment, which is never sent.
            stated = str(provenance[key]).partition("#")[0]
            if key == "final_url" and stated != archived:
                # Nor has it a session id that was known for one only after the fetch.
                more = set(parameters_of(archived)) - set(parameters_of(stated))
                ids = [pair for pair in more if is_random(pair.partition("=")[2])]
                archived = without_parameters(archived, ids)
            if stated != str(archived):
                return f"its {key} is {provenance[key]}, but the archive's is {archived}"
        return None

    def _robots_problem(self, provenance: dict[str, Any]) -> str | None:
        verdict, url = provenance["robots_verdict"], provenance["final_url"]
        if verdict is None and provenance.get("imported"):
            return None
        # A robots.txt may redirect to another source, which may have been forgotten since.
        if verdict == Verdict.IGNORED or provenance["robots_record"] in self._erased:
            return None
        rules = self._rules(provenance["robots_record"], provenance["robots_token"])
        if (rules is None) != (verdict == Verdict.NO_RULES):
            return f"its robots_verdict is {verdict}, which does not match the archived robots.txt"
        if rules is None or REDACTED in url:
            return None
        if not (decision := rules.decide(url)).allowed:
            return f"the archived robots.txt forbids it: {decision.rule}"
        usage = Usage(**provenance["usage"])
        if usage.merge(rules.usage(url)) != usage:
            return "its usage leaves out what the archived robots.txt says"
        return None

    def _license_problem(self, provenance: dict[str, Any]) -> str | None:
        named = [Association(**each) for each in provenance.get("rsl", ())]
        url = provenance["final_url"]
        # A licence may lie on another source, which may have been forgotten since.
        if not named or REDACTED in url or any(each.record in self._erased for each in named):
            return None
        try:
            found = [
                (each, self._document(each.record) if each.record and not each.problem else None)
                for each in named
                if each.url
            ]
        except InvalidLicense as error:
            return f"its archived licence cannot be read: {error}"
        if len(found) < len(named):
            body = self._archive.read(provenance["warc_record"]).body()
            page = Page(decode(body, provenance["content_type"]).text, url)
            found += [read_inline(*each) for each in stated_licenses((), page, url).inline]
        usage = Usage(**provenance["usage"])
        if usage.merge(licensing(url, found).usage) != usage:
            return "its usage leaves out what the archived licence says"
        return None

    def _read_document(self, record: str) -> Document:
        return Document(self._archive.read(record).body())

    def _read_facts(self, record: str) -> dict[str, Any]:
        archived = self._archive.read(record)
        body = archived.body()
        return {
            "content_hash": f"sha256:{hashlib.sha256(body).hexdigest()}",
            "content_length": len(body),
            "status": archived.received.status,
            "final_url": archived.url,
            "fetched_at": iso(archived.fetched_at),
        }

    def _read_rules(self, record: str, token: str) -> Robots | None:
        archived = self._archive.read(record)
        body = archived.body()
        has_rules = robots_txt.access(archived.received.status, body) is Access.RULES
        return Robots(body, token) if has_rules else None
